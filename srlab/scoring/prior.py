"""The priors: one that is estimated from a corpus of laws, and none for a form that is given."""

import math

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior
from srlab.scoring.frequencies import costs
from srlab.scoring.grammar import parse_form
from srlab.scoring.habits import MODEL_CONSTANTS, as_law_or_model, as_regression
from srlab.scoring.hazards import HAZARD_COST, is_hazardous
from srlab.scoring.occam import occam_factor

_CURVES = set(op.OPCODES.values()) - {op.ADD, op.SUB, op.MUL, op.NEG}


class Flat(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        return 0.0

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return 0.0


class Estimated(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        nats, choices = parse_form(formula.codes, formula.values, n_columns, costs())
        if formula.codes.tolist().count(op.CONSTANT) < MODEL_CONSTANTS:
            return nats
        return -float(np.logaddexp(-as_law_or_model(nats, choices), -as_regression(formula, n_columns)))

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        count, rows = sensitivity.shape
        if count > max(1, rows - 2):  # with no rows to spare, any formula fits
            return math.inf
        digits = occam_factor(sensitivity, formula.codes, formula.values, frame.middles, frame.widths, signal)
        digits += HAZARD_COST * rows * is_hazardous(formula, frame)
        return digits + (_conventions(formula, frame) if frame.flags or frame.origins else 0.0)


def _conventions(formula: Expression, frame: Frame) -> float:
    """For curves that rest on how a column happens to be coded.

    Every function of a flag is a line, so the line has all their probability. And a power or logarithm of a distant
    column, such as the year, says that its zero is the law's. That is as much luck as guessing an offset.
    """
    if frame.flags.isdisjoint(formula.variables) and frame.origins.keys().isdisjoint(formula.variables):
        return 0.0
    zeros = set()
    for node in formula.nodes(*_CURVES):
        part = formula.subtree(formula.second(node) if formula.codes[node] == op.DIV else node)
        if len(columns := part.variables) == 1:
            if columns[0] in frame.flags:
                return math.inf
            if columns[0] in frame.origins and not part.nodes(op.ADD, op.SUB, op.EXP):
                zeros.add(columns[0])
    return sum(math.log(abs(frame.middles[column]) / frame.widths[column]) for column in zeros)
