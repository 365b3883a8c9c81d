"""Rules for intervals. Each takes an operator's function and a range for each operand, and bounds the result."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

Interval = tuple[float, float]
Rule = Callable[..., Interval]

EVERYTHING: Interval = (-math.inf, math.inf)


def at_corners(function: Callable[..., Any], *operands: tuple[float, ...]) -> Interval:
    """For a function that is monotone in each operand while the other stands still."""
    with np.errstate(all="ignore"):
        values = function(*np.array(list(product(*operands)), float).T)
    return EVERYTHING if np.isnan(values).any() else (float(values.min()), float(values.max()))


def turning(at: float, every: float | None = None) -> Rule:
    """For a function that is monotone between its extremes, which lie `at` one place or repeat from there."""
    return lambda function, operand: at_corners(function, (*operand, *_places(operand, at, every)))


def jumping(at: float, every: float | None = None) -> Rule:
    """For a function that is monotone between the places at which its last operand makes it jump."""
    return lambda function, *operands: (
        EVERYTHING if _places(operands[-1], at, every) else at_corners(function, *operands)
    )


def of_power(function: Callable[..., Any], base: Interval, exponent: Interval) -> Interval:
    if base[0] > 0:
        return at_corners(function, base, exponent)
    if exponent[0] == exponent[1] > 0:  # only a whole power is defined below zero
        lowest = base[0] if exponent[0] % 1 == 0 else 0.0
        return at_corners(function, (lowest, base[1], *_places(base, 0.0, None)), exponent)
    return EVERYTHING


def _places(operand: Interval, at: float, every: float | None) -> list[float]:
    """Those that lie within the operand's range. Two stand for all, since they repeat."""
    low, high = operand
    if every is None:
        return [at] if low <= at <= high else []
    if not high - low < 2 * every:
        return [at, at + every]
    first = at + every * math.ceil((low - at) / every)
    return [place for place in (first, first + every) if place <= high]
