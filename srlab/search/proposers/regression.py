"""Plain multiple regression, which the other proposers would have to reach one term at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.catalogue import joined
from srlab.search.proposers import Proposer
from srlab.search.state import Search

SIGNIFICANT = 3.0  # standard errors
MAX_COLUMNS = 60


class Regression(Proposer):
    first_round, coarse = 0, True

    def propose(self, search: Search) -> Iterable[Expression]:
        fits_in = len(search.columns) <= min(MAX_COLUMNS, len(search.y) - 2)
        return _linear_formulas(search, search.columns) if fits_in and search.round == 0 else ()


def _linear_formulas(search: Search, columns: tuple[int, ...]) -> Iterator[Expression]:
    """With and without an offset, in the columns that are left when the least significant are dropped one by one."""
    kept, root_weights = list(columns), search.scorer.root_weights
    X = (search.X - np.average(search.X, axis=0, weights=search.weights)) * root_weights[:, None]
    y = (search.y - np.average(search.y, weights=search.weights)) * root_weights
    while len(kept) > 1:
        design = X[:, kept] / np.abs(X[:, kept]).max(axis=0)
        inverse = np.linalg.pinv(design.T @ design, hermitian=True)
        slopes = inverse @ (y @ design)
        variance = max(np.sum((y - design @ slopes) ** 2), search.scorer.exact_rss) / (len(y) - len(kept) - 1)
        scores = slopes**2 / (variance * inverse.diagonal())
        if scores.min() > SIGNIFICANT**2:
            break
        del kept[scores.argmin()]
    terms = [Expression.apply(op.MUL, Expression.constant(1.0), Expression.variable(column)) for column in kept]
    total = joined(op.ADD, terms)
    yield Expression.apply(op.ADD, total, Expression.constant(1.0))
    yield total
