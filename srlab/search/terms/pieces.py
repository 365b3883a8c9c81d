"""Pieces to build a model from: simple shapes of a column or of a part of the formula, at random places and widths."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.constraints import Operators
from srlab.scoring.frequencies import node_costs
from srlab.search.catalogue import fill
from srlab.search.state import Search

CONSTANT_COST = 3.5  # nats for a constant's digits, at the edge of significance
# Of u, where v is a rate, w a value that u takes, p a value below all of those, and q an exponent.
PLAIN = "u", "log(u)", "1/u", "sqrt(u)", "u**2"
_LOCAL = "tanh(v*(u - w))", "cos(v*(u - w))", "exp(-(v*(u - w))**2)", "max(u, w)", "min(u, w)", "(u - w)**2"
BENDS = *_LOCAL, "exp(v*u)", "u**q", "1/(u - p)", "log(u - p)"


class Piece(NamedTuple):
    shape: str
    argument: Expression
    numbers: np.ndarray

    def written(self) -> Expression:
        return fill(self.shape, self.argument, *self.numbers.tolist())


class Pieces(NamedTuple):
    entries: list[Piece]
    values: np.ndarray  # (entries, rows), with a mean of 0 and a deviation of 1
    means: np.ndarray
    deviations: np.ndarray
    costs: np.ndarray


def drawn(search: Search, arguments: Sequence[Expression], blocks: Sequence[tuple[str, np.ndarray]]) -> Pieces:
    """Each block is a shape with the places of its arguments. Those that are constant or not finite are left out."""
    inner, rng = np.array([argument(search.X) for argument in arguments]), search.rng
    spreads, lows, prices = inner.std(axis=1), inner.min(axis=1), np.array([price(one) for one in arguments])
    entries, tables, costs = list[Piece](), [], []
    for shape, places in blocks:
        count, spread = len(places), spreads[places]
        rates = rng.choice([-1, 1], count) * rng.lognormal(0.1, 0.8, count) / spread
        values = inner[places, rng.integers(inner.shape[1], size=count)]
        below = lows[places] - spread * rng.lognormal(0.3, 0.7, count)
        numbers = np.array([rates, values, below, rng.normal(0.5, 1.5, count)])
        table = np.empty((5, count, inner.shape[1]))
        table[0], table[1:] = inner[places], numbers[:, :, None]
        tables.append(_form(shape)(table.reshape(5, -1).T).reshape(count, inner.shape[1]))
        entries += [Piece(shape, arguments[place], own) for place, own in zip(places.tolist(), numbers.T, strict=True)]
        costs.append(prices[places] + _shape_price(shape))
    values = np.vstack(tables)
    values -= (means := values.mean(axis=1))[:, None]
    deviations = np.sqrt(np.einsum("er,er->e", values, values) / values.shape[1])
    kept = np.flatnonzero((deviations > 1e-9 * np.abs(means) + 1e-100) & (deviations < 1e100))
    values = values[kept] / deviations[kept, None]
    return Pieces([entries[i] for i in kept], values, means[kept], deviations[kept], np.concatenate(costs)[kept])


def allowed(shapes: Sequence[str], search: Search) -> Iterator[str]:
    limits = [one for one in search.problem.constraints if isinstance(one, Operators)]
    return (shape for shape in shapes if all(one.allows(_example(shape)) for one in limits))


def price(part: Expression) -> float:
    return float(_node_prices()[np.minimum(part.codes, op.VARIABLE)].sum())


@cache
def _node_prices() -> np.ndarray:
    prices = [node_costs(Expression([code], [0.0])) for code in range(op.VARIABLE + 1)]
    return np.array(prices) + CONSTANT_COST * (np.arange(len(prices)) == op.CONSTANT)


@cache
def _shape_price(shape: str) -> float:
    return price(_example(shape)) - price(Expression.variable(0))


@cache
def _example(shape: str) -> Expression:
    return canonical(fill(shape, Expression.variable(0), 1.5, 1.5, 1.5, 1.5))


@cache
def _form(shape: str) -> Expression:
    return fill(shape, *map(Expression.variable, range(5)))
