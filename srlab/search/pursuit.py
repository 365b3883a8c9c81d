"""Direct fits that pick a few subtrees from the library: as terms of a sum, or as factors of a product."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.pool import Pool
from srlab.search.library import Library, single
from srlab.search.templates import fill

MAX_TERMS, MAX_FACTORS = 7, 3
# The transform of the target, its derivative (which carries the noise over), and the template that undoes it.
TRANSFORMS = (
    (lambda y: y, np.ones_like, "u"),
    (np.square, lambda y: 2 * y, "sqrt(u)"),
    (np.reciprocal, lambda y: y**-2, "1/u"),
    (lambda y: y**-2, lambda y: 2 * y**-3, "1/sqrt(u)"),
    (np.log, np.reciprocal, "exp(u)"),
)
_TERMS = (
    *("u", "u**3", "u**4", "u**-3", "u**-4", "u**5", "u**6", "sqrt(u)", "log(u)", "sin(u)", "cos(u)", "cos(u)**2"),
    *("(u - v)**2", "u*sin(v)", "u*cos(v)", "u*log(v)", "u*cos(v - w)", "cos(u - v)"),
)


def sums(pool: Pool, library: Library, factor: Expression, share: float) -> Iterator[Expression]:
    """factor x g(a sum of terms), for each g that undoes a transform of the target.

    Only the simplest `share` of the terms takes part: among fewer, a greedy choice is misled less often.
    """
    terms = np.flatnonzero(np.isin(library.templates, _TERMS))
    terms = terms[: 1 + int(share * len(terms))]
    values, scale = library.values[terms], factor(pool.X)
    left = pool.y / scale
    size = np.median(left) or 1.0
    for transform, slope, undo in TRANSFORMS:
        if pool.budget.spent() or pool.is_exact() or (undo != "u" and np.mean(left / size > 0) < 0.9):
            return
        # The noise can put a small target near zero, where most transforms explode.
        target = left / size if undo == "u" else np.maximum(left / size, 1e-4)
        weights = np.sqrt(pool.noise.weights) * np.abs(scale / slope(target))
        weights = np.minimum(weights, 30 * np.median(weights))
        for chosen, coefficients in pursue(values, library.costs[terms], transform(target), weights, None, MAX_TERMS):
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
    for chosen, coefficients in pursue(features, library.costs, np.log(size + 1e-300), trust, nuisance, MAX_FACTORS):
        for power in (_nearest_half, _exact_if_near):
            exponents = map(power, coefficients[len(chosen) : -1])
            parts = [fill("u**v", Expression.variable(c), e) for c, e in zip(library.columns, exponents, strict=True)]
            for index, coefficient in zip(chosen, coefficients, strict=False):
                if is_product[index]:
                    parts.append(fill("exp(u*v)", float(coefficient / library.sizes[index]), library[index]))
                else:
                    sign = -1 if library.values[index].max() <= 0 else 1
                    parts.append(fill("(w*u)**v", library[index], power(coefficient), sign))
            yield reduce(lambda a, b: Expression.apply(op.MUL, a, b), parts, Expression.constant(1.0))


def common_factors(pool: Pool, columns: tuple[int, ...]) -> list[Expression]:
    """Guesses at what multiplies a whole law: nothing, and the powers in the best formula that the data fix exactly."""
    size = np.abs(pool.y)
    trust = np.minimum(size, np.quantile(size, 0.5)) + 1e-300
    logs = np.log(np.abs(pool.X[:, columns]) + 1e-300)
    design = np.column_stack([logs, np.ones(len(size))]) * trust[:, None]
    exponents = np.linalg.lstsq(design, trust * np.log(size + 1e-300), rcond=1e-10)[0][:-1]
    guesses = [()]
    for tolerance in (0.04, 0.15):
        near = (np.abs(2 * exponents - np.round(2 * exponents)) < 2 * tolerance) & (np.abs(exponents) > 0.4)
        near &= (np.round(2 * exponents) % 2 == 0) | (tolerance < 0.1)
        guesses.append(
            tuple((column, exponent) for column, exponent, keep in zip(columns, np.round(2 * exponents), near) if keep)
        )
    return [
        reduce(
            lambda a, pair: fill("u*v**w", a, Expression.variable(pair[0]), _nearest_half(pair[1] / 2)),
            guess,
            Expression.number(1),
        )
        for guess in dict.fromkeys(guesses)
    ]


def pursue(
    features: np.ndarray,
    costs: np.ndarray,
    target: np.ndarray,
    root_weights: np.ndarray,
    nuisance: np.ndarray | None,
    most: int,
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Orthogonal least squares with swaps: for each count, the features chosen, and their coefficients.

    The rows of `nuisance` are always in the fit, and their coefficients come last.
    """
    n_rows = len(target)
    root_weights = root_weights / (root_weights.max() or 1.0)
    fixed = np.empty((0, n_rows)) if nuisance is None else nuisance * root_weights
    weighted, target = features * single(root_weights), target * root_weights
    if not (np.isfinite(target).all() and np.isfinite(fixed).all() and len(features)):
        return
    lengths = np.einsum("ij,ij->i", weighted, weighted)
    thrift = np.exp(costs / min(n_rows, 100))  # what a feature's cost is worth in error

    def best_beside(others: list[int]) -> tuple[float, int]:
        basis = np.linalg.qr(np.vstack([fixed, weighted[others]]).T)[0].T
        residuals = target - (basis @ target) @ basis
        error = np.linalg.norm(residuals) or 1.0
        overlaps = single(np.vstack([residuals / error, basis])) @ weighted.T
        new_lengths = lengths * (1 + 2e-6) - np.einsum("kl,kl->l", overlaps[1:], overlaps[1:]) + 1e-30
        left = np.where(new_lengths > 4e-6 * lengths, np.maximum(1 - overlaps[0] ** 2 / new_lengths, 1e-4), 1) * thrift
        return float(left.min() * error**2), int(left.argmin())

    chosen: list[int] = []
    last_error = np.inf
    for _ in range(min(most, (n_rows - len(fixed)) // 4)):
        chosen.append(best_beside(chosen)[1])
        unchanged = 1
        for _ in range(3 * len(chosen)):
            if unchanged >= len(chosen):
                break
            old = chosen.pop(0)
            chosen.append(best_beside(chosen)[1])
            unchanged = unchanged + 1 if chosen[-1] == old else 1
        design = np.vstack([weighted[chosen], fixed]).T
        scales = np.linalg.norm(design, axis=0) + 1e-300
        coefficients = np.linalg.lstsq(design / scales, target, rcond=1e-9)[0] / scales
        error = np.linalg.norm(design @ coefficients - target)
        if not error < last_error * np.exp(-5 / n_rows):
            return
        last_error = error
        yield list(chosen), coefficients
        if error < 1e-6 * np.linalg.norm(target):  # all that single precision can see
            return


def _nearest_half(exponent: float) -> Expression:
    return Expression.number(round(2 * exponent) / 2 if abs(exponent) < 20 else 1)


def _exact_if_near(exponent: float) -> Expression:
    nearest = _nearest_half(exponent)
    return nearest if abs(nearest.values[0] - exponent) < 0.1 else Expression.constant(exponent)
