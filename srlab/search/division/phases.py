"""The phase of a wave in several columns, such as w*t - k*x. Until all of it is right, no fit gains anything.

So this is a periodogram over every sum of up to three small terms. Since exp(i(a + b)) = exp(ia) exp(ib), that is one
matrix product, on few rows. The highest peaks are looked at again on all of them.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.terms import sum_of
from srlab.search.catalogue import fill, shapes
from srlab.search.proposers.library import distinct
from srlab.search.state import Search

ROWS, MAX_TERMS, PEAKS = 80, 90, 100
MIN_SPREAD, MAX_SPREAD = 0.5, 300.0  # of a term, in radians
CLEAR = 0.12  # of the signal's power, of which a pure wave has a half
CELL_COST = 6e-7  # in fits, of one sum at one row


def phase(search: Search, residuals: np.ndarray, sizes: np.ndarray, columns: Sequence[int]) -> Expression | None:
    """That of the clearest wave in either signal. In the sizes, a wave that is a factor has twice its frequency."""
    terms = list(_terms(columns, search.rng))
    angles = np.array([term(search.X) for term in terms])
    spreads = np.subtract(*np.quantile(angles, [0.9, 0.1], axis=1))
    is_usable = np.isfinite(angles).all(axis=1) & (spreads > MIN_SPREAD) & (spreads < MAX_SPREAD)
    kept = distinct(angles[:, :12], np.where(is_usable, np.arange(len(terms)), np.inf), 9)[:MAX_TERMS]
    terms = [Expression.number(0), *(fill(sign, terms[index]) for index in kept for sign in ("u", "-u"))]
    turns = np.exp(1j * np.array([term(search.X) for term in terms])).astype(np.complex64)
    first, second = np.triu_indices(len(terms))
    first, second = first[is_own := (first % 2 == 1) | (first == 0)], second[is_own]  # -phase is the same wave
    rows, best, found = search.rng.permutation(len(search.y))[:ROWS], CLEAR, None
    signals = (residuals, turns), (sizes, turns), (sizes, turns**2)
    search.budget.screened += len(terms) / 10 + CELL_COST * len(signals) * len(first) * len(rows) * len(terms)
    for signal, turns in signals:
        signal, few = _standard_ranks(signal), turns[:, rows]
        heights = np.abs((few[first] * few[second]) @ (few * (signal[rows] - signal[rows].mean())).T)
        tops = np.argsort(-heights.max(axis=1))[:PEAKS]
        sums = np.column_stack([first[tops], second[tops], heights[tops].argmax(axis=1)])
        waves = turns[sums].prod(axis=1)
        # A phase that stays within a cycle only follows a trend.
        powers = np.abs(waves @ signal / len(signal)) ** 2 * (np.abs(waves.mean(axis=1)) < 0.5)
        if powers.max() > best:
            best, found = powers.max(), canonical(sum_of(terms[index] for index in sums[powers.argmax()]))
    return found


def _terms(columns: Sequence[int], rng: np.random.Generator) -> Iterator[Expression]:
    alone = list(map(Expression.variable, columns))
    yield from (fill(shape, column) for shape in shapes("phase") for column in alone)
    pairs = list(permutations(alone, 2))
    yield from (fill(shape, *pair) for shape in ("u*v", "u/v") for pair in pairs)
    rest = [fill("u*v", u, fill(shape, v)) for shape in shapes("phase") for u, v in pairs]
    yield from (rest[place] for place in rng.permutation(len(rest)))  # a scan has room for only some


def _standard_ranks(signal: np.ndarray) -> np.ndarray:
    ranks = signal.argsort().argsort()
    return ((ranks - ranks.mean()) / ranks.std()).astype(np.float32)
