"""Whether a formula stays within limits all over some boxes: proved by interval arithmetic, or else looked for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.derivative import derivative
from srlab.expr.expression import Expression
from srlab.expr.intervals import Interval, at_corners, is_whole

BATCH = 200  # boxes; fewer take as long
MAX_LEVELS = 24
CENTRED = 80  # nodes times variables, up to which a formula's slopes are worth their time
SUSPECTS = 12  # points that are followed to the worst place near them, beside one for each box
TRIALS, SHRINKINGS = 600, 24  # in each step of that, and the steps


class Points(NamedTuple):
    at: np.ndarray  # (points, variables)
    owners: np.ndarray  # the box in which each lies

    def take(self, which: np.ndarray) -> Points:
        return Points(self.at[which], self.owners[which])

    def join(self, other: Points) -> Points:
        return Points(np.vstack([self.at, other.at]), np.r_[self.owners, other.owners])


class Boxes(NamedTuple):
    low: np.ndarray  # (boxes, variables)
    high: np.ndarray

    def grid(self, count: int) -> Points:
        """So many in each box: its corners, and points on its edges and faces, close to those, and inside."""
        moving = np.flatnonzero((self.low < self.high).any(axis=0))
        owners = np.repeat(np.arange(len(self.low)), count := count if moving.size else 1)
        at, shares = self.low[owners], np.tile(_unit_grid(len(moving), count), (len(self.low), 1))
        low, high = at[:, moving], self.high[:, moving][owners]
        at[:, moving] = np.clip(low * (1 - shares) + high * shares, low, high)
        return Points(at, owners)


class Limits(NamedTuple):
    low: float
    high: float

    @np.errstate(invalid="ignore")
    def excess(self, values: np.ndarray) -> np.ndarray:
        """Above zero outside them. NaN says nothing: a slope may be 0*inf where the formula itself is fine."""
        return np.fmax(np.fmax(self.low - values, values - self.high), -math.inf)


@np.errstate(all="ignore")
def enclose(formula: Expression, boxes: Boxes) -> Interval:
    """Bounds on its values in each box, up to rounding. They are NaN unless it is sure to be defined there."""
    lows, highs, is_unsure = boxes.low.T.copy(), boxes.high.T.copy(), np.zeros(len(boxes.low), bool)

    def leaf(code: int, value: float) -> Interval:
        return (lows[code - op.VARIABLE], highs[code - op.VARIABLE]) if op.is_column(code) else (value, value)

    def apply(code: int, *operands: Interval) -> Interval:
        nonlocal is_unsure
        operator = op.OPERATORS[code]
        rule = operator.interval or (at_corners if operator.monotony else None)
        low, high = rule(operator.function, *operands) if rule else (-math.inf, math.inf)
        is_unsure |= (low == -math.inf) & (high == math.inf)  # a monotone function gives that outside its domain, too
        if code == op.POW:
            is_unsure |= (operands[0][0] < 0) & ~is_whole(operands[1])
        return low, high

    low, high = formula.fold(leaf, apply)
    return np.where(is_unsure, math.nan, low), np.where(is_unsure, math.nan, high)


@np.errstate(all="ignore")
def unproved(spellings: Sequence[Expression], boxes: Boxes, limits: Limits, most: int, sharp: bool = False) -> Points:
    """The middles of the parts of the boxes where the limits are not proved, after at most about `most` parts.

    The spellings are of one function. Bounds are exact in a variable that stands only once, so such a one is cut only
    if `sharp`, which serves to find the place where the limits are broken.
    """
    formula, (low, high), owners = spellings[0], boxes, np.arange(len(boxes.low))
    counts = np.bincount(formula.codes[op.is_column(formula.codes)] - op.VARIABLE, minlength=low.shape[1])
    axes, cuts = np.flatnonzero((low < high).any(axis=0) & (counts > (0 if sharp else 1))), 0
    slopes = cache(partial(derivative, formula))
    for level in range(MAX_LEVELS):
        most -= len(owners)
        for spelling in spellings:
            least, greatest = enclose(spelling, Boxes(low, high))
            if spelling is formula and level > 1 and len(axes) * len(formula) <= CENTRED and not sharp:
                closer = _about_middles(formula, Boxes(low, high), {axis: slopes(axis) for axis in axes.tolist()})
                least, greatest = (
                    np.where(closer[0] > least, closer[0], least),
                    np.where(closer[1] < greatest, closer[1], greatest),
                )
            is_open = ~((least >= limits.low) & (greatest <= limits.high))
            low, high, owners = low[is_open], high[is_open], owners[is_open]
            if not len(owners):
                return Points(low, owners)
        middles = Points(low / 2 + high / 2, owners)
        if not axes.size or most < 2 * len(owners) or (limits.excess(formula(middles.at)) > 0).any():
            break
        for _ in range(max(1, int(math.log2(BATCH / len(owners))))):
            axis, cuts, count = axes[cuts % len(axes)], cuts + 1, len(owners)
            start, end = low[:, axis], high[:, axis]
            middle = np.where((start > 0) & (end > 16 * start), np.sqrt(start) * np.sqrt(end), start / 2 + end / 2)
            low, high, owners = np.vstack([low, low]), np.vstack([high, high]), np.r_[owners, owners]
            high[:count, axis] = low[count:, axis] = middle
    return middles


def _about_middles(formula: Expression, boxes: Boxes, slopes: dict[int, Expression]) -> Interval:
    """By the mean value theorem. On small boxes it is much closer, as is needed where a formula touches a limit."""
    low, high, reach = boxes.low.copy(), boxes.high.copy(), 0.0
    for axis, slope in slopes.items():
        reach += np.abs(enclose(slope, boxes)).max(axis=0) * (high[:, axis] - low[:, axis]) / 2
        low[:, axis] = high[:, axis] = low[:, axis] / 2 + high[:, axis] / 2
    least, greatest = enclose(formula, Boxes(low, high))
    return least - reach, greatest + reach


def worst_near(formula: Expression, boxes: Boxes, limits: Limits, points: Points) -> Points:
    """From the worst of the points, by ever shorter random steps, to where it is farthest outside the limits."""
    if (boxes.low == boxes.high).all():
        return points
    excess, rng = limits.excess(formula(points.at)), np.random.default_rng(0)
    order = np.argsort(-excess)
    firsts = order[np.unique(points.owners[order], return_index=True)[1]]
    ranks = np.geomspace(1, max(1, len(order) // 8), SUSPECTS).astype(int) - 1  # the very worst are often in one spot
    at, owners = points.take(chosen := np.union1d(order[ranks], firsts))
    excess, low, high, each = excess[chosen], boxes.low[owners], boxes.high[owners], np.arange(len(chosen))
    for radius in np.geomspace(0.2, 1e-6, SHRINKINGS):
        steps = rng.uniform(-radius, radius, (max(6, TRIALS // len(at)), *at.shape))
        trials = np.clip(at + steps * (rng.random(steps.shape) < 0.7) * (high - low), low, high)
        found = limits.excess(formula(trials.reshape(-1, at.shape[1]))).reshape(len(trials), -1)
        best = found.argmax(axis=0), each
        at, excess = np.where((found[best] > excess)[:, None], trials[best], at), np.maximum(found[best], excess)
    return Points(at, owners)


@cache
def _unit_grid(dimensions: int, count: int) -> np.ndarray:
    rng, shape = np.random.default_rng(0), (count, dimensions)
    inside = (rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T + 0.5) / count
    from_end = np.where(rng.random(shape) < 0.25 + 0.5 / max(dimensions, 1), 10 ** (-7 * rng.random(shape) ** 2), 0)
    near_end = np.where(rng.random(shape) < 0.5, from_end, 1 - from_end)
    grid = np.where(rng.random(shape) < rng.random((count, 1)) * (0.5 if dimensions < 2 else 1), near_end, inside)
    bits = min(dimensions, count.bit_length() - 2) if dimensions else 0  # in more dimensions, only some corners
    grid[: 2**bits] = rng.integers(2, size=(2**bits, dimensions))
    grid[: 2**bits, :bits] = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    return grid
