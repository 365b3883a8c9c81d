"""Like terms of a given form, such as two exponentials, can change places. This finds those, and orders them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from srlab.expr import operators as op
from srlab.expr.form import Form
from srlab.fitting.constants import fit
from srlab.fitting.landscape import Landscape

Swap = tuple[tuple[int, int], ...]  # pairs of constants


def in_order(land: Landscape, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The constants, in the usual order unless a start says otherwise, and in words the swaps that fit as well."""
    given, form, searched = land.given, land.given.form, land.searched
    if searched.sum() < 2:
        return values, []
    covariance = fit(given, form.at(values), land.data, land.root_weights, None, 0.0).covariance(absolute=True)
    movable = searched & np.isfinite(covariance.diagonal())
    swaps: list[Swap] = []
    for swap in _swaps(form):
        moved = {pair for pair in swap if movable[list(pair)].all()}
        if moved and not any(moved <= set(other) for other in swaps) and _swapped(land, values, swap) is not None:
            swaps.append(swap)
    for swap in swaps * len(swaps):  # enough passes to sort any number of terms
        if (other := _swapped(land, values, swap)) is not None and _comes_first(land, other, values, swap):
            values = other
    return values, [" with ".join(_listed([form.names[i] for i in side]) for side in zip(*swap)) for swap in swaps]


def _swapped(land: Landscape, values: np.ndarray, swap: Swap) -> np.ndarray | None:
    """If that fits as well, once the other constants have followed. A rate may also swap with a time."""
    ones, others = np.array([pair for pair in swap if land.searched[list(pair)].all()]).T
    moved, back = np.r_[ones, others], np.r_[others, ones]
    for power in (1, -1)[: 1 + (len(ones) == 1)]:
        start = values.copy()
        start[moved] = values[back] ** power
        if not (land.is_late() or np.allclose(start, values, rtol=1e-9, atol=0)):
            fitted = land.descend(start, 60, 1e-12)[1]
            stays = (np.abs(fitted - start) <= np.abs(fitted - values) / 100 + 1e-7 * np.abs(start))[moved].all()
            if stays and land.is_as_good(fitted, values):
                return fitted
    return None


def _comes_first(land: Landscape, values: np.ndarray, other: np.ndarray, swap: Swap) -> bool:
    """Nearest any start; fewest negative constants or differences; then peaks from the left, and the slowest rate."""
    moved = [one for one, _ in swap if land.searched[one]]
    leader = next((one for one in moved if one in land.guesses.offsets), moved[0])

    def rank(one: np.ndarray) -> tuple[float, int, float]:
        ends = one[np.ravel(swap)], land.given.start[np.ravel(swap)]
        distance = np.nansum(np.abs(ends[0] - ends[1]) / (np.abs(ends).sum(axis=0) + 1e-300))
        formula = land.given.form.at(one)
        gaps = [part(land.data.X[:1])[0] for part in map(formula.subtree, formula.nodes(op.SUB)) if not part.variables]
        place = one[leader] if leader in land.guesses.offsets else abs(one[leader])
        return round(float(distance), 6), int((np.r_[one, gaps] < 0).sum()), place

    return rank(values) < rank(other)


def _listed(names: list[str]) -> str:
    return f"({', '.join(names)})" if names[1:] else names[0]


def _swaps(form: Form) -> Iterator[Swap]:
    """Those that turn one part of the form into another of the same shape, from the largest parts to lone constants."""
    first, alike = op.VARIABLE + form.width, defaultdict(list)
    for part in sorted(map(form.expression.subtree, range(len(form.expression))), key=len, reverse=True):
        shape = np.minimum(part.codes, first).tobytes(), part.values.tobytes()
        alike[shape].append(tuple((part.codes[part.codes >= first] - first).tolist()))
    for constants in alike.values():
        for ones, others in combinations(dict.fromkeys(constants), 2):
            swap = tuple(sorted({(min(pair), max(pair)) for pair in zip(ones, others) if pair[0] != pair[1]}))
            if len(set(np.ravel(swap))) == 2 * len(swap):
                yield swap
