"""Direct fits that other proposers would have to reach one term at a time: multiple regression, and polynomials."""

from collections.abc import Iterable, Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, joined
from srlab.search.proposers import Proposer
from srlab.search.state import Search

SIGNIFICANT = 3.0  # standard errors
MAX_COLUMNS = 60
MAX_DEGREE = 4
MAX_POLYNOMIAL_DEGREE = 10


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


class Rational(Proposer):
    coarse, polished = True, 0

    def propose(self, search: Search) -> Iterable[Expression]:
        alone = search.columns if len(search.columns) == 1 else search.best.expression.variables
        return (
            _rational_functions(search, alone[0]) if len(alone) == 1 and search.first_at_home("rational", alone) else ()
        )


def _rational_functions(search: Search, column: int) -> Iterator[Expression]:
    """y Q(x) = P(x) is linear in both polynomials; dividing by the last Q takes the bias out (Sanathanan-Koerner)."""
    variable = search.data.frame.from_origin(Expression.variable(column))
    reach = np.abs(variable(search.X)).max()
    x, y = variable(search.X) / reach, search.y / np.abs(search.y).max()
    for above in range(min(MAX_POLYNOMIAL_DEGREE, len(y) // 3) + 1):
        yield _polynomial([1.0] * (above + 1), variable)
        for below in range(1, MAX_DEGREE + 1):
            if above > MAX_DEGREE + 2 or above + below >= len(y) // 2:
                break
            powers = np.vander(x, below + 1, increasing=True)[:, 1:]
            design = np.column_stack([np.vander(x, above + 1, increasing=True), -y[:, None] * powers])
            denominator = np.ones(len(y))
            for _ in range(4):
                weights = search.scorer.root_weights / (np.abs(denominator) + 1e-9)
                solution = np.linalg.lstsq(design * weights[:, None], y * weights, rcond=None)[0][above + 1 :]
                denominator = 1 + powers @ solution
            if np.abs(np.sign(denominator).sum()) == len(y):  # no pole among the data
                lower = _polynomial([1, *(solution / reach ** np.arange(1.0, below + 1)).tolist()], variable)
                yield fill("u/v", _polynomial([1.0] * (above + 1), variable), lower)


def _polynomial(coefficients: list[float], variable: Expression) -> Expression:
    terms = [fill("u*v**w", coefficient, variable, degree) for degree, coefficient in enumerate(coefficients)]
    return joined(op.ADD, terms)
