"""A prior and a constraint that ask nothing of what the user wrote, but only of the search's own parts."""

from dataclasses import dataclass

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.layout import Layout
from srlab.problem.problem import Constraint, Prior


@dataclass(frozen=True)
class ByParts(Prior):
    prior: Prior
    layout: Layout

    def form(self, formula: Expression, n_columns: int) -> float:
        return self.layout.price(formula, n_columns, self.prior.form)

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        """A constant pays at its first place. At its others it counts as a number."""
        if (reading := self.layout.read(formula)).tables:
            codes, seen = formula.codes.copy(), np.maximum.accumulate(np.r_[-1, reading.owners])[:-1]
            codes[np.flatnonzero(codes == op.CONSTANT)[reading.owners <= seen]] = op.NUMBER
            formula = Expression(codes, formula.values)
        return self.prior.constants(formula, sensitivity, signal, frame)


@dataclass(frozen=True)
class InParts:
    constraint: Constraint
    layout: Layout

    def allows(self, formula: Expression) -> bool:
        return all(map(self.constraint.allows, self.layout.read(formula).parts))
