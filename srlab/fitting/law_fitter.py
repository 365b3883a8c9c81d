"""Fitting many known laws in turn, quickly and with no starting values."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns
from srlab.fitting.guesses import Guesses
from srlab.fitting.least_squares import levenberg_marquardt, order_constants
from srlab.fitting.structures import Given
from srlab.laws import Law
from srlab.problem.dataset import Dataset, Frame

DRAWS, STEPS, TOLERANCE = 12, 20, 1e-4  # for one descent, which begins at the best of the draws
MAX_TURNS = 200
BLUR = 1.5  # radians over the whole range, by which few turns or a trend can move a peak
PEAK_CHANCES = np.array([0.6, 0.25, 0.15])  # of the periodogram's highest peaks, to be a start's frequency


class _Prepared(NamedTuple):
    given: Given
    formula: Expression
    nodes: np.ndarray  # as in Form.leaves
    owners: np.ndarray
    searched: int  # the constants that are not linear
    frequencies: list[tuple[int, float, float]]


@lru_cache(1000)
def _prepared(law: Law) -> _Prepared:
    given, formula = Given(law.form, law.hints), law.form.at(law.typical)
    searched = law.n_constants - order_constants(formula.codes, given.owners)[-1]
    return _Prepared(given, formula, *law.form.leaves, searched, _frequency_constants(law))


class LawFitter:
    """Fits laws to the target of `data`, with these arguments as their inputs."""

    def __init__(
        self,
        data: Dataset,
        arguments: Sequence[Expression],
        weights: np.ndarray,
        rng: np.random.Generator,
        turns: float = MAX_TURNS,
    ) -> None:
        """`turns` is the most that a wave may make over the first argument's range."""
        X = as_columns(np.column_stack([argument(data.X) for argument in arguments])).T
        self.data, self.root_weights, self.rng = replace(data, X=X, frame=Frame.of(X)), np.sqrt(weights), rng
        self.turns, self.descents = min(turns, MAX_TURNS), 0

    def fit(self, law: Law, effort: int, goal: float = 0.0) -> tuple[float, np.ndarray]:
        """The least weighted error, and its constants. It descends `effort` times for each one that is not linear."""
        if not (searched := _prepared(law).searched):
            return self.descend(law, law.typical[None], 0)
        starts = self._draw(law, effort * searched * DRAWS)
        best = math.inf, law.typical
        for number, group in enumerate(starts.reshape(-1, DRAWS, law.n_constants)):
            if number % 2 and searched > 2 and best[0] < math.inf:  # one peak or term is found after another
                group = np.where(self.rng.random(law.n_constants) < 0.5, group, best[1])
            if (point := self.descend(law, group, STEPS, TOLERANCE))[0] < best[0]:
                best = point
            if best[0] <= goal:
                break
        return best

    def descend(self, law: Law, starts: np.ndarray, steps: int, tolerance: float = 0.0) -> tuple[float, np.ndarray]:
        """From the best of these rows of constants."""
        self.descents += 1
        (given, formula, nodes, owners, *_), values = _prepared(law), starts[0].copy()
        trials = np.repeat(formula.values[None], len(starts), axis=0)
        trials[:, nodes] = starts[:, owners]
        table = self.data.X.T, self.data.y, self.root_weights
        rss = levenberg_marquardt(formula.codes, trials, given.owners, given.bounds, *table, steps, tolerance)
        values[owners] = trials[0, nodes]
        return rss, values

    @np.errstate(all="ignore")
    def _draw(self, law: Law, count: int) -> np.ndarray:
        values, (_, low, high) = Guesses(law.form, self.data, self.rng).draw(count), law.hints
        between = low + (high - low) * self.rng.random(values.shape)
        inside = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
        values = np.where((values < low) | (values > high), np.where(np.isfinite(between), between, inside), values)
        for constant, rate, power in _prepared(law).frequencies:
            peaks = self._frequencies[self.rng.integers(3, size=count), self.rng.choice(3, count, p=PEAK_CHANCES)]
            blur = self.rng.normal(size=count) * self.rng.choice([0.0, BLUR], count) / self.data.frame.widths[0]
            wanted = np.abs(peaks + blur)
            tuned = law.typical[constant] * (wanted / rate) ** power
            values[:, constant] = np.where(self.rng.random(count) < 0.9, tuned, values[:, constant])
        return np.where(np.isnan(law.hints.start) | (np.arange(count)[:, None] >= DRAWS), values, law.hints.start)

    @cached_property
    def _frequencies(self) -> np.ndarray:
        """Peaks of the first input's periodogram: about the mean, about a parabola, and about that and the highest."""
        x, root_weights = self.data.X[:, 0] - self.data.frame.middles[0], self.root_weights
        width, y = float(np.ptp(x)) or 1.0, self.data.y * root_weights
        grid = 2 * np.pi / width * np.arange(0.2, max(self.turns, 1), 0.1)
        waves = np.exp(1j * np.outer(grid, x)) * root_weights

        def peaks(*terms: np.ndarray) -> np.ndarray:
            known = np.linalg.qr(np.column_stack(terms))[0]
            power = np.abs(waves @ (y - known @ (known.T @ y)))
            is_peak = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
            return np.argsort(-power * is_peak)[: len(PEAK_CHANCES)]

        trend = [root_weights * (x / width) ** degree for degree in range(3)]
        highest = waves[(about_trend := peaks(*trend))[0]]
        return grid[[peaks(trend[0]), about_trend, peaks(*trend, highest.real, highest.imag)]]


def _frequency_constants(law: Law) -> list[tuple[int, float, float]]:
    """Each constant that sets a wave's frequency; the frequency at the typical constants; and 1, or -1 for a period."""
    found, form = [], law.form
    for node in form.expression.nodes(op.SIN, op.COS):
        angle = replace(form, expression=form.expression.subtree(node + 1))
        points = np.ones((2, form.width))
        points[1, 0] = 2
        trials = law.typical * (1 + np.eye(len(form.names) + 1)[:, 1:])
        rate, *doubled = (abs(np.diff(angle.at(values)(points))[0]) for values in trials)
        for constant, other in enumerate(doubled):
            if rate and (math.isclose(other, 2 * rate) or math.isclose(2 * other, rate)):
                is_squared = any(node in range(n, form.expression.second(n)) for n in form.expression.nodes(op.POW))
                found.append((constant, rate * (1 + is_squared), 1.0 if other > rate else -1.0))
                break
    return found
