"""Bands that average over formulas: quantiles of the mixture in which each has its linearised Student distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from srlab.expr.jit import compiled_reordering
from srlab.problem.noise import Noise
from srlab.tails import normal_tail

if TYPE_CHECKING:
    from srlab.results.model import Equation

BLOCK = 16_384  # rows at a time, so that memory does not grow with the number of formulas
CELLS = 1024  # of the table of a distribution function
HUGE = 1e150  # the product of two such is still a double
FARTHEST = 5.0  # standard deviations; further out, a probability is too near to 1 for a quantile


class Unseen(NamedTuple):
    """A search takes no term that is too small for the table to show, so its formulas may each be off by such terms.

    An offset and a factor stand for them all. Each is there at even odds, with the standard error that it would have
    if it were fitted alone. These are the deviations that follow.
    """

    offset: float = 0.0
    factor: float = 0.0

    @classmethod
    def of(cls, prediction: np.ndarray, deviations: np.ndarray) -> Unseen:
        errors = (float((2 * np.sum((slopes / deviations) ** 2)) ** -0.5) for slopes in (1.0, prediction))
        return cls(*(error if error < math.inf else 0.0 for error in errors))


NO_ROOM = Unseen()


@np.errstate(all="ignore")
def bands(
    equations: Sequence[Equation],
    X: np.ndarray,
    level: float,
    unseen: Unseen = NO_ROOM,
    groups: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """For the true value and, if its noise is known, for a new measurement. Both hold the first formula's value,
    unless that is impossible.

    A formula that has no value or no error in a row takes no part there.
    """
    reaches = np.array([equation.reach(level) for equation in equations])
    kinds = ["confidence", "prediction"][: 1 + equations[0].noise.is_foreseeable]
    names = [f"{kind}_{side}" for kind in kinds for side in ("low", "high")]
    weights = np.array([equation.probability for equation in equations])
    tables = np.array([_student_table(equation.freedom) for equation in equations if len(equations) > 1])
    edges = np.empty((len(names), len(X)))
    for start in range(0, len(X), BLOCK):
        rows = slice(start, start + BLOCK)
        block = X[rows], None if groups is None else groups[rows]
        own = [_own_margins(e, *block, reach, unseen, len(names)) for e, reach in zip(equations, reaches)]
        centres, *margins = (np.array(part) for part in zip(*own))
        for edge, margin, sign in zip(edges, margins, (-1, 1, -1, 1)):
            if len(equations) > 1:
                margin = _margin(sign * (centres - centres[0]), margin, reaches, weights, tables, (1 + level) / 2)
            edge[rows] = np.clip(centres[0] + sign * margin.ravel(), *_possible(equations[0].noise))
    return dict(zip(names, edges))


@lru_cache
def _possible(noise: Noise) -> tuple[float, float]:
    """No count is negative, and no share above 1."""
    least, most = noise.quantile([0.0, 1.0], 0.5)
    return np.fmax(least, -math.inf), np.fmin(most, math.inf)


def _own_margins(
    equation: Equation, X: np.ndarray, groups: np.ndarray | None, reach: float, unseen: Unseen, count: int
) -> list[np.ndarray]:
    """The formula's value, and the distances from it to each edge of its own bands.

    For a new measurement, the curve's margin and the noise's add in squares on each side, which is exact for Gaussian
    noise. The noise's quantiles lie as far out as Student's, since its level is an estimate.
    """
    prediction, error = equation.with_error(X, groups)
    if any(unseen):
        error = np.sqrt(error**2 + unseen.offset**2 + (unseen.factor * prediction) ** 2)
    found = [prediction, margin := reach * error, margin]
    if count > 2:
        noise, tail = equation.noise, normal_tail(min(reach, FARTHEST))
        for share in tail, 1 - tail:
            scatter = (noise.quantile(share, np.clip(prediction, *_possible(noise))) - prediction) * max(
                reach / FARTHEST, 1
            )
            found.append(np.sqrt(margin**2 + scatter**2))
    return found


@lru_cache
def _student_table(dof: float) -> np.ndarray:
    """Student's distribution function of t, at even steps of t/(1 + |t|) from -1 to 1."""
    middles = (np.arange(CELLS) + 0.5) * 2 / CELLS - 1
    squares = (middles / (rest := 1 - np.abs(middles))) ** 2
    logs = -(dof + 1) / 2 * np.log1p(squares / dof) if 0 < dof < math.inf else -squares / 2
    mass = np.cumsum(np.exp(logs) / rest**2)
    return np.r_[0.0, mass / mass[-1]]


@compiled_reordering
def _margin(
    centres: np.ndarray, margins: np.ndarray, reaches: np.ndarray, weights: np.ndarray, tables: np.ndarray, share: float
) -> np.ndarray:
    """For each row, the point at or above zero below which the mixture has this share. Newton's method, in a bracket.

    `centres` and `margins` are (formulas, rows), and a formula's own quantile is their sum.
    """
    count, rows = centres.shape
    found, places, rates, parts = np.empty(rows), np.empty(count), np.empty(count), np.empty(count)
    spots, slopes = np.empty(count), np.empty(count)
    for row in range(rows):
        low, high, total, point = np.inf, -np.inf, 0.0, 0.0
        for k in range(count):
            own = centres[k, row] + margins[k, row]
            places[k], rates[k], parts[k] = 0.0, 0.0, 0.0
            if abs(own) < HUGE:
                places[k], rates[k], parts[k] = centres[k, row], min(reaches[k] / margins[k, row], HUGE), weights[k]
                low, high, point = min(low, own), max(high, own), point if total else own
                total += weights[k]
        for _ in range(600 if low < high else 0):  # halving must come down from HUGE
            for k in range(count):
                t = (point - places[k]) * rates[k]
                rest = 1 / (1 + abs(t))
                spots[k] = (t * rest + 1) * (CELLS / 2)
                slopes[k] = rest * rest * rates[k] * (rates[k] < HUGE)  # only halving finds a step
            below, slope = -share * total, 0.0
            for k in range(count):
                cell = np.uint32(spots[k] if spots[k] < CELLS else CELLS - 1)
                rise = parts[k] * (tables[k, cell + np.uint32(1)] - tables[k, cell])
                below += parts[k] * tables[k, cell] + (spots[k] - cell) * rise
                slope += rise * slopes[k]
            low, high = (point, high) if below < 0 else (low, point)
            point -= below / slope / (CELLS / 2)
            if not low <= point <= high:
                point = (low + high) / 2
            elif abs(below) < 0.03 * (1 - share) * total:  # the step just taken leaves the square of that
                break
            if high - low <= 1e-6 * abs(point) or high <= 0:
                break
        found[row] = max(point, 0.0) if total else np.nan
    return found
