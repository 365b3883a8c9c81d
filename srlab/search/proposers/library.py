"""Small subtrees, enumerated once for a set of columns, with their values. Those of equal shape are dropped.

Entries come in blocks, each a template with many fillings, which the evaluator takes as one long table. An entry
becomes an expression only when it is picked.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import combinations, islice, permutations, product

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.prior import CONSTANT_COST, NODE_COST, node_costs
from srlab.search.pool import Pool
from srlab.search.proposers.span import TINY
from srlab.search.templates import fill, holes

MAX_CELLS = 700_000  # products x rows; the other entries are in proportion
MAX_PRODUCTS = 3000
MAX_FREQUENCIES = 200
FAR_FROM_ZERO = 20  # times a column's range

Powers = tuple[tuple[int, int], ...]  # (column, exponent)
Block = tuple[str, Sequence[tuple[Powers | float, ...]]]

_WAVES = ("sin", "cos")
_POWERS = tuple(f"u**({exponent})" for exponent in ("1/2", "-1/2", 3, -3, 4, -4, 5, -5, 6, -6))
_OF_A_COLUMN = (
    *(*_POWERS, "abs(u)", "log(abs(u))", "tan(u)"),
    *(f"{function}(u)**{power}" for function in (*_WAVES, "log") for power in (2, -1, -2)),
    *(f"{wave}(2*u)" for wave in _WAVES),
)
_OF_A_SHORT_PRODUCT = (
    *(f"{function}(u)" for function in (*_WAVES, "exp", "log", "tanh", "sqrt")),
    *(f"{wave}(u)**2" for wave in _WAVES),
    *("exp(-u)", "log(1 + u)", "1/(1 + u)", "1/(1 - u)"),
)
_OF_A_PAIR = (
    *(f"{wave}(u {sign} v)" for wave in _WAVES for sign in "+-"),
    *(
        f"(u**{inner} {sign} v**{inner})**({Fraction(outer)})"
        for inner, sign, outer in product((1, 2, -1), "+-", (1, -1, 2, -2, 0.5))
        if abs(inner * outer) <= (2 if inner == 1 else 1) or abs(outer) == 1
    ),
)
_TIMES_A_COLUMN = tuple(f"u*{function}(v)" for function in (*_WAVES, "log"))
_TIMES_A_PAIR = tuple(f"u*{wave}(v - w)" for wave in _WAVES)
# What sums are made of: powers, waves and logarithms, and their products.
TERMS = (
    *("u", *_POWERS, "abs(u)", "log(abs(u))", "log(u)", *_TIMES_A_COLUMN, *_TIMES_A_PAIR, "(u**1 - v**1)**(2)"),
    *(f"{wave}{of}" for wave in _WAVES for of in ("(u)", "(u)**2", "(u - v)")),
)


class Library:
    def __init__(self, pool: Pool, columns: tuple[int, ...]) -> None:
        self.columns, self.X = columns, pool.X
        self._products: dict[Powers, tuple[np.ndarray, float]] = {}
        self._entries: list[tuple[str, tuple[Powers | float, ...]]] = []
        self._built: dict[int, Expression] = {}
        values, costs = [], []
        for template, fillings in _blocks(pool.X, columns):
            if fillings and pool.knowledge.allows(_form(template)):
                self._entries += [(template, filling) for filling in fillings]
                block_values, block_costs = self._evaluate(template, fillings)
                values.append(block_values)
                costs.append(block_costs)
        table, cost = np.concatenate(values), np.concatenate(costs)
        sizes = np.abs(table).max(axis=1)
        usable = np.flatnonzero((sizes > 1e-150) & (sizes < 1e150))
        usable = usable[np.argsort(cost[usable], kind="stable")]
        fingerprints = (
            np.abs(table[usable, :12] / sizes[usable, None]).round(9) @ np.sqrt(np.arange(2.0, 14))[: len(pool.y)]
        )
        kept = usable[np.sort(np.unique(fingerprints, return_index=True)[1])]

        self._entries = [self._entries[index] for index in kept]
        self.costs, self.sizes = cost[kept], sizes[kept]
        self.values = single(table[kept] / self.sizes[:, None])  # (entries, rows), each divided by its size
        self.squares = self.values**2
        self.templates = np.array([template for template, _ in self._entries])

    def __getitem__(self, index: int) -> Expression:
        if index not in self._built:
            template, filling = self._entries[index]
            parts = (power_product(part) if isinstance(part, tuple) else part for part in filling)
            self._built[index] = canonical(fill(template, *parts))
        return self._built[index]

    def _evaluate(self, template: str, fillings: Sequence[tuple[Powers | float, ...]]) -> tuple[np.ndarray, np.ndarray]:
        n_holes = holes(template)
        form = _form(template)
        table = np.empty((n_holes, len(fillings), len(self.X)))
        costs = np.full(len(fillings), node_costs(form) - NODE_COST * n_holes)
        for index, filling in enumerate(fillings):
            for hole, part in enumerate(filling[:n_holes]):
                table[hole, index], cost = (
                    self._product(part) if isinstance(part, tuple) else (part, NODE_COST + 3 * CONSTANT_COST)
                )
                costs[index] += cost
        return form(table.reshape(n_holes, -1).T).reshape(len(fillings), -1), costs

    def _product(self, powers: Powers) -> tuple[np.ndarray, float]:
        if not powers:
            return np.ones(len(self.X)), 0.0
        if powers not in self._products:
            (values, cost), (column, exponent) = self._product(powers[:-1]), powers[-1]
            self._products[powers] = values * self.X[:, column] ** exponent, cost + NODE_COST * (1 + abs(exponent))
        return self._products[powers]


@cache
def _form(template: str) -> Expression:
    return canonical(fill(template, *map(Expression.variable, range(holes(template)))))


def single(values: np.ndarray) -> np.ndarray:
    """Single precision, less what is so small that its products would be subnormal and a hundred times slower."""
    return np.where(np.abs(values) < TINY, 0, values).astype(np.float32)


def power_product(powers: Sequence[tuple[int, float]]) -> Expression:
    """An int exponent is exact, and a float is a free constant."""
    factors = [
        Expression.variable(column) if exponent == 1 else fill("u**v", Expression.variable(column), exponent)
        for column, exponent in powers
    ]
    return reduce(lambda a, b: Expression.apply(op.MUL, a, b), factors) if factors else Expression.number(1)


def from_origin(argument: Expression, X: np.ndarray) -> Expression:
    """The argument itself; but years or Unix times, whose zero means nothing, count from their start."""
    x = argument(X)
    return fill("u - v", argument, round(x.min())) if abs(x.min()) > FAR_FROM_ZERO * np.ptp(x) else argument


def _blocks(X: np.ndarray, columns: tuple[int, ...]) -> Iterator[Block]:
    limit = min(MAX_PRODUCTS, MAX_CELLS // len(X))
    products = [(powers,) for powers in islice(_products(columns), limit)]
    plain = [filling for filling in products if all(abs(exponent) == 1 for _, exponent in filling[0])]
    short = [filling for filling in plain if len(filling[0]) <= 3][: limit // 20]
    alone: list[Powers] = [((column, 1),) for column in columns]
    yield "u", [((),), *products]
    yield from ((template, [(u,) for u in alone]) for template in _OF_A_COLUMN)
    yield from ((template, short) for template in _OF_A_SHORT_PRODUCT)
    yield from ((template, products[: limit // 6]) for template in ("1 + u", "1 - u"))
    yield from ((template, list(combinations(alone, 2))) for template in _OF_A_PAIR)
    yield "u**v", list(permutations(alone, 2))
    mixed = [(u, v) for (u,) in short for v in alone][: limit // 7]
    yield from ((template, mixed) for template in _TIMES_A_COLUMN)
    spread = [(u, v, w) for (u,) in short for v, w in combinations(alone, 2) if not {v[0][0], w[0][0]} & dict(u).keys()]
    yield from ((template, spread[: limit // 12]) for template in _TIMES_A_PAIR)
    for u in alone:
        yield from _scaled(u, X[:, u[0][0]], alone, fine=len(columns) <= 2)


def _products(columns: tuple[int, ...]) -> Iterator[Powers]:
    """The simplest first."""
    shapes = ((n_factors, n_squared) for n_factors in range(1, 7) for n_squared in range(n_factors + 1))
    for n_factors, n_squared in sorted(shapes, key=lambda shape: shape[0] + 0.6 * shape[1]):
        for factors, squared in product(combinations(columns, n_factors), combinations(range(n_factors), n_squared)):
            choices = [(2, -2) if index in squared else (1, -1) for index in range(n_factors)]
            yield from (tuple(zip(factors, exponents, strict=True)) for exponents in product(*choices))


def _scaled(u: Powers, x: np.ndarray, alone: list[Powers], fine: bool) -> Iterator[Block]:
    """Shapes with free constants that start from the column's own range, so that its units do not matter."""
    low, span = float(x.min()), float(np.ptp(x)) or 1.0
    rates = [rate / span for rate in (-10, -3, -1, 1, 3, 10)]
    # A column of years would overflow without a shift.
    yield "exp(v*(u - w))" if abs(low) > FAR_FROM_ZERO * span else "exp(v*u)", [(u, rate, low) for rate in rates]
    if len(alone) <= 3:
        yield "w*exp(v*u)", [(u, rate, other) for rate in rates for other in alone]
    poles = [(u, pole) for gap in (0.03, 0.2, 1.0) for pole in (low - gap * span, low + (1 + gap) * span)]
    yield from ((template, poles) for template in ("1/(u - v)", "log(u - v)", "log(v - u)"))
    places = (low + span * np.linspace(0.1, 0.9, 9 if fine else 3)).tolist()
    yield "(u - v)**2", [(u, place) for place in places]
    widths = [(u, place, sharpness / span) for place in places for sharpness in ((3, 10) if fine else (4,))]
    yield from ((template, widths) for template in ("exp(-(w*(u - v))**2)", "tanh(w*(u - v))"))
    # A periodogram, in steps of a third of a cycle over the range, and short of the rows' own spacing.
    steps = range(2, min(MAX_FREQUENCIES if fine else 12, len(np.unique(x))))
    frequencies = [2 * np.pi / 3 * step / span for step in steps]
    yield from ((template, [(u, rate) for rate in frequencies]) for template in ("sin(v*u)", "cos(v*u)"))
    if fine:
        yield "sin(v*u + w)", [(u, rate, phase - rate * low) for rate in frequencies for phase in (0.4, 1.45, 2.5)]
