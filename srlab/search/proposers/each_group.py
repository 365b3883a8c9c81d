"""For groups that are too unlike for one typical curve, as when each has its peak or its period elsewhere."""

from collections.abc import Iterable

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.group_starts import GroupStarts
from srlab.fitting.grouped import Grouped, present
from srlab.scoring.scorer import Scorer
from srlab.search.proposers import Proposer
from srlab.search.proposers.known import KnownLaws
from srlab.search.state import Search

ENOUGH_ROWS = 12  # for a group to be searched alone
LEADERS, MAX_CONSTANTS = 2, 5
ALONE_EVERY = 4  # rounds
DESCENTS = 300  # for one turn


class EachGroup(Proposer):
    """Fits the known laws to one large group, and gives those and the leaders further starts in every group."""

    def propose(self, search: Search) -> Iterable[Expression]:
        structure, data = search.problem.structure, search.problem.data
        if not (isinstance(structure, Grouped) and search.misfit and search.first_time("each group", search.round)):
            return
        sizes = np.bincount(present(data)[1])
        if len(sizes) == 1 or sizes.max() < ENOUGH_ROWS:
            return
        starts = GroupStarts(structure, data, search.scorer.root_weights, search.rng)
        alone = _in_one_group(search, sizes) if search.round % ALONE_EVERY == 1 else []
        for formula in [*alone, *search.archive.leaders(LEADERS)]:
            if starts.descents > DESCENTS or search.budget.spent():
                break
            if len(formula.constants) <= MAX_CONSTANTS and search.first_time("group starts", formula.form):
                yield starts.fit(formula, 2, search.budget.deadline)
        search.budget.fitted += starts.descents


def _in_one_group(search: Search, sizes: np.ndarray) -> list[Expression]:
    group = search.rng.choice(np.flatnonzero(sizes >= max(ENOUGH_ROWS, sizes.max() / 2)))
    problem = search.problem.on_rows(np.flatnonzero(present(search.problem.data)[1] == group))
    alone = Search(Scorer(problem, problem.likelihoods[0]), search.budget, search.rng)
    alone.columns = search.columns
    alone.score_all(KnownLaws().propose(alone))
    return [candidate.expression for candidate in alone.archive.ranked()[:LEADERS]]
