"""A library for each dimension: the monomials that have it, alone and times functions of dimensionless groups.

The units leave so few that they reach much longer products than the general library has room for.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from srlab.expr.expression import Expression
from srlab.problem.dimensions import ALIKE, Dimensions
from srlab.scoring.frequencies import node_costs
from srlab.scoring.outline_prior import outlines
from srlab.search.catalogue import Powers, fill, power_product, shapes
from srlab.search.monomials import Monomials
from srlab.search.proposers.library import CELL_COST, Block, Library, distinct, scaled_blocks, single
from srlab.search.proposers.products import NO_PRODUCT
from srlab.search.state import Search

GROUPS, SHORT, SHORTEST = 80, 24, 8  # that go into the plainest shapes, into most, and into all
MONOMIALS, MAKE_UP = 200, 8  # of each dimension: for terms, and as factors of other cores
TERMS, OTHERS = 600, 800  # entries; a library that serves one part of a formula has a quarter of them
HELD = 60_000_000  # bytes of libraries
BUILD_COST = 15  # in fits
DIGITS = 10  # to which the number of a dimension is rounded, as a key


class _Cores(Library):
    def __init__(self, search: Search, blocks: list[Block], groups: dict[Powers, float]) -> None:
        self.groups = groups
        super().__init__(search, blocks)

    def product(self, powers: Powers) -> tuple[np.ndarray, float]:
        return super().product(powers)[0], self.groups.get(powers, 0.0)


class Libraries:
    """Each entry is a monomial times a core: 1, a function of a group, or one of two columns that are alike."""

    def __init__(self, search: Search, dimensions: Dimensions) -> None:
        self.search, self.dimensions, self.columns = search, dimensions, search.columns
        self.monomials = Monomials(dimensions, self.columns)
        self.groups = [*(costs := self.monomials.of(0.0, GROUPS))][1:]
        self.cores = _Cores(search, [*self._of_groups(), *(pairs := list(self._of_pairs()))], costs)
        of_pairs, numbers = {shape for shape, _ in pairs}, np.zeros(len(self.cores.costs))
        for index, (shape, _) in enumerate(self.cores.entries):
            if shape in of_pairs:
                numbers[index], self.cores.costs[index] = self.dimension(core := self.cores[index]), node_costs(core)
        self.kinds = {n: np.flatnonzero(numbers == n) for n in np.unique(numbers[numbers < np.inf]).tolist()}
        self._built: dict[tuple[float, int, int], OfDimension] = {}
        self._simplest: dict[float, dict[Powers, float]] = {}

    def terms(self, dimension: float) -> "OfDimension":
        """Only what sums are made of."""
        return self._library(dimension, TERMS, 0)

    def of(self, dimension: float) -> "OfDimension":
        share = 1 if abs(dimension) < ALIKE or abs(dimension - self.dimensions.target) < ALIKE else 4
        return self._library(dimension, TERMS // share, OTHERS // share)

    def simplest(self, dimension: float) -> dict[Powers, float]:
        if (dimension := round(dimension, DIGITS)) not in self._simplest:
            self._simplest[dimension] = self.monomials.of(dimension, MONOMIALS)
        return self._simplest[dimension]

    def dimension(self, part: Expression) -> float:
        """Infinite if it needs a constant that has one."""
        analysis = self.dimensions.analyse(part, np.nan)
        found = float(analysis.nodes[0])
        return np.inf if analysis.dimensioned else round(found, DIGITS) if found == found else 0.0

    def _library(self, dimension: float, terms: int, others: int) -> "OfDimension":
        key = round(dimension, DIGITS), terms, others
        built = self._built.pop(key) if key in self._built else OfDimension(self, *key)
        self._built[key] = built  # the longest unused comes first
        while sum(2 * library.values.nbytes for library in self._built.values()) > HELD and len(self._built) > 2:
            del self._built[next(iter(self._built))]
        return self._built[key]

    def _of_groups(self) -> Iterator[Block]:
        groups = [(group,) for group in self.groups]
        # Not the powers of another, nor its inverse.
        plain = [u for u in self.groups if u[0][1] > 0 and min(abs(float(power)) for _, power in u) == 1][:SHORTEST]
        yield shapes("term")[0], [((),)]
        uses = {
            "any_product": groups,
            "product": groups[:SHORT],
            "column": [(u,) for u in plain],
        }
        yield from (
            (shape, fillings) for use, fillings in uses.items() for shape in shapes(use) if not _is_power(shape)
        )
        yield from ((function, groups[:SHORT]) for function in outlines().functions())
        for u in plain[: SHORTEST // 2]:
            if np.isfinite(values := power_product(u)(self.search.X)).all():
                yield from scaled_blocks(u, values, float(values.min()), float(np.ptp(values)))

    def _of_pairs(self) -> Iterator[Block]:
        numbers = np.nan_to_num(self.dimensions.columns)
        alike = [(((a, 1),), ((b, 1),)) for a, b in combinations(self.columns, 2) if numbers[a] == numbers[b]]
        return ((shape, alike) for shape in shapes("pair"))


def _is_power(shape: str) -> bool:
    """The monomials have those."""
    return not fill(shape, Expression.variable(0)).nodes(*NO_PRODUCT)


class OfDimension(Library):
    """The simplest products of a core and a monomial that makes up its dimension."""

    def __init__(self, libraries: Libraries, dimension: float, terms: int, others: int) -> None:
        cores, self.columns = libraries.cores, libraries.columns
        monomials: list[tuple[Powers, float]] = []
        pairs = [np.zeros((2, 0), int)]
        for kind, members in libraries.kinds.items():
            found = [*libraries.simplest(dimension - kind).items()][: MAKE_UP if kind else terms // 2]
            pairs.append(np.array(np.meshgrid(len(monomials) + np.arange(len(found)), members)).reshape(2, -1))
            monomials += found
        first, second = np.hstack(pairs)
        factors = np.array([cores.product(powers)[0] for powers, _ in monomials]).reshape(-1, len(libraries.search.y))
        sizes, costs = (
            np.abs(factors).max(axis=1),
            np.array([cost for _, cost in monomials])[first] + cores.costs[second],
        )
        factors = single(factors / sizes[:, None])

        def simplest(allowed: np.ndarray, count: int) -> np.ndarray:
            some = np.flatnonzero(allowed)[np.argsort(costs[allowed], kind="stable")[: 2 * count]]
            starts = (factors[first[some], :12] * cores.values[second[some], :12]).astype(float)
            starts /= np.abs(starts).max(axis=1, keepdims=True)
            return some[distinct(starts, np.where(np.isfinite(starts[:, 0]), costs[some], np.inf), 4)[:count]]

        is_term = np.isin(second, cores.terms)
        kept = np.append(simplest(is_term, terms), simplest(~is_term, others))
        first, second = first[kept], second[kept]
        values = factors[first] * cores.values[second]
        peaks = np.abs(values).max(axis=1)
        self.values, self.sizes = single(values / peaks[:, None]), peaks * sizes[first] * cores.sizes[second]
        self.squares = self.values**2
        self.costs = costs[kept]
        self.is_product, self.terms = cores.is_product[second], np.flatnonzero(is_term[kept])
        self._parts, self._built = (cores, [monomials[index][0] for index in first.tolist()], second), {}
        libraries.search.budget.screened += CELL_COST * self.values.size + BUILD_COST

    def filled(self, index: int) -> Expression:
        cores, monomials, second = self._parts
        return fill("u*v", power_product(monomials[index]), cores[second[index]])
