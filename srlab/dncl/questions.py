"""What a model can be asked about a search: the table, or the values that a part of a good formula should take."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.patterns import table_of
from srlab.search.division.atoms import short_leaders
from srlab.search.inner import secants
from srlab.search.proposers.views import parts, views
from srlab.search.state import Search

SURE = 0.5  # of the median weight. The model knows of no weights, so it is not shown the rows that have less.
MIN_SIZE = 4  # nodes of a subtree; the local search tries every smaller one
CURVES = 2


class Question(NamedTuple):
    """Which function of the arguments belongs at this node of the formula?"""

    formula: Expression
    node: int
    arguments: tuple[Expression, ...]

    def frame(self, search: Search) -> Expression:
        """With the column after the table's last at the node."""
        return self.formula.replace(self.node, Expression.variable(search.X.shape[1]))

    def answered(self, function: Expression) -> Expression:
        return self.formula.replace(self.node, function.substitute(self.arguments))

    def table(self, search: Search) -> tuple[np.ndarray, np.ndarray] | None:
        """The arguments, and the values at which the formula would give the target."""
        X, now = table_of(self.arguments, search.X), self.formula.subtree(self.node)(search.X)
        inputs = np.asfortranarray(np.column_stack([search.X, now]))
        slopes = secants(self.frame(search), inputs, search.X.shape[1], search.y)
        y, weights = now + (search.y - self.formula(search.X)) / slopes, slopes**2
        rows = np.isfinite(X).all(axis=1) & np.isfinite(y + weights) & (weights > 0)
        if rows.mean() < 0.5:
            return None
        rows &= weights >= SURE * np.median(weights[rows])
        return (X[rows], y[rows]) if np.ptp(y[rows]) and np.ptp(X[rows], axis=0).all() else None


def questions(search: Search) -> Iterator[Question]:
    """The table. Then, by turns, the subtrees and the curves of the best short formula."""
    yield Question(Expression.constant(0.0), 0, _columns(search.columns))
    [formula] = short_leaders(search, 1)
    if formula.variables:
        yield from filter(None, chain.from_iterable(zip_longest(_subtrees(formula), _curves(formula, search))))


def _subtrees(formula: Expression) -> Iterator[Question]:
    """The largest first. A term should be the residual of the other terms, and a factor the ratio to the others."""
    for node in sorted(parts(formula), key=lambda node: -len(formula.subtree(node))):
        if node and len(part := formula.subtree(node)) >= MIN_SIZE:
            yield Question(formula, node, _columns(part.variables))


def _curves(formula: Expression, search: Search) -> Iterator[Question]:
    """What is left as a function of one argument, where such a function could explain most."""
    found = [(curve.floor, view) for view in views(formula, search, search.columns) if (curve := view.curve(search))]
    search.budget.screened += len(found)
    for _, view in sorted(found, key=lambda pair: pair[0])[:CURVES]:
        yield Question(view.frame, view.node, (view.argument,))


def _columns(columns: Iterable[int]) -> tuple[Expression, ...]:
    return tuple(map(Expression.variable, columns))
