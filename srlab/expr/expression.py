"""The one expression type that every method shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from srlab.expr import kernels
from srlab.expr.intervals import Interval
from srlab.expr.operators import CONSTANT, NUMBER, OPERATORS, VARIABLE, arity, is_column, is_leaf

T = TypeVar("T")


def as_columns(X: ArrayLike) -> np.ndarray:
    """(rows, variables) to the layout that kernels read: (variables, rows), contiguous doubles."""
    columns = np.asarray(X, np.float64, order="F").T
    return columns if columns.flags.writeable else columns.copy()  # read-only arrays would compile every kernel again


def only_columns(X: np.ndarray, columns: Sequence[int], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """X[rows] for formulas that read only `columns`. The rest stay zero: copying a wide table costs more than a fit."""
    table = np.zeros((len(X[rows, :0]), X.shape[1]), order="F")
    for column in columns:
        table[:, column] = X[rows, column]
    return table


class Expression:
    """A formula in prefix order. `values[i]` is the number at node i if that is a numeric leaf, and 0 elsewhere.

    Treat it as immutable: it is hashed by content. The constructor checks nothing, since a search makes thousands a
    second and old pickles bring other opcodes; `check` one that comes from outside.
    """

    __slots__ = ("codes", "values")

    def __init__(self, codes: ArrayLike, values: ArrayLike) -> None:
        self.codes = np.array(codes, np.int32)
        self.values = np.array(values, np.float64)

    @classmethod
    def constant(cls, value: float) -> Expression:
        return cls([CONSTANT], [value])

    @classmethod
    def number(cls, value: float) -> Expression:
        return cls([NUMBER], [value])

    @classmethod
    def variable(cls, column: int) -> Expression:
        return cls([VARIABLE + column], [0.0])

    @classmethod
    def apply(cls, code: int, *operands: Expression) -> Expression:
        return cls(
            np.concatenate([[code], *(operand.codes for operand in operands)]),
            np.concatenate([[0.0], *(operand.values for operand in operands)]),
        )

    @property
    def constants(self) -> np.ndarray:
        """The free constants, in prefix order."""
        return self.values[self.codes == CONSTANT]

    @property
    def variables(self) -> tuple[int, ...]:
        """The columns that it reads, in rising order."""
        return tuple(sorted({code - VARIABLE for code in self.codes.tolist() if is_column(code)}))

    @property
    def form(self) -> bytes:
        """Equal for expressions that differ only in their free constants."""
        return self.codes.tobytes() + self.values[self.codes == NUMBER].tobytes()

    def with_constants(self, constants: ArrayLike) -> Expression:
        result = Expression(self.codes, self.values)
        result.values[self.codes == CONSTANT] = constants
        return result

    def subtree(self, node: int) -> Expression:
        end = self._end(node)
        return Expression(self.codes[node:end], self.values[node:end])

    def second(self, node: int) -> int:
        """The node of an operator's second operand. Its first is at node + 1."""
        return self._end(node + 1)

    def operands(self, node: int) -> list[Expression]:
        firsts = [] if is_leaf(self.codes[node]) else [node + 1, self.second(node)][: arity(self.codes[node])]
        return list(map(self.subtree, firsts))

    def nodes(self, *codes: int) -> list[int]:
        """Those that hold one of these."""
        return [node for node, code in enumerate(self.codes.tolist()) if code in codes]

    def replace(self, node: int, subtree: Expression) -> Expression:
        end = self._end(node)
        return Expression(
            np.concatenate([self.codes[:node], subtree.codes, self.codes[end:]]),
            np.concatenate([self.values[:node], subtree.values, self.values[end:]]),
        )

    def substitute(self, variables: Sequence[Expression] | Mapping[int, Expression]) -> Expression:
        """Puts variables[i] wherever column i stands."""
        return self.fold(
            lambda code, value: variables[code - VARIABLE] if is_column(code) else Expression([code], [value]),
            Expression.apply,
        )

    def fold(self, leaf: Callable[[int, float], T], operator: Callable[..., T]) -> T:
        """Combines the tree from its leaves up, with leaf(code, value) and operator(code, *operands)."""
        stack: list[T] = []
        for code, value in zip(self.codes[::-1].tolist(), self.values[::-1].tolist(), strict=True):
            if not (operands := arity(code)):
                stack.append(leaf(code, value))
            elif operands == 1:
                stack.append(operator(code, stack.pop()))
            else:
                stack.append(operator(code, stack.pop(), stack.pop()))
        return stack[0]

    def bounds(self, box: Sequence[Interval]) -> Interval:
        """Holds every value that it takes while each column stays within its range in `box`, and often more."""
        return self.fold(
            lambda code, value: box[code - VARIABLE] if is_column(code) else (value, value),
            lambda code, *operands: OPERATORS[code].bounds(*operands),
        )

    def check(self) -> None:
        if self.codes.ndim != 1 or self.codes.shape != self.values.shape or not kernels.is_well_formed(self.codes):
            raise ValueError(f"not a complete prefix expression: {self.codes.tolist()}")

    def check_columns(self, columns: np.ndarray) -> None:
        """Kernels check no bounds, so this guards each way into them."""
        self.check()
        if columns.ndim != 2 or len(columns) < kernels.columns_needed(self.codes):
            raise self._misfit(columns)

    def __call__(self, X: ArrayLike) -> np.ndarray:
        """The value at each row of X; NaN or infinite outside the formula's domain."""
        columns = as_columns(X)
        if columns.ndim == 2:
            out = np.empty(columns.shape[1])
            if kernels.check_and_evaluate(self.codes, self.values, columns, out):
                return out
        self.check()
        raise self._misfit(columns)

    def with_slopes(self, X: ArrayLike, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and their derivatives with respect to these nodes: (nodes, rows)."""
        self.check_columns(columns := as_columns(X))
        values, slopes = np.empty(columns.shape[1]), np.empty((len(nodes), columns.shape[1]))
        kernels.differentiate(self.codes, self.values, columns, nodes, values, slopes, kernels.workspace(len(self)))
        return values, slopes

    def _misfit(self, columns: np.ndarray) -> ValueError:
        needed = kernels.columns_needed(self.codes)
        return ValueError(f"the formula needs rows of {needed} columns, but got the shape {columns.T.shape}")

    def _end(self, node: int) -> int:
        open_slots = 1
        for end, code in enumerate(self.codes[node:].tolist(), node + 1):
            open_slots += arity(code) - 1
            if not open_slots:
                return end
        raise ValueError(f"no complete subtree begins at node {node} of {self.codes.tolist()}")

    def __len__(self) -> int:
        return len(self.codes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def _content(self) -> bytes:
        return self.codes.tobytes() + self.values.tobytes()

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, np.ndarray]]:
        return Expression, (self.codes, self.values)  # the constructor copies: joblib may hand back read-only arrays

    def __repr__(self) -> str:
        return f"Expression({self.codes.tolist()}, {self.values.tolist()})"
