"""The columns that units ask for, beside those that the residuals show one by one."""

import numpy as np

from srlab.problem.dimensions import dimensions_of
from srlab.problem.units import Units
from srlab.search.catalogue import Powers
from srlab.search.monomials import Monomials
from srlab.search.proposers.library import CELL_COST
from srlab.search.state import Search
from srlab.tails import two_sided_tails

LIKELIEST = 12  # of the other columns, that the monomials may hold
TESTED = 300  # monomials of the target's dimension, and as many groups


class Partners:
    """A weak term shows more plainly as a whole than in any one of its columns, and units leave few terms to test."""

    def __init__(self, search: Search, units: Units) -> None:
        self.search, self.dimensions = search, dimensions_of(units)
        self._made: tuple[list[int], list[Powers], int, np.ndarray] = [], [], 0, np.empty((0, 0))

    def completed(self, chosen: list[int], ordered: list[int], false_alarms: float) -> list[int]:
        """`ordered` has every column, the likeliest first."""
        dimensions = self.dimensions
        if not dimensions.reach_target(chosen) and dimensions.reach_target(ordered):
            needed = (column for column, exponent in dimensions.target_powers([*chosen, *ordered]) if exponent)
            chosen = list(dict.fromkeys([*needed, *chosen]))
        if len(chosen) < len(ordered):
            chosen = list(dict.fromkeys([*chosen, *self._of_strongest(chosen, ordered, false_alarms)]))
        return chosen

    def _of_strongest(self, chosen: list[int], ordered: list[int], false_alarms: float) -> list[int]:
        """The columns of the monomial that best explains the residuals: as a term, or a group as a factor."""
        search, (monomials, n_terms, values) = self.search, self._monomials(sorted(chosen), ordered)
        fit, root_weights = search.linearised(search.best.expression), search.scorer.root_weights
        prediction = fit.expression(search.X) * root_weights
        refitted = np.column_stack([fit.jacobian, prediction])
        if not (monomials and np.isfinite(refitted).all()):
            return []
        effects = np.vstack([search.y * root_weights, values[:n_terms] * root_weights, values[n_terms:] * prediction])
        basis = np.linalg.qr(refitted)[0]
        effects -= effects @ basis @ basis.T
        effects /= np.abs(effects).max(axis=1, keepdims=True)
        statistic = np.nan_to_num((effects[1:] @ effects[0]) ** 2 / (effects[1:] ** 2 @ effects[0] ** 2))
        search.budget.screened += CELL_COST * values.size
        is_flagged = two_sided_tails(statistic.max(keepdims=True))[0] * len(monomials) < false_alarms
        return [column for column, _ in monomials[statistic.argmax()]] * bool(is_flagged)

    def _monomials(self, chosen: list[int], ordered: list[int]) -> tuple[list[Powers], int, np.ndarray]:
        """Those with a new column: the terms and then the groups; how many are terms; and their values."""
        if self._made[0] != chosen:
            X, new = self.search.X, [column for column in ordered if column not in chosen][:LIKELIEST]
            every = Monomials(self.dimensions, [*chosen, *new], doubtful=new)
            terms, groups = (
                [powers for powers in every.of(dimension, 2 * TESTED) if any(c in new for c, _ in powers)][:TESTED]
                for dimension in (self.dimensions.target, 0.0)
            )
            values = [np.prod([X[:, c] ** float(e) for c, e in powers], axis=0) for powers in terms + groups]
            self._made = chosen, terms + groups, len(terms), np.array(values).reshape(-1, len(X))
        return self._made[1:]
