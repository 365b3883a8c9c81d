"""Plain multiple regression, which the other stages would have to reach one term at a time."""

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.pool import Pool

SIGNIFICANT = 3.0  # standard errors


def linear_formulas(pool: Pool, columns: tuple[int, ...]) -> Iterator[Expression]:
    """With and without an offset, in the columns that are left when the least significant are dropped one by one."""
    kept, root_weights = list(columns), np.sqrt(pool.noise.weights)
    X = (pool.X - np.average(pool.X, axis=0, weights=pool.noise.weights)) * root_weights[:, None]
    y = (pool.y - np.average(pool.y, weights=pool.noise.weights)) * root_weights
    while len(kept) > 1:
        design = X[:, kept] / np.abs(X[:, kept]).max(axis=0)
        inverse = np.linalg.pinv(design.T @ design, hermitian=True)
        slopes = inverse @ (y @ design)
        variance = max(np.sum((y - design @ slopes) ** 2), pool.exact_rss) / (len(y) - len(kept) - 1)
        scores = slopes**2 / (variance * inverse.diagonal())
        if scores.min() > SIGNIFICANT**2:
            break
        del kept[scores.argmin()]
    terms = [Expression.apply(op.MUL, Expression.constant(1.0), Expression.variable(column)) for column in kept]
    total = reduce(partial(Expression.apply, op.ADD), terms)
    yield Expression.apply(op.ADD, total, Expression.constant(1.0))
    yield total
