"""Evolution: two populations take turns, one in search of an exact law and one of a good model of a noisy table."""

import math
from collections.abc import Iterable

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.layout import WHOLE
from srlab.scoring.constraints import MaxSize
from srlab.search.evolution import memory
from srlab.search.evolution.breeding import RECORDS, evolve
from srlab.search.evolution.edits import allows, equip
from srlab.search.evolution.population import Population, View
from srlab.search.proposers import Proposer
from srlab.search.state import Search

EVALUATION = 3e5  # in units of a population's effort
TURN = 50  # evaluations
LAW_ROWS, LAW_RATE, LAW_SIZE = 256, 0.01, 60
NATS = 1.5  # that a unit of cost stands for
NEAR = 15.0  # nats from the best, within which a formula is worth its real score


class Evolution(Proposer):
    polished = 1

    def __init__(self) -> None:
        self.lines: list[_Line] = []

    def share(self, search: Search) -> float:
        return min(0.5 * search.round - 0.2, 5.0) * (1.0 if search.misfit else 0.4)

    def propose(self, search: Search) -> Iterable[Expression]:
        if search.problem.layout is not WHOLE or not _can_write_sums(search) or search.is_exact():
            return ()
        self.lines = self.lines[::-1] or [_Line(search, for_law) for for_law in (False, True)]
        return self.lines[0].turn(search)


class _Line:
    """A series of populations. Each grows up alone, meets the archive once it has stalled, and ends at its next stall."""

    def __init__(self, search: Search, for_law: bool) -> None:
        self.for_law, self.population, self.starts = for_law, Population(), 0
        equip(self.population.work, search.problem)
        self._start(search)

    def turn(self, search: Search) -> list[Expression]:
        population, before = self.population, self.population.work["effort"]
        if self.idle > self.patience and not self.has_met:
            self.has_met, self.idle = True, 0
        elif self.idle > self.patience or not (self.for_law or self.scorer is search.scorer):
            self._start(search)
        if self.has_met:
            self._meet(search)
        population.breed(TURN * EVALUATION)
        search.budget.screened += max(1.0, (population.work["effort"] - before) / EVALUATION)
        merits = population.best["loss"] + population.view.rate * population.best["cost"]
        self.idle += 1
        if merits.min() < self.merit - 4 * population.view.rate:
            self.merit, self.idle = merits.min(), 0
        return self._finds(search, merits)

    def _start(self, search: Search) -> None:
        self.starts += 1
        self.scorer, self.merit, self.idle = search.scorer, math.inf, 0
        self.patience = (4 if self.for_law else 8) * (self.starts & -self.starts) ** 0.7  # now and then a long one
        self.has_met, self.met, self.met_at = self.starts == 1, set[bytes](), -1
        self.population.start(_view(search, self.for_law), search.rng)

    def _meet(self, search: Search) -> None:
        members = search.archive.front() if search.round != self.met_at else [search.best]
        self.met_at = search.round
        for member in members:
            if (form := member.expression.form) not in self.met:
                self.met.add(form)
                self.population.plant(member.expression)
                search.budget.screened += 1

    def _finds(self, search: Search, merits: np.ndarray) -> list[Expression]:
        """The new member of most merit is scored. It is handed on to be polished only if it is short."""
        population, best = self.population, self.population.best
        new = np.flatnonzero(best["is_new"])
        if not len(new):
            return []
        chosen = new[np.argmin(merits[new])]
        is_exact = best["loss"][chosen] < math.log(population.work["floor"]) + 2
        if self.for_law and not is_exact and (self.idle < 2 or merits[chosen] > merits.min()):
            return []
        best["is_new"][chosen] = 0
        before, formula = search.best, population.written(best[chosen])
        found = search.score(formula, steps=30 if is_exact else 4)
        search.budget.screened += len(formula) / 10
        self.met.add(found.expression.form)
        is_good = found.score < before.score + (NEAR if len(found.expression.constants) < 7 else 0)
        return [found.expression] if is_exact or (is_good and len(found.expression.constants) <= 12) else []


def _view(search: Search, for_law: bool) -> View:
    rng, y = search.rng, search.y
    rows = rng.permutation(len(y))[: LAW_ROWS if for_law else memory.MAX_ROWS]
    likely = list(dict.fromkeys([*search.best.expression.variables, *search.columns]))
    others = np.setdiff1d(np.flatnonzero(search.data.frame.widths), likely)
    columns = [*likely, *rng.permutation(others).tolist()][: memory.MAX_COLUMNS]
    odds = np.where(np.arange(len(columns)) < len(likely), 1.0, min(0.5, 0.4 * len(likely) / len(columns)))
    roots = search.scorer.root_weights[rows]
    if for_law:
        sizes = np.abs(y[rows]) + (np.median(np.abs(y)) or np.abs(y).mean())
        roots = 1 / sizes if rng.random() < 0.5 else 1 / search.data.deviations[rows]
    limits = [one.nodes for one in search.problem.constraints if isinstance(one, MaxSize)]
    size = min([LAW_SIZE if for_law else memory.MAX_NODES, *(nodes + 4 for nodes in limits)])
    rate = max(LAW_RATE * for_law, NATS / len(rows))
    return View(search.X[np.ix_(rows, columns)], y[rows], roots, columns, odds, for_law, rate, size)


def _can_write_sums(search: Search) -> bool:
    x = Expression.variable(0)
    return allows(search.problem, Expression.apply(op.ADD, Expression.apply(op.MUL, x, x), x))


def warm_up() -> None:
    """Compiles its kernels."""
    evolve(memory.new_work(), np.zeros(RECORDS, memory.FORMULA), -1, 0.0)
