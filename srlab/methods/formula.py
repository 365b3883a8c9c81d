"""Fits the one form that the user gives, from many starts, since the user need give none."""

import math
import time
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.form import Form, Hints
from srlab.fitting.constants import Fit
from srlab.fitting.magnitudes import Guesses
from srlab.fitting.separable import Point, Problem
from srlab.problem.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.scoring.description import rounding_error
from srlab.scoring.likelihood import noise_models
from srlab.search.selection import SCREENING_ROWS, warm_up

DRAWS = 100  # a round, for each constant that is not linear
DESCENTS = 3  # from a round's best draws, and as many from others
PATIENCE = 2  # rounds with no gain before the search ends, and one more for each such constant
MAX_ROUNDS = 40
SAME_FIT = 1e-6  # errors within this share of each other are equal
SUBSETS = 15
REWEIGHTINGS = 20

_by_rss = attrgetter("rss")


class FormFit(NamedTuple):
    values: np.ndarray
    covariance: np.ndarray
    rss: float
    warnings: tuple[str, ...]
    seconds: float


def fit_form(
    form: Form,
    hints: Hints,
    X: np.ndarray,
    y: np.ndarray,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> FormFit:
    """Plain least squares, unless `knowledge` has standard deviations or expects outliers."""
    if len(y) < len(form.names):
        raise InputError(f"the formula has {len(form.names)} constants, but the table has only {len(y)} rows")
    warm_up()
    start = time.monotonic()
    weights = np.ones(len(y)) if knowledge.sigma is None else knowledge.sigma**-2.0
    with np.errstate(all="ignore"):
        search = _Search(form, hints, X, y, np.random.default_rng(seed), start + (time_limit or math.inf))
        if knowledge.robust:
            point, weights = search.fit_robustly(weights, knowledge)
        else:
            point = search.fit(weights, hints.start)
        problem = Problem(form, hints, X, y, weights)
        residuals, jacobian = problem.residuals(point.values)
        held = problem.held(point.values, residuals @ jacobian)

    fit = Fit(form.at(point.values), float(residuals @ residuals), jacobian)
    warnings = [f"{name} ends at a bound, so the standard errors do not hold" for name in np.array(form.names)[held]]
    if not search.settled:
        warnings.append("the fit was stopped before it was sure of the best constants; give it bounds, or more time")
    covariance = fit.covariance(absolute=knowledge.sigma is not None)
    return FormFit(point.values, covariance, fit.rss, tuple(warnings), time.monotonic() - start)


class _Search:
    """Explores on at most SCREENING_ROWS rows, and finishes on all."""

    def __init__(
        self, form: Form, hints: Hints, X: np.ndarray, y: np.ndarray, rng: np.random.Generator, deadline: float
    ) -> None:
        self.form, self.hints, self.X, self.y, self.rng, self.deadline = form, hints, X, y, rng, deadline
        rows = rng.choice(len(y), min(len(y), SCREENING_ROWS), replace=False)
        self.rows = np.union1d(
            rows, [X.argmin(axis=0), X.argmax(axis=0)]
        )  # where a formula's domain is likeliest to end
        self.guesses = Guesses(form, X[self.rows], y[self.rows], rng)
        self.searched = ~self._problem(np.ones(len(y)), self.rows).linear
        self.settled = True  # the last search ended by itself

    def fit(self, weights: np.ndarray, start: np.ndarray) -> Point:
        """Among equal fits, the one that `start` leads to wins. NaN there stands for no starting value."""
        problem, floor = self._problem(weights, self.rows), rounding_error(self.y[self.rows], weights[self.rows])

        def improves(point: Point, other: Point) -> bool:
            return point.rss + floor < (other.rss + floor) * (1 - SAME_FIT)

        best = from_start = problem.descend(self._first_round(problem, start), 300, 1e-12)
        found, idle, count = [best], 0, int(self.searched.sum())
        for _ in range(MAX_ROUNDS):
            self.settled = not count or idle >= PATIENCE + count or best.rss <= floor
            if self.settled or self._late():
                break
            # Changing a constant or two of the best point finds one peak or period after another.
            fresh = self._draw()
            changed = np.where(self.rng.random(fresh.shape) * count < 1.2, self._draw(), best.values)
            changed = changed[(changed != best.values)[:, self.searched].any(axis=1)]
            found += self._descents(problem, fresh) + self._descents(problem, changed)
            leader = problem.descend(min(found, key=_by_rss), 300, 1e-12)
            idle = 0 if improves(leader, best) or best.rss == math.inf else idle + 1
            best = min(best, leader, key=_by_rss)
            found.append(best)

        flips = np.where(np.eye(len(start), dtype=bool), -best.values, best.values)
        equals = [point for point in [*found, *map(problem.project, flips)] if not improves(best, point)]
        if not np.isnan(start).all() and not improves(best, from_start):
            equals = [from_start]
        for point in sorted(equals, key=lambda point: self.guesses.oddness(point.values)):
            if (point := self._finish(weights, point)).rss < math.inf:
                return point
        raise InputError(
            "found no constants with which the formula is finite on every row; "
            "check what stands in its logarithms, roots and denominators, or give starting values"
        )

    def fit_robustly(self, plain: np.ndarray, knowledge: Knowledge) -> tuple[Point, np.ndarray]:
        """Reweights for the Cauchy loss, and returns the weights too."""

        def median_error(point: Point) -> float:
            residuals, _ = screening.residuals(point.values)
            return float(np.median(np.abs(residuals))) if point.rss < math.inf else math.inf

        # Least squares may bend to an outlier so far that it looks innocent. Some small subset has none.
        points, screening = [self.fit(plain, self.hints.start)], self._problem(plain, self.rows)
        while len(points) <= SUBSETS and not self._late():
            subset = np.zeros(len(plain))
            subset[self.rng.permutation(self.rows)[: 2 * len(self.searched) + 2]] = 1.0
            points.append(self._first_round(self._problem(plain * subset, self.rows), self.hints.start))
        valid = (point for point in sorted(points, key=median_error) if np.isfinite(self._predict(point)).all())
        point, weights = next(valid), plain
        for turn in range(REWEIGHTINGS):
            trust = noise_models(self.y, self._predict(point), knowledge)[0].weights / plain
            previous, weights = weights, plain * trust / trust.max()
            point = self.fit(weights, point.values) if turn == 1 else self._finish(weights, point)
            if self._late() or (turn > 1 and np.allclose(weights / plain, previous / plain, atol=1e-4)):
                break
        return point, weights

    def _first_round(self, problem: Problem, start: np.ndarray) -> Point:
        starts = np.where(np.isnan(start), self._draw(), start)
        return min(self._descents(problem, np.unique(starts * self.searched, axis=0)), key=_by_rss)

    def _descents(self, problem: Problem, starts: np.ndarray) -> list[Point]:
        points: list[Point] = []
        for start in self.rng.permutation(starts):
            points.append(problem.project(start))
            if self._late() and points[-1].rss < math.inf:
                break
        points.sort(key=_by_rss)
        others = [point for point in points[DESCENTS:] if point.rss < math.inf]
        chosen = points[:DESCENTS] + [others[i] for i in self.rng.permutation(len(others))[:DESCENTS]]
        return [problem.descend(point, 0 if self._late() else 30, 1e-8) for point in chosen]

    def _finish(self, weights: np.ndarray, point: Point) -> Point:
        problem, is_large = self._problem(weights, slice(None)), len(self.rows) < len(self.y)
        return problem.descend(problem.project(point.values), 10 if is_large else 500, 1e-12 if is_large else 1e-16)

    def _draw(self) -> np.ndarray:
        """A draw that is out of bounds moves to anywhere between two, or as far inside one as it is large."""
        values = self.guesses.draw(DRAWS * int(self.searched.sum()) + 1)
        low, high = self.hints.low, self.hints.high
        one_sided = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        inside = np.where(np.isfinite(high - low), low + (high - low) * self.rng.random(values.shape), one_sided)
        return np.where((values < low) | (values > high), inside, values)

    def _problem(self, weights: np.ndarray, rows: np.ndarray | slice) -> Problem:
        return Problem(self.form, self.hints, self.X[rows], self.y[rows], weights[rows])

    def _predict(self, point: Point) -> np.ndarray:
        return self.form.at(point.values)(self.X)

    def _late(self) -> bool:
        return time.monotonic() > self.deadline
