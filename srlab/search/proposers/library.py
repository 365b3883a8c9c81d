"""Small subtrees, enumerated once for a set of columns, with their values. Those of equal shape are dropped.

Entries come in blocks, each a template with many fillings, which the evaluator takes as one long table. An entry
becomes an expression only when it is picked.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations, islice, permutations, product, starmap

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.problem.dataset import Dataset
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.frequencies import NODE_COST, node_costs
from srlab.scoring.parts import InParts
from srlab.search.catalogue import Powers, fill, holes, power_product, shapes
from srlab.search.proposers.sparse import TINY
from srlab.search.state import Search

MAX_CELLS = 700_000  # products x rows; the other entries are in proportion
MAX_PRODUCTS = 3000
MAX_FREQUENCIES = 200
NUMBER_COST = 5.7  # nats for a free constant, with its digits
CELL_COST = 4e-5  # in fits

Fillings = Sequence[tuple[Powers | float, ...]]
Block = tuple[str, Fillings]

_PRODUCT = shapes("term")[0]
TERMS = {*shapes("term"), *shapes("times", "u*{}", "v")}  # what sums are made of


def library_for(search: Search) -> "Library":
    if not serves("library", search):
        search.shared["library"] = Library(search, _blocks(search.data, search.columns))
    return search.shared["library"]


def serves(name: str, search: Search) -> bool:
    """Whether what is shared under this name will do: one spare column is cheaper to carry than to build it again."""
    held = search.shared[name].columns if name in search.shared else None
    return held is not None and set(search.columns) <= set(held) and len(held) <= len(search.columns) + 1


class Library:
    def __init__(self, search: Search, every: Iterable[Block]) -> None:
        self.columns, self.X = search.columns, search.X
        self._products: dict[Powers, tuple[np.ndarray, float]] = {}
        self._built: dict[int, Expression] = {}
        on_parts = [one for one in search.problem.constraints if isinstance(one, MaxSize | Operators | InParts)]
        blocks = [(t, f) for t, f in every if f and all(constraint.allows(_form(t)) for constraint in on_parts)]
        table, cost = map(np.concatenate, zip(*starmap(self._evaluate, blocks), strict=True))
        search.budget.screened += CELL_COST * table.size
        sizes = np.abs(table).max(axis=1)
        kept = distinct(table[:, :12] / sizes[:, None], np.where((sizes > 1e-150) & (sizes < 1e150), cost, np.inf), 9)

        entries = [(template, filling) for template, fillings in blocks for filling in fillings]
        self.entries = [entries[index] for index in kept]
        self.costs, self.sizes = cost[kept], sizes[kept]
        self.values = single(table[kept] / self.sizes[:, None])  # (entries, rows), each divided by its size
        self.squares = self.values**2
        self.is_product = np.array([template == _PRODUCT for template, _ in self.entries])
        self.terms = np.flatnonzero([t in TERMS and isinstance(filling[-1], tuple) for t, filling in self.entries])

    def __getitem__(self, index: int) -> Expression:
        if index not in self._built:
            self._built[index] = canonical(self.filled(index))
        return self._built[index]

    def filled(self, index: int) -> Expression:
        template, filling = self.entries[index]
        return fill(template, *(power_product(part) if isinstance(part, tuple) else part for part in filling))

    def _evaluate(self, template: str, fillings: Fillings) -> tuple[np.ndarray, np.ndarray]:
        n_holes, form = holes(template), _form(template)
        table = np.empty((n_holes, len(fillings), len(self.X)))
        costs = np.full(len(fillings), node_costs(form) - NODE_COST * n_holes)
        for index, filling in enumerate(fillings):
            for hole, part in enumerate(filling[:n_holes]):
                table[hole, index], cost = self.product(part) if isinstance(part, tuple) else (part, NUMBER_COST)
                costs[index] += cost
        return form(table.reshape(n_holes, -1).T).reshape(len(fillings), -1), costs

    def product(self, powers: Powers) -> tuple[np.ndarray, float]:
        if not powers:
            return np.ones(len(self.X)), 0.0
        if powers not in self._products:
            (values, cost), (column, exponent) = self.product(powers[:-1]), powers[-1]
            self._products[powers] = (
                values * self.X[:, column] ** float(exponent),
                cost + NODE_COST * (1 + abs(float(exponent))),
            )
        return self._products[powers]


@cache
def _form(template: str) -> Expression:
    return canonical(fill(template, *map(Expression.variable, range(holes(template)))))


def distinct(starts: np.ndarray, costs: np.ndarray, digits: int) -> np.ndarray:
    """The cheapest of those whose first values agree, in order of cost. Those of infinite cost are left out."""
    usable = np.argsort(costs, kind="stable")[: np.count_nonzero(costs < np.inf)]
    fingerprints = np.abs(starts[usable]).round(digits) @ np.sqrt(np.arange(2.0, 2 + starts.shape[1]))
    return usable[np.sort(np.unique(fingerprints, return_index=True)[1])]


def single(values: np.ndarray) -> np.ndarray:
    """Single precision, less what is so small that its products would be subnormal and a hundred times slower."""
    return np.where(np.abs(values) < TINY, 0, values).astype(np.float32, copy=False)


def _blocks(data: Dataset, columns: tuple[int, ...]) -> Iterator[Block]:
    limit = min(MAX_PRODUCTS, MAX_CELLS // len(data.y))
    products = [(powers,) for powers in islice(_products(columns), limit)]
    plain = [filling for filling in products if all(abs(exponent) == 1 for _, exponent in filling[0])]
    short = [filling for filling in plain if len(filling[0]) <= 3][: limit // 20]
    alone: list[Powers] = [((column, 1),) for column in columns]
    yield _PRODUCT, [((),), *products]
    mixed = [(u, v) for (u,) in short for v in alone][: limit // 7]
    yield from ((shape, mixed) for shape in shapes("times", "u*{}", "v"))
    uses: dict[str, Fillings] = {
        "column": [(u,) for u in alone],
        "product": short,
        "any_product": products[: limit // 6],
        "pair": list(combinations(alone, 2)),
        "ordered_pair": list(permutations(alone, 2)),
    }
    yield from ((shape, fillings) for use, fillings in uses.items() for shape in shapes(use))
    frame = data.frame
    for u, c in zip(alone, columns, strict=True):
        place = float(frame.low[c]), float(frame.widths[c]), frame.origins.get(c)
        yield from scaled_blocks(u, data.X[:, c], *place, alone if len(alone) <= 3 else (), fine=len(columns) <= 2)


def _products(columns: tuple[int, ...]) -> Iterator[Powers]:
    """The simplest first."""
    shapes = ((n_factors, n_squared) for n_factors in range(1, 7) for n_squared in range(n_factors + 1))
    for n_factors, n_squared in sorted(shapes, key=lambda shape: shape[0] + 0.6 * shape[1]):
        for factors, squared in product(combinations(columns, n_factors), combinations(range(n_factors), n_squared)):
            choices = [(2, -2) if index in squared else (1, -1) for index in range(n_factors)]
            yield from (tuple(zip(factors, exponents, strict=True)) for exponents in product(*choices))


def scaled_blocks(
    u: Powers,
    values: np.ndarray,
    low: float,
    span: float,
    origin: float | None = None,
    partners: Sequence[Powers] = (),
    fine: bool = False,
) -> Iterator[Block]:
    """Shapes with free constants that start from the range of u, so that its units do not matter."""
    span = span or 1.0
    rates = [rate / span for rate in (-10, -3, -1, 1, 3, 10)]
    places = (low + span * np.linspace(0.1, 0.9, 9 if fine else 3)).tolist()
    # A periodogram, in steps of a third of a cycle over the range, and short of the rows' own spacing.
    steps = range(2, min(MAX_FREQUENCIES if fine else 12, len(np.unique(values))))
    uses: dict[str, Fillings] = {
        "rate_and_column": [(u, rate, other) for rate in rates for other in partners],
        "pole": [(u, pole) for gap in (0.03, 0.2, 1.0) for pole in (low - gap * span, low + (1 + gap) * span)],
        "place": [(u, place) for place in places],
        "place_and_width": [(u, place, sharp / span) for place in places for sharp in ((3, 10) if fine else (4,))],
        "frequency": [(u, 2 * np.pi / 3 * step / span) for step in steps],
    }
    yield from ((shape, fillings) for use, fillings in uses.items() for shape in shapes(use))
    for shape in shapes("rate", of="u" if origin is None else "u - w"):
        yield shape, [(u, rate, origin or 0.0) for rate in rates]
