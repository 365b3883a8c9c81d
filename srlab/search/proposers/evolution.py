"""Evolution: two lines of populations take turns, one in search of an exact law and one of a model of a noisy table."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.hazards import LAW_CONSTANTS
from srlab.search.catalogue import fill
from srlab.search.evolution import memory, views
from srlab.search.evolution.breeding import RECORDS, evolve
from srlab.search.evolution.edits import allows
from srlab.search.evolution.population import Population
from srlab.search.proposers import Proposer
from srlab.search.state import Search

EVALUATION = 3.5e5  # in units of a population's effort
TURN = 50  # evaluations
MOST = 8.0  # its share of a round, once the direct fits have had their chance
LAW_PATIENCE, MODEL_PATIENCE = 5, 10  # turns without a gain
ELDERS, RECALLED = 100, 12  # the best of past populations; those that a new one meets
GAIN = 5  # in units of cost
RATES = 0.4, 0.4, 0.7, 1.0, 2.0, 4.0, 10.0  # times a population's own, at which its best member is handed over
NEAR = 15.0  # nats from the best, within which a formula is worth polishing
_SUM_OF_TERMS = fill("u*u + u", Expression.variable(0))


class Evolution(Proposer):
    polished = 1

    def __init__(self) -> None:
        self.lines: dict[bool, _Line] = {}
        self.owed = 0.0  # turns, to the search for a law

    def share(self, search: Search) -> float:
        """It has no end of things to try, where the others soon run out."""
        problem = search.problem
        if search.is_exact() or not allows(problem.constraints, _SUM_OF_TERMS):
            return 0.0
        is_blind = not all(isinstance(one, Operators | MaxSize) for one in problem.constraints)  # as to strict units
        # A law that leaves only noise has its rivals close by, and the local search finds those sooner.
        is_long = len(search.best.expression.constants) > LAW_CONSTANTS
        promise = 1.0 if search.misfit else 0.4 if is_long else 0.04
        return 0.1 if is_blind else min(1.2 * search.round - 0.7, MOST) * promise

    def propose(self, search: Search) -> Iterable[Expression]:
        if not self.share(search) > 0:
            return ()
        self.owed += _odds_of_a_law(search)
        for_law = self.owed >= 0.5
        self.owed -= for_law
        if for_law not in self.lines:
            self.lines[for_law] = _Line(search, for_law)
        return self.lines[for_law].turn(search)


class _Line:
    """A series of populations. Each grows alone, meets its elders and the archive at a stall, and ends at the next."""

    def __init__(self, search: Search, for_law: bool) -> None:
        self.for_law, self.population, self.starts = for_law, Population(search.problem.constraints), 0
        self.elders: deque[Expression] = deque(maxlen=ELDERS)  # the score may not like them yet
        self._start(search)

    def _start(self, search: Search) -> None:
        """Every second population is twice as patient, every fourth four times, and so on."""
        self.starts += 1
        self.likelihood, self.merit, self.idle = search.scorer.likelihood, math.inf, 0
        self.patience = (LAW_PATIENCE if self.for_law else MODEL_PATIENCE) * (self.starts & -self.starts) ** 0.7
        self.has_met, self.met, self.met_in = self.starts == 1 and not self.for_law, set[bytes](), -1
        view = views.for_law(search, is_first=self.starts == 1) if self.for_law else views.for_model(search)
        self.population.start(view, search.rng)
        search.budget.screened += 5

    def turn(self, search: Search) -> list[Expression]:
        population, work = self.population, self.population.work
        effort, screened = work["effort"], work["screened"]
        if self.idle > self.patience and not self.has_met:
            self.has_met, self.idle = True, self.idle // 2
            self._recall(search)
        elif self.idle > self.patience or not (self.for_law or self.likelihood is search.scorer.likelihood):
            for rate in population.view.rate * np.array([1, 4]):
                if (member := population.best[np.argmin(population.merits(rate))])["size"]:
                    self.elders.append(population.written(member))
            self._start(search)
        if self.has_met:
            self._meet(search)
        population.breed(TURN * EVALUATION)
        search.budget.screened += max(1.0, (work["effort"] - effort) / EVALUATION)
        search.budget.bred += int(work["screened"] - screened)
        merit = population.merits(population.view.rate).min()
        self.idle += 1
        if merit < self.merit - GAIN * population.view.rate:
            self.merit, self.idle = merit, 0
        return self._handed_over(search)

    def _recall(self, search: Search) -> None:
        for index in search.rng.permutation(len(self.elders))[:RECALLED]:
            self.population.plant(self.elders[index])
            search.budget.screened += 1

    def _meet(self, search: Search) -> None:
        members = [search.best] if search.round == self.met_in else search.archive.front()
        self.met_in = search.round
        for member in members:
            if (form := member.expression.form) not in self.met:
                self.met.add(form)
                self.population.plant(member.expression)
                search.budget.screened += 1

    def _handed_over(self, search: Search) -> list[Expression]:
        """Scores one new member, and returns it to be polished if it does well.

        That is the cheapest exact one, or else the best at a rate that is drawn, so that the whole front has its turn.
        """
        population, best = self.population, self.population.best
        exact = np.flatnonzero(best["loss"] < population.exact_loss)[:1]
        rate = population.view.rate * RATES[search.rng.integers(len(RATES))]
        member = best[exact[0] if len(exact) else np.argmin(population.merits(rate))]
        if not member["is_new"] or (self.for_law and not len(exact) and not self.idle):  # it is still on its way
            return []
        member["is_new"] = 0
        before, formula = search.best, _without_needless_abs(population.written(member), search.X)
        found = search.score(formula, steps=30 if len(exact) else 6)
        search.budget.screened += len(formula) / 10
        self.met.add(found.expression.form)
        is_good = len(exact) or found.score < before.score + NEAR
        return [_without_needless_abs(found.expression, search.X)] if is_good else []


def _odds_of_a_law(search: Search) -> float:
    """Measured values have no exact one, but the search for one also finds a noisy law that has a pole."""
    return 0.85 if search.misfit and search.hopes_for_exact() else 0.2


def _without_needless_abs(formula: Expression, X: np.ndarray) -> Expression:
    for node in reversed(formula.nodes(op.ABS)):
        values = (operand := formula.subtree(node + 1))(X)
        if (values >= 0).all() or (values <= 0).all():
            formula = formula.replace(node, operand if values.max() > 0 else Expression.apply(op.NEG, operand))
    return formula


def warm_up() -> None:
    """Compiles its kernels."""
    evolve(memory.new_work(), np.zeros(RECORDS, memory.FORMULA), -1, 0.0)
