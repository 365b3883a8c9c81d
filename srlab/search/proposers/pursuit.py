"""Direct fits that pick a few subtrees from the library: as terms of a sum, or as factors of a product."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, joined
from srlab.search.proposers import Proposer
from srlab.search.proposers.library import Library, library_for, single
from srlab.search.proposers.sparse import sparse_fits
from srlab.search.state import Search

MAX_TERMS, MAX_FACTORS = 7, 3
FULL_TURNS = 3
CELL_COST = 3e-5  # in fits, of one feature in one row
DENOMINATOR_TERMS = 300  # the simplest


class Transform(NamedTuple):
    of_target: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]  # which carries the noise over
    undo: str  # a template
    power: int = 0  # of the target's dimension, that the terms have; with 0, the factor must have all of it
    is_ratio: bool = False  # of two sums, and not one sum


TRANSFORMS = (
    Transform(lambda y: y, np.ones_like, "u", 1),
    Transform(np.square, lambda y: 2 * y, "sqrt(u)", 2),
    Transform(np.reciprocal, lambda y: -(y**-2), "1/u", -1),
    Transform(lambda y: y**-2, lambda y: -2 * y**-3, "1/sqrt(u)", -2),
    Transform(np.log, np.reciprocal, "exp(u)"),
    Transform(lambda y: y, np.ones_like, "u", is_ratio=True),
    Transform(np.square, lambda y: 2 * y, "sqrt(u)", is_ratio=True),
)


class Pursuit(Proposer):
    """In full for the first few sets of columns. After that one new common factor, or one variation, a turn."""

    coarse, polished = True, 0

    def __init__(self) -> None:
        self.full_turns = 0

    def share(self, search: Search) -> float:
        return 0.06

    def propose(self, search: Search) -> Iterator[Expression]:
        rng, library, every = search.rng, library_for(search), range(len(TRANSFORMS))
        if in_full := self.full_turns < FULL_TURNS and search.first_at_home("pursuit", library.columns):
            self.full_turns += 1
            yield from factors(search, library)
        common = [] if search.is_over() else common_factors(search, search.columns)
        for factor in common:
            if search.first_at_home("factor", factor) or in_full:
                yield factor
                yield from sums(search, library, factor, 1.0, search.y, every)
                if not in_full or search.is_over():
                    return
        if len(search.columns) > 1 and common and not in_full:
            factor, some = common[rng.integers(len(common))], np.sort(rng.choice(every, 2, replace=False))
            guide = search.y if rng.random() < 0.3 else search.best.expression(search.X)
            yield from sums(search, library, factor, 30 ** -rng.random(), guide, some)


def sums(
    search: Search, library: Library, factor: Expression, share: float, guide: np.ndarray, transforms: Iterable[int]
) -> Iterator[Expression]:
    """factor x g(a sum of terms, or a ratio of two), for each g that undoes one of these TRANSFORMS of the target.

    Only the simplest `share` of the terms takes part: among fewer, a greedy choice is misled less often. Transforms are
    linearised about `guide`: the target itself is exact for clean data, and a good fit to it is unbiased under noise.
    """
    terms = library.terms[: 1 + int(share * len(library.terms))]
    values, scale = library.values[terms], factor(search.X)
    size = np.median(search.y / scale) or 1.0
    left, guide = search.y / scale / size, guide / scale / size
    for transform, slope, undo, _, is_ratio in (TRANSFORMS[index] for index in transforms):
        if search.is_over():
            return
        if undo != "u" and np.mean(guide > 0) < 0.9:
            continue
        about = np.maximum(guide, 1e-4)  # noise can put a small target near zero, where most transforms explode
        target = transform(about) + slope(about) * (left - about)
        weights = search.scorer.root_weights * np.abs(scale / slope(about))
        weights = np.minimum(weights, 100 * np.median(weights))
        search.budget.screened += CELL_COST * values.size
        for total in (_ratios if is_ratio else _sums)(library, terms, values, target, weights):
            yield fill("u*v*w", float(size) if undo != "u" else 1, factor, fill(undo, total))


def _sums(
    library: Library, terms: np.ndarray, values: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> Iterator[Expression]:
    for chosen in sparse_fits(values, library.costs[terms], target, weights, MAX_TERMS):
        yield _sum(library, {terms[j]: coefficient for j, coefficient in chosen.items()})


def _ratios(
    library: Library, terms: np.ndarray, values: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> Iterator[Expression]:
    """y Q = P is linear in both sums. The mean of Q is held at 1, or both would shrink to nothing."""
    lower, size = values[:DENOMINATOR_TERMS], np.abs(target).max()
    means = lower.mean(axis=1)
    features = np.vstack([values, single((means[:, None] - lower) * (target / size))])
    costs = library.costs[np.append(terms, terms[: len(lower)])]
    for chosen in sparse_fits(features, costs, target, weights, MAX_TERMS):
        above = {terms[j]: c for j, c in chosen.items() if j < len(terms)}
        below = {j - len(terms): c / size for j, c in chosen.items() if j >= len(terms)}
        if above and below:
            offset = 1 - sum(c * means[j] for j, c in below.items())
            below = {terms[j]: c for j, c in below.items()}
            yield fill("u/(1 + v)", *(_sum(library, side, 1 / offset) for side in (above, below)))


def _sum(library: Library, coefficients: dict[int, float], scale: float = 1.0) -> Expression:
    parts = (fill("u*v", float(scale * c / library.sizes[j]), library[j]) for j, c in coefficients.items())
    return joined(op.ADD, parts)


def factors(search: Search, library: Library) -> Iterator[Expression]:
    """Powers of the columns times powers or exponentials of a few subtrees: a sum, once logarithms are taken."""
    size = np.abs(search.y)
    trust = np.minimum(size * search.scorer.root_weights, np.quantile(size * search.scorer.root_weights, 0.8))
    is_product = library.is_product
    logs = np.log(np.abs(library.values) + np.float32(1e-9))
    columns = np.log(np.abs(search.X[:, library.columns].T) + 1e-300)
    fixed = single(np.vstack([columns - columns.mean(axis=1, keepdims=True), np.ones(len(size))]))
    features = np.vstack([fixed, np.where(is_product[:, None], library.values, logs)])
    costs, target = np.append(np.zeros(len(fixed)), library.costs), np.log(size + 1e-300)
    search.budget.screened += CELL_COST * features.size
    for chosen in sparse_fits(features, costs, target - np.median(target), trust, MAX_FACTORS, len(fixed)):
        entries = {j - len(fixed): coefficient for j, coefficient in chosen.items() if j >= len(fixed)}
        for power in (_nearest_half, _exact_if_near):
            parts = [
                fill("u**v", Expression.variable(c), power(chosen.get(j, 0))) for j, c in enumerate(library.columns)
            ]
            for index, coefficient in entries.items():
                if is_product[index]:
                    parts.append(fill("exp(u*v)", float(coefficient / library.sizes[index]), library[index]))
                else:
                    sign = -1 if library.values[index].max() <= 0 else 1
                    parts.append(fill("(w*u)**v", library[index], power(coefficient), sign))
            yield joined(op.MUL, [Expression.constant(1.0), *parts])


def common_factors(search: Search, columns: tuple[int, ...]) -> list[Expression]:
    """Guesses at what multiplies a whole law: 1, the powers that scale the best formula, and those of a plain fit."""
    best, scaling = search.best.expression, {}
    prediction = best(search.X)
    for column in best.variables:
        stretched = search.X.copy()
        stretched[:, column] *= 1.01
        exponents = np.log(best(stretched) / prediction) / np.log(1.01)
        if np.ptp(exponents) < 0.05:
            scaling[column] = exponents[0]
    size = np.abs(search.y) + 1e-300
    trust = np.minimum(size, np.median(size))
    design = np.column_stack([np.log(np.abs(search.X[:, columns]) + 1e-300), np.ones(len(size))]) * trust[:, None]
    fitted = dict(zip(columns, np.linalg.lstsq(design, trust * np.log(size), rcond=1e-10)[0], strict=False))
    guesses = [
        {},
        scaling,
        {column: exponent for column, exponent in fitted.items() if abs(exponent - round(2 * exponent) / 2) < 0.04},
        {column: exponent for column, exponent in fitted.items() if abs(exponent - round(exponent)) < 0.15},
    ]
    products = (
        joined(op.MUL, (fill("u**v", Expression.variable(c), _nearest_half(e)) for c, e in guess.items()))
        for guess in guesses
    )
    return list(dict.fromkeys(map(canonical, products)))


def _nearest_half(exponent: float) -> Expression:
    return Expression.number(round(2 * exponent) / 2 if abs(exponent) < 20 else 1)


def _exact_if_near(exponent: float) -> Expression:
    nearest = _nearest_half(exponent)
    return nearest if abs(nearest.values[0] - exponent) < 0.1 else Expression.constant(exponent)
