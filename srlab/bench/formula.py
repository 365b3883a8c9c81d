"""Formulas as the benchmark reads them: text, evaluated with NumPy.

This shares no code with the solvers, so a fault in their evaluator cannot vouch for itself. It does no algebra
either, so its time is bounded by the length of the text.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np
from scipy import special

MAX_LENGTH = 20_000  # characters

_OPERATORS: dict[type, Callable[..., np.ndarray]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# By name and number of arguments. Any other name is that of a function in NumPy or scipy.special.
_FUNCTIONS: dict[tuple[str, int], Callable[..., np.ndarray]] = {
    ("Abs", 1): np.abs,
    ("cot", 1): lambda x: 1 / np.tan(x),
    ("acot", 1): lambda x: np.arctan(1 / x),
    ("harmonic", 1): lambda x: special.digamma(x + 1) + np.euler_gamma,
    ("log", 2): lambda x, base: np.log(x) / np.log(base),
}
_EXTREMES = {"max": np.maximum, "min": np.minimum}
_NAMED_NUMBERS = {"pi": np.pi, "E": np.e, "oo": np.inf, "zoo": np.nan, "nan": np.nan, "I": np.nan}


def column_names(count: int) -> list[str]:
    return [f"x{column + 1}" for column in range(count)]


class Formula:
    """Arithmetic over the columns x1, x2, ... Its floats are its constants; its integers are part of its form."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
        self.text = text
        self._postfix = list(_prefix(ast.parse(text.strip(), mode="eval").body))[::-1]
        self.constants = np.array([item for item, _ in self._postfix if isinstance(item, float)])

    @property
    def complexity(self) -> int:
        """The number of operators, variables and numbers."""
        return len(self._postfix)

    def __call__(self, X: np.ndarray, constants: Sequence[float] | np.ndarray | None = None) -> np.ndarray:
        """The value at each row of X, NaN outside the domain. `constants` stand in for the formula's own."""
        floats = iter(self.constants if constants is None else constants)
        variables = _NAMED_NUMBERS | dict(zip(column_names(X.shape[1]), X.T, strict=True))
        stack: list = []
        with np.errstate(all="ignore"):
            for item, arity in self._postfix:
                if callable(item):
                    stack.append(item(*[stack.pop() for _ in range(arity)]))
                elif isinstance(item, str):
                    if item not in variables:
                        raise ValueError(f"the formula uses the unknown name {item!r}")
                    stack.append(variables[item])
                else:
                    stack.append(np.float64(next(floats) if isinstance(item, float) else item))
        return np.full(len(X), stack.pop(), dtype=np.float64)


def _function(name: str, arity: int) -> Callable[..., np.ndarray] | None:
    if name.lower() in _EXTREMES and arity > 1:
        return lambda *operands: reduce(_EXTREMES[name.lower()], operands)
    for function in (vars(np).get(name), vars(special).get(name)):
        if isinstance(function, np.ufunc) and f"{'d' * arity}->d" in function.types:
            return function
    return _FUNCTIONS.get((name, arity))


def _prefix(root: ast.expr) -> Iterator[tuple[Callable[..., np.ndarray] | str | float, int]]:
    """Each node as (function, name or number; arity), parents first."""
    pending = [root]
    while pending:
        match node := pending.pop():
            case ast.Constant(value=int() | float() as number):
                yield number, 0
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                yield -number, 0
            case ast.Name(id=name):
                yield name, 0
            case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
                yield _OPERATORS[type(operator)], 1
                pending.append(operand)
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                yield _OPERATORS[type(operator)], 2
                pending += [right, left]
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if call := _function(name, len(args)):
                yield call, len(args)
                pending += reversed(args)
            case _:
                raise ValueError(f"the formula holds {ast.unparse(node)[:80]!r}, which is not known arithmetic")
