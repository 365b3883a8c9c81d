"""The operators. One `_declare` here is all that a new one needs, and tests/expr/test_operators.py then checks it.

Opcodes live only in memory, and their order means nothing: whatever is stored names its operators.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numba.extending import register_jitable

from srlab.expr import elementary as fast
from srlab.expr.intervals import EVERYTHING, Interval, Rule, at_corners, jumping, of_power, turning

# What an operator asks of its operands' units: all alike, and the result too; multiplied; divided; raised to a power;
# or none at all, as for exp and sin.
UnitRule = Literal["same", "product", "quotient", "power", "none"]
Language = Literal["sympy", "numpy", "torch", "sheet", "print"]  # srlab's own text is SymPy's; print is LaTeX, MathML
Slope = Callable[..., float] | float


@dataclass(frozen=True)
class Operator:
    """Only the first three fields are needed. Numba compiles the slopes, and `kernel` or else `function`."""

    name: str
    function: Callable[..., Any]  # the reference, for arrays and numbers alike; it also folds constants
    slopes: tuple[Slope, ...]  # the derivative along each operand, given the operands and the value: (x, [y,] value)
    kernel: Callable[..., float] | None = None  # for one row, if `function` is slow or Numba does not know it
    is_rare: Callable[..., bool] | None = None  # the operands that `kernel` leaves to `function`

    domain: Interval = EVERYTHING  # of a sole operand
    pole: str | None = None  # a formula in the operands x and y that is zero where the value may grow without bound
    parity: Literal["odd", "even"] | None = None
    monotony: Literal["increasing", "decreasing"] | None = None  # in each operand, over the whole domain
    interval: Rule | None = None  # from intervals.py; one that has a monotony needs none
    selects: bool = False  # the value is one of the operands, whatever their order and grouping
    units: UnitRule = "none"
    exponent: float | None = None  # if it raises its operand to a fixed power
    gives_angle: bool = False
    # For proofs of a shape: a formula in the operands x and y, and their derivatives p and q. A step is a very steep
    # tanh, so that a kink shows in the second derivative, with its sign.
    derivative: str | None = None

    # Its name in the languages that call it otherwise. Given a `definition`, in x, y and other operators, only those
    # listed have it, and the rest get the definition.
    names: Mapping[Language, str] = field(default_factory=dict, hash=False)
    definition: str | None = None

    @property
    def arity(self) -> int:
        return len(self.slopes)

    def name_in(self, language: Language) -> str:
        return self.names.get(language, self.name)

    def bounds(self, *operands: Interval) -> Interval:
        """Up to rounding, it holds every value that is defined on these ranges."""
        rule = self.interval or (at_corners if self.monotony else None)
        least, most = self.domain
        inside = [(min(max(low, least), most), min(max(high, least), most)) for low, high in operands]
        return rule(self.function, *inside) if rule else EVERYTHING


_declared: list[Operator] = []


def _declare(name: str, function: Callable[..., Any], *slopes: Slope, **traits: Any) -> int:
    _declared.append(Operator(name, function, slopes, **traits))
    return len(_declared) - 1


_POSITIVE, _WITHIN_ONE = (0.0, math.inf), (-1.0, 1.0)

# fmt: off
ADD = _declare("add", np.add, 1, 1, monotony="increasing", units="same", derivative="p + q")
SUB = _declare("sub", np.subtract, 1, -1, interval=at_corners, units="same", derivative="p - q")
MUL = _declare("mul", np.multiply, lambda x, y, v: y, lambda x, y, v: x, interval=at_corners, units="product",
               derivative="p*y + x*q")
DIV = _declare("div", np.divide, lambda x, y, v: 1 / y, lambda x, y, v: -v / y,
               pole="y", interval=jumping(0), units="quotient", derivative="(p*y - x*q)/y**2")
POW = _declare("pow", np.power, lambda x, y, v: y * (v / x if x else 1.0 * (y == 1)), lambda x, y, v: v * fast.log(x),
               kernel=fast.power, is_rare=fast.is_rare_power, pole="x", interval=of_power, units="power",
               derivative="p*y*x**(y - 1) + q*x**y*log(x)")
MIN = _declare("min", np.minimum, lambda x, y, v: fast.step(y, x), lambda x, y, v: fast.step(x, y),
               monotony="increasing", selects=True, units="same",
               names={"sympy": "Min", "numpy": "minimum", "torch": "minimum"},
               derivative="p*(1 + tanh(1e100*(y - x)))/2 + q*(1 - tanh(1e100*(y - x)))/2")
MAX = _declare("max", np.maximum, lambda x, y, v: fast.step(x, y), lambda x, y, v: fast.step(y, x),
               monotony="increasing", selects=True, units="same",
               names={"sympy": "Max", "numpy": "maximum", "torch": "maximum"},
               derivative="p*(1 - tanh(1e100*(y - x)))/2 + q*(1 + tanh(1e100*(y - x)))/2")

NEG = _declare("neg", np.negative, -1, monotony="decreasing", units="same", derivative="-p")
INV = _declare("inv", np.reciprocal, lambda x, v: -v * v, pole="x", interval=jumping(0), units="power", exponent=-1,
               derivative="-p/x**2")
SQRT = _declare("sqrt", np.sqrt, lambda x, v: 0.5 / v,
                domain=_POSITIVE, monotony="increasing", units="power", exponent=0.5, derivative="p/(2*sqrt(x))")
SQUARE = _declare("square", np.square, lambda x, v: 2 * x, interval=turning(0), units="power", exponent=2,
                  derivative="2*p*x")
CUBE = _declare("cube", lambda x: x * x * x, lambda x, v: 3 * x * x,
                monotony="increasing", units="power", exponent=3, derivative="3*p*x**2")

EXP = _declare("exp", np.exp, lambda x, v: v, kernel=fast.exp, monotony="increasing", derivative="p*exp(x)")
LOG = _declare("log", np.log, lambda x, v: 1 / x,
               kernel=fast.log, domain=_POSITIVE, monotony="increasing", names={"sheet": "ln", "print": "ln"},
               derivative="p/x")
SIN = _declare("sin", np.sin, lambda x, v: fast.cos(x),
               kernel=fast.sin, is_rare=fast.is_rare_angle, parity="odd", interval=turning(math.pi / 2, math.pi),
               derivative="p*cos(x)")
COS = _declare("cos", np.cos, lambda x, v: -fast.sin(x),
               kernel=fast.cos, is_rare=fast.is_rare_angle, parity="even", interval=turning(0, math.pi),
               derivative="-p*sin(x)")
TAN = _declare("tan", np.tan, lambda x, v: 1 + v * v,
               pole="cos(x)", parity="odd", interval=jumping(math.pi / 2, math.pi), derivative="p/cos(x)**2")
COT = _declare("cot", lambda x: np.reciprocal(np.tan(x)), lambda x, v: -1 - v * v,
               pole="sin(x)", parity="odd", interval=jumping(0, math.pi), names={"sympy": "cot"}, definition="1/tan(x)",
               derivative="-p/sin(x)**2")
ASIN = _declare("asin", np.arcsin, lambda x, v: 1 / np.sqrt(1 - x * x),
                domain=_WITHIN_ONE, parity="odd", monotony="increasing", gives_angle=True,
                names={"numpy": "arcsin", "print": "arcsin"}, derivative="p/sqrt(1 - x**2)")
ACOS = _declare("acos", np.arccos, lambda x, v: -1 / np.sqrt(1 - x * x),
                domain=_WITHIN_ONE, monotony="decreasing", gives_angle=True,
                names={"numpy": "arccos", "print": "arccos"}, derivative="-p/sqrt(1 - x**2)")
ATAN = _declare("atan", np.arctan, lambda x, v: 1 / (1 + x * x),
                parity="odd", monotony="increasing", gives_angle=True, names={"numpy": "arctan", "print": "arctan"},
                derivative="p/(1 + x**2)")
ACOT = _declare("acot", lambda x: np.arctan(np.reciprocal(x)), lambda x, v: -1 / (1 + x * x),  # SymPy's branch
                interval=jumping(0), gives_angle=True,
                names={"sympy": "acot", "print": "arccot"}, definition="atan(1/x)", derivative="-p/(1 + x**2)")
ABS = _declare("abs", np.abs, lambda x, v: np.sign(x),
               parity="even", interval=turning(0), units="same", names={"sympy": "Abs"}, derivative="p*tanh(1e100*x)")
TANH = _declare("tanh", np.tanh, lambda x, v: 1 - v * v, kernel=fast.tanh, parity="odd", monotony="increasing",
                derivative="p*(1 - tanh(x)**2)")
ERF = _declare("erf", np.vectorize(math.erf, [float]), lambda x, v: 2 / math.sqrt(math.pi) * fast.exp(-x * x),
               kernel=fast.erf, parity="odd", monotony="increasing", derivative="2*p*exp(-x**2)/sqrt(pi)")
SINH = _declare("sinh", np.sinh, lambda x, v: fast.cosh(x), kernel=fast.sinh, parity="odd", monotony="increasing",
                derivative="p*cosh(x)")
COSH = _declare("cosh", np.cosh, lambda x, v: fast.sinh(x), kernel=fast.cosh, parity="even", interval=turning(0),
                derivative="p*sinh(x)")
LOG2 = _declare("log2", np.log2, lambda x, v: 1 / math.log(2) / x,
                kernel=fast.log2, domain=_POSITIVE, monotony="increasing",
                names={"sympy": "log({}, 2)", "sheet": "log({}, 2)"}, derivative="p/(x*log(2))")
# fmt: on

OPERATORS = tuple(_declared)
OPCODES = {operator.name: code for code, operator in enumerate(OPERATORS)}

CONSTANT = len(OPERATORS)  # a free parameter, which fitting changes
NUMBER = CONSTANT + 1  # an integer or simple fraction that belongs to the form
VARIABLE = CONSTANT + 2  # column i has the code VARIABLE + i

_ARITHMETIC = (ADD, SUB, MUL, DIV, POW, NEG, INV, SQRT, SQUARE, CUBE)
_ARITIES = tuple(operator.arity for operator in OPERATORS)
_IS_FUNCTION = tuple(code not in _ARITHMETIC for code in range(CONSTANT))


# These serve Python and kernels alike, and the first two take an array of codes as well.
@register_jitable
def is_column(code: Any) -> Any:
    return code >= VARIABLE


@register_jitable
def is_leaf(code: Any) -> Any:
    return code >= CONSTANT


@register_jitable
def arity(code: int) -> int:
    return 0 if code >= CONSTANT else _ARITIES[code]


@register_jitable
def is_function(code: int) -> bool:
    """Neither arithmetic, a power nor a leaf."""
    return False if code >= CONSTANT else _IS_FUNCTION[code]
