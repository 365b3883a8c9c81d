"""Dividing the problem, where the other proposers leave a misfit."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from srlab.expr.expression import Expression
from srlab.search.catalogue import fill
from srlab.search.columns import MAX_SEARCHED
from srlab.search.division import atoms, frames
from srlab.search.division.implicit import attempt
from srlab.search.proposers import Proposer
from srlab.search.state import Search

# Rough odds. A kind is a power of the target, or 0 for its logarithm, and the relation's degree in that.
KINDS = {(1, 1): 8, (2, 1): 5, (1, 2): 4, (0, 1): 3, (2, 2): 1.6, (3, 1): 1.5, (4, 1): 1}
FAMILIES = {"": 7, "angle": 6, "atom": 3.5, "paired_atom": 2, "nested_atom": 2}
SIZES = 48, 72, 96  # monomials
MAX_LISTED = 120
MEASURED_DIGITS = 9


class Division(Proposer):
    def __init__(self) -> None:
        self.work: Iterator[list[Expression]] | None = None

    def share(self, search: Search) -> float:
        return (2.0 if _looks_computed(search.y) else 0.05) if search.misfit else 0.0

    def propose(self, search: Search) -> Iterable[Expression]:
        if not search.misfit:
            return ()
        self.work = self.work or _relations(search)
        search.budget.screened += 1
        return next(self.work)


def _looks_computed(y: np.ndarray) -> bool:
    """Most of this work pays only on exact values, and measurements are seldom written to so many digits."""
    return np.mean([float(f"{value:.{MEASURED_DIGITS}g}") != value for value in y[:20].tolist()]).item() > 0.25


def _relations(search: Search) -> Iterator[list[Expression]]:
    """Each way gets attempts in proportion to its odds, and larger ones as they fail."""
    rng, varying = search.rng, tuple(np.flatnonzero(np.ptp(search.X, axis=0)).tolist())
    tries: Counter[tuple[tuple[int, int], str, bool]] = Counter()
    while True:
        aims = {False: frames.whole(search), True: frames.peeled(search)}
        ways = product(KINDS, FAMILIES, [is_peeled for is_peeled, aim in aims.items() if aim])
        way = (power, degree), family, is_peeled = max(
            ways, key=lambda w: KINDS[w[0]] * FAMILIES[w[1]] / (1 + tries[w]) ** 2
        )
        columns = varying if len(varying) <= MAX_SEARCHED and tries[way] % 3 < 2 else search.columns[:MAX_SEARCHED]
        aim = aims[is_peeled]._replace(power=power, degree=degree) if power else frames.logarithm(aims[is_peeled])
        listed = atoms.listed(family, columns) if family else []
        functions = [listed[index] for index in np.sort(rng.permutation(len(listed))[:MAX_LISTED])]
        functions += atoms.borrowed(search) if family or tries[way] % 2 else []
        if not power:  # for the factors that stand before an exponential
            functions += [fill("log(abs(u))", Expression.variable(column)) for column in columns]
        if aim:
            yield from attempt(search, aim, columns, functions, SIZES[tries[way] % len(SIZES)])
        tries[way] += 1
        yield []


def warm_up() -> None:
    """Compiles its kernels."""
