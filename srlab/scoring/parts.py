"""A prior and a constraint that ask nothing of what the user wrote, but only of the search's own parts."""

from dataclasses import dataclass

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.spare import bare_jacobian, numerical_rank
from srlab.problem.dataset import Frame
from srlab.problem.layout import Layout, remembered
from srlab.problem.problem import Constraint, Prior

# A formula with a constant that the others make up for is a simpler one in other words, which has all the probability.
SPARE_COST = 10.0  # nats; few enough for polishing to take such a formula up


@dataclass(frozen=True, eq=False)
class ByParts(Prior):
    prior: Prior
    layout: Layout
    grouped: np.ndarray | None = None  # some rows of a table that has groups

    @remembered
    def form(self, formula: Expression, n_columns: int) -> float:
        return self.layout.price(formula, n_columns, self.prior.form)

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        if (read := self._paying_once(formula)) is None:
            return self.prior.constants(formula, sensitivity, signal, frame)
        codes, owners = read
        jacobian = sensitivity.T if self.grouped is None else bare_jacobian(formula, owners, self.grouped)
        spare = len(sensitivity) - numerical_rank(jacobian)
        return SPARE_COST * spare + self.prior.constants(Expression(codes, formula.values), sensitivity, signal, frame)

    @remembered
    def _paying_once(self, formula: Expression) -> tuple[np.ndarray, np.ndarray] | None:
        """Its codes, with a number wherever a constant has stood before; and the leaves' owners."""
        if (reading := self.layout.read(formula)).is_whole:
            return None
        codes, seen = formula.codes.copy(), np.maximum.accumulate(np.r_[-1, reading.owners])[:-1]
        codes[np.flatnonzero(codes == op.CONSTANT)[reading.owners <= seen]] = op.NUMBER
        return codes, reading.owners


@dataclass(frozen=True, eq=False)
class InParts:
    constraint: Constraint
    layout: Layout

    @remembered
    def allows(self, formula: Expression) -> bool:
        return all(map(self.constraint.allows, self.layout.read(formula).parts))
