"""Where a formula is absurd: at a pole between the data's rows, or by what it does just outside them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.boxes import Boxes
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.problem.dataset import Dataset, Frame
from srlab.scoring.hazards import HAZARD_COST, PROBES, compacted, is_safe
from srlab.scoring.scorer import is_long

ABSURD_COST = 3.0  # nats: about one law in twenty is measured so near to where it breaks down
POLE_COST = 10.0  # between the rows; a real one shows in its neighbours, and gains far more
STEPS = 8  # into which the way between two neighbouring rows is cut
BRACKETS = 50
BLOW_UP = 1e3  # times the formula's range on the rows
MARGIN = 0.2  # "just outside", as a share of a column's range
NEAR_ZERO = 0.1  # of a size, such as a column's least value or the target's greatest


class Absurdity(NamedTuple):
    what: str  # follows "the formula"
    point: np.ndarray  # a value for each column that the formula reads


@np.errstate(all="ignore")
def breakdown_cost(expression: Expression, data: Dataset, is_lawless: bool) -> float:
    """In nats. Where no law explains the table, even a short formula is a model, and must be safe as one."""
    if not is_safe(expression, data.frame, 0.0):
        if find_pole(expression, data.X) is not None:
            return max(POLE_COST, HAZARD_COST * len(data.y) * is_lawless)
        if _breaks_in_range(expression, data.frame):
            return max(ABSURD_COST, HAZARD_COST * len(data.y) * is_lawless)
    return ABSURD_COST * bool(absurdity(expression, data.X, data.y))


def absurdity(expression: Expression, X: np.ndarray, y: np.ndarray) -> Absurdity | None:
    with np.errstate(all="ignore"):
        if is_long(expression) and is_safe(expression, Frame.of(X)):
            return None  # no model is to be trusted outside its data
        if (pole := find_pole(expression, X)) is not None:
            return Absurdity("has a pole inside the data's range", pole)
        values, every = expression(X), _risks(expression)
        # A part with no scale of its own, such as 1 - x or x - y, ends where the law means it to.
        risks = [(part, domain) for part, domain in every if not np.isin(part.values, (0, 1, -1)).all()]
        for path in _ways_out(X, expression.variables):
            for part, (low, high) in risks:
                if low == high and (pole := _blow_up(expression, _crossings(part, path), values)) is not None:
                    return Absurdity("has a pole just outside the data", pole)
                if low < high and (outside := (part(path) < low) | (part(path) > high)).any():
                    return Absurdity("is not defined just outside the data", path[outside.argmax()])
            crossed = _has_wrong_sign(expression(path), y)
            if crossed.any() and not any(np.ptp(np.sign(part(path))) for part, (low, high) in every if low == high):
                return Absurdity("changes sign just outside the data, as the target never does", path[crossed.argmax()])
    return None


def find_pole(expression: Expression, X: np.ndarray) -> np.ndarray | None:
    """Follows each denominator to where it crosses or touches zero, and looks at the whole formula there.

    So sin(x)/x and atan(1/x), which stay bounded, have no pole.
    """
    used, compact = list(expression.variables), compacted(expression)
    rows = X[:, used]
    box = list(zip(rows.min(axis=0), rows.max(axis=0)))
    for part, (least, most) in _risks(compact):
        low, high = part.bounds(box)
        if least < most or low > 0 or high < 0:
            continue
        stops = rows[np.argsort(rows[:, part.variables[0]])]
        path = np.linspace(stops[:-1], stops[1:], STEPS, endpoint=False, axis=1).reshape(-1, len(used))
        path = np.vstack([path, stops[-1]])
        near = np.vstack([_crossings(part, path), _descent(part, path)])
        if (pole := _blow_up(compact, near, compact(rows))) is not None:
            point = np.full(X.shape[1], np.nan)
            point[used] = pole
            return point
    return None


def _breaks_in_range(expression: Expression, frame: Frame) -> bool:
    """Whether it has a pole or is undefined where each column is within its range, though no row is near."""
    used = list(expression.variables)
    points, compact = Boxes(frame.low[None, used], frame.high[None, used]).grid(PROBES).at, compacted(expression)
    inside = 0.999 * points + 0.001 * frame.middles[used]  # an edge may hold a removable 0/0
    return not np.isfinite(compact(inside)).all() or find_pole(compact, inside) is not None


def _risks(expression: Expression) -> list[tuple[Expression, tuple[float, float]]]:
    """Parts with the range that they must stay in; or with (0, 0), if it is zero that they must avoid."""
    risks: list[tuple[Expression, tuple[float, float]]] = []
    for node in expression.nodes(*op.OPCODES.values()):
        operator, operands = op.OPERATORS[expression.codes[node]], expression.operands(node)
        if operator.pole:
            risky = parse(operator.pole, "xy").substitute(operands)
            risks += [(risky.subtree(inner), (0.0, 0.0)) for inner in range(len(risky))]
        if expression.codes[node] == op.POW and (operands[1].variables or operands[1].values[0] % 1):
            risks.append((operands[0], (0.0, np.inf)))
        elif np.isfinite(operator.domain).any():
            risks.append((operands[0], operator.domain))
    return [risk for risk in dict.fromkeys(risks) if risk[0].variables]


def _crossings(part: Expression, path: np.ndarray) -> np.ndarray:
    """Points on both sides of each place where the part changes sign, and very near to it."""
    signs = np.sign(part(path))
    if not len(crossings := np.flatnonzero((signs[:-1] * signs[1:] <= 0) & (signs[:-1] != 0))[:BRACKETS]):
        return path[:0]
    before, after = path[crossings], path[crossings + 1]
    for _ in range(36):
        middle = (before + after) / 2
        same = (np.sign(part(middle)) == signs[crossings])[:, None]
        before, after = np.where(same, middle, before), np.where(same, after, middle)
    return np.stack([before, 2 * after - before], axis=1).reshape(-1, path.shape[1])


def _descent(part: Expression, path: np.ndarray) -> np.ndarray:
    """Points on the way to where the part is nearest to zero. Each step is towards a row, so it stays amid the data."""
    sizes = np.nan_to_num(np.abs(part(path)), nan=np.inf)
    trail, least, goals = [path[sizes.argmin()]], sizes.min(), path[np.linspace(0, len(path) - 1, 16).astype(int)]
    shares, rounding = 0.5 ** np.arange(1.0, 30.0)[:, None, None], 1e-12 * np.median(sizes)
    for _ in range(BRACKETS):
        trials = (trail[-1] + shares * (goals - trail[-1])).reshape(-1, path.shape[1])
        sizes = np.abs(part(trials))
        sizes = np.where(sizes > rounding, sizes, np.inf)
        if not sizes.min() < 0.999 * least:
            break
        trail, least = [*trail, trials[sizes.argmin()]], sizes.min()
    return np.array(trail[::-1])


def _blow_up(expression: Expression, points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    if not len(points):
        return None
    heights = np.abs(expression(points) - np.median(values))
    poles = np.flatnonzero((heights > BLOW_UP * np.ptp(values)) & (heights < np.inf))  # rounding can divide by zero
    return points[poles[0]] if poles.size else None


def _ways_out(X: np.ndarray, columns: tuple[int, ...]) -> Iterator[np.ndarray]:
    """From the outermost rows of each column. One that keeps to one side of zero, or below 1, may do so by nature."""
    for column in columns:
        x = X[:, column]
        for row, direction in (x.argmin(), -1), (x.argmax(), 1):
            step = MARGIN * np.ptp(x)
            for end in [0.0, 1.0] if x.min() >= 0 and x.max() <= 1 else [0.0]:
                if direction * (end - x[row]) >= 0:
                    step = min(step, (1 - NEAR_ZERO) * abs(end - x[row]))
            path = np.tile(X[row], (4 * STEPS + 1, 1))
            path[:, column] += np.linspace(0, direction * step, len(path))
            yield path


def _has_wrong_sign(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each of the values on a way out. A line is not absurd, nor is a curve that the data show heading for zero.

    So the target must crowd against zero and never cross it, as a decay does, or the formula must dive from far above.
    """
    sign = np.sign(y[np.abs(y).argmax()])
    values, y = sign * values, sign * y
    is_bent = np.abs(np.diff(values, 2)).sum() > 1e-6 * np.ptp(values)
    is_sudden = values[0] > y.max() / 2 and values[0] + (values[1] - values[0]) * len(values) > 0
    is_natural = y.min() >= 0 and (np.mean(y < NEAR_ZERO * y.max()) > 0.25 or is_sudden)
    return (values < -1e-9 * y.max()) & (is_natural and is_bent)
