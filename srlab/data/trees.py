"""Random expression trees with SymFormer's shapes, operators and leaves."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression

BINARY_WEIGHTS = {op.ADD: 8, op.SUB: 5, op.MUL: 8, op.DIV: 5, op.POW: 2}
UNARY_WEIGHTS = {
    **{op.INV: 8, op.SQRT: 8, op.SQUARE: 8, op.CUBE: 6, op.EXP: 2, op.LOG: 4},
    **{op.SIN: 4, op.COS: 4, op.TAN: 2, op.COT: 2, op.ASIN: 1, op.ACOS: 1, op.ATAN: 1, op.ACOT: 1},
}
POWER_WEIGHTS = {4: 4, 5: 4, 6: 3}  # these count as unary operators
LEAF_WEIGHTS = {"variable": 20, "integer": 10, "real": 10, "zero": 1}
INTEGERS = (-5, -4, -3, -2, -1, 1, 2, 3, 4, 5)
REAL_BOUND = 5.0


class _Choice:
    """A weighted choice that takes its uniform number as an argument: many times faster than `rng.choice`."""

    def __init__(self, weights: Sequence[float]) -> None:
        total = sum(weights)
        self.bounds = [partial / total for partial in accumulate(weights[:-1])]

    def __call__(self, uniform: float) -> int:
        return bisect(self.bounds, uniform)


class TreeSampler:
    """Every unary-binary shape with a given number of operators is equally likely."""

    def __init__(self, n_variables: int, max_operators: int) -> None:
        self.n_variables = n_variables
        shapes = [1]
        self.splits = {}  # outcome k < n: a binary root with k operators on its left; outcome n: a unary root
        for n in range(1, max_operators + 1):
            counts = [shapes[k] * shapes[n - 1 - k] for k in range(n)] + [shapes[n - 1]]
            shapes.append(sum(counts))
            self.splits[n] = _Choice(counts)
        self.binary, self.pick_binary = list(BINARY_WEIGHTS), _Choice(list(BINARY_WEIGHTS.values()))
        self.unary = [(code, 0) for code in UNARY_WEIGHTS] + [(op.POW, power) for power in POWER_WEIGHTS]
        self.pick_unary = _Choice([*UNARY_WEIGHTS.values(), *POWER_WEIGHTS.values()])
        self.leaves, self.pick_leaf = list(LEAF_WEIGHTS), _Choice(list(LEAF_WEIGHTS.values()))

    def __call__(self, n_operators: int, rng: np.random.Generator) -> Expression:
        uniform = rng.random(4 * n_operators + 2).tolist().pop  # two for each node
        nodes: list[tuple[int, float]] = []

        def grow(n: int) -> None:
            if n == 0:
                nodes.append(self._leaf(self.leaves[self.pick_leaf(uniform())], uniform()))
            elif (left := self.splits[n](uniform())) < n:
                nodes.append((self.binary[self.pick_binary(uniform())], 0))
                grow(left)
                grow(n - 1 - left)
            else:
                code, power = self.unary[self.pick_unary(uniform())]
                nodes.append((code, 0))
                grow(n - 1)
                if power:
                    nodes.append((op.NUMBER, power))

        grow(n_operators)
        return Expression(*zip(*nodes, strict=True))

    def _leaf(self, kind: str, uniform: float) -> tuple[int, float]:
        if kind == "variable":
            return op.VARIABLE + int(uniform * self.n_variables), 0
        if kind == "real":
            return op.CONSTANT, round(REAL_BOUND * (2 * uniform - 1), 4)
        return op.NUMBER, INTEGERS[int(uniform * len(INTEGERS))] if kind == "integer" else 0
