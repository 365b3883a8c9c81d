"""Fits a form that the user gives, from many starts, since the user need give none."""

import math
import time
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.guesses import Guesses
from srlab.fitting.least_squares import order_constants
from srlab.fitting.structures import Given
from srlab.fitting.symmetries import Symmetries
from srlab.problem.dataset import SCREENING_ROWS
from srlab.problem.problem import Problem

DRAWS = 100  # a round, for each constant that is not linear
DESCENTS = 3  # from a round's best draws, and as many from others
PATIENCE = 2  # rounds with no gain before the search ends, and one more for each such constant
MAX_ROUNDS = 40
SAME_FIT = 1e-6  # errors within this share of each other are equal
SUBSETS = 15
SHRINKINGS = (0.5, 0.1, 0.0)  # of the target towards its mean
REWEIGHTINGS = 12
SAME_COST = 1e-4  # nats

Point = tuple[float, np.ndarray]  # an error, infinite where the form is not finite, and the constants
_error = itemgetter(0)
_NEVER_FINITE = (
    "found no constants with which the formula is finite on every row; "
    "check what stands in its logarithms, roots and denominators, or give starting values"
)


class ManyStarts:
    """For a problem whose form is given. It explores on at most SCREENING_ROWS rows, and finishes on all."""

    def __init__(self, problem: Problem, rng: np.random.Generator, deadline: float) -> None:
        given = cast(Given, problem.structure)
        self.given, self.problem, self.rng, self.deadline = given, problem, rng, deadline
        data, count = problem.data, len(given.form.names)
        if len(data.y) < count:
            raise InputError(f"the formula has {count} constants, but the table has only {len(data.y)} rows")
        ends = [data.X.argmin(axis=0), data.X.argmax(axis=0)]  # where a formula's domain is likeliest to end
        self.rows = np.union1d(rng.choice(len(data.y), min(len(data.y), SCREENING_ROWS), replace=False), ends)
        self.sample = data.on_rows(self.rows)
        self.guesses = Guesses(given.form, self.sample, rng)
        _, _, by_slot, n_linear = order_constants(given.form.at(given.start).codes, given.owners)
        self.searched = np.isin(np.arange(count), by_slot[n_linear:])
        self.settled = True  # the last search ended by itself
        self.swaps: list[str] = []  # exchanges of constants that fit as well

    def fit(self) -> Expression:
        """By least squares; or, under another likelihood, near enough to its best for `fit_likelihood` to go on."""
        problem, likelihood, form = self.problem, self.problem.likelihoods[0], self.given.form
        part, plain = replace(problem, data=self.sample), problem.weights(likelihood)
        weights = plain[self.rows]
        found = self._search(weights, self.given.start)
        if not (is_plain := self._is_least_squares(part, form.at(found[0]))):
            found = self._likeliest(part, found[0])
            weights = part.weights(likelihood, form.at(found[0]))
        symmetries = Symmetries(
            self.given, problem.data.X, self.sample, weights, self.guesses, self.searched, self._late
        )
        usual, self.swaps = symmetries.usual(found[0])
        finish = (10, 1e-12) if len(self.rows) < len(plain) else (500, 1e-16)
        for values in [usual, *found]:
            error, values = self._descend(values, plain, *finish) if is_plain else (0.0, values)
            if error + problem.cost(likelihood, form.at(values)) < math.inf:
                return form.at(values)
        if not np.isfinite(problem.predict(form.at(found[0]))).all():
            raise InputError(_NEVER_FINITE)
        raise InputError(f"found no constants whose predictions the likelihood {likelihood.kind!r} allows; give bounds")

    def _is_least_squares(self, part: Problem, formula: Expression) -> bool:
        likelihood = part.likelihoods[0]
        if likelihood.robust or part.cost(likelihood, formula) == math.inf:
            return False
        return np.allclose(part.weights(likelihood, formula), part.weights(likelihood), rtol=1e-9, atol=0)

    def _likeliest(self, part: Problem, first: np.ndarray) -> list[np.ndarray]:
        """Constants by the likelihood's own cost, the best first. Among equals, the earliest wins."""
        likelihood, form = part.likelihoods[0], self.given.form
        found: list[Point] = []

        def gains(values: np.ndarray) -> bool:
            formula = form.at(values)
            if part.cost(likelihood, formula) < math.inf:
                formula = fit_likelihood(formula, part, likelihood, REWEIGHTINGS)
            point = part.cost(likelihood, formula), self.given.named(formula, part.data)[1]
            found.insert(0 if not found or point[0] < found[0][0] - SAME_COST else len(found), point)
            return found[0] is point

        gains(first)
        for values in self._other_starts(part):
            gains(values)
            if self._late() and found[0][0] < math.inf:
                break
        # With the weights of the best fit so far, least squares sees the likelihood's other minima.
        while found[0][0] < math.inf and not self._late():
            if not gains(self._search(part.weights(likelihood, form.at(found[0][1])), found[0][1])[0]):
                break
        return [values for _, values in [found[0], *sorted(found[1:], key=_error)]]

    def _other_starts(self, part: Problem) -> Iterator[np.ndarray]:
        """Least squares may end outside the likelihood's domain, or bend to the largest values or to an outlier."""
        likelihood, y, start = part.likelihoods[0], part.data.y, self.given.start
        plain, levels = part.weights(likelihood), np.unique(y)
        inside = np.clip(y, levels[:2].mean(), levels[-2:].mean())  # a count of 0 would get endless weight
        if np.isfinite(weights := np.abs(likelihood.information(part.data, part.data.resolved(inside)))).all():
            yield self._first_round(weights / weights.max(), start)[1]
        for share in SHRINKINGS:  # the mean is well within any domain
            shrunk = copy(self)
            shrunk.sample = replace(part.data, y=y.mean() + share * (y - y.mean()))
            yield shrunk._first_round(plain, start)[1]
        for _ in range(SUBSETS * likelihood.robust):  # some small subset has no outlier
            yield self._first_round(plain * (self.rng.permutation(len(y)) < 2 * len(start) + 2), start)[1]

    def _search(self, weights: np.ndarray, start: np.ndarray) -> list[np.ndarray]:
        """Equally good constants, the least odd first; or those that `start` leads to, where NaN stands for none."""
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
        if best[0] == math.inf:
            raise InputError(_NEVER_FINITE)
        return sorted((values for _, values in equals), key=self.guesses.oddness)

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

    def _descend(self, start: np.ndarray, weights: np.ndarray, steps: int = 0, tolerance: float = 0.0) -> Point:
        """On the rows that the weights are for. With no steps, only the linear constants move."""
        data = self.sample if len(weights) == len(self.rows) else self.problem.data
        rss, formula = self.given.descend(self.given.form.at(start), data, np.sqrt(weights), steps, tolerance)
        return rss, self.given.named(formula, data)[1]

    def _draw(self) -> np.ndarray:
        """A draw that is out of bounds moves to anywhere between two, or as far inside one as it is large."""
        values = self.guesses.draw(DRAWS * int(self.searched.sum()) + 1)
        low, high = self.given.bounds
        one_sided = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        inside = np.where(np.isfinite(high - low), low + (high - low) * self.rng.random(values.shape), one_sided)
        return np.where((values < low) | (values > high), inside, values)

    def _late(self) -> bool:
        return time.monotonic() > self.deadline
