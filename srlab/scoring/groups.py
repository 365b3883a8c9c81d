"""What groups add to the prior and the constraints of a search."""

from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.layout import Layout
from srlab.problem.problem import Prior


class AnySpelling(Prior):
    """A factor that groups take out of a sum makes no other form, and a known law is still that law."""

    def __init__(self, prior: Prior, layout: Layout) -> None:
        self.prior, self.layout = prior, layout

    def form(self, formula: Expression, n_columns: int) -> float:
        cost, codes = self.prior.form(formula, n_columns), formula.codes.tolist()
        if (op.MUL, op.CONSTANT, op.ADD) not in zip(codes, codes[1:], codes[2:]):
            return cost
        usual = self.layout.canonical(formula)
        return min(cost, self.prior.form(usual, n_columns)) if len(usual.constants) == len(formula.constants) else cost

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.prior.constants(formula, sensitivity, signal, frame)


class SpareSetting(NamedTuple):
    """If all groups are measured at the same few settings, any formula with as many constants passes through them."""

    settings: int

    def allows(self, formula: Expression) -> bool:
        return len(formula.constants) <= max(2, self.settings - 1)
