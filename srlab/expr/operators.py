"""The operators, declared once. A new one needs a row here and its two cases in `kernels.py`.

Opcodes live only in memory: whatever is stored names its operators.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    function: Callable[..., Any]  # the NumPy reference, which also folds constants
    parity: Literal["odd", "even"] | None = None


_declared: list[Operator] = []


def _declare(name: str, arity: int, function: Callable[..., Any], parity: Literal["odd", "even"] | None = None) -> int:
    _declared.append(Operator(name, arity, function, parity))
    return len(_declared) - 1


# Binary operators come first, so that a comparison gives a code's arity.
ADD = _declare("add", 2, np.add)
SUB = _declare("sub", 2, np.subtract)
MUL = _declare("mul", 2, np.multiply)
DIV = _declare("div", 2, np.divide)
POW = _declare("pow", 2, np.power)
NEG = _declare("neg", 1, np.negative)
INV = _declare("inv", 1, np.reciprocal)
SQRT = _declare("sqrt", 1, np.sqrt)
SQUARE = _declare("square", 1, np.square)
CUBE = _declare("cube", 1, lambda x: x * x * x)
EXP = _declare("exp", 1, np.exp)
LOG = _declare("log", 1, np.log)
SIN = _declare("sin", 1, np.sin, "odd")
COS = _declare("cos", 1, np.cos, "even")
TAN = _declare("tan", 1, np.tan, "odd")
COT = _declare("cot", 1, lambda x: np.reciprocal(np.tan(x)), "odd")
ASIN = _declare("asin", 1, np.arcsin, "odd")
ACOS = _declare("acos", 1, np.arccos)
ATAN = _declare("atan", 1, np.arctan, "odd")
ACOT = _declare("acot", 1, lambda x: np.arctan(np.reciprocal(x)))  # SymPy's branch, which jumps at zero
ABS = _declare("abs", 1, np.abs, "even")
TANH = _declare("tanh", 1, np.tanh, "odd")

OPERATORS = tuple(_declared)
OPCODES = {operator.name: code for code, operator in enumerate(OPERATORS)}
FIRST_UNARY = sum(operator.arity == 2 for operator in OPERATORS)

CONSTANT = len(OPERATORS)  # a free parameter, which fitting changes
NUMBER = CONSTANT + 1  # an integer or simple fraction that belongs to the form
VARIABLE = CONSTANT + 2  # column i has the code VARIABLE + i


def arity(code: int) -> int:
    return 2 if code < FIRST_UNARY else 1 if code < CONSTANT else 0
