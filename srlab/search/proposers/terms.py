"""Sums of terms: an exact one if the table has little noise, or else a good model, grown stage by stage."""

from collections.abc import Iterable, Iterator
from itertools import chain, count

import numpy as np

from srlab.expr.expression import Expression
from srlab.scoring.habits import as_law_or_model
from srlab.scoring.hazards import LAW_CONSTANTS
from srlab.search.proposers import Proposer
from srlab.search.state import Search
from srlab.search.terms.more_rows import climbs
from srlab.search.terms.sums import Sums

SUM_COLUMNS, SUM_ROWS = 5, 40  # the most, and the fewest
CLEAN, ACCURATE = 1e-3, 3e-5  # shares of the variance left: a law may be near, and a longer model is of no use
FIRST_LOOK, TIRING = 400, 5000  # evaluations that exact sums get on any table, and after which their share is half


class Terms(Proposer):
    polished = 1

    def __init__(self) -> None:
        self.steps: list[Iterator[Iterable[Expression] | None]] = []  # towards an exact sum, and towards a model
        self.shares, self.owed = np.zeros(2), np.zeros(2)
        self.on_sums = 0.0  # evaluations

    def share(self, search: Search) -> float:
        left = 1 - search.data.r_squared(search.best.expression(search.X))
        is_open = len(search.columns) <= SUM_COLUMNS and len(search.y) >= SUM_ROWS
        is_open &= (search.misfit or search.is_exact()) and (left < CLEAN or self.on_sums < FIRST_LOOK)
        sums = is_open * (1.5 if search.hopes_for_exact() else 0.3) / (1 + self.on_sums / TIRING)
        # An exact formula that leaves the search running may only imitate the law, and there is one round to show it.
        self.shares = np.array([4 * sums, 0.0] if search.is_exact() else [sums, _for_a_model(search, left)])
        return float(self.shares.sum())

    def propose(self, search: Search) -> Iterable[Expression]:
        if search.is_exact():  # it may have become so since the round began
            self.share(search)
        if not self.shares.any():
            return ()
        self.steps = self.steps or [chain.from_iterable(Sums(search).run() for _ in count()), climbs(search)]
        turn, before = int(np.argmax(np.where(self.shares > 0, self.owed, -np.inf))), search.budget.evaluations
        formulas = next(self.steps[turn]) or ()
        search.budget.screened += 1  # a turn with no work would be the round's last
        work = search.budget.evaluations - before
        self.owed += work * (self.shares / self.shares.sum() - np.eye(2)[turn])
        self.on_sums += work * (turn == 0)
        return formulas


def _for_a_model(search: Search, left: float) -> float:
    """It grows with each round that finds no law, and with each sign that there is none."""
    is_long = len(search.best.expression.constants) > LAW_CONSTANTS
    signs = is_long + 2 * (not search.hopes_for_exact())
    weight = (0.15, 0.35, 0.8, 1.2)[signs] * (1.0 if search.misfit or is_long else 0.3)
    return min(search.round - 0.5, 6.0) * weight * (1.0 if left > ACCURATE else 0.2)


def warm_up() -> None:
    """Compiles the kernel that prices a model."""
    as_law_or_model(0.0, np.zeros(0, np.int64))
