"""A model can use more rows than a search sees: in a noisy table, each faint term needs them to show."""

from collections.abc import Iterator

import numpy as np

from srlab.expr.expression import Expression
from srlab.problem.layout import WHOLE
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Scorer
from srlab.search.state import Search
from srlab.search.terms.stagewise import Stagewise

MORE_ROWS, MAX_CELLS = 4000, 1_000_000
FIRST_CLIMBS = 1  # on the search's own rows, where they are quick
TABLE, FOUND = "the whole table", "the best model on more rows"  # in `search.shared`


def offer(search: Search, problem: Problem) -> None:
    """The table of which the search has a part."""
    if not (problem.requirements or problem.data.groups) and problem.layout is WHOLE:
        search.shared[TABLE] = problem


def found(search: Search) -> Expression | None:
    """The search's own rows may not bear it out, so only a score on all rows can judge it."""
    return search.shared.get(FOUND)


def climbs(search: Search) -> Iterator[None]:
    """Without end."""
    own, whole = Stagewise(search), search.shared.get(TABLE)
    count = min(MORE_ROWS, MAX_CELLS // search.X.shape[1], len(whole.data.y)) if whole else 0
    while not whole or count <= len(search.y) or own.climbed < FIRST_CLIMBS:
        yield from own.climb()
        yield
    problem = whole.on_rows(np.sort(whole.data.random_rows(count)))
    while True:
        scorer = Scorer(problem, likelihood := search.scorer.likelihood, search.scorer.guide)
        wide = Search(scorer, search.budget, search.rng)
        wide.score_all(filter(None, [found(search)]), 2)
        own.search = wide
        while search.scorer.likelihood is likelihood:
            wide.columns = search.columns
            wide.score(search.best.expression, 2)
            for _ in own.climb():
                if wide.best.expression is not found(search):
                    search.shared[FOUND] = wide.best.expression
                    search.score(wide.best.expression, 2)
                yield
            yield
