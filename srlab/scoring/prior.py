"""The priors: one that is estimated from a corpus of laws, and none for a form that is given."""

import math

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior
from srlab.scoring.frequencies import costs
from srlab.scoring.grammar import form_length
from srlab.scoring.occam import occam_factor


class Flat(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        return 0.0

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return 0.0


class Estimated(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        return form_length(formula.codes, formula.values, n_columns, costs())

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        count, rows = sensitivity.shape
        if count > max(1, rows - 2) or _bends_a_flag(formula, frame):  # with no rows to spare, any formula fits
            return math.inf
        return occam_factor(sensitivity, formula.codes, formula.values, frame.middles, frame.widths, signal)


Prices = Estimated


def _bends_a_flag(formula: Expression, frame: Frame) -> bool:
    """Every function of a column of 0 and 1 is a line, so the line has all their probability."""
    if not frame.flags or frame.flags.isdisjoint(formula.variables):
        return False
    curves = formula.nodes(*(set(op.OPCODES.values()) - {op.ADD, op.SUB, op.MUL, op.DIV, op.NEG}))
    return any(len(used := formula.subtree(node).variables) == 1 and used[0] in frame.flags for node in curves)
