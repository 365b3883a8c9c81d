"""A fitted formula whose constants differ by group."""

from __future__ import annotations

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.expr.operators import CONSTANT, VARIABLE


class Varying(Expression):
    """As an `Expression` it has the typical constants, and so any edit of it is a plain formula that starts from them.

    A group that is not among the `members` has had no rows, and is typical.
    """

    __slots__ = ("members", "spreads", "table")

    def __init__(self, typical: Expression, members: np.ndarray, table: np.ndarray, spreads: np.ndarray) -> None:
        super().__init__(typical.codes, typical.values)
        self.members = members  # the numbers of the groups, rising
        self.table = table  # (members, free leaves)
        self.spreads = spreads  # of each free leaf, as a share of its size: 0 if it is shared, infinite if unknown

    def of_groups(self, numbers: np.ndarray) -> np.ndarray:
        """Their constants: (numbers, free leaves)."""
        if numbers is self.members:
            return self.table
        places = np.minimum(self.members.searchsorted(numbers), len(self.members) - 1)
        return np.where((self.members[places] == numbers)[:, None], self.table[places], self.constants)

    def __reduce__(self) -> tuple[type, tuple]:  # type: ignore[override]
        return Varying, (Expression(self.codes, self.values), self.members, self.table, self.spreads)


def between(goal: Expression, start: Expression, back: float) -> Expression:
    """Two fits of one form: this share of the way back from the goal."""
    typical = Expression(goal.codes, goal.values + back * (start.values - goal.values))
    if not (back and (fits := [one for one in (goal, start) if isinstance(one, Varying)])):
        return typical if back else goal
    members = fits[0].members
    first, last = (one.of_groups(members) if isinstance(one, Varying) else one.constants for one in (goal, start))
    spreads = np.where(fits[0].spreads > 0, fits[0].spreads, fits[-1].spreads)
    return Varying(typical, members, first + back * (last - first), spreads)


def by_row(formula: Expression, X: np.ndarray, groups: np.ndarray | None) -> tuple[Expression, np.ndarray]:
    """An expression with the same nodes, and its rows, in which the constants of each row's group are more columns."""
    if groups is None or not isinstance(formula, Varying):
        return formula, X
    used, leaves = formula.variables, np.flatnonzero(formula.codes == CONSTANT)
    codes, columns = formula.codes.copy(), as_columns(X)[list(used)]
    codes[codes >= VARIABLE] = VARIABLE + np.searchsorted(used, codes[codes >= VARIABLE] - VARIABLE)
    codes[leaves] = VARIABLE + len(used) + np.arange(len(leaves))
    return Expression(codes, formula.values), np.vstack([columns, formula.of_groups(groups).T]).T
