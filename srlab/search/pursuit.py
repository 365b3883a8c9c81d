"""Direct fits that pick a few subtrees from the library: as terms of a sum, or as factors of a product."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.pool import Pool
from srlab.search.library import TERMS, Library
from srlab.search.sparse import SparseFit
from srlab.search.templates import fill

MAX_TERMS, MAX_FACTORS = 7, 3
# The transform of the target, its derivative (which carries the noise over), and the template that undoes it.
TRANSFORMS = (
    (lambda y: y, np.ones_like, "u"),
    (np.square, lambda y: 2 * y, "sqrt(u)"),
    (np.reciprocal, lambda y: -(y**-2), "1/u"),
    (lambda y: y**-2, lambda y: -2 * y**-3, "1/sqrt(u)"),
    (np.log, np.reciprocal, "exp(u)"),
)


def sums(
    pool: Pool, library: Library, factor: Expression, share: float, guide: np.ndarray, transforms: Iterable[int]
) -> Iterator[Expression]:
    """factor x g(a sum of terms), for each g that undoes one of these TRANSFORMS of the target.

    Only the simplest `share` of the terms takes part: among fewer, a greedy choice is misled less often. Transforms are
    linearised about `guide`: the target itself is exact for clean data, and a good fit to it is unbiased under noise.
    """
    terms = np.flatnonzero(np.isin(library.templates, TERMS))
    terms = terms[: 1 + int(share * len(terms))]
    values, scale = library.values[terms], factor(pool.X)
    size = np.median(pool.y / scale) or 1.0
    left, guide = pool.y / scale / size, guide / scale / size
    for transform, slope, undo in (TRANSFORMS[index] for index in transforms):
        if pool.budget.spent() or pool.is_exact() or (undo != "u" and np.mean(guide > 0) < 0.9):
            return
        about = np.maximum(guide, 1e-4)  # noise can put a small target near zero, where most transforms explode
        target = transform(about) + slope(about) * (left - about)
        weights = np.sqrt(pool.noise.weights) * np.abs(scale / slope(about))
        weights = np.minimum(weights, 100 * np.median(weights))
        for chosen, coefficients in SparseFit(values, library.costs[terms], target, weights).path(MAX_TERMS):
            parts = [
                fill("u*v", float(coefficient / library.sizes[index]), library[index])
                for coefficient, index in zip(coefficients, terms[chosen], strict=True)
            ]
            total = fill(undo, reduce(lambda a, b: Expression.apply(op.ADD, a, b), parts))
            yield fill("u*v*w", float(size) if undo != "u" else 1, factor, total)


def factors(pool: Pool, library: Library) -> Iterator[Expression]:
    """Powers of the columns times powers or exponentials of a few subtrees: a sum, once logarithms are taken."""
    size = np.abs(pool.y)
    trust = np.minimum(size * np.sqrt(pool.noise.weights), np.quantile(size * np.sqrt(pool.noise.weights), 0.8))
    is_product = library.templates == "u"
    logs = np.log(np.abs(library.values) + np.float32(1e-9))
    features = np.where(is_product[:, None], library.values, logs)
    nuisance = np.vstack([np.log(np.abs(pool.X[:, library.columns].T) + 1e-300), np.ones(len(size))])
    fit = SparseFit(features, library.costs, np.log(size + 1e-300), trust, nuisance)
    for chosen, coefficients in fit.path(MAX_FACTORS):
        for power in (_nearest_half, _exact_if_near):
            exponents = map(power, coefficients[len(chosen) : -1])
            parts = [fill("u**v", Expression.variable(c), e) for c, e in zip(library.columns, exponents, strict=True)]
            for index, coefficient in zip(chosen, coefficients, strict=False):
                if is_product[index]:
                    parts.append(fill("exp(u*v)", float(coefficient / library.sizes[index]), library[index]))
                else:
                    sign = -1 if library.values[index].max() <= 0 else 1
                    parts.append(fill("(w*u)**v", library[index], power(coefficient), sign))
            yield _product([Expression.constant(1.0), *parts])


def common_factors(pool: Pool, columns: tuple[int, ...]) -> list[Expression]:
    """Guesses at what multiplies a whole law: 1, the powers that scale the best formula, and those of a plain fit."""
    best, scaling = pool.best.expression, {}
    prediction = best(pool.X)
    for column in best.variables:
        stretched = pool.X.copy()
        stretched[:, column] *= 1.01
        exponents = np.log(best(stretched) / prediction) / np.log(1.01)
        if np.ptp(exponents) < 0.05:
            scaling[column] = exponents[0]
    size = np.abs(pool.y) + 1e-300
    trust = np.minimum(size, np.median(size))
    design = np.column_stack([np.log(np.abs(pool.X[:, columns]) + 1e-300), np.ones(len(size))]) * trust[:, None]
    fitted = dict(zip(columns, np.linalg.lstsq(design, trust * np.log(size), rcond=1e-10)[0], strict=False))
    guesses = [
        {},
        scaling,
        {column: exponent for column, exponent in fitted.items() if abs(exponent - round(2 * exponent) / 2) < 0.04},
        {column: exponent for column, exponent in fitted.items() if abs(exponent - round(exponent)) < 0.15},
    ]
    products = (
        _product(fill("u**v", Expression.variable(column), _nearest_half(e)) for column, e in guess.items())
        for guess in guesses
    )
    return list(dict.fromkeys(map(canonical, products)))


def _product(parts: Iterable[Expression]) -> Expression:
    return reduce(lambda a, b: Expression.apply(op.MUL, a, b), parts, Expression.number(1))


def _nearest_half(exponent: float) -> Expression:
    return Expression.number(round(2 * exponent) / 2 if abs(exponent) < 20 else 1)


def _exact_if_near(exponent: float) -> Expression:
    nearest = _nearest_half(exponent)
    return nearest if abs(nearest.values[0] - exponent) < 0.1 else Expression.constant(exponent)
