"""Least squares on a few of very many features."""

from collections.abc import Iterator

import numpy as np

from srlab.expr.jit import compiled, compiled_into_callers
from srlab.fitting.linear import dot
from srlab.search.proposers.span import DEPENDENT, Span, add, combined, drop, empty_span, errors_left, own_direction

OVERSHOOT = 3
COST_SCALE = 25.0  # a feature that is this many nats dearer must leave e times less error
CLEAR_GAIN = 8  # nats
SINGLE_PRECISION = 1e-5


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
