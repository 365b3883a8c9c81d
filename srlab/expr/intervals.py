"""Rules for intervals. Each takes an operator's function and a range for each operand, and bounds the result.

The ends of a range are numbers, or arrays for many ranges at once. EVERYTHING also stands for a jump.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

Interval = tuple[Any, Any]
Rule = Callable[..., Interval]

EVERYTHING: Interval = (-math.inf, math.inf)


@np.errstate(all="ignore")
def at_corners(function: Callable[..., Any], *operands: tuple[Any, ...]) -> Interval:
    """For a function that is monotone in each operand while the other stands still."""
    values = [function(*map(np.float64, corner)) for corner in product(*operands)]
    low, high = reduce(np.minimum, values), reduce(np.maximum, values)
    return np.fmax(low, -math.inf), np.fmin(high, math.inf)


def turning(at: float, every: float | None = None) -> Rule:
    """For a function that is monotone between its extremes, which lie `at` one place or repeat from there."""

    def rule(function: Callable[..., Any], operand: Interval) -> Interval:
        low, high = operand
        places = [at] if every is None else [first := _next(low, at, every), first + every]  # two stand for all
        return at_corners(function, (low, high, *(np.minimum(np.maximum(place, low), high) for place in places)))

    return rule


def jumping(at: float, every: float | None = None) -> Rule:
    """For a function that is monotone between the places at which its last operand makes it jump."""

    def rule(function: Callable[..., Any], *operands: Interval) -> Interval:
        low, high = operands[-1]
        # A range that starts at zero has only one side of a pole.
        jumps = np.signbit(low - at) != np.signbit(high - at) if every is None else ~(_next(low, at, every) > high)
        return _unless(jumps, at_corners(function, *operands))

    return rule


def of_power(function: Callable[..., Any], base: Interval, exponent: Interval) -> Interval:
    low, high = (np.where(is_whole(exponent), end, np.maximum(end, 0.0)) for end in base)
    jumps = np.less(base[0], 0) & (np.not_equal(*exponent) | (exponent[0] < 0) & (base[1] >= 0))
    return _unless(jumps, at_corners(function, (low, high, np.minimum(np.maximum(0.0, low), high)), exponent))


def is_whole(exponent: Interval) -> Any:
    """Only such a power is defined below zero."""
    return np.equal(*exponent) & (np.floor(exponent[0]) == exponent[0])


def _next(low: Any, at: float, every: float) -> Any:
    return at + every * np.ceil((low - at) / every)


def _unless(jumps: Any, bounds: Interval) -> Interval:
    return np.where(jumps, -math.inf, bounds[0])[()], np.where(jumps, math.inf, bounds[1])[()]
