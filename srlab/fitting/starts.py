"""Fits a form that the user gives, from many starts, since the user need give none."""

import math
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import cast

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.given_waves import lowest_aliases
from srlab.fitting.guesses import Guesses
from srlab.fitting.landscape import Landscape, Point
from srlab.fitting.least_squares import order_constants
from srlab.fitting.structures import Given
from srlab.fitting.swaps import in_order
from srlab.problem.dataset import SCREENING_ROWS
from srlab.problem.problem import Problem

DRAWS = 100  # a round, for each constant that is not linear
DESCENTS = 3  # from a round's best draws, and as many from others
PATIENCE = 2  # rounds with no gain before the search ends, and one more for each such constant
MAX_ROUNDS = 40
SUBSETS = 15
SHRINKINGS = (0.5, 0.1, 0.0)  # of the target towards its mean
REWEIGHTINGS = 12
SAME_COST = 1e-4  # nats

_error = itemgetter(0)
_NEVER_FINITE = (
    "found no constants with which the formula is finite on every row; "
    "check what stands in its logarithms, roots and denominators, or give starting values"
)


class ManyStarts:
    """For a problem whose form is given. It explores on at most SCREENING_ROWS rows, and finishes on all."""

    def __init__(self, problem: Problem, rng: np.random.Generator, deadline: float) -> None:
        given, data, likelihood = cast(Given, problem.structure), problem.data, problem.likelihoods[0]
        self.given, self.problem, self.likelihood, self.rng = given, problem, likelihood, rng
        if len(data.y) < (count := len(given.form.names)):
            raise InputError(f"the formula has {count} constants, but the table has only {len(data.y)} rows")
        ends = [data.X.argmin(axis=0), data.X.argmax(axis=0)]  # where a formula's domain is likeliest to end
        rows = np.union1d(rng.choice(len(data.y), min(len(data.y), SCREENING_ROWS), replace=False), ends)
        self.part = problem.on_rows(rows)
        self.guesses = Guesses(given.form, self.part.data, rng)
        _, _, by_slot, n_linear = order_constants(given.form.at(given.start).codes, given.owners)
        self.searched = np.isin(np.arange(count), by_slot[n_linear:])
        weights = self.part.weights(likelihood)
        self.plain = Landscape(given, self.part.data, weights, self.guesses, self.searched, deadline)
        self.settled = True  # the last search ended by itself
        self.swaps: list[str] = []  # exchanges of constants that fit as well

    def fit(self) -> Expression:
        """By least squares; or, under another likelihood, near enough to its best for `fit_likelihood` to go on."""
        problem, likelihood, form, land = self.problem, self.likelihood, self.given.form, self.plain
        found = self._search(land, self.given.start)
        if not (is_plain := likelihood.is_squares and not problem.data.input_sigmas):
            found = self._likeliest(found[0])
            land = self._about(found[0])
        usual, self.swaps = in_order(land, lowest_aliases(land, found[0], problem.data.X))
        whole = replace(land, data=problem.data, weights=problem.weights(likelihood))
        finish = (10, 1e-12) if len(land.weights) < len(whole.weights) else (500, 1e-16)
        for values in [usual, *found]:
            error, values = whole.descend(values, *finish) if is_plain else (0.0, values)
            if error + problem.cost(likelihood, form.at(values)) < math.inf:
                return form.at(values)
        if not np.isfinite(problem.predict(form.at(found[0]))).all():
            raise InputError(_NEVER_FINITE)
        raise InputError(f"found no constants whose predictions the likelihood {likelihood.kind!r} allows; give bounds")

    def _about(self, values: np.ndarray) -> Landscape:
        """With the weights that the likelihood has there."""
        if self.part.cost(self.likelihood, formula := self.given.form.at(values)) == math.inf:
            return self.plain
        return replace(self.plain, weights=self.part.weights(self.likelihood, formula))

    def _likeliest(self, first: np.ndarray) -> list[np.ndarray]:
        """Constants by the likelihood's own cost, the best first. Among equals, the earliest wins."""
        found: list[Point] = []

        def gains(values: np.ndarray) -> bool:
            formula = fit_likelihood(self.given.form.at(values), self.part, self.likelihood, REWEIGHTINGS)
            point = self.part.cost(self.likelihood, formula), self.given.named(formula, self.part.data)[1]
            found.insert(0 if not found or point[0] < found[0][0] - SAME_COST else len(found), point)
            return found[0] is point

        gains(first)
        for land in self._other_landscapes():
            if land.is_late() and found[0][0] < math.inf:
                break
            gains(self._first_round(land, self.given.start)[1])
        # With the weights of the best fit so far, least squares sees the likelihood's other minima.
        while found[0][0] < math.inf and not self.plain.is_late():
            if not gains(self._search(self._about(found[0][1]), found[0][1])[0]):
                break
        return [values for _, values in [found[0], *sorted(found[1:], key=_error)]]

    def _other_landscapes(self) -> Iterator[Landscape]:
        """Least squares may end outside the likelihood's domain, or bend to the largest values or to an outlier."""
        plain, data, levels = self.plain, self.part.data, np.unique(self.part.data.y)
        inside = np.clip(data.y, levels[:2].mean(), levels[-2:].mean())  # a count of 0 would get endless weight
        if np.isfinite(weights := np.abs(self.likelihood.information(data, data.resolved(inside)))).all():
            yield replace(plain, weights=weights / weights.max())
        for share in SHRINKINGS:  # the mean is well within any domain
            yield replace(plain, data=replace(data, y=data.y.mean() + share * (data.y - data.y.mean())))
        for _ in range(SUBSETS * self.likelihood.robust):  # some small subset has no outlier
            subset = self.rng.permutation(len(data.y)) < 2 * len(self.searched) + 2
            yield replace(plain, weights=plain.weights * subset)

    def _search(self, land: Landscape, start: np.ndarray) -> list[np.ndarray]:
        """Equally good constants, the least odd first; or those that `start` leads to, where NaN stands for none."""
        best = from_start = land.descend(self._first_round(land, start)[1], 300, 1e-12)
        found, idle, count = [best], 0, int(self.searched.sum())
        for _ in range(MAX_ROUNDS):
            self.settled = not count or idle >= PATIENCE + count or best[0] <= land.floor
            if self.settled or land.is_late():
                break
            # Changing a constant or two of the best point finds one peak or period after another.
            fresh = self._draw()
            changed = np.where(self.rng.random(fresh.shape) * count < 1.2, self._draw(), best[1])
            changed = changed[(changed != best[1])[:, self.searched].any(axis=1)]
            found += self._descents(land, fresh) + self._descents(land, changed)
            leader = land.descend(min(found, key=_error)[1], 300, 1e-12)
            idle = 0 if land.improves(leader, best) or best[0] == math.inf else idle + 1
            best = min(best, leader, key=_error)
            found.append(best)
        if best[0] == math.inf:
            raise InputError(_NEVER_FINITE)

        if not np.isnan(start).all() and not land.improves(best, from_start):
            return [from_start[1]]
        found += map(land.descend, np.where(np.eye(len(start), dtype=bool), -best[1], best[1]))
        return sorted((point[1] for point in found if not land.improves(best, point)), key=self.guesses.oddness)

    def _first_round(self, land: Landscape, start: np.ndarray) -> Point:
        starts = np.where(np.isnan(start), self._draw(), start)
        return min(self._descents(land, np.unique(starts * self.searched, axis=0)), key=_error)

    def _descents(self, land: Landscape, starts: np.ndarray) -> list[Point]:
        points: list[Point] = []
        for start in self.rng.permutation(starts):
            points.append(land.descend(start))
            if land.is_late() and points[-1][0] < math.inf:
                break
        points.sort(key=_error)
        others = [point for point in points[DESCENTS:] if point[0] < math.inf]
        chosen = points[:DESCENTS] + [others[i] for i in self.rng.permutation(len(others))[:DESCENTS]]
        return [land.descend(values, 0 if land.is_late() else 30, 1e-8) for _, values in chosen]

    def _draw(self) -> np.ndarray:
        """A draw that is out of bounds moves to anywhere between two, or as far inside one as it is large."""
        values = self.guesses.draw(DRAWS * int(self.searched.sum()) + 1)
        low, high = self.given.bounds
        one_sided = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        inside = np.where(np.isfinite(high - low), low + (high - low) * self.rng.random(values.shape), one_sided)
        return np.where((values < low) | (values > high), inside, values)
