"""Splines and polynomials that stand in for a template's functions, so that each shows before the rest are known."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations_with_replacement, islice

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.problem.template import Filling
from srlab.search.catalogue import fill, joined
from srlab.search.state import Search
from srlab.search.wanted import Wanted, pooled, template_of, wanted

SPLINE_TERMS, POLYNOMIAL_TERMS, DEGREE = 10, 21, 5
ROWS_PER_TERM = 3
STEPS, TOLERANCE = 15, 1e-3
COST = 3  # in fits, for each term


def with_stand_ins(search: Search, filling: Filling, functions: Sequence[int]) -> Expression:
    """Fitted, with one for each of these functions in turn. The second time, each has the others' to go by."""
    template = template_of(search)
    least, best = pooled(search, template.written(filling), STEPS, TOLERANCE)
    most = max(2, len(search.y) // (ROWS_PER_TERM * len(functions)))
    for turn, function in enumerate([*functions] * 2):
        if search.budget.spent() or (table := wanted(search, best, function, turn < len(functions))) is None:
            continue
        body, filling = _stand_in(table, most), template.filling(best) or filling
        search.budget.screened += COST * len(body.constants)
        rss, formula = pooled(search, template.written(filling.having(function, body)), STEPS, TOLERANCE)
        least, best = (rss, formula) if rss < least else (least, best)
    return best


def _stand_in(table: Wanted, most: int) -> Expression:
    """In the arguments or their logarithms, and for the function or its logarithm: whichever fits best."""
    X, y, weights, _ = table
    sign, fits = 1 if weights @ np.sign(y) > 0 else -1, []
    for takes_logs in {False, bool((X > 0).all(axis=0).any())}:
        total = joined(op.ADD, (fill("u*v", 1.0, term) for term in _terms(X, takes_logs, most)))
        fits.append(fit_constants(total, X, y, weights))
        logs = fit_constants(total, X, np.log(np.where(sign * y > 0, sign * y, 1.0)), weights * y**2 * (sign * y > 0))
        fits.append(fit_constants(fill("u*exp(v)", sign, logs.expression), X, y, weights, 3, TOLERANCE))
    return min(fits, key=lambda fit: fit.rss).expression


def _terms(X: np.ndarray, takes_logs: bool, most: int) -> Iterator[Expression]:
    scaled = []
    for column, values in enumerate(X.T):
        variable = Expression.variable(column)
        if takes_logs and values.min() > 0:
            variable, values = Expression.apply(op.LOG, variable), np.log(values)
        middle, rate = Expression.number(np.median(values)), Expression.number(1 / (np.ptp(values) or 1.0))
        scaled.append(fill("(u - v)*w", variable, middle, rate))
    if len(scaled) > 1:
        monomials = chain(*(combinations_with_replacement(range(len(scaled)), degree) for degree in range(DEGREE + 1)))
        for columns in islice(monomials, min(most, POLYNOMIAL_TERMS)):
            yield joined(op.MUL, (_power(scaled[column], columns.count(column)) for column in set(columns)))
        return
    levels = np.unique(scaled[0](X))
    count = min(most, SPLINE_TERMS, len(levels))
    yield Expression.number(1)
    yield from (_power(scaled[0], degree) for degree in range(1, min(count, 4)))
    for knot in np.quantile(levels, np.linspace(0, 1, max(count - 2, 0))[1:-1]):
        yield _power(fill("max(u - v, 0)", scaled[0], Expression.number(knot)), 3)


def _power(base: Expression, degree: int) -> Expression:
    if degree > 3:  # the operator for any power takes ten times as long
        return Expression.apply(op.MUL, _power(base, 2), _power(base, degree - 2))
    return base if degree == 1 else Expression.apply(op.SQUARE if degree == 2 else op.CUBE, base)
