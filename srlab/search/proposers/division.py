"""Dividing the problem, where the other proposers leave a misfit."""

from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from srlab.expr.expression import Expression
from srlab.search.columns import MAX_SEARCHED
from srlab.search.division import atoms, frames
from srlab.search.division.implicit import attempt
from srlab.search.proposers import Proposer
from srlab.search.state import Search

# The power of the target and the degree in that; with a power of 0, its logarithm.
KINDS = (1, 1), (2, 1), (1, 2), (0, 1), (1, 1), (2, 2), (3, 1), (1, 1), (2, 1), (4, 1)
SIZES = 36, 60, 90
MAX_LISTED = 120


class Division(Proposer):
    def __init__(self) -> None:
        self.work: Iterator[list[Expression]] | None = None

    def share(self, search: Search) -> float:
        return 0.4 if search.misfit else 0.0

    def propose(self, search: Search) -> Iterable[Expression]:
        if not search.misfit:
            return ()
        self.work = self.work or _relations(search)
        search.budget.screened += 1
        return next(self.work)


def _relations(search: Search) -> Iterator[list[Expression]]:
    rng, varying = search.rng, tuple(np.flatnonzero(np.ptp(search.X, axis=0)).tolist())
    for turn in count():
        lap, place = divmod(turn, len(KINDS))
        columns = varying if len(varying) <= MAX_SEARCHED and rng.random() < 0.7 else search.columns[:MAX_SEARCHED]
        aim = (rng.random() < 0.7 and lap + place > 0 and frames.peeled(search)) or frames.whole(search)
        power, degree = KINDS[place]
        own = aim._replace(power=power, degree=degree) if power else frames.logarithm(aim)
        functions = atoms.borrowed(search)
        for family in atoms.listed(columns)[: (lap + place + 1) % 4 if lap else 2 - place % 3 // 2]:
            functions += [family[index] for index in rng.permutation(len(family))[:MAX_LISTED]]
        if own:
            yield from attempt(search, own, columns, functions, SIZES[lap % len(SIZES)])
        yield []


def warm_up() -> None:
    """Compiles its kernels."""
