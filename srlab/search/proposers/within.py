"""Local search inside a template's functions. All constants are fitted together, so the functions can trade parts."""

from collections.abc import Iterable

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.simplify import pruned
from srlab.fitting.tied import Tied
from srlab.problem.template import Filling
from srlab.search.proposers.backfit import SWEPT
from srlab.search.proposers.growth import grown
from srlab.search.proposers.library import library_for
from srlab.search.proposers.local import (
    INSERTIONS,
    MAX_SIZE,
    SURVIVORS,
    LocalSearch,
    Population,
    drawn_evidence,
    random_edits,
    some_simpler,
    with_factor,
)
from srlab.search.state import Search
from srlab.search.wanted import Wanted, fitted, inner_search, template_of, wanted


class Within(LocalSearch):
    coarse = False

    def __init__(self) -> None:
        super().__init__()
        self.shared: dict[int, tuple[np.ndarray, dict]] = {}  # each function's arguments, and its library of them

    def share(self, search: Search) -> float:
        return 0.25

    def propose(self, search: Search) -> Iterable[Expression]:
        return super().propose(search) if SWEPT in search.shared and search.best.score < np.inf else ()

    def _survivors(self, search: Search, population: Population) -> list[Expression]:
        template, rng, evidence = template_of(search), search.rng, drawn_evidence(search)
        member, fresh = population.pick(evidence) if population.members else (search.best, False)
        formula, children = member.expression, list[Filling]()
        if (parent := template.filling(formula)) is None:
            return []
        function = int(rng.integers(len(parent.bodies)))
        if fresh:
            children += filter(None, map(template.filling, some_simpler(formula, search)))
        elif cuts := list(pruned(parent.bodies[function], template.table(parent, function, search.X))):
            cut = parent.having(function, with_factor(cuts[rng.integers(len(cuts))]))
            parent = template.filling(formula := fitted(search, cut, 4, 1e-2)[1]) or cut
        if table := wanted(search, formula, function):
            own, body = self._inner(search, function, table), parent.bodies[function]
            bodies = random_edits(body, own) if own.columns else []
            bodies += grown(body, library_for(own), own, 2 * evidence, INSERTIONS, _rest(search, parent, table))
            children += (parent.having(function, with_factor(new)) for new in bodies if len(new) <= MAX_SIZE)
        tried = (fitted(search, child, 4, 1e-2) for child in dict.fromkeys(children))
        return search.shortlist(tried, evidence, SURVIVORS)

    def _inner(self, search: Search, function: int, table: Wanted) -> Search:
        """Arguments that hold a constant move with it, and a library is dear, so that serves for a round."""
        own = inner_search(search, function, table)
        old = self.shared.get(function)
        if old is None or (
            search.first_time("library", function, search.round) and not np.array_equal(old[0], table.X)
        ):
            self.shared[function] = table.X, own.shared
        own.shared = self.shared[function][1]
        return own


def _rest(search: Search, filling: Filling, table: Wanted) -> np.ndarray | None:
    """What each of the formula's constants does, as a change of the function's value."""
    if len(table.y) > len(search.y):
        return None
    template = template_of(search)
    derivatives = Tied(template, template.width).linearised(template.written(filling), search.data)[1]
    return np.where(table.slopes != 0, derivatives / table.slopes, 0.0)
