"""Whether a formula is safe on new rows: it has no pole, and no hole in its domain, anywhere in its columns' ranges.

A law has few constants, and its rows may keep clear of a pole for a reason. A formula with many was bent to the rows,
and nothing keeps the next row clear. So it pays for a hazard, by more than bending can gain.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.boxes import Boxes, Limits, unproved
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.problem.dataset import Frame

LAW_CONSTANTS = 5  # up to so many, only the final choice looks for poles, and only amid the rows
HAZARD_COST = 0.5  # nats for each row: the hazard must leave e times less squared error than any safe formula
MARGIN = 0.03  # of a column's range, since new rows fall a little outside it
PROBES, PARTS = 256, 200  # points that are looked at, and boxes that a proof may take
CLEAR = 0.2  # of its usual distance; a part that keeps so far from its limit at every probe needs no proof
_KEEP_POSITIVE = op.ADD, op.MUL, op.DIV, op.POW, op.INV, op.SQRT, op.SQUARE, op.CUBE, op.EXP  # these need no proof
_POSITIVE = np.isin(np.arange(len(op.OPERATORS)), _KEEP_POSITIVE)
_RISKY = [code for code, one in enumerate(op.OPERATORS) if one.pole or np.isfinite(one.domain).any()]


def is_hazardous(formula: Expression, frame: Frame) -> bool:
    return len(formula.constants) > LAW_CONSTANTS and not is_safe(formula, frame)


@np.errstate(all="ignore")
def is_safe(formula: Expression, frame: Frame, margin: float = MARGIN) -> bool:
    """Each range is widened by the share `margin`, but a column that keeps to one side of zero stays there."""
    for part, limits in _risks(formula):
        ranges = [_widened(float(frame.low[column]), float(frame.high[column]), margin) for column in part.variables]
        if ranges and not _keeps(part, limits, ranges):
            return False
    return True


def extremes(formula: Expression, frame: Frame) -> tuple[float, float]:
    """Its least and greatest value at corners and inner points of its columns' ranges."""
    columns = list(formula.variables)
    values = compacted(formula)(frame.low[columns] + frame.widths[columns] * _probes(len(columns)))
    return float(values.min()), float(values.max())


def compacted(formula: Expression) -> Expression:
    """For a table of only the columns that it reads."""
    places = op.VARIABLE + np.searchsorted(formula.variables, formula.codes - op.VARIABLE)
    return Expression(np.where(op.is_column(formula.codes), places, formula.codes), formula.values)


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    reach = margin * (high - low)
    return max(low - reach, low / 2 if low >= 0 else -math.inf), min(high + reach, high / 2 if high <= 0 else math.inf)


def _risks(formula: Expression) -> Iterator[tuple[Expression, Limits | None]]:
    """Parts with the limits that they must keep; or with none, if it is zero that they must avoid."""
    for node in formula.nodes(*_RISKY):
        operator, operands = op.OPERATORS[formula.codes[node]], formula.operands(node)
        if formula.codes[node] == op.POW:
            is_varying, exponent = len(operands[1]) > 1 or bool(operands[1].variables), operands[1].values[0]
            if is_varying or exponent % 1:
                yield operands[0], Limits(0.0, math.inf)
            if is_varying or exponent < 0:
                yield operands[0], None
        elif operator.pole:
            yield (
                (
                    operands["xy".index(operator.pole)]
                    if len(operator.pole) == 1
                    else _pole(operator.pole).substitute(operands)
                ),
                None,
            )
        else:
            yield operands[0], Limits(*operator.domain)
            if operator.domain[0] == 0 and np.isinf(operator.function(0.0)):
                yield operands[0], None


def _keeps(part: Expression, limits: Limits | None, ranges: list[tuple[float, float]]) -> bool:
    """The cheapest argument first."""
    if len(part) == 1:
        [(least, most)] = ranges
        return limits.low <= least and most <= limits.high if limits else least > 0 or most < 0
    is_positive = min(ranges)[0] > 0 and part.values.min() >= 0 and _POSITIVE[part.codes[~op.is_leaf(part.codes)]].all()
    if is_positive and (limits is None or limits == (0, math.inf)):
        return True
    part, (low, high) = compacted(part), np.array(ranges).T
    values = part(low + (high - low) * _probes(len(low)))
    if limits is None:
        limits = Limits(1e-300, math.inf) if values[0] > 0 else Limits(-math.inf, -1e-300)
    room = np.minimum(values - limits.low, limits.high - values)
    if not room.min() >= 0:
        return False
    if room.min() > CLEAR * room.mean():
        return True
    return not len(unproved([part], Boxes(low[None], high[None]), limits, PARTS).at)


@cache
def _probes(dimensions: int) -> np.ndarray:
    return np.asfortranarray(Boxes(np.zeros((1, dimensions)), np.ones((1, dimensions))).grid(PROBES).at)


@cache
def _pole(text: str) -> Expression:
    return parse(text, "xy")
