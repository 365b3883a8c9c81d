"""Spellings in which fewer constants need differ by group. The canonical form knows nothing of groups."""

import math
from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.fitting.hierarchy import centred
from srlab.fitting.terms import outermost

WORTH = 1.0  # nats that a common factor must promise
NARROWING = 0.03  # the least that it is trusted to leave of a spread


def with_common_factors(formula: Expression) -> Iterator[Expression]:
    """With an overall factor, if it has none; and with a*x + b as a*(x + b), if a and b rise and fall together."""
    if None in _coefficients(formula, 0):
        scaled = canonical(whole := Expression.apply(op.MUL, Expression.constant(1.0), formula))
        yield whole if scaled.codes[0] == op.ADD and len(scaled) >= len(whole) else scaled
    if isinstance(formula, Varying):
        ways = [way for node, _ in outermost(formula, op.ADD, op.SUB) for way in _ways(formula, node)]
        if ways and (best := max(ways))[0] > WORTH:
            yield _taken_out(formula, *best[1:])


def _coefficients(formula: Expression, node: int) -> list[int | None]:
    """For each term of the sum at this node, the node of the free constant that leads it."""
    if (code := formula.codes[node]) in (op.ADD, op.SUB):
        return _coefficients(formula, node + 1) + _coefficients(formula, formula.second(node))
    leader = node + int(code in (op.MUL, op.DIV))
    return [leader if formula.codes[leader] == op.CONSTANT else None]


def _ways(formula: Varying, node: int) -> Iterator[tuple[float, int, int, list[int]]]:
    """The nats that a coefficient may gain outside the sum; the sum's node, and its own; and the sum's leaves."""
    nodes, free = _coefficients(formula, node), formula.nodes(op.CONSTANT)
    leaves = [free.index(one) for one in nodes if one is not None]
    if len(leaves) < len(nodes) or np.count_nonzero(formula.spreads[leaves]) < 2:
        return
    table, old = formula.table[:, leaves], _widths(formula.table[:, leaves])
    for place in np.flatnonzero((old > 0) & (np.ptp(np.sign(table), axis=0) == 0) & table.all(axis=0)):
        ratios = np.maximum(_widths(table / table[:, [place]]) / np.maximum(old, NARROWING * old[place]), NARROWING)
        gain = (len(table) - 1) * (math.log(ratios[place]) - np.log(ratios).sum())
        yield float(gain), node, free[leaves[place]], leaves


def _widths(table: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(centred(np.ascontiguousarray(table))[2]).sum(axis=0))


def _taken_out(formula: Varying, node: int, pivot: int, leaves: list[int]) -> Varying:
    first, leaf = (np.count_nonzero(formula.codes[:end] == op.CONSTANT) for end in (node, pivot))
    table, spreads, before = formula.table.copy(), formula.spreads.copy(), formula.codes[pivot - 1]
    table[:, leaves] /= formula.table[:, [leaf]]
    table[:, leaf], spreads[leaves] = formula.table[:, leaf], math.nan
    if before in (op.MUL, op.DIV):
        rest = formula.subtree(pivot + 1)
        inner = formula.replace(pivot - 1, rest if before == op.MUL else Expression.apply(op.INV, rest))
    else:
        inner = formula.replace(pivot, Expression.number(1))
    whole = inner.replace(node, Expression.apply(op.MUL, Expression.constant(1.0), inner.subtree(node)))
    order = [*range(first), leaf, *range(first, leaf), *range(leaf + 1, len(spreads))]
    table = table.take(order, axis=1)
    return Varying(whole.with_constants(centred(table)[0]), formula.members, table, spreads[order])
