"""Dimensional analysis: how many of a formula's constants need a dimension, whether they are written or missing.

A dimension is held as one number: its exponents, weighted by square roots of primes. No two that a formula can have
agree, and to multiply quantities is to add their numbers. Any subtree can be given any dimension by one constant, so
the least count is that of Fitch's parsimony: each subtree keeps the dimensions that it can have at its lowest count.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled, compiled_helper
from srlab.expr.kernels import find_ends
from srlab.problem.units import BASES, Unit, Units

ALIKE = 1e-9  # the numbers of one dimension differ by less
CHOICES = 16  # dimensions that a subtree keeps; past that, the count may be too high
_WEIGHTS = np.sqrt([2.0, 3, 5, 7, 11, 13, 17])
_SAME, _PRODUCT, _QUOTIENT, _POWER, _NONE = range(5)
_RULES = np.array([("same", "product", "quotient", "power", "none").index(one.units) for one in op.OPERATORS])
_EXPONENTS = np.array([one.exponent or 0.0 for one in op.OPERATORS])


class Analysis(NamedTuple):
    dimensioned: int  # constants, at the least
    nodes: np.ndarray  # a dimension that each subtree can have; NaN if it can have any
    # The dimensions on which columns agreed with no constant's help. An agreement among columns that have all been in
    # others is left out, since those may imply it.
    agreements: np.ndarray


class Dimensions:
    """Of a table. One that is not known is NaN, and agrees with any other."""

    def __init__(self, units: Units) -> None:
        every = [*units.columns, units.target]
        self._exponents = np.array([unit.exponents if unit else [math.nan] * len(BASES) for unit in every])
        self.columns, self.target = self._exponents[:-1] @ _WEIGHTS, float(self._exponents[-1] @ _WEIGHTS)
        zeros = {(abs(unit.offset / unit.factor), _number(unit)) for unit in every if unit and unit.offset}
        self._zeros = np.array(sorted(zeros)).reshape(-1, 2)  # in `T + 273.15`, the number is no constant
        self.analyse(Expression.number(1))  # so that no time limit pays for compiling

    def analyse(self, formula: Expression, target: float | None = None) -> Analysis:
        target = self.target if target is None else target
        return Analysis(*_analyse(formula.codes, formula.values, self.columns, self._zeros, target))

    def rank(self, columns: Sequence[int], target: bool = False) -> int:
        """How many independent dimensions are known among them."""
        rows = np.nan_to_num(self._exponents[[*columns, *[-1] * target]])
        return int(np.linalg.matrix_rank(rows)) if len(rows) else 0

    def basis(self, columns: Sequence[int]) -> list[int]:
        """The first of them that are independent."""
        basis, rank = list[int](), self.rank(columns)
        for column in columns:
            if len(basis) < rank and self.rank([*basis, column]) > len(basis):
                basis.append(column)
        return basis

    def target_powers(self, columns: Sequence[int]) -> list[tuple[int, Fraction]]:
        """Those of their basis, whose product has the target's dimension if any has."""
        basis = self.basis(columns)
        exponents = np.linalg.lstsq(self._exponents[basis].T, np.nan_to_num(self._exponents[-1]), rcond=None)[0]
        return [(column, Fraction(e).limit_denominator(1000)) for column, e in zip(basis, exponents.tolist())]

    def reach_target(self, columns: Sequence[int]) -> bool:
        """Whether a product of their powers can have its dimension."""
        return bool(np.isnan(self.columns[list(columns)]).any()) or self.rank(columns, True) == self.rank(columns)


@lru_cache(maxsize=4)
def dimensions_of(units: Units) -> Dimensions:
    return Dimensions(units)


def _number(unit: Unit) -> float:
    return float(np.array(unit.exponents) @ _WEIGHTS)


class _Subtrees(NamedTuple):
    choices: np.ndarray  # (subtrees, CHOICES) dimensions
    counts: np.ndarray  # of the choices; 0 for any dimension
    bits: np.ndarray  # the columns that give it its dimension; -1 if a constant or an unknown unit had a say
    agreements: np.ndarray
    totals: np.ndarray  # the constants that need a dimension, the agreements, and the bits of the columns in those


@compiled
def _analyse(
    codes: np.ndarray, values: np.ndarray, columns: np.ndarray, zeros: np.ndarray, target: float
) -> tuple[int, np.ndarray, np.ndarray]:
    n = len(codes)
    plain, goal, spare = n, n + 1, n + 2  # beside the nodes: a pure number, the target, and a place for what is unused
    whole = np.zeros((4, n + 3), np.int64)
    ends = whole[3]
    trees = _Subtrees(np.empty((n + 3, CHOICES)), whole[0], whole[1], np.empty(2 * n + 1), whole[2])
    find_ends(codes, ends[:n])
    _leaf(trees, plain, 0.0, 0)
    _leaf(trees, goal, target, 0)
    for i in range(n - 1, -1, -1):
        code = codes[i]
        if op.is_column(code):
            column = code - op.VARIABLE
            _leaf(trees, i, columns[column] if column < len(columns) else math.nan, 1 << (column % 62))
        elif op.is_leaf(code):
            _leaf(trees, i, math.nan if code == op.NUMBER and not values[i] else 0.0, 0)
            for zero in range(len(zeros)):
                if abs(abs(values[i]) - zeros[zero, 0]) < ALIKE * zeros[zero, 0]:
                    _leaf(trees, i, zeros[zero, 1], -1)
        else:
            rule, left = _RULES[code], i + 1
            right = ends[left] if op.arity(code) == 2 else left
            if rule == _SAME and right != left:
                _equate(trees, i, left, right)
            elif rule in (_PRODUCT, _QUOTIENT):
                _multiply(trees, i, left, right, 1.0 if rule == _PRODUCT else -1.0)
            elif rule == _SAME or (rule == _POWER and right == left):
                _multiply(trees, i, plain, left, _EXPONENTS[code] or 1.0)
            elif rule == _POWER and codes[right] == op.NUMBER:
                _multiply(trees, i, plain, left, values[right])
            elif rule == _POWER and codes[right] == op.CONSTANT and not _can_be_plain(trees, left):
                _multiply(
                    trees, i, plain, left, math.log(i + math.pi)
                )  # like no other, so one constant mends a product
            else:
                _equate(trees, spare, left, plain)
                if right != left:
                    _equate(trees, spare, right, plain)
                _leaf(trees, i, 0.0, 0)
    trees.totals[2] = 0  # no agreement so far was with the target
    _equate(trees, spare, 0, goal)
    return trees.totals[0], trees.choices[:n, 0], trees.agreements[: trees.totals[1]]


@compiled_helper
def _leaf(trees: _Subtrees, node: int, dimension: float, bits: int) -> None:
    trees.choices[node, 0], trees.counts[node] = dimension, not math.isnan(dimension)
    trees.bits[node] = -1 if math.isnan(dimension) else bits


@compiled_helper
def _has(trees: _Subtrees, node: int, dimension: float) -> bool:
    found = False
    for k in range(trees.counts[node]):
        found |= abs(trees.choices[node, k] - dimension) < ALIKE
    return found


@compiled_helper
def _can_be_plain(trees: _Subtrees, node: int) -> bool:
    return not trees.counts[node] or _has(trees, node, 0.0)


@compiled_helper
def _add(trees: _Subtrees, node: int, dimension: float) -> None:
    if trees.counts[node] < CHOICES and not _has(trees, node, dimension):
        trees.choices[node, trees.counts[node]] = dimension
        trees.counts[node] += 1


@compiled_helper
def _multiply(trees: _Subtrees, node: int, left: int, right: int, power: float) -> None:
    """left * right**power"""
    trees.counts[node], trees.bits[node] = 0, trees.bits[left] | trees.bits[right]
    for j in range(trees.counts[left]):
        for k in range(trees.counts[right]):
            _add(trees, node, trees.choices[left, j] + power * trees.choices[right, k])


@compiled_helper
def _equate(trees: _Subtrees, node: int, left: int, right: int) -> None:
    """The dimensions that both can have; or, for one more constant, those that either can."""
    trees.counts[node], trees.bits[node] = 0, -1
    for one, other in (left, right), (right, left):
        for k in range(trees.counts[one]):
            if not trees.counts[other] or _has(trees, other, trees.choices[one, k]):
                _add(trees, node, trees.choices[one, k])
    if trees.counts[left] and not trees.counts[node]:
        trees.totals[0] += 1
        for one in left, right:
            for k in range(trees.counts[one]):
                _add(trees, node, trees.choices[one, k])
        return
    first, second = trees.bits[left], trees.bits[right]
    trees.bits[node] = max(first, second) if min(first, second) < 0 else min(first, second)  # so 1 + u is a pure number
    if (first | second) & ~trees.totals[2] > 0:
        trees.agreements[trees.totals[1]] = trees.choices[node, 0]
        trees.totals[1] += 1
        trees.totals[2] |= first | second
