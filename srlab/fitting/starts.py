"""Fits a form that the user gives, from many starts, since the user need give none."""

import math
import time
from operator import itemgetter
from typing import NamedTuple, cast

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.least_squares import order_constants
from srlab.fitting.structures import Given
from srlab.problem.dataset import SCREENING_ROWS, Dataset
from srlab.problem.problem import Problem

DRAWS = 100  # a round, for each constant that is not linear
DESCENTS = 3  # from a round's best draws, and as many from others
PATIENCE = 2  # rounds with no gain before the search ends, and one more for each such constant
MAX_ROUNDS = 40
SAME_FIT = 1e-6  # errors within this share of each other are equal
SUBSETS = 15

Point = tuple[float, np.ndarray]  # an error, infinite where the form is not finite, and the constants
_error = itemgetter(0)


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

    def fit(self) -> Expression:
        """By least squares; or, if outliers are expected, near enough to the likelihood's best for it to go on."""
        problem, data, likelihood = self.problem, self.problem.data, self.problem.likelihoods[0]
        plain = problem.weights(likelihood)
        found = [self._search(plain, self.given.start)]
        if not likelihood.robust:
            return found[0]
        # Least squares may bend to an outlier so far that it looks innocent. Some small subset has none.
        while len(found) <= SUBSETS and not self._late():
            subset = self.rng.permutation(len(self.rows)) < 2 * len(self.searched) + 2
            found.append(self.given.form.at(self._first_round(plain[self.rows] * subset, self.given.start)[1]))
        valid = (formula for formula in found if np.isfinite(problem.predict(formula)).all())
        formula = min(valid, key=lambda f: np.median(((f(self.sample.X) - self.sample.y) ** 2) * plain[self.rows]))
        formula = fit_likelihood(formula, problem, likelihood, rounds=1)
        return self._search(problem.weights(likelihood, formula), self.given.named(formula, data)[1])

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
            if (point := self._descend(values, all_weights, *finish))[0] < math.inf:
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


class _Size(NamedTuple):
    """A subtree's log10 size, as weights on the log10 sizes of the constants and on a final 1. NaN if unknown."""

    weights: np.ndarray
    number: float | None = None  # its value, if it is made of fixed numbers alone


class Guesses:
    """Draws values for a form's constants, of the sizes that they are likely to have, whatever the units.

    This is dimensional analysis with numbers: the terms of a sum are of one size, a function's argument is near 1, and
    the whole is as large as the target. In logarithms these are linear equations, which least squares solves.
    """

    def __init__(self, form: Form, data: Dataset, rng: np.random.Generator) -> None:
        self.rng, frame = rng, data.frame
        scales = (np.abs(frame.low) + np.abs(frame.high)) / 2, frame.widths / 4  # from zero, and from the middle
        self.decades = np.array([_decades(form, sizes, np.abs(data.y).mean()) for sizes in scales])
        self.offsets = _offsets(form, data.X)

    def draw(self, count: int) -> np.ndarray:
        rng, shape = self.rng, (count, self.decades.shape[1])
        centres = self.decades[rng.integers(2, size=count)]
        widths = rng.choice([0.4, 1.0, 2.0], (count, 1))
        values = rng.choice([-1.0, 1.0], shape) * 10 ** np.clip(centres + widths * rng.normal(size=shape), -300, 300)
        for constant, places in self.offsets.items():
            near = rng.choice(places, count) + places.std() * rng.choice([0.01, 1.0], count) * rng.normal(size=count)
            values[:, constant] = np.where(rng.random(count) < 0.5, near, values[:, constant])
        return values

    def oddness(self, values: np.ndarray) -> float:
        """Decides among equal fits, such as a width and its negative, or a frequency and its aliases."""
        decades = np.log10(np.maximum(np.abs(values), 1e-300))
        return float(np.abs(decades - self.decades[1]).sum() + 0.5 * np.count_nonzero(values < 0))


def _decades(form: Form, column_sizes: np.ndarray, target_size: float) -> np.ndarray:
    basis = np.eye(len(form.names) + 1)
    zeros = [0 * basis[-1]]  # sums of weights that should vanish

    def known(size: float) -> np.ndarray:
        return basis[-1] * (np.log10(size) if 0 < size < np.inf else np.nan)

    def leaf(code: int, value: float) -> _Size:
        if not op.is_column(code):
            return _Size(known(abs(value)), value)
        place = code - op.VARIABLE
        return _Size(known(column_sizes[place]) if place < form.width else basis[place - form.width])

    def operator(code: int, *operands: _Size) -> _Size:
        if all(operand.number is not None for operand in operands):
            return leaf(op.NUMBER, float(op.OPERATORS[code].function(*(operand.number for operand in operands))))
        left, right = operands[0].weights, operands[-1].weights
        if (rule := op.OPERATORS[code].units) == "same":
            zeros.append(left - right)
            return _Size(right if np.isnan(left).any() else left)
        if rule in ("product", "quotient"):
            return _Size(left + right if rule == "product" else left - right)
        if (power := operands[-1].number if code == op.POW else op.OPERATORS[code].exponent) is not None:
            return _Size(left * power)
        zeros.append(right)
        return _Size(known(np.nan if code == op.POW else 1.0))

    zeros.append(form.expression.fold(leaf, operator).weights - known(target_size))
    system = np.array([row for row in zeros if np.isfinite(row).all()])
    return np.linalg.lstsq(system[:, :-1], -system[:, -1])[0]


def _offsets(form: Form, X: np.ndarray) -> dict[int, np.ndarray]:
    """For a constant that shifts data, as in x - c: the values at which it would cancel some row."""
    expression, offsets = form.expression, {}
    for node in expression.nodes(op.ADD, op.SUB):
        left, right = expression.operands(node)
        for shift, data in [(left, right), (right, left)]:
            constant = int(shift.codes[0]) - op.VARIABLE - form.width
            if constant >= 0 and data.variables and data.variables[-1] < form.width:
                offsets[constant] = data(X) * (1 if expression.codes[node] == op.SUB else -1)
    return offsets
