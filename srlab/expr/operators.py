"""The operators, declared once. A new one needs a row here and its two cases in `kernels.py`.

Opcodes live only in memory: whatever is stored names its operators.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numba.extending import register_jitable

# What an operator asks of its operands' units: all alike, and the result too; multiplied; divided; raised to a power;
# or none at all, as for exp and sin.
UnitRule = Literal["same", "product", "quotient", "power", "none"]


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    function: Callable[..., Any]  # the NumPy reference, which also folds constants
    parity: Literal["odd", "even"] | None = None
    units: UnitRule = "none"
    exponent: float | None = None  # if it raises its operand to a fixed power
    gives_angle: bool = False


_declared: list[Operator] = []


def _declare(name: str, arity: int, function: Callable[..., Any], *parity: Any, **traits: Any) -> int:
    _declared.append(Operator(name, arity, function, *parity, **traits))
    return len(_declared) - 1


# Binary operators come first, so that a comparison gives a code's arity.
ADD = _declare("add", 2, np.add, units="same")
SUB = _declare("sub", 2, np.subtract, units="same")
MUL = _declare("mul", 2, np.multiply, units="product")
DIV = _declare("div", 2, np.divide, units="quotient")
POW = _declare("pow", 2, np.power, units="power")
NEG = _declare("neg", 1, np.negative, units="same")
INV = _declare("inv", 1, np.reciprocal, units="power", exponent=-1)
SQRT = _declare("sqrt", 1, np.sqrt, units="power", exponent=0.5)
SQUARE = _declare("square", 1, np.square, units="power", exponent=2)
CUBE = _declare("cube", 1, lambda x: x * x * x, units="power", exponent=3)
EXP = _declare("exp", 1, np.exp)
LOG = _declare("log", 1, np.log)
SIN = _declare("sin", 1, np.sin, "odd")
COS = _declare("cos", 1, np.cos, "even")
TAN = _declare("tan", 1, np.tan, "odd")
COT = _declare("cot", 1, lambda x: np.reciprocal(np.tan(x)), "odd")
ASIN = _declare("asin", 1, np.arcsin, "odd", gives_angle=True)
ACOS = _declare("acos", 1, np.arccos, gives_angle=True)
ATAN = _declare("atan", 1, np.arctan, "odd", gives_angle=True)
ACOT = _declare("acot", 1, lambda x: np.arctan(np.reciprocal(x)), gives_angle=True)  # SymPy's branch: it jumps at zero
ABS = _declare("abs", 1, np.abs, "even", units="same")
TANH = _declare("tanh", 1, np.tanh, "odd")

OPERATORS = tuple(_declared)
OPCODES = {operator.name: code for code, operator in enumerate(OPERATORS)}
FIRST_UNARY = sum(operator.arity == 2 for operator in OPERATORS)

CONSTANT = len(OPERATORS)  # a free parameter, which fitting changes
NUMBER = CONSTANT + 1  # an integer or simple fraction that belongs to the form
VARIABLE = CONSTANT + 2  # column i has the code VARIABLE + i


_ARITIES = np.array([operator.arity for operator in OPERATORS] + [0] * 3)
_ARITHMETIC = (ADD, SUB, MUL, DIV, POW, NEG, INV, SQRT, SQUARE, CUBE)
_FUNCTIONS = np.array([code not in _ARITHMETIC for code in range(len(OPERATORS))] + [False] * 3)


# These serve Python and kernels alike.
@register_jitable
def is_column(code: int) -> bool:
    return code >= VARIABLE


@register_jitable
def is_leaf(code: int) -> bool:
    return code >= CONSTANT


@register_jitable
def arity(code: int) -> int:
    return int(_ARITIES[min(code, VARIABLE)])


@register_jitable
def is_function(code: int) -> bool:
    """Neither arithmetic, a power nor a leaf."""
    return bool(_FUNCTIONS[min(code, VARIABLE)])
