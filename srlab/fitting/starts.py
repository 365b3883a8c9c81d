"""Fits a form that the user gives, from many starts, since the user need give none."""

import math
import time
from operator import itemgetter

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood, relative
from srlab.fitting.least_squares import levenberg_marquardt, order_constants
from srlab.fitting.magnitudes import Guesses
from srlab.problem.dataset import SCREENING_ROWS, Dataset
from srlab.problem.problem import Problem
from srlab.problem.structure import Given

DRAWS = 100  # a round, for each constant that is not linear
DESCENTS = 3  # from a round's best draws, and as many from others
PATIENCE = 2  # rounds with no gain before the search ends, and one more for each such constant
MAX_ROUNDS = 40
SAME_FIT = 1e-6  # errors within this share of each other are equal
SUBSETS = 15

Point = tuple[float, np.ndarray]  # an error, infinite where the form is not finite, and the constants
_error = itemgetter(0)


class ManyStarts:
    """For a problem whose structure is `given`. It explores on at most SCREENING_ROWS rows, and finishes on all."""

    def __init__(self, given: Given, problem: Problem, rng: np.random.Generator, deadline: float) -> None:
        self.given, self.problem, self.rng, self.deadline = given, problem, rng, deadline
        data, count = problem.data, len(given.form.names)
        if len(data.y) < count:
            raise InputError(f"the formula has {count} constants, but the table has only {len(data.y)} rows")
        ends = [data.X.argmin(axis=0), data.X.argmax(axis=0)]  # where a formula's domain is likeliest to end
        self.rows = np.union1d(rng.choice(len(data.y), min(len(data.y), SCREENING_ROWS), replace=False), ends)
        self.sample = data.on_rows(self.rows)
        self.guesses = Guesses(given.form, self.sample, rng)
        self.formula, self.leaves = given.form.at(given.hints.start), given.form.leaves
        self.constants = given.constants(self.formula)
        _, _, by_slot, n_linear = order_constants(self.formula.codes, self.constants.owners)
        self.searched = np.isin(np.arange(count), by_slot[n_linear:])
        self.settled = True  # the last search ended by itself

    def fit(self) -> Expression:
        """By least squares; or, if outliers are expected, near enough to the likelihood's best for it to go on."""
        problem, data, likelihood = self.problem, self.problem.data, self.problem.likelihoods[0]
        plain = np.ones(len(data.y)) if data.sigma is None else relative(data.sigma**-2.0)
        found = [self._search(plain, self.given.hints.start)]
        if not likelihood.robust:
            return found[0]
        # Least squares may bend to an outlier so far that it looks innocent. Some small subset has none.
        while len(found) <= SUBSETS and not self._late():
            subset = self.rng.permutation(len(self.rows)) < 2 * len(self.searched) + 2
            found.append(self.given.form.at(self._first_round(plain[self.rows] * subset, self.given.hints.start)[1]))
        valid = (formula for formula in found if np.isfinite(problem.predict(formula)).all())
        formula = min(valid, key=lambda f: np.median(((f(self.sample.X) - self.sample.y) ** 2) * plain[self.rows]))
        formula = fit_likelihood(formula, problem, likelihood, rounds=1)
        weights = relative(likelihood.weights(data, data.resolved(problem.predict(formula))))
        return self._search(weights, self.given.named(formula, data)[1])

    def _search(self, all_weights: np.ndarray, start: np.ndarray) -> Expression:
        """Among equal fits, the one that `start` leads to wins. NaN there stands for no starting value."""
        weights = all_weights[self.rows]
        floor = self.sample.exact_rss(weights)

        def improves(point: Point, other: Point) -> bool:
            return point[0] + floor < (other[0] + floor) * (1 - SAME_FIT)

        best = from_start = self._descend(self._first_round(weights, start)[1], weights, 300, 1e-12)
        found, idle, count = [best], 0, int(self.searched.sum())
        for _ in range(MAX_ROUNDS):
            self.settled = not count or idle >= PATIENCE + count or best[0] <= floor
            if self.settled or self._late():
                break
            # Changing a constant or two of the best point finds one peak or period after another.
            fresh = self._draw()
            changed = np.where(self.rng.random(fresh.shape) * count < 1.2, self._draw(), best[1])
            changed = changed[(changed != best[1])[:, self.searched].any(axis=1)]
            found += self._descents(weights, fresh) + self._descents(weights, changed)
            leader = self._descend(min(found, key=_error)[1], weights, 300, 1e-12)
            idle = 0 if improves(leader, best) or best[0] == math.inf else idle + 1
            best = min(best, leader, key=_error)
            found.append(best)

        found += [self._descend(flip, weights) for flip in np.where(np.eye(len(start), dtype=bool), -best[1], best[1])]
        equals = [point for point in found if not improves(best, point)]
        if not np.isnan(start).all() and not improves(best, from_start):
            equals = [from_start]
        finish = (10, 1e-12) if len(weights) < len(all_weights) else (500, 1e-16)
        for _, values in sorted(equals, key=lambda point: self.guesses.oddness(point[1])):
            if (point := self._descend(values, all_weights, *finish, self.problem.data))[0] < math.inf:
                return self.given.form.at(point[1])
        raise InputError(
            "found no constants with which the formula is finite on every row; "
            "check what stands in its logarithms, roots and denominators, or give starting values"
        )

    def _first_round(self, weights: np.ndarray, start: np.ndarray) -> Point:
        starts = np.where(np.isnan(start), self._draw(), start)
        return min(self._descents(weights, np.unique(starts * self.searched, axis=0)), key=_error)

    def _descents(self, weights: np.ndarray, starts: np.ndarray) -> list[Point]:
        points: list[Point] = []
        for start in self.rng.permutation(starts):
            points.append(self._descend(start, weights))
            if self._late() and points[-1][0] < math.inf:
                break
        points.sort(key=_error)
        others = [point for point in points[DESCENTS:] if point[0] < math.inf]
        chosen = points[:DESCENTS] + [others[i] for i in self.rng.permutation(len(others))[:DESCENTS]]
        return [self._descend(values, weights, 0 if self._late() else 30, 1e-8) for _, values in chosen]

    def _descend(
        self,
        start: np.ndarray,
        weights: np.ndarray,
        steps: int = 0,
        tolerance: float = 0.0,
        data: Dataset | None = None,
    ) -> Point:
        """With no steps, only the linear constants move."""
        (nodes, owners), numbers, values, data = (
            self.leaves,
            self.formula.values.copy(),
            start.copy(),
            data or self.sample,
        )
        numbers[nodes] = start[owners]
        table = data.X.T, data.y, np.sqrt(weights)
        rss = levenberg_marquardt(self.formula.codes, numbers, *self.constants, *table, steps, tolerance)
        values[owners] = numbers[nodes]
        return rss, values

    def _draw(self) -> np.ndarray:
        """A draw that is out of bounds moves to anywhere between two, or as far inside one as it is large."""
        values = self.guesses.draw(DRAWS * int(self.searched.sum()) + 1)
        low, high = self.constants.bounds
        one_sided = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        inside = np.where(np.isfinite(high - low), low + (high - low) * self.rng.random(values.shape), one_sided)
        return np.where((values < low) | (values > high), inside, values)

    def _late(self) -> bool:
        return time.monotonic() > self.deadline
