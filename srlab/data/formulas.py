"""Generators of training formulas and their points."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Protocol

import numpy as np

from srlab.data.trees import TreeSampler
from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import evaluate, workspace
from srlab.registry import register_generator

BOUND = 5.0
MAX_TARGET = 1e7
CONSTANT_RANGE = (1e-10, 1e5)
PROBE_DRAWS, PROBE_POINTS = 4, 500
MAX_REDRAWS = 50
_FULL, _NEGATIVE, _POSITIVE = (-BOUND, BOUND), (-BOUND, 0.0), (0.0, BOUND)


@dataclass(frozen=True)
class Formula:
    expression: Expression
    low: np.ndarray  # the box, one entry for each variable, in which its points are drawn
    high: np.ndarray


class Generator(Protocol):
    """The constructor may ask for `n_variables`. Draw only from `rng`, or runs will not repeat."""

    def formula(self, rng: np.random.Generator) -> Formula: ...

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """X of the shape (n_points, n_variables), and finite y."""


@register_generator("symformer")
class SymFormerGenerator:
    """Random trees in canonical form, kept under SymFormer's rules, on the first interval where they are defined.

    `expand` multiplies out, as SymFormer does. `one_sided` is the chance that half-intervals are tried first, which
    shows the model ordinary formulas on positive data; SymFormer never does that.
    """

    def __init__(self, n_variables: int, max_operators: int = 10, expand: bool = False, one_sided: float = 0.0) -> None:
        if max_operators < 1:
            raise InputError(f"the generator's max_operators must be at least 1, but is {max_operators}")
        if not 0 <= one_sided <= 1:
            raise InputError(f"the generator's one_sided is a probability, but is {one_sided}")
        self.n_variables, self.max_operators = n_variables, max_operators
        self.expand, self.one_sided = expand, one_sided
        self.trees = TreeSampler(n_variables, max_operators)
        # The same probe points judge every formula, so that the choice of formulas is free of the stream of points.
        self.probes = np.random.default_rng(0).random((PROBE_DRAWS, n_variables, PROBE_POINTS))

    def formula(self, rng: np.random.Generator) -> Formula:
        while True:
            n_operators = 1 + int(rng.random() * self.max_operators)
            tree = self.trees(n_operators, rng)
            if not tree.variables:
                continue
            expression = canonical(tree, self.expand)
            if not _constants_in_range(expression) or (n_operators > 1 and _is_linear(expression)):
                continue
            if formula := self._place(expression, positive_first=rng.random() < self.one_sided):
                return formula

    def points(self, formula: Formula, n_points: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        width = formula.high - formula.low
        X = formula.low + width * rng.random((n_points, self.n_variables))
        y = formula.expression(X)
        for _ in range(MAX_REDRAWS):  # the probes can miss a narrow pole
            bad = ~(np.abs(y) <= MAX_TARGET)
            if not bad.any():
                return X, y
            X[bad] = formula.low + width * rng.random((int(bad.sum()), self.n_variables))
            y[bad] = formula.expression(X[bad])
        raise ValueError(f"{formula.expression} is undefined on most of its box")

    def _place(self, expression: Expression, positive_first: bool) -> Formula | None:
        used = np.array(expression.variables, np.int64)
        if not len(used):
            return None
        boxes = _boxes(len(used), positive_first)
        index = _first_usable_box(expression.codes, expression.values, used, boxes, self.probes)
        if index < 0:
            return None
        low, high = np.full(self.n_variables, 0.0 if positive_first else -BOUND), np.full(self.n_variables, BOUND)
        low[used], high[used] = boxes[index].T
        return Formula(expression, low, high)


def _constants_in_range(expression: Expression) -> bool:
    smallest, largest = CONSTANT_RANGE
    return all(value == 0 or smallest <= abs(value) < largest for value in expression.values.tolist())


def _is_linear(expression: Expression) -> bool:
    """In canonical form, a linear formula only adds, and multiplies by numbers that stand first."""
    codes = expression.codes.tolist()
    return all(
        code >= op.CONSTANT
        or code in (op.ADD, op.SUB, op.NEG)
        or (code == op.MUL and codes[node + 1] in (op.CONSTANT, op.NUMBER))
        for node, code in enumerate(codes)
    )


@cache
def _boxes(n_variables: int, positive_first: bool) -> np.ndarray:
    """(boxes, variables, 2), the least restricted first. Of the 3**n, those that halve at most two sides, or all."""
    boxes = [(_POSITIVE,) * n_variables] if positive_first else []
    for n_halved in range(min(n_variables, 2) + 1):
        for halves in product((_NEGATIVE, _POSITIVE), repeat=n_halved):
            for halved in combinations(reversed(range(n_variables)), n_halved):
                sides = dict(zip(reversed(halved), halves, strict=True))
                boxes.append(tuple(sides.get(variable, _FULL) for variable in range(n_variables)))
    return np.array(list(dict.fromkeys([*boxes, (_NEGATIVE,) * n_variables, (_POSITIVE,) * n_variables])))


@compiled
def _first_usable_box(
    codes: np.ndarray, values: np.ndarray, used: np.ndarray, boxes: np.ndarray, probes: np.ndarray
) -> int:
    """The first box with a draw whose every value is finite and bounded; -1 if there is none or the formula is flat."""
    n_draws, n_variables, n_points = probes.shape
    chunk = 25  # most failures show within a few points
    columns, y, work = np.empty((n_variables, chunk)), np.empty(chunk), workspace(len(codes))
    for box in range(len(boxes)):
        for draw in range(n_draws):
            lowest, highest, usable = np.inf, -np.inf, True
            for start in range(0, n_points, chunk):
                for k in range(len(used)):
                    low, high = boxes[box, k, 0], boxes[box, k, 1]
                    for r in range(chunk):
                        columns[used[k], r] = low + (high - low) * probes[draw, used[k], start + r]
                evaluate(codes, values, columns, y, work)
                for value in y:
                    usable &= bool(abs(value) <= MAX_TARGET)
                    lowest, highest = min(lowest, value), max(highest, value)
                if not usable:
                    break
            if usable:
                return box if highest - lowest > 1e-8 + 1e-5 * abs(highest) else -1
    return -1
