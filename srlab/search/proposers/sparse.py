"""Compiled least squares on a few of very many features.

A `Span` knows what any other feature would gain. Each vector of its orthonormal basis is stored with all that is linear
in it, so one reflection updates everything. Adding a feature takes one pass over them all, and nothing else reads them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.jit import compiled, compiled_into_callers, compiled_reordering
from srlab.fitting.linear import dot

DEPENDENT = 4e-6  # share of a feature's squared length; what is left below it is the rounding of single precision
TINY = 1e-9  # of a vector's size; products of less would be subnormal, and a hundred times slower
OVERSHOOT = 3
COST_SCALE = 25.0  # a feature that is this many nats dearer must leave e times less error
CLEAR_GAIN = 8  # nats
SINGLE_PRECISION = 1e-5


class Span(NamedTuple):
    """With k features chosen, the first k rows of `chosen`, `basis`, `overlaps`, `duals` and `parts` are in use."""

    features: np.ndarray  # (features, rows), in single precision and not weighted
    root_weights: np.ndarray
    lengths: np.ndarray  # of the weighted features, squared
    unused: np.ndarray  # the same, of what the basis leaves of them
    residuals: np.ndarray
    correlations: np.ndarray  # of the features with the residuals
    chosen: np.ndarray
    basis: np.ndarray
    overlaps: np.ndarray  # of each basis vector with each feature
    duals: np.ndarray  # each basis vector as a sum of the chosen features
    parts: np.ndarray  # a column: the target's part along each basis vector


def empty_span(features: np.ndarray, target: np.ndarray, root_weights: np.ndarray, room: int) -> Span:
    root_weights = root_weights / (root_weights.max() or 1.0)
    weighted = target * root_weights
    lengths = np.einsum("ij,ij,j->i", features, features, _scaled_single(root_weights**2)[0]).astype(np.float64)
    correlations = (features @ (along := _scaled_single(weighted * root_weights))[0]).astype(np.float64) * along[1]
    tables = (np.zeros((room, width)) for width in (len(target), len(features), room, 1))
    return Span(features, root_weights, lengths, lengths.copy(), weighted, correlations, np.zeros(room, int), *tables)


@compiled_reordering
def add(span: Span, k: int, feature: int) -> None:
    direction, dual, residuals = span.basis[k], span.duals[k], span.residuals
    for r in range(len(direction)):
        direction[r] = span.features[feature, r] * span.root_weights[r]
    for i in range(len(dual)):
        dual[i] = i == k
    for i in range(k):
        span.duals[i, k] = 0.0
        inside = dot(span.basis[i], direction)
        _add_multiple(direction, -inside, span.basis[i])
        _add_multiple(dual, -inside, span.duals[i])
    length = np.sqrt(dot(direction, direction))
    for r in range(len(direction)):
        direction[r] /= length
    for i in range(len(dual)):
        dual[i] /= length
    span.chosen[k], span.parts[k, 0] = feature, dot(direction, residuals)
    _add_multiple(residuals, -span.parts[k, 0], direction)

    (a, size_a), (b, size_b) = (
        _scaled_single(direction * span.root_weights),
        _scaled_single(residuals * span.root_weights),
    )
    features, overlaps, correlations, unused = span.features, span.overlaps[k], span.correlations, span.unused
    for j in range(len(features)):  # reading them takes longer than the arithmetic, so one pass serves both vectors
        with_a = with_b = np.float32(0)
        for r in range(len(a)):
            with_a += features[j, r] * a[r]
            with_b += features[j, r] * b[r]
        overlaps[j], correlations[j] = with_a * size_a, with_b * size_b
        unused[j] -= overlaps[j] ** 2


@compiled
def drop(span: Span, k: int, place: int) -> None:
    """Reflects the basis so that its last vector is the one that only this feature provides, and cuts that off."""
    normal, last = own_direction(span, k, place), k - 1
    normal[last] += 1.0 if normal[last] > 0 else -1.0
    for table in (span.basis, span.overlaps, span.duals, span.parts):
        along = combined(normal, table)
        for i in range(k):
            _add_multiple(table[i], -normal[i] / abs(normal[last]), along)
    _add_multiple(span.residuals, span.parts[last, 0], span.basis[last])
    _add_multiple(span.correlations, span.parts[last, 0], span.overlaps[last])
    for j in range(len(span.unused)):
        span.unused[j] += span.overlaps[last, j] ** 2
    span.chosen[place] = span.chosen[last]
    for i in range(k):
        span.duals[i, place] = span.duals[i, last]


@compiled
def own_direction(span: Span, k: int, place: int) -> np.ndarray:
    """In terms of the basis, the unit vector that is at right angles to the other chosen features."""
    direction = np.empty(k)
    for i in range(k):
        direction[i] = span.duals[i, place]
    length = np.sqrt(dot(direction, direction))
    for i in range(k):
        direction[i] /= length
    return direction


@compiled
def errors_left(span: Span, without: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The share of the squared error that adding each feature would leave, times its penalty.

    That is once the direction `without`, in terms of the basis, has gone. A feature that adds nothing gets infinity.
    """
    lost, freed = combined(without, span.parts)[0], combined(without, span.overlaps)
    rss = dot(span.residuals, span.residuals) + lost**2 + 1e-300
    unused, correlations, lengths = span.unused, span.correlations, span.lengths
    shares = np.empty(len(freed))
    for j in range(len(freed)):
        new = unused[j] + freed[j] ** 2
        left = max(1 - (correlations[j] + lost * freed[j]) ** 2 / (new * rss), 1e-4)
        shares[j] = left * penalties[j] if new > DEPENDENT * lengths[j] else np.inf
    return shares


@compiled
def combined(weights: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The weighted sum of the table's first rows."""
    total = np.zeros(table.shape[1])
    for i in range(len(weights)):
        _add_multiple(total, weights[i], table[i])
    return total


@compiled
def _add_multiple(total: np.ndarray, factor: float, vector: np.ndarray) -> None:
    for r in range(len(total)):
        total[r] += factor * vector[r]


@compiled
def _scaled_single(vector: np.ndarray) -> tuple[np.ndarray, float]:
    """The vector over its size, in single precision, and that size."""
    size, scaled = 0.0, np.empty(len(vector), np.float32)
    for value in vector:
        size = max(size, abs(value))
    for r in range(len(vector)):
        scaled[r] = vector[r] / size if abs(vector[r]) > TINY * size else 0.0
    return scaled, size


def sparse_fits(
    features: np.ndarray, costs: np.ndarray, target: np.ndarray, root_weights: np.ndarray, most: int, n_fixed: int = 0
) -> Iterator[dict[int, float]]:
    """Chosen features with their coefficients, for each count up to `most` that clearly beats the smaller ones.

    The first `n_fixed` features are always in the fit, as far as they are independent, and do not count.
    """
    n_rows = len(target)
    room = n_fixed + min(OVERSHOOT * most, (n_rows - n_fixed) // 3)
    if room <= n_fixed or not (np.isfinite(target * root_weights).all() and len(features)):
        return
    span = empty_span(features, target, root_weights, room)
    lowest, floor = np.inf, SINGLE_PRECISION * np.linalg.norm(span.residuals)
    errors, chosen, coefficients = np.full(room, np.inf), np.zeros((room, room), int), np.zeros((room, room))
    _follow_path(span, np.exp(costs / COST_SCALE), n_fixed, most, errors, chosen, coefficients)
    for last, error in enumerate(errors.tolist()):
        if lowest > floor and error < lowest * np.exp(-CLEAR_GAIN / n_rows):
            lowest = error
            yield dict(zip(chosen[last, : last + 1].tolist(), coefficients[last].tolist(), strict=False))


def warm_up() -> None:
    """Compiles the kernels, or loads them from their cache."""
    list(sparse_fits(np.eye(3, dtype=np.float32), np.ones(3), np.ones(3), np.ones(3), 1))


@compiled
def _follow_path(
    span: Span,
    penalties: np.ndarray,
    n_fixed: int,
    most: int,
    errors: np.ndarray,
    chosen: np.ndarray,
    coefficients: np.ndarray,
) -> None:
    """Writes the fit with k features to row k - 1 of the last three.

    The features are so alike that the first greedy picks are mostly wrong. So it picks too many, among which the right
    ones show, then drops the least useful in turn, and swaps what is left for better ones.
    """
    k = kept = 0 * n_fixed  # a literal would have Numba compile the callees once more, for that value
    for feature in range(len(span.chosen)):
        if feature >= n_fixed:
            feature = _least(errors_left(span, np.zeros(0), penalties))
        if span.unused[feature] > DEPENDENT * span.lengths[feature]:
            add(span, k, feature)
            k, kept = k + 1, kept + (feature < n_fixed)
    while k > kept:
        if k <= kept + most:
            for _ in range(2 * (k - kept)):
                if not _swap(span, k, kept, penalties):
                    break
            errors[k - 1] = np.sqrt(dot(span.residuals, span.residuals))
            solution = combined(span.parts[:k].ravel(), span.duals)
            for place in range(k):
                chosen[k - 1, place], coefficients[k - 1, place] = span.chosen[place], solution[place]
        losses = np.empty(k - kept)
        for place in range(kept, k):
            losses[place - kept] = abs(combined(own_direction(span, k, place), span.parts)[0])
        drop(span, k, kept + _least(losses))
        k -= 1


@compiled_into_callers
def _swap(span: Span, k: int, kept: int, penalties: np.ndarray) -> bool:
    """Makes the best exchange of a chosen feature for another, if there is one."""
    best_ratio, best_place, best_rival = 0.999, k, k
    for place in range(kept, k):
        left = errors_left(span, own_direction(span, k, place), penalties)
        rival = _least(left)
        ratio = left[rival] / left[span.chosen[place]]
        if ratio < best_ratio:
            best_ratio, best_place, best_rival = ratio, place, rival
    if best_place < k:
        drop(span, k, best_place)
        add(span, k - 1, best_rival)
    return best_place < k


@compiled
def _least(values: np.ndarray) -> int:
    """`np.argmin` takes Numba longer to compile."""
    least, lowest = 0, np.inf
    for j in range(len(values)):
        if values[j] < lowest:
            least, lowest = j, values[j]
    return least
