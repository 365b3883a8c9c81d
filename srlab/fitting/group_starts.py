"""Further starts for each group, since one whose peak or period is its own is not reached from the typical ones."""

import math
import time
from functools import cached_property
from operator import itemgetter

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.expr.operators import CONSTANT
from srlab.fitting.grouped import Grouped, present
from srlab.fitting.guesses import Guesses
from srlab.fitting.least_squares import levenberg_marquardt, order_constants
from srlab.problem.dataset import SCREENING_ROWS, Dataset

DRAWS, STEPS, TOLERANCE = 30, 12, 1e-4  # for one descent, which begins at the best of the draws
ROWS = 200  # of one group
GAIN = 5.0  # nats that another minimum must gain
WORST = 10  # groups that get another round after one with no gain
ODD = 3.0  # times the usual mean square, past which a group is looked at again


class GroupStarts:
    def __init__(self, structure: Grouped, data: Dataset, root_weights: np.ndarray, rng: np.random.Generator) -> None:
        self.structure, self.data, self.root_weights, self.rng = structure, data, root_weights, rng
        (self.members, self.places), self.descents = present(data), 0

    @cached_property
    def rows(self) -> list[np.ndarray]:
        order = np.lexsort([self.rng.random(len(self.places)), self.places])
        return [rows[:ROWS] for rows in np.split(order, np.flatnonzero(np.diff(self.places[order])) + 1)]

    def fit(self, formula: Expression, rounds: int, deadline: float = math.inf) -> Expression:
        """By least squares, from the constants that it holds. The first round looks at all groups."""
        best, turns = self._descend(formula), np.arange(len(self.members))
        for _ in range(rounds):
            if time.monotonic() > deadline:
                break
            start = self._restarted(best[1], turns, deadline)
            if start is not None and (found := self._descend(start))[0] < best[0]:
                best = found
            squares = ((self.structure.predict(best[1], self.data) - self.data.y) * self.root_weights) ** 2
            means = np.bincount(self.places, squares) / np.bincount(self.places)
            if not len(turns := np.flatnonzero(~(means <= ODD * np.quantile(means, 0.25, method="lower")))):
                break
            turns = turns[np.argsort(-means[turns])[:WORST]] if start is None else turns
        return best[1]

    def _descend(self, formula: Expression) -> tuple[float, Expression]:
        """A constant whose sign does not matter, such as a width, gets the same one in all groups."""
        structure, data = self.structure, self.data
        found = structure.descend(formula, data, self.root_weights, 100, 1e-10)
        table, spreads = structure.by_constant(formula := found[1], self.members)
        for is_it in np.eye(len(spreads), dtype=bool)[np.ptp(np.sign(table), axis=0) > 1]:
            trial = structure.with_table(formula, self.members, np.where(is_it, abs(table), table), spreads)
            if np.array_equal(structure.predict(trial, data), structure.predict(formula, data)):
                return min(found, structure.descend(trial, data, self.root_weights, 100, 1e-10), key=itemgetter(0))
        return found

    def _restarted(self, formula: Expression, turns: np.ndarray, deadline: float) -> Expression | None:
        """With each of these groups at a clearly better minimum, if it has one. None if none has."""
        structure, data = self.structure, self.data
        is_own, (owners, bounds) = structure.may_vary(formula, data), structure.base.ties(formula)
        is_own = is_own[structure.leaves(formula)]
        _, _, by_slot, n_linear = order_constants(formula.codes, owners)
        if not (searched := [constant for constant in by_slot[n_linear:] if is_own[constant]]):
            return None
        table, is_new = structure.by_constant(formula, self.members)[0], False
        part = data.on_rows(data.random_rows(SCREENING_ROWS))
        draws = Guesses(structure.named(formula, data)[0], part, self.rng).draw(20 * DRAWS)
        signs = np.sign(structure.named(formula, data)[1])
        draws = np.where(self.rng.random(draws.shape) < 0.8, np.copysign(draws, signs), draws)
        for group in turns:
            if time.monotonic() > deadline or (spare := len(self.rows[group]) - is_own.sum()) < 2:
                continue
            limits = np.where(is_own, bounds[:, : len(is_own)], table[group])
            here = best = self._alone(formula, group, table[[group]], limits)
            for changed in [*([one] for one in searched), searched, *([one] for one in searched)]:
                starts, pool = np.tile(best[1], (DRAWS, 1)), self.rng.integers(len(draws), size=DRAWS)
                others = table[self.rng.integers(len(table), size=DRAWS // 5)]
                starts[:, changed] = np.vstack([others, draws[pool]])[:DRAWS, changed]
                if (found := self._alone(formula, group, starts, limits))[0] < best[0] * math.exp(-2 * GAIN / spare):
                    best = found
            table[group], is_new = best[1], is_new or best is not here
        return structure.with_table(formula, self.members, table, np.where(is_own, math.nan, 0.0)) if is_new else None

    def _alone(
        self, formula: Expression, group: int, starts: np.ndarray, limits: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The error of one group, and its constants."""
        self.descents += 1
        rows, owners, nodes = (
            self.rows[group],
            self.structure.owners(formula),
            np.flatnonzero(formula.codes == CONSTANT),
        )
        trials = np.tile(formula.values, (len(starts), 1))
        trials[:, nodes[owners >= 0]] = starts[:, owners[owners >= 0]]
        table = as_columns(self.data.X[rows]), self.data.y[rows], self.root_weights[rows]
        rss = levenberg_marquardt(formula.codes, trials, owners, limits, *table, STEPS, TOLERANCE)
        return rss + 1e-20 * np.sum((table[1] * table[2]) ** 2), trials[0, nodes[self.structure.leaves(formula)]]
