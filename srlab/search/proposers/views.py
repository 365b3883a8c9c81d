"""Ways to see what is unknown about a law as one curve: a function of one argument, inside a known frame.

A wrong formula often has the right frame and argument. In `a*(1 + 0.4*b/c)`, the frame is a*f and the argument b/c.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, joined
from srlab.search.columns import smoothest_product
from srlab.search.state import Search

BINS = 64
SCANNED_PRODUCTS = 150
SYMMETRIC = 0.2  # derivatives that differ by less than this share count as equal
ONE_DIRECTION = 0.8  # the share of the elasticities' variance that one argument must account for


class Curve(NamedTuple):
    """The values that the function should take, averaged over neighbouring rows."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    floor: float  # the error that no function of the argument would remove


class View(NamedTuple):
    frame: Expression
    node: int  # where the function goes. What stands there now is the guess about which the frame is linearised.
    argument: Expression

    def filled(self, function: Expression) -> Expression:
        return self.frame.replace(self.node, function)

    def curve(self, search: Search) -> Curve | None:
        prediction, slopes = self.frame.with_slopes(search.X, np.arange(len(self.frame)))
        guess = self.frame.subtree(self.node)
        x, now = self.argument(search.X), guess(search.X)
        y, weights = now + (search.y - prediction) / slopes[self.node], search.weights * slopes[self.node] ** 2
        rows = np.flatnonzero(np.isfinite(x + y + weights) & (weights > 0))
        if len(rows) < max(3, 0.8 * len(x)) or not np.ptp(x[rows]):
            return None
        rows = rows[np.argsort(x[rows])]
        x, y, weights = x[rows], y[rows], weights[rows]
        is_a_curve = len({*guess.variables, *self.argument.variables}) == 1
        floor = _scatter(x, y - now[rows] if is_a_curve else y, weights)
        starts = np.unique(np.arange(BINS) * len(x) // BINS)
        totals = np.add.reduceat(weights, starts)
        x, y = (np.add.reduceat(values * weights, starts) / totals for values in (x, y))
        return Curve(x, y, totals, floor) if np.isfinite(floor + np.ptp(x) + np.ptp(y)) else None


def views(formula: Expression, search: Search, columns: tuple[int, ...]) -> Iterator[View]:
    """Of the formula's own parts; of one column, with the rest divided out or subtracted; and of its residuals."""
    for node in parts(formula):
        for factor, argument in _factor_and_argument(formula.subtree(node), search.X):
            frame = formula.replace(node, fill("v/u*u", factor, formula.subtree(node)))
            yield View(frame, node + 1, argument)
    for column in columns:
        argument, is_it = Expression.variable(column), formula.codes == op.VARIABLE + column
        typical = np.where(is_it, np.median(search.X[:, column]), formula.values)
        rest = canonical(Expression(np.where(is_it, op.CONSTANT, formula.codes), typical))
        yield from beside(rest if rest.variables else Expression.number(1), argument)
        if formula.variables:
            yield from beside(formula, argument)
    if len(columns) > 1:
        yield from beside(
            formula, smoothest_product(search.y - formula(search.X), search.X, columns, SCANNED_PRODUCTS)[0]
        )


def _scatter(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The error about a smooth curve, from how far each point is off the line between its neighbours (Gasser)."""
    share = np.nan_to_num((x[2:] - x[1:-1]) / (x[2:] - x[:-2]), nan=0.5)
    off = y[1:-1] - share * y[:-2] - (1 - share) * y[2:]
    return float(np.sum(off**2 / (1 / weights[1:-1] + share**2 / weights[:-2] + (1 - share) ** 2 / weights[2:])))


def beside(rest: Expression, argument: Expression) -> Iterator[View]:
    yield View(fill("1.0*u", rest), 1, argument)
    if rest.variables:
        yield View(fill("0.0 + u", rest), 1, argument)


def parts(formula: Expression) -> Iterator[int]:
    """The nodes of whole sums, products and functions."""
    continued = {s for n in formula.nodes(op.ADD, op.MUL) if formula.codes[s := formula.second(n)] == formula.codes[n]}
    return (node for node in formula.nodes(*op.OPCODES.values()) if node not in continued)


def _factor_and_argument(part: Expression, X: np.ndarray) -> Iterator[tuple[Expression, Expression]]:
    """Products of powers u and z for which the part is close to u*f(z).

    Its elasticities are then u's exponents plus a varying multiple of z's, so they spread along one direction.
    """
    values, slopes = part.with_slopes(X, np.arange(len(part)))
    for atoms in _atoms(part, slopes):
        effects = np.array([slope * atom(X) for atom, slope in atoms.items()])
        effects, unit = effects / np.linalg.norm(values), values / np.linalg.norm(values)
        means = effects @ unit
        spread = effects @ effects.T - np.outer(means, means)
        if not (np.isfinite(spread).all() and np.trace(spread) > 1e-9):
            continue
        strengths, directions = np.linalg.eigh(spread)
        if strengths[-1] > ONE_DIRECTION * strengths.sum():
            direction = directions[:, -1] / directions[np.abs(directions[:, -1]).argmax(), -1]
            inner = np.round(2 * direction)
            argument = _product(list(atoms), inner if (inner % 2).any() else inner / 2)
            for pivot in np.flatnonzero(inner):  # u is known only up to a power of z, which can rid it of any one atom
                outer = means - means[pivot] / direction[pivot] * direction
                yield _product(list(atoms), np.round(2 * outer) / 2), argument


def _atoms(part: Expression, slopes: np.ndarray) -> Iterator[dict[Expression, np.ndarray]]:
    """Sets of things that the part is a function of, each with the derivative along it.

    First its columns. Then two of them as one, if it changes only with their sum or difference; or a wave of a column
    in that column's place.
    """
    columns = {Expression.variable(c): slopes[part.codes == op.VARIABLE + c].sum(axis=0) for c in part.variables}
    if columns:
        yield columns
    for (u, along_u), (v, along_v) in combinations(columns.items(), 2):
        for template, sign in ("u + v", 1), ("u - v", -1):
            if np.linalg.norm(along_u - sign * along_v) < SYMMETRIC * np.linalg.norm(along_u):
                yield {w: along for w, along in columns.items() if w not in (u, v)} | {fill(template, u, v): along_u}
    for node in part.nodes(op.SIN, op.COS):
        wave = part.subtree(node)
        if node and not set(wave.variables) & set(part.replace(node, Expression.number(1)).variables):
            others = {w: along for w, along in columns.items() if w.variables[0] not in wave.variables}
            yield others | {wave: slopes[node]}


def _product(atoms: list[Expression], exponents: np.ndarray) -> Expression:
    powers = (fill("u**v", atom, Expression.number(p)) for atom, p in zip(atoms, exponents.tolist(), strict=True) if p)
    return canonical(joined(op.MUL, powers))
