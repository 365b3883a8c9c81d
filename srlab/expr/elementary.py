"""Elementary functions of one row, for loops that run several times faster than they would over libm.

Each reduces its argument to a small interval and sums a series there. No step branches or calls, so the
compiler vectorises the loop. Values are within a few units in the last place, with or without fused multiply-add,
and NaN, infinities and signed zeros are NumPy's. The rare rows that a reduction cannot do are left to libm.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from srlab.expr.jit import compiled_inline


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
ERF_SERIES = tuple(2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18))
# erfc(x) * exp(x**2) for 1 <= x <= 6, in powers of (x - 2.5)/(x + 2.5): mpmath.chebyfit with 16 terms, good to 1e-17.
ERFC_SERIES = (
    *(0.21080636406114356, -0.3717367339489732, 0.251713193217456, -0.12503305237885554, 0.0399225390747838),
    *(-0.0039937011641469865, -0.002642365927759658, 0.0008759154019168855, 0.00022837955896605415),
    *(-0.00012887649615317198, -3.4172229273553035e-05, 1.8609712314617464e-05, 7.484801178526281e-06),
    *(-2.2842173094341345e-06, -1.562525850774316e-06, 8.134380709229634e-08),
)

MAX_ANGLE = 2.0**21  # up to here, the count of quarter turns times a piece of pi/2 is exact
MAX_EXPONENT = 8.0  # a power's error grows by about half a unit in the last place for each unit of its exponent
ROUNDER = 1.5 * 2.0**52  # adding it rounds to an integer, which then stands in the sum's lowest bits
SMALLEST_NORMAL = 2.0**-1022
MANTISSA_BITS = 52
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@compiled_inline
def exp(x: float) -> float:
    whole, fraction = _exp_parts(_clip(x, 750.0))
    return _scale(1.0 + fraction, whole)


@compiled_inline
def tanh(x: float) -> float:
    growth = _expm1(*_exp_parts(_clip(2.0 * abs(x), 40.0)))
    return math.copysign(growth / (growth + 2.0), x)


@compiled_inline
def sinh(x: float) -> float:
    whole, fraction = _exp_parts(_clip(abs(x), 750.0))
    growth, half = _expm1(whole, fraction), _scale(1.0 + fraction, whole - 1.0)
    return math.copysign(0.5 * (growth + growth / (growth + 1.0)) if abs(x) < 40.0 else half, x)


@compiled_inline
def cosh(x: float) -> float:
    whole, fraction = _exp_parts(_clip(abs(x), 750.0))
    half = _scale(1.0 + fraction, whole - 1.0)  # of exp(|x|), which overflows sooner
    return half + 0.25 / half


@compiled_inline
def erf(x: float) -> float:
    size = _clip(abs(x), 6.0)
    whole, fraction = _exp_parts(-size * size)
    tail = _two_to(whole) * (1.0 + fraction) * _series((size - 2.5) / (size + 2.5), ERFC_SERIES)
    near = size * _series(size * size, ERF_SERIES)
    return math.copysign(near if size < 1.0 else 1.0 - tail, x)


@compiled_inline
def log(x: float) -> float:
    whole, fraction = _log_parts(x)
    return _log_limits(x, whole * LN2[0] + (whole * LN2[1] + fraction))


@compiled_inline
def log2(x: float) -> float:
    whole, fraction = _log_parts(x)
    return _log_limits(x, whole + fraction * (1 / math.log(2)))


@compiled_inline
def sin(x: float) -> float:
    value = _sin(x, 0)
    return value if x != 0 else x  # keeps the sign of zero


@compiled_inline
def cos(x: float) -> float:
    return _sin(x, 1)


@compiled_inline
def is_rare_angle(x: float) -> bool:
    """Here sin and cos are only as exact as the last digit of x, which is enough for a slope."""
    return abs(x) > MAX_ANGLE


@compiled_inline
def power(base: float, exponent: float) -> float:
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
def is_rare_power(base: float, exponent: float) -> bool:
    return (base == 0) | (abs(base) == np.inf) | (exponent == 0) | (not abs(exponent) <= MAX_EXPONENT)


@compiled_inline
def step(x: float, edge: float) -> float:
    return 1.0 if x > edge else 0.5 if x == edge else 0.0


@compiled_inline
def _exp_parts(x: float) -> tuple[float, float]:
    """exp(x) = 2**whole * (1 + fraction)."""
    whole = _round(x * (1 / math.log(2)))
    return whole, _small_expm1(x - whole * LN2[0] - whole * LN2[1])


@compiled_inline
def _expm1(whole: float, fraction: float) -> float:
    """exp(x) - 1 from its parts, without cancelling near zero."""
    return _two_to(whole) * fraction + (_two_to(whole) - 1.0)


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
def _log_limits(x: float, value: float) -> float:
    value = value if x < np.inf else x
    value = value if x != 0 else -np.inf
    return value if x >= 0 else np.nan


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
