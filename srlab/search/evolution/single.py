"""The functions of expr/elementary.py for `Lanes`, good to about six digits. They go by the same names."""

import math

import numpy as np

from srlab.search.evolution.lanes import Lanes

ROUNDER = 1.5 * 2**23  # adding it rounds to an integer, which then stands in the sum's lowest bits
MANTISSA_BITS, BIAS = 23, 127
ROOT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))
LN2_HEAD, PI_HEAD = 0.693359375, 3.140625  # small multiples of these are exact
MAX_ANGLE = 1e5  # past this, too few digits are left of a wave


def exp(x: Lanes) -> Lanes:
    x = _clip(x, -88, 89)  # which give zero and infinity
    rounded = x * (1 / math.log(2)) + ROUNDER
    whole = rounded - ROUNDER
    rest = x - whole * LN2_HEAD - whole * (math.log(2) - LN2_HEAD)
    two_to_whole = (rounded.bits().plus(BIAS) << MANTISSA_BITS).from_bits()
    return _series(rest, [1 / math.factorial(n) for n in range(7)]) * two_to_whole


def log(x: Lanes) -> Lanes:
    shifted = x.bits().plus(-ROOT_HALF_BITS)
    whole = shifted >> MANTISSA_BITS
    mantissa = (shifted ^ (whole << MANTISSA_BITS)).plus(ROOT_HALF_BITS).from_bits()
    s = (mantissa - 1) / (mantissa + 1)
    value = whole.from_integer() * math.log(2) + s * _series(s * s, [2 / n for n in (1, 3, 5, 7)])
    return value.where(x < math.inf, x).where(x > 0, x.like(-math.inf).where(x.equals(0), math.nan))


def sin(x: Lanes) -> Lanes:
    return _wave(x, 0.0)


def cos(x: Lanes) -> Lanes:
    return _wave(x, 0.5)


def power(base: Lanes, exponent: Lanes) -> Lanes:
    size, rounded = exp(exponent * log(abs(base))), exponent + ROUNDER
    return _negated_if_odd(size, rounded).where(exponent.equals(rounded - ROUNDER), math.nan).where(base < 0, size)


def tanh(x: Lanes) -> Lanes:
    return (1 - 2 / (exp(2 * x) + 1)).where(abs(x) > 0.1, x * _series(x * x, [1, -1 / 3, 2 / 15]))


def sinh(x: Lanes) -> Lanes:
    return (0.5 * (growth := exp(x)) - 0.5 / growth).where(abs(x) > 0.1, x * _series(x * x, [1, 1 / 6, 1 / 120]))


def cosh(x: Lanes) -> Lanes:
    return 0.5 * (growth := exp(x)) + 0.5 / growth


def erf(x: Lanes) -> Lanes:
    """Abramowitz and Stegun's 7.1.26."""
    tail = _series(1 / (1 + 0.3275911 * abs(x)), [0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429])
    return np.sign(x) * (1 - tail * exp(-x * x))


def log2(x: Lanes) -> Lanes:
    return log(x) * (1 / math.log(2))


def step(x: Lanes, edge: Lanes) -> Lanes:
    return x.like(1).where(x > edge, 0)


def _wave(x: Lanes, half_turns: float) -> Lanes:
    """sin(x + half_turns * pi)."""
    rounded = x * (1 / math.pi) + half_turns + ROUNDER
    turns = rounded - ROUNDER - half_turns
    rest = x - turns * PI_HEAD - turns * (math.pi - PI_HEAD)
    value = rest * _series(rest * rest, [(-1) ** n / math.factorial(2 * n + 1) for n in range(6)])
    return _negated_if_odd(value, rounded).where(abs(x) < MAX_ANGLE, math.nan)


def _negated_if_odd(x: Lanes, rounded: Lanes) -> Lanes:
    return (x.bits() ^ (rounded.bits() << 31)).from_bits()


def _clip(x: Lanes, low: float, high: float) -> Lanes:
    """NaN stays NaN."""
    return x.like(low).where(x < low, x.like(high).where(x > high, x))


def _series(x: Lanes, coefficients: list[float]) -> Lanes:
    value = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value
