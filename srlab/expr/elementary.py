"""exp, log, powers, sin, cos and tanh of a block of rows, several times faster than a loop over libm.

Each reduces its argument to a small interval and sums a Taylor series there. No step branches or calls, so the
compiler vectorises the loop. Values are within a few units in the last place, with or without fused multiply-add,
and NaN, infinities and signed zeros are NumPy's. The rare rows that a reduction cannot do are left to libm.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from srlab.expr.jit import compiled, compiled_inline


def _pieces(digits: str, count: int) -> tuple[float, ...]:
    """Doubles that add up to the number. All but the last have 32 bits, so that small multiples of them are exact."""
    rest, pieces = Fraction(digits), []
    for _ in range(count - 1):
        mantissa, exponent = math.frexp(rest)
        pieces.append(math.ldexp(round(mantissa * 2**32), exponent - 32))
        rest -= Fraction(pieces[-1])
    return (*pieces, float(rest))


LN2 = _pieces("0.693147180559945309417232121458176568075500134360", 2)
HALF_PI = _pieces("1.570796326794896619231321691639751442098584699688", 3)

EXP_SERIES = tuple(1 / math.factorial(n) for n in range(2, 14))
LOG_SERIES = tuple(2 / n for n in range(3, 23, 2))
SIN_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(3, 19, 2))
COS_SERIES = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(2, 18, 2))

MAX_ANGLE = 2.0**21  # up to here, the count of quarter turns times a piece of pi/2 is exact
MAX_EXPONENT = 8.0  # a power's error grows by about half a unit in the last place for each unit of its exponent
ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which then stands in the sum's lowest bits
SMALLEST_NORMAL = 2.0**-1022
MANTISSA_BITS = 52
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@compiled
def exp(x: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(out)):
        whole, fraction = _exp_parts(_clip(x[r], 750.0))
        out[r] = _scale(1.0 + fraction, whole)


@compiled
def tanh(x: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(out)):
        whole, fraction = _exp_parts(_clip(2.0 * abs(x[r]), 40.0))
        growth = _two_to(whole) * fraction + (_two_to(whole) - 1.0)  # exp(2|x|) - 1, without cancelling near zero
        out[r] = math.copysign(growth / (growth + 2.0), x[r])


@compiled
def log(x: np.ndarray, out: np.ndarray) -> None:
    for r in range(len(out)):
        whole, fraction = _log_parts(x[r])
        value = whole * LN2[0] + (whole * LN2[1] + fraction)
        value = value if x[r] < np.inf else x[r]
        value = value if x[r] != 0 else -np.inf
        out[r] = value if x[r] >= 0 else np.nan


@compiled
def power(base: np.ndarray, exponent: np.ndarray, out: np.ndarray) -> None:
    any_rare = False
    for r in range(len(out)):
        out[r] = _power(base[r], exponent[r])
        any_rare |= _is_rare_power(base[r], exponent[r])
    for r in range(len(out) if any_rare else 0):
        if _is_rare_power(base[r], exponent[r]):
            out[r] = base[r] ** exponent[r]


@compiled
def sin(x: np.ndarray, out: np.ndarray) -> None:
    any_rare = False
    for r in range(len(out)):
        value = _sin(x[r], 0)
        out[r] = value if x[r] != 0 else x[r]  # keeps the sign of zero
        any_rare |= abs(x[r]) > MAX_ANGLE
    for r in range(len(out) if any_rare else 0):
        if abs(x[r]) > MAX_ANGLE:
            out[r] = math.sin(x[r])


@compiled
def cos(x: np.ndarray, out: np.ndarray) -> None:
    any_rare = False
    for r in range(len(out)):
        out[r] = _sin(x[r], 1)
        any_rare |= abs(x[r]) > MAX_ANGLE
    for r in range(len(out) if any_rare else 0):
        if abs(x[r]) > MAX_ANGLE:
            out[r] = math.cos(x[r])


@compiled_inline
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x) = 2**whole * (1 + fraction)."""
    whole = _round(x * (1 / math.log(2)))
    return whole, _small_expm1(x - whole * LN2[0] - whole * LN2[1])


@compiled_inline
def _small_expm1(x: float) -> float:
    return x + x * x * _series(x, EXP_SERIES)


@compiled_inline
def _log_parts(x: float) -> tuple[float, float]:
    """log(x) = whole * log(2) + fraction, for a positive and finite x."""
    subnormal = x < SMALLEST_NORMAL
    bits = _bits(x * (2.0**54 if subnormal else 1.0))
    whole = (bits - ROOT_HALF_BITS) >> MANTISSA_BITS
    excess = _from_bits(bits - (whole << MANTISSA_BITS)) - 1.0  # of a mantissa between sqrt(1/2) and sqrt(2)
    s = excess / (2.0 + excess)  # log(1 + excess) = 2 atanh(s), and 2 s = excess - s * excess
    fraction = excess - s * (excess - s * s * _series(s * s, LOG_SERIES))
    return float(np.int32(whole)) - (54.0 if subnormal else 0.0), fraction


@compiled_inline
def _power(base: float, exponent: float) -> float:
    """The base's power of two is multiplied by the exponent exactly, so that a base of 1e30 loses no digits."""
    twos, fraction = _log_parts(abs(base))
    head = _from_bits(_bits(exponent) >> 12 << 12)  # leaves room for the bits of `twos`
    large, small = head * twos, (exponent - head) * twos + exponent * fraction * (1 / math.log(2))
    whole = _round(large + small)
    size = _scale(1.0 + _small_expm1((large - whole + small) * math.log(2)), _clip(whole, 1100.0))
    odd = _bits(exponent + ROUNDER) & 1
    sign = (-1.0 if odd else 1.0) if _round(exponent) == exponent else np.nan
    return size * (1.0 if base > 0 else sign if base < 0 else base)


@compiled_inline
def _is_rare_power(base: float, exponent: float) -> bool:
    return (base == 0) | (abs(base) == np.inf) | (exponent == 0) | (not abs(exponent) <= MAX_EXPONENT)


@compiled_inline
def _sin(x: float, quarter_turns: int) -> float:
    """sin(x + quarter_turns * pi/2)."""
    turns = _round(x * (2 / math.pi))
    rest = x - turns * HALF_PI[0] - turns * HALF_PI[1] - turns * HALF_PI[2]
    square = rest * rest
    sine = rest + rest * square * _series(square, SIN_SERIES)
    cosine = 1.0 + square * _series(square, COS_SERIES)
    quadrant = _bits(turns + ROUNDER) + quarter_turns
    value = cosine if quadrant & 1 else sine
    return -value if quadrant & 2 else value


@compiled_inline
def _series(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the even and the odd terms side by side, which halves the chain of dependent steps."""
    even, odd = coefficients[-2], coefficients[-1]
    for n in range(len(coefficients) - 4, -1, -2):
        even = even * (x * x) + coefficients[n]
        odd = odd * (x * x) + coefficients[n + 1]
    return odd * x + even


@compiled_inline
def _scale(x: float, whole: float) -> float:
    """x * 2**whole, in two steps so that it overflows and underflows by itself."""
    half = _round(0.5 * whole)
    return x * _two_to(half) * _two_to(whole - half)


@compiled_inline
def _two_to(whole: float) -> float:
    return _from_bits(_bits(whole + (ROUNDER + 1023)) << MANTISSA_BITS)


@compiled_inline
def _round(x: float) -> float:
    return x + ROUNDER - ROUNDER


@compiled_inline
def _clip(x: float, limit: float) -> float:
    """NaN stays NaN."""
    x = limit if x > limit else x
    return -limit if x < -limit else x


@compiled_inline
def _bits(x: float) -> Any:
    return np.float64(x).view(np.int64)


@compiled_inline
def _from_bits(bits: int) -> Any:
    return np.int64(bits).view(np.float64)
