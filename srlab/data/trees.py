"""Random expression trees with SymFormer's shapes, operators and leaves."""

from collections.abc import Collection
from typing import Any

import numpy as np

from srlab.data.expressions import Expressions
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled

BINARY_WEIGHTS = {op.ADD: 8, op.SUB: 5, op.MUL: 8, op.DIV: 5, op.POW: 2}
UNARY_WEIGHTS = {
    **{op.INV: 8, op.SQRT: 8, op.SQUARE: 8, op.CUBE: 6, op.EXP: 2, op.LOG: 4},
    **{op.SIN: 4, op.COS: 4, op.TAN: 2, op.COT: 2, op.ASIN: 1, op.ACOS: 1, op.ATAN: 1, op.ACOT: 1},
}
POWER_WEIGHTS = {4: 4, 5: 4, 6: 3}  # these count as unary operators
LEAF_WEIGHTS = {"variable": 20, "integer": 10, "real": 10, "zero": 1}
INTEGERS = (-5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
REAL_BOUND = 5.0


class TreeSampler:
    """Every unary-binary shape with a given number of operators is equally likely."""

    def __init__(self, n_variables: int, max_operators: int) -> None:
        shapes = [1]
        # Row n, outcome k < n: a binary root with k operators on its left; outcome n: a unary root.
        self.splits = np.ones((max_operators + 1, max_operators + 1))
        for n in range(1, max_operators + 1):
            counts = [shapes[k] * shapes[n - 1 - k] for k in range(n)] + [shapes[n - 1]]
            shapes.append(sum(counts))
            self.splits[n, : n + 1] = _bounds(counts)
        self.binary = _choices({(code, 0): weight for code, weight in BINARY_WEIGHTS.items()})
        self.unary = _choices(
            {(code, 0): weight for code, weight in UNARY_WEIGHTS.items()}
            | {(op.POW, power): weight for power, weight in POWER_WEIGHTS.items()}
        )
        self.leaves = _choices(
            {(op.VARIABLE + column, 0): LEAF_WEIGHTS["variable"] / n_variables for column in range(n_variables)}
            | {(op.NUMBER, integer): LEAF_WEIGHTS["integer"] / len(INTEGERS) for integer in INTEGERS}
            | {(op.NUMBER, 0): LEAF_WEIGHTS["zero"], (op.CONSTANT, 0): LEAF_WEIGHTS["real"]}
        )

    def __call__(self, n_operators: int, rng: np.random.Generator) -> Expression:
        [tree] = self.many(np.array([n_operators]), rng)
        return tree

    def many(self, n_operators: np.ndarray, rng: np.random.Generator) -> Expressions:
        most = 2 * n_operators.sum() + len(n_operators)
        codes, values, lengths = np.empty(most, np.int32), np.zeros(most), np.empty(len(n_operators), np.int64)
        tables = self.splits, self.binary, self.unary, self.leaves
        end = _grow(n_operators, *tables, rng.random((most, 2)), codes, values, lengths)
        codes, values = codes[:end], values[:end]
        real = codes == op.CONSTANT
        values[real] = rng.uniform(-REAL_BOUND, REAL_BOUND, real.sum()).round(4)
        return Expressions(codes, values, lengths)


def _bounds(weights: Collection[float]) -> np.ndarray:
    total = sum(weights)
    return np.r_[np.cumsum([weight / total for weight in weights])[:-1], 1]


def _choices(weights: dict[tuple[int, int], Any]) -> np.ndarray:
    """The rows: each choice's upper bound in [0, 1], its code and its number."""
    return np.vstack([_bounds(weights.values()), *zip(*weights, strict=True)])


@compiled
def _grow(
    n_operators: np.ndarray,
    splits: np.ndarray,
    binary: np.ndarray,
    unary: np.ndarray,
    leaves: np.ndarray,
    uniform: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
) -> int:
    pending = np.empty(len(splits) + 1, np.int64)  # for each open operand its operators, or minus a power's exponent
    node = 0
    for row in range(len(lengths)):
        start, depth, pending[0] = node, 1, n_operators[row]
        while depth:
            depth -= 1
            n = pending[depth]
            left = _pick(splits[max(n, 0)], uniform[node, 0])
            if n < 0:
                codes[node], values[node] = op.NUMBER, -n
            elif n == 0:
                choice = _pick(leaves[0], uniform[node, 0])
                codes[node], values[node] = leaves[1, choice], leaves[2, choice]
            elif left < n:
                codes[node] = binary[1, _pick(binary[0], uniform[node, 1])]
                pending[depth], pending[depth + 1] = n - 1 - left, left
                depth += 2
            else:
                choice = _pick(unary[0], uniform[node, 1])
                codes[node], pending[depth] = unary[1, choice], -unary[2, choice]
                depth += pending[depth] != 0
                pending[depth] = n - 1
                depth += 1
            node += 1
        lengths[row] = node - start
    return node


@compiled
def _pick(bounds: np.ndarray, uniform: float) -> int:
    choice = 0
    while uniform >= bounds[choice]:
        choice += 1
    return choice
