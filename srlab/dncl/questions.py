"""What a model can be asked about a search: the table, or the values that a part of a good formula should take."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.patterns import table_of
from srlab.search.division.atoms import short_leaders
from srlab.search.inner import secants
from srlab.search.proposers.views import Curve, parts, views
from srlab.search.state import Search

SURE = 0.5  # of the median weight. The model knows of no weights, so it is not shown the rows that have less.
MIN_SIZE = 4  # nodes of a subtree; the local search tries every smaller one
CURVES = 4  # of one formula
EVIDENCE = 20  # nats for a curve whose floor is e times lower


class Wanted(NamedTuple):
    """The arguments, and the values at which the formula would give the target, with their weights."""

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    floor: float = 0.0  # if each value is a mean of rows: their scatter about it, which no function can remove
    rows_each: float = 1.0


class Question(NamedTuple):
    """Which function of the arguments belongs at this node of the formula?"""

    formula: Expression
    node: int
    arguments: tuple[Expression, ...]
    curve: Curve | None = None  # for one argument: the wanted values with most of their noise averaged out

    def frame(self, search: Search) -> Expression:
        """With the column after the table's last at the node."""
        return self.formula.replace(self.node, Expression.variable(search.X.shape[1]))

    def answered(self, function: Expression) -> Expression:
        return self.formula.replace(self.node, function.substitute(self.arguments))

    def wanted(self, search: Search) -> Wanted | None:
        if self.curve:
            x, y, weights, floor = self.curve
            return Wanted(x[:, None], y, weights, floor, len(search.y) / len(y)) if np.ptp(x) and np.ptp(y) else None
        X, now = table_of(self.arguments, search.X), self.formula.subtree(self.node)(search.X)
        inputs = np.asfortranarray(np.column_stack([search.X, now]))
        slopes = secants(self.frame(search), inputs, search.X.shape[1], search.y)
        y, weights = now + (search.y - self.formula(search.X)) / slopes, slopes**2
        rows = np.isfinite(X).all(axis=1) & np.isfinite(y + weights) & (weights > 0)
        if rows.mean() < 0.5:
            return None
        rows &= weights >= SURE * np.median(weights[rows])
        varies = np.ptp(y[rows]) and np.ptp(X[rows], axis=0).all()
        return Wanted(X[rows], y[rows], (weights * search.weights)[rows]) if varies else None


def about_columns(search: Search) -> Iterator[Question]:
    """The table. Then the subtrees of the best short formula, the largest first.

    A term should be the residual of the other terms, and a factor the ratio to the others.
    """
    yield Question(Expression.constant(0.0), 0, _columns(search.columns))
    [formula] = short_leaders(search, 1)
    for node in sorted(parts(formula), key=lambda node: -len(formula.subtree(node))):
        if node and len(part := formula.subtree(node)) >= MIN_SIZE:
            yield Question(formula, node, _columns(part.variables))


def about_curves(search: Search) -> Iterator[Question]:
    """What is left as a function of one argument, where a short frame and argument could explain most."""
    [formula], found = short_leaders(search, 1), []
    for view in views(formula, search, search.columns) if formula.variables else ():
        if curve := view.curve(search):
            question = Question(view.frame, view.node, (view.argument,), curve)
            length = search.price(view.filled(view.argument))
            found.append((EVIDENCE * np.log(curve.floor + search.scorer.exact_rss) + length, question))
    search.budget.screened += len(found)
    yield from (question for _, question in sorted(found, key=lambda pair: pair[0])[:CURVES])


def _columns(columns: Iterable[int]) -> tuple[Expression, ...]:
    return tuple(map(Expression.variable, columns))
