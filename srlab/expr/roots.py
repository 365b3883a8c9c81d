"""Solves formula = y for one input, on many rows at once.

Rows that agree in the other inputs share a curve. It is traced on a grid, whose points are then moved onto its peaks,
its poles and the ends of its domain. Between those it is taken to be monotone, and bisection does the rest.
What lies past a pole outside the range is another branch, such as a saturating curve's below zero, and does not count.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression

CELLS = 1_000_000  # rows times grid points that are held at once
REFINED = 400_000  # turns that are followed, over all curves; each curve has at least the nearest LEAST_TURNS
LEAST_TURNS = 6
CANDIDATES = 6  # crossings that are tried for a row, from the nearest; some may be poles
NEAR = 1e3  # widths of the range; beyond, the grid takes decades at a step

Curves = Callable[[np.ndarray, np.ndarray], np.ndarray]  # the values of these curves at these inputs


class Roots(NamedTuple):
    first: np.ndarray  # the lowest within the range, or else the nearest to it; NaN if there is none
    second: np.ndarray  # the next in that order
    poles: np.ndarray  # (2, rows): the nearest below the first and above it, or else infinite


def grid_for(low: float, high: float) -> np.ndarray:
    """Fine within the range, and ever coarser out to the largest doubles."""
    width = _width(low, high)
    away = np.r_[width * np.geomspace(1 / 128, NEAR, 48), width * NEAR * 10 ** np.geomspace(1, 300, 16)]
    # Uneven, so that it is in step with no wave and symmetric about no peak.
    parts = [low + width * np.linspace(0, 1, 128, endpoint=False) ** 1.03, np.r_[high, 0.0, low - away, high + away]]
    if 0 < low < high / 20:  # such as doses, whose curve is smooth in their logarithm
        parts.append(np.geomspace(low / NEAR, high / 20, 64))
    grid = np.unique(np.concatenate(parts))
    return grid[np.isfinite(grid)]


def is_near(x: np.ndarray, low: float, high: float) -> np.ndarray:
    """Farther out, a formula's turns and NaNs are those of rounding and overflow."""
    return np.maximum(low - x, x - high) <= NEAR * _width(low, high)


def _width(low: float, high: float) -> float:
    return high - low or abs(low) or 1.0


def find_roots(formula: Expression, X: np.ndarray, y: np.ndarray, column: int, low: float, high: float) -> Roots:
    """For each row, with X's other columns as they are. `low` and `high` bound the column's usual range."""
    others, grid = [place for place in formula.variables if place != column], grid_for(low, high)
    inputs = [Expression.variable(others.index(p) + 1 if p in others else 0) for p in range(X.shape[1])]
    formula = formula.substitute(inputs)
    settings, curve_of = _distinct(X[:, others])

    def curves(curve: np.ndarray, x: np.ndarray) -> np.ndarray:
        columns = np.empty((1 + len(others), *x.shape))
        columns[0], columns[1:] = x, settings.T[:, curve]
        return formula(columns.reshape(len(columns), -1).T).reshape(x.shape)

    def distance(x: np.ndarray) -> np.ndarray:
        return np.maximum(np.maximum(low - x, x - high), 0)

    nearest_first, most_turns = np.argsort(distance(grid), kind="stable"), max(REFINED // len(settings), LEAST_TURNS)
    near = nearest_first[is_near(grid[nearest_first], low, high)]
    found, inside = np.full((len(y), CANDIDATES), np.nan), distance(grid) == 0
    beside = np.empty((2, len(y)))
    for rows in np.array_split(np.argsort(curve_of, kind="stable"), len(y) * len(grid) // CELLS + 1):
        traced, owner = np.unique(curve_of[rows], return_inverse=True)
        trace = _trace(curves, traced, grid, inside, near, most_turns)
        row, point, is_root = _meetings(trace, owner, y[rows], inside)
        rank = _ranks(row, np.argsort(nearest_first)[point])
        row, point, is_root, rank = (part[rank < CANDIDATES] for part in (row, point, is_root, rank))
        roots, cut = trace.x[owner[row], point], ~is_root
        curve, ends = traced[owner[row[cut]]], trace.x[owner[row[cut]], point[cut] + 1]
        roots[cut] = _bisect(curves, curve, y[rows[row[cut]]], roots[cut], ends)
        found[rows[row], rank] = roots
        found[rows] = np.take_along_axis(found[rows], np.lexsort((found[rows], distance(found[rows]))), axis=1)
        poles, first = np.where(trace.poles, trace.x, np.nan)[:, trace.poles.any(axis=0)][owner], found[rows, :1]
        beside[0, rows] = poles.max(axis=1, where=poles < first, initial=-np.inf)
        beside[1, rows] = poles.min(axis=1, where=poles > first, initial=np.inf)
    return Roots(found[:, 0], found[:, 1], beside)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` along the rows with its inverse, which is many times slower."""
    order = np.lexsort([np.zeros(len(rows)), *rows.T])
    is_new = np.r_[True, (rows[order[1:]] != rows[order[:-1]]).any(axis=1)]
    return rows[order[is_new]], (np.cumsum(is_new) - 1)[np.argsort(order)]


class _Trace(NamedTuple):
    """Each is (curves, grid points)."""

    x: np.ndarray
    values: np.ndarray
    slack: np.ndarray  # by which a target may miss a turn, and still touch it; 0 where there is no turn
    poles: np.ndarray  # with no point at which the curve only overflows


def _trace(
    curves: Curves, traced: np.ndarray, grid: np.ndarray, inside: np.ndarray, near: np.ndarray, most_turns: int
) -> _Trace:
    """Turns are looked for at the grid points `near`, in that order. The end of the domain counts as one."""
    x = np.tile(grid, (len(traced), 1))
    values, slack = curves(traced[:, None], x), np.zeros(x.shape)
    steps = np.diff(values)
    turns = np.zeros(x.shape, bool)
    turns[:, 1:-1] = (steps[:, :-1] > 0) != (steps[:, 1:] > 0)
    turns[:, 1:-1] |= np.isnan(steps[:, :-1]) != np.isnan(steps[:, 1:])
    curve, order = np.nonzero(turns[:, near])
    point = near[order]
    rises = values[curve, point] - [values[curve, point - 1], values[curve, point + 1]]
    gentler = np.fmin(*np.abs(rises))  # the other side may be on its way up a pole
    rises[~np.isfinite(rises)] = 0
    rise = np.where(np.abs(rises[0]) > np.abs(rises[1]), *rises)
    is_real = np.abs(rise) > 1e-13 * np.abs(values[curve, point])  # and no ripple of rounding
    kept = np.flatnonzero(is_real)[_ranks(curve[is_real], order[is_real]) < most_turns]
    curve, point, rise, gentler = (part[kept] for part in (curve, point, rise, gentler))
    top, height = _climb(curves, traced[curve], np.sign(rise), grid[point - 1], grid[point], grid[point + 1])
    poles = np.isinf(values)
    poles[curve, point] = np.abs(height - values[curve, point]) > 1e6 * np.abs(rise)
    x[curve, point], values[curve, point] = top, height
    slack[curve, point] = 1e-7 * gentler + 1e-13 * np.abs(height)
    first, last = np.flatnonzero(inside)[[0, -1]]
    values[:, last + 2 :][np.logical_or.accumulate(poles[:, last + 1 : -1], axis=1)] = np.nan
    values[:, : first - 1][np.logical_or.accumulate(poles[:, first - 1 : 0 : -1], axis=1)[:, ::-1]] = np.nan
    return _Trace(x, values, slack, poles & ((slack > 0) | (x == 0)))


def _climb(
    curves: Curves, curve: np.ndarray, up: np.ndarray, left: np.ndarray, top: np.ndarray, right: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where up * value is greatest between left and right, by golden sections from `top`, and the value there."""
    best = up * curves(curve, top)
    for _ in range(80 if len(top) else 0):
        is_left = top - left > right - top
        trial = top + 0.382 * (np.where(is_left, left, right) - top)
        height = up * curves(curve, trial)
        gains = (height > best) & (height < np.inf)
        worse, top, best = np.where(gains, top, trial), np.where(gains, trial, top), np.where(gains, height, best)
        left, right = np.where(is_left != gains, worse, left), np.where(is_left == gains, worse, right)
    return top, up * best


def _meetings(trace: _Trace, owner: np.ndarray, y: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, ...]:
    """Rows and grid points: at which the curve has the row's y (`is_root`), or after which it passes that."""
    values, slack = (part[owner] if len(part) > 1 else part for part in (trace.values, trace.slack))
    above, below = values - slack > y[:, None], values + slack < y[:, None]
    hits = ~(above | below | np.isnan(values))
    # Outside the range, a stretch that has the very value is an asymptote which rounding has reached.
    clear = above | below
    hits[:, 1:-1] &= inside[1:-1] | ~(hits[:, :-2] | hits[:, 2:]) & (clear[:, :-2] | clear[:, 2:])
    hits[:, [0, -1]] = False
    meets = hits.copy()
    meets[:, :-1] |= above[:, :-1] & below[:, 1:] | below[:, :-1] & above[:, 1:]
    row, point = np.divmod(np.flatnonzero(meets), meets.shape[1])
    return row, point, hits[row, point]


def _ranks(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each one's place within its group, by key. The groups come sorted."""
    ranks = np.empty(len(groups), int)
    ranks[np.lexsort((keys, groups))] = np.arange(len(groups)) - np.searchsorted(groups, groups)
    return ranks


def _bisect(curves: Curves, curve: np.ndarray, y: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """To the last digit, since it halves the count of doubles between the ends. NaN at a pole or a jump."""
    first, last = curves(curve, left) - y, curves(curve, right) - y
    a, b = _in_order(left.view(np.int64)), _in_order(right.view(np.int64))
    for _ in range(64):
        middle = (a >> 1) + (b >> 1) + (a & b & 1)
        if ((middle == a) | (middle == b)).all():
            break
        is_same = (curves(curve, _in_order(middle).view(float)) - y) * np.sign(first) > 0
        a, b = np.where(is_same, middle, a), np.where(is_same, b, middle)
    left, right = _in_order(a).view(float), _in_order(b).view(float)
    misses = np.abs([curves(curve, left) - y, curves(curve, right) - y])
    sizes = np.abs([first, last])
    has_closed = misses.min(axis=0) <= np.where(np.isfinite(sizes), 1e-3 * sizes, 0).max(axis=0)
    is_root = has_closed & (misses.min(axis=0) <= sizes.min(axis=0)) & np.isfinite(misses).all(axis=0)
    return np.where(is_root, np.where(misses[0] < misses[1], left, right), np.nan)


def _in_order(bits: np.ndarray) -> np.ndarray:
    """From the bits of doubles to integers in the same order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
