"""A rate as a sum of a few processes, picked by a beam search in the weak form, where every sum is linear."""

import math
from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement, product
from typing import cast

import numpy as np

from srlab.dynamics.weak import Weak
from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.scoring.rates import Rates, degree, processes
from srlab.search.catalogue import fill, joined, shapes
from srlab.search.proposers import Proposer
from srlab.search.proposers.library import library_for, single
from srlab.search.state import Search

MOST_PRODUCTS, HIGHEST_DEGREE, MOST_OTHERS, WANTED = 130, 5, 450, 25
BEAM, MOST_TERMS, PROPOSED = 50, 10, 6
SHORT, PROPOSED_SHORT = (2, 3, 4), 3  # sizes at which a fit of the inner constants may yet change the order
DEPENDENT = 1e-11  # of a process's squared length
CELL_COST, LIBRARY_COST = 3e-4, 5e-5  # in fits: of one process in one sum of the beam, and of an entry in one row


class Processes(Proposer):
    """Among products first, since a greedy choice among fewer is misled less often."""

    first_round = 0

    def __init__(self, terms: list[Expression]) -> None:
        self.terms = terms

    def propose(self, search: Search) -> Iterator[Expression]:
        if not search.first_time(type(self)):
            return
        weak, prior = cast(Weak, search.problem.structure), cast(Rates, search.problem.prior)
        found = {one.shape: one.body for side in search.archive.leaders(3)[::-1] for one in processes(side)}
        terms = [
            term
            for term in dict.fromkeys([*self.terms, *prior.shared.values(), *found.values(), *_wanted(search, weak)])
            if search.problem.allows(term)
        ]
        features = np.array([term(search.X) for term in terms]) @ weak.tests.T
        sizes = np.linalg.norm(features, axis=1)
        costs = np.array([prior.term(term, search.X.shape[1]) for term in terms])
        usable = (sizes > 0) & (sizes < math.inf)
        is_plain = np.array([not term.nodes(op.CONSTANT) for term in terms])
        degrees = np.array([degree(term) for term in terms], float)  # NaN, unless it is a product
        for among in (degrees >= 0, is_plain, (degrees <= 2) | ~is_plain, usable):
            among = np.flatnonzero(among & usable)
            unit, forms = features[among] / sizes[among, None], [terms[j].form for j in among]
            search.budget.screened += CELL_COST * BEAM * MOST_TERMS * len(among)
            for chosen in best_sums(unit, weak.target, costs[among], forms, ~is_plain[among]):
                factors = np.linalg.lstsq(unit[chosen].T, weak.target)[0] / sizes[among[chosen]]
                yield joined(op.ADD, (fill("u*v", c, terms[j]) for c, j in zip(factors.tolist(), among[chosen])))


def _wanted(search: Search, weak: Weak) -> list[Expression]:
    """The entries of the library that would add most to the best formula."""
    library, fit = library_for(search), search.linearised(search.best.expression)
    basis = np.linalg.qr(fit.jacobian)[0]
    tests = weak.tests - basis @ (basis.T @ weak.tests)
    residuals = weak.target - weak.tests @ fit.expression(search.X)
    features = library.values @ single(tests.T / np.abs(tests).max())
    search.budget.screened += LIBRARY_COST * features.size
    explained = (
        (features @ residuals) ** 2 / (np.einsum("ij,ij->i", features, features) + 1e-8) / (residuals @ residuals)
    )
    merits = len(residuals) / 2 * np.log(1 - explained.clip(0, 0.9999)) + library.costs
    return [library[index] for index in np.argsort(merits)[:WANTED].tolist()]


def usual_terms(X: np.ndarray) -> list[Expression]:
    """Products of the columns; and short ones times a wave or a saturation."""
    columns = [Expression.variable(column) for column in np.flatnonzero(np.ptp(X, axis=0)).tolist()]
    by_degree = [[Expression.number(1)]]
    while columns and len(by_degree) <= HIGHEST_DEGREE:
        if len(by_degree) > 2 and math.comb(len(columns) + len(by_degree), len(columns)) > MOST_PRODUCTS:
            break
        by_degree.append([joined(op.MUL, some) for some in combinations_with_replacement(columns, len(by_degree))])
    factors = [fill(shape, column) for shape in shapes("response") for column in columns]
    factors += [fill(shape, *pair) for shape in shapes("coupling") for pair in combinations(columns, 2)]
    for column, shape, scale in product(columns, shapes("saturation"), (0.1, 0.25, 0.6, 1.4, 3.3)):
        factors.append(fill(shape, column, scale * float(np.abs(column(X)).mean())))
    others = (fill("u*v", one, factor) for degree in by_degree[:3] for one in degree for factor in factors)
    products = [one for degree in by_degree for one in degree]
    return list(dict.fromkeys(map(canonical, [*products, *(one for one, _ in zip(others, range(MOST_OTHERS)))])))


def best_sums(
    features: np.ndarray, target: np.ndarray, costs: np.ndarray, forms: list[bytes], can_bend: np.ndarray
) -> list[list[int]]:
    """The best few sets of these unit features, and the best of each size up to theirs."""
    rows, gram = len(target), features @ features.T
    # For each set in the beam: its orthonormal basis and the residuals, as overlaps with every feature.
    sets, bases = [frozenset[int]()], np.empty((1, 0, len(costs)))
    overlaps, unused = (features @ target)[None], np.ones((1, len(costs)))
    errors, prices, found = np.array([total := target @ target]), np.zeros(1), list[tuple[float, frozenset[int]]]()
    for size in range(1, min(MOST_TERMS, rows // 3) + 1):
        left = np.maximum(errors[:, None] - overlaps**2 / np.maximum(unused, DEPENDENT), 1e-14 * total)
        digits = np.log1p(rows * total / left * unused.clip(0)) / 4  # about what the Occam factor will ask
        merits = np.where(
            unused > DEPENDENT, (rows - size) / 2 * np.log(left) + prices[:, None] + costs + digits, np.inf
        )
        kept: dict[frozenset[int], tuple[int, int]] = {}
        for flat in np.argsort(merits, axis=None)[: 4 * BEAM].tolist():
            parent, new = divmod(flat, len(costs))
            if len(kept) < BEAM and merits[parent, new] < math.inf:
                kept.setdefault(sets[parent] | {new}, (parent, new))
        if not kept:
            break
        sets, (parents, news) = list(kept), np.array(list(kept.values())).T
        found += zip(
            (merits[parents, news] - math.lgamma(size + 1)).tolist(), sets if size in SHORT else sets[:PROPOSED]
        )
        lengths = np.sqrt(unused[parents, news])[:, None]
        fresh = (gram[news] - np.einsum("bk,bkf->bf", bases[parents, :, news], bases[parents])) / lengths
        bases = np.concatenate([bases[parents], fresh[:, None]], axis=1)
        overlaps = overlaps[parents] - fresh * overlaps[parents, news][:, None] / lengths
        unused, errors = unused[parents] - fresh**2, left[parents, news]
        prices = prices[parents] + costs[news] + digits[parents, news]
    distinct: dict[tuple[bytes, ...], frozenset[int]] = {}  # of those that differ only in their inner constants
    for _, chosen in sorted(found, key=lambda one: one[0]):
        distinct.setdefault(tuple(sorted(forms[j] for j in chosen)), chosen)
    ranked = list(distinct.values())
    smaller = {len(chosen): chosen for chosen in ranked[::-1] if len(chosen) <= len(ranked[0]) + 2}
    bent = [chosen for chosen in ranked if can_bend[list(chosen)].sum() == 1]
    short = [chosen for size in SHORT for chosen in [one for one in bent if len(one) == size][:PROPOSED_SHORT]]
    return [sorted(chosen) for chosen in dict.fromkeys([*ranked[:PROPOSED], *smaller.values(), *short])]
