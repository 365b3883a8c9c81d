"""The products of powers of some columns that have a given dimension. Those that have none are Buckingham's groups."""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srlab.problem.dimensions import ALIKE, Dimensions
from srlab.search.catalogue import Powers

KEPT = 4000  # products of each of the two sets of columns
DOUBT, RANK_COST = 3.5, 2.0  # nats: for a doubtful column, and for a rank that is e times lower
_SIZES = (1, 2, 3, 4, 5, 6, Fraction(1, 2), Fraction(3, 2), Fraction(5, 2), Fraction(1, 3), Fraction(2, 3))
_EXPONENTS = (0, *(sign * size for size in _SIZES for sign in (1, -1)))


def _cost(exponent: int | Fraction) -> float:
    """A rough length in nats for a column at this power."""
    return 2 + 3 * math.log(abs(exponent.numerator)) + 4 * math.log(exponent.denominator) + 0.8 * (exponent < 0)


_COSTS = np.array([0, *map(_cost, _EXPONENTS[1:])])


class _Products(NamedTuple):
    exponents: np.ndarray  # (products, columns), as places in _EXPONENTS
    costs: np.ndarray
    dimensions: np.ndarray  # in rising order


class Monomials:
    """Some columns have independent dimensions, so each product of the others has one partner among theirs at most.

    A column of unknown unit is tried as a pure number.
    """

    def __init__(self, dimensions: Dimensions, columns: Sequence[int], doubtful: Collection[int] = ()) -> None:
        """A product with `doubtful` columns counts as less simple."""
        basis = dimensions.basis(columns)
        self.columns = [*basis, *(column for column in columns if column not in basis)]
        numbers = np.nan_to_num(dimensions.columns[self.columns])
        self._is_pure = numbers == 0
        priced = [(number, DOUBT * (column in doubtful)) for column, number in zip(self.columns, numbers.tolist())]
        self._basic, self._others = _simplest(priced[: len(basis)]), _simplest(priced[len(basis) :])

    def of(self, dimension: float, count: int) -> dict[Powers, float]:
        """The simplest first, with their rough lengths in nats.

        Units all but settle the columns that have them, so those pay only for their rank among the few that fit.
        """
        basic, others = self._basic, self._others
        needed = dimension - others.dimensions
        partners = np.minimum(basic.dimensions.searchsorted(needed - ALIKE), len(basic.costs) - 1)
        found = np.flatnonzero(np.abs(basic.dimensions[partners] - needed) < ALIKE)
        rows = np.hstack([basic.exponents[partners[found]], others.exponents[found]])
        pure = _COSTS[rows[:, self._is_pure]].sum(axis=1)
        rest = basic.costs[partners[found]] + others.costs[found] - pure
        ranks = np.sort(rest[pure == 0]).searchsorted(rest + 1e-6)
        costs = pure + RANK_COST * np.log(np.maximum(ranks, 1))
        kept = np.argsort(costs, kind="stable")[:count]
        powers = (sorted((c, _EXPONENTS[e]) for c, e in zip(self.columns, row) if e) for row in rows[kept].tolist())
        return dict(zip(map(tuple, powers), costs[kept].tolist(), strict=True))


def _simplest(columns: list[tuple[float, float]]) -> _Products:
    """Of columns, each given as its dimension and a surcharge."""
    exponents, costs, dimensions = np.zeros((1, 0), np.int8), np.zeros(1), np.zeros(1)
    for column, surcharge in columns:
        every = (costs[:, None] + _COSTS + surcharge * (_COSTS > 0)).ravel()
        kept = np.argpartition(every, KEPT)[:KEPT] if len(every) > KEPT else np.arange(len(every))
        old, new = np.divmod(kept, len(_COSTS))
        exponents, costs = np.column_stack([exponents[old], new.astype(np.int8)]), every[kept]
        dimensions = dimensions[old] + column * np.array(_EXPONENTS, float)[new]
    order = np.argsort(dimensions, kind="stable")
    return _Products(exponents[order], costs[order], dimensions[order])
