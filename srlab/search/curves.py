"""Direct fits of curves in one column: ratios of polynomials, and shapes with a place and a width."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.fitting.pool import Pool
from srlab.search.library import FAR_FROM_ZERO
from srlab.search.templates import fill

MAX_DEGREE = 4
MAX_POLYNOMIAL_DEGREE = 10
# u is the column, v a rate, w a second rate, p a place in its range, and q an exponent.
SHAPES = (
    "1.0*(u - p)**2 + 1.0",
    "1.0*exp(v*u)",
    "1.0*(1 - exp(v*u))",
    "1.0*exp(v*u) + 1.0",
    "1.0*exp(v*u) + 1.0*exp(w*u)",
    "1.0*exp(v*u) + 1.0*exp(w*u) + 1.0",
    "1.0*exp(v*u)/(1 + w*u)",
    "1.0*exp(-(v*(u - p))**2)",
    "1.0*exp(-(v*(u - p))**2) + 1.0",
    "1.0/(1 + (v*(u - p))**2)",
    "1.0/(1 + exp(v*(u - p)))",
    "1.0/(1 + exp(v*(u - p))) + 1.0",
    "1.0*(1 + exp(v*(u - p)))**q",
    "1.0*(1 + v*u)**q",
    "1.0*(1 + v*u)**q + 1.0",
    "1.0/(1 + (v*u)**q)",
    "1.0*exp(-(v*u)**q)",
    "1.0*(1 - exp(-(v*u)**q))",
    "1.0*atan(v*(u - p)) + 1.0",
)
STARTS = 8
START_ROWS = 100


def rational_functions(pool: Pool, column: int) -> Iterator[Expression]:
    """y Q(x) = P(x) is linear in both polynomials; dividing by the last Q takes the bias out (Sanathanan-Koerner)."""
    variable = _from_origin(pool, column)
    reach = np.abs(variable(pool.X)).max()
    x, y = variable(pool.X) / reach, pool.y / np.abs(pool.y).max()
    for above in range(min(MAX_POLYNOMIAL_DEGREE, len(y) // 3) + 1):
        yield _polynomial([1.0] * (above + 1), variable)
        for below in range(1, MAX_DEGREE + 1):
            if above > MAX_DEGREE + 2 or above + below >= len(y) // 2:
                break
            powers = np.vander(x, below + 1, increasing=True)[:, 1:]
            design = np.column_stack([np.vander(x, above + 1, increasing=True), -y[:, None] * powers])
            denominator = np.ones(len(y))
            for _ in range(4):
                weights = np.sqrt(pool.noise.weights) / (np.abs(denominator) + 1e-9)
                solution = np.linalg.lstsq(design * weights[:, None], y * weights, rcond=None)[0][above + 1 :]
                denominator = 1 + powers @ solution
            if np.abs(np.sign(denominator).sum()) == len(y):  # no pole among the data
                lower = _polynomial([1, *(solution / reach ** np.arange(1.0, below + 1)).tolist()], variable)
                yield fill("u/v", _polynomial([1.0] * (above + 1), variable), lower)


def shapes(pool: Pool, column: int, rng: np.random.Generator) -> Iterator[Expression]:
    """Each shape from the best of several random starts, whose rates suit the column's range."""
    rows = rng.choice(len(pool.y), min(len(pool.y), START_ROWS), replace=False)
    X, y, weights = np.asfortranarray(pool.X[rows]), pool.y[rows], pool.noise.weights[rows]
    variable = _from_origin(pool, column)
    x = variable(X)
    for shape in SHAPES:
        fits = []
        for _ in range(STARTS):
            rates = rng.choice([-1.0, 1.0], 2) * rng.lognormal(0.8, 1.2, 2) / (np.ptp(x) or 1.0)
            place = rng.choice(x) if rng.random() < 0.5 else x[np.argmax(np.abs(y - np.median(y)))]
            start = fill(shape, variable, *rates.tolist(), float(place), rng.choice([-2.0, -1.0, 0.5, 2.0]).item())
            fits.append(fit_constants(start, X, y, weights, 20, 1e-4))
        pool.budget.evaluations += STARTS
        yield min(fits, key=lambda fit: fit.rss).expression


def _from_origin(pool: Pool, column: int) -> Expression:
    """The column itself; but one of years or Unix times, whose zero means nothing, counts from its start."""
    x, variable = pool.X[:, column], Expression.variable(column)
    return fill("u - v", variable, round(x.min())) if abs(x.min()) > FAR_FROM_ZERO * np.ptp(x) else variable


def _polynomial(coefficients: list[float], variable: Expression) -> Expression:
    terms = [fill("u*v**w", coefficient, variable, degree) for degree, coefficient in enumerate(coefficients)]
    return reduce(lambda total, term: Expression.apply(op.ADD, term, total), terms)
