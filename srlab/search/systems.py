"""The search for a system of equations.

Each unknown equation in turn becomes a table, by the weak form about the best system so far, and the usual proposers
search that. What they find is judged by its trajectory. While a round gains, the next is short; otherwise it is longer.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations, count, islice

import numpy as np

from srlab.dynamics.judging import Judge, Judged
from srlab.dynamics.scatter import DRIFT, LEAST_DRIFT, LEAST_NOISE, NOISE
from srlab.dynamics.shooting import Shooting, Shot
from srlab.dynamics.system import System
from srlab.dynamics.weak import Weak
from srlab.expr.expression import Expression
from srlab.laws import Catalogue
from srlab.problem.problem import Constraint, Problem
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.likelihoods.parts import DEPARTURE
from srlab.scoring.rates import processes
from srlab.scoring.scorer import Scorer
from srlab.search.inner import weighted
from srlab.search.polish import polish
from srlab.search.proposers import Proposer
from srlab.search.proposers.local import LocalSearch
from srlab.search.proposers.processes import Processes, usual_terms
from srlab.search.schedule import Plan, Schedule
from srlab.search.state import Budget, Search

FIRST_VISIT, LONGEST_VISIT = 500, 8000  # evaluations
JUDGED, CARRIED, MIXED = 6, 25, 3  # of a table's best formulas
NEAR = 20.0  # nats from a table's best, within which a formula is worth a trajectory
DOUBTS = 0.15, 0.05, 0.015  # nats that a row may tell for an error e times lower; it tells 0.5 if the rest is right
GAIN, HOPELESS = 2.0, 25.0  # nats that count as progress; and behind the best, at which a fit is given up
DRIFT_DECADES = -3.5, 0.5  # of the odds against noise, in a round that takes a fresh look
PATIENCE, FULL = 6, 3  # rounds without progress; and one in so many asks every proposer
ATTEMPTS, DRIFTING_PATIENCE = 4, 2
TIE = 0.3  # constants that differ by less than this share are tried as one


class SystemSearch:
    def __init__(
        self,
        first: Shot,
        judge: Judge,
        constraints: tuple[Constraint, ...],
        laws: Catalogue | None,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self.judge, self.constraints, self.laws, self.budget, self.rng = judge, constraints, laws, budget, rng
        self.shooting, self.first = Shooting(first.track), judge(first)
        self.best = self.first  # of this attempt
        self.found = {first.system.form: self.best}
        self.fronts: dict[int, list[Expression]] = {place: [] for place in first.system.known.searched}
        self.elbows: dict[int, list[Expression]] = {}
        self.terms = usual_terms(np.hstack([first.path, first.track.inputs]))
        self._tried_from: dict[tuple[bytes, ...], float] = {}

    def run(self, proposers: Sequence[Callable[[], Proposer]]) -> None:
        """Equations can prop up each other's faults. So while the best system still drifts, it begins again."""
        for attempt in range(ATTEMPTS):
            self._climb(proposers, attempt)
            if self.budget.spent() or not _drifts(self.ranked()[0]):
                return
            self.best, self.fronts = self.first, {place: [] for place in self.fronts}
            self.elbows, self._tried_from = {}, {}

    def _climb(self, proposers: Sequence[Callable[[], Proposer]], attempt: int) -> None:
        quick: list[Callable[[], Proposer]] = [partial(Processes, self.terms), LocalSearch]
        idle = 0
        for turn in count(1):
            before, is_full = self.best.score, idle > 1 or (turn % FULL == 0 and not self.is_exact())
            plan = Plan([*quick, *proposers] if is_full else quick, screening=False, noise_model=False)
            work = min(FIRST_VISIT * 2 ** max(idle, 2 * is_full), LONGEST_VISIT)
            base = self._anew() if idle % 2 or (idle and _drifts(self.best)) or (attempt and turn == 1) else None
            for place in self.fronts:
                if self.budget.spent():
                    return
                self._visit(base or self.best.shot, place, plan, work, is_alone=turn % 2 == 1)
            self._mix()
            idle = 0 if self.best.score < before - GAIN else idle + 1
            if idle >= (1 if self.is_exact() else DRIFTING_PATIENCE + attempt if _drifts(self.best) else PATIENCE):
                return

    def is_exact(self) -> bool:
        levels = self.best.shot.scatter.levels
        return bool(levels[NOISE].max() < LEAST_NOISE and levels[DRIFT].max() < 3 * LEAST_DRIFT)

    def ranked(self) -> list[Judged]:
        return sorted(self.found.values(), key=lambda one: one.score)

    def leaders(self) -> list[Judged]:
        """The best, and the best of each size."""
        ranked = self.ranked()
        by_size = {one.shot.system.size: one for one in ranked[::-1]}
        return [one for place, one in enumerate(ranked) if place < CARRIED or by_size[one.shot.system.size] is one]

    def try_system(self, system: System, base: Shot) -> None:
        """Once; and again from a much better path, if it did not fit."""
        form, best = system.form, self.best.score
        if self.budget.spent() or best > self._tried_from.get(form, math.inf) - HOPELESS:
            return
        self._tried_from[form], price = best, self.judge.form(system) + len(system.values)

        def goes_on(hope: float) -> bool:
            return hope + price < best + HOPELESS

        with suppress(ArithmeticError):
            first = self.shooting.shot(system, base.path, base.scatter.opened())
            judged = self.judge(*self.shooting.fit(first, goes_on=goes_on))
            if judged.score < (self.found[form].score if form in self.found else math.inf):
                self.found[form] = judged
            self.best = min(self.best, judged, key=lambda one: one.score)
        self.budget.screened, self.shooting.work = self.budget.screened + self.shooting.work, 0.0
        self.budget.bred += 1

    def _visit(self, base: Shot, place: int, plan: Plan, work: float, is_alone: bool) -> None:
        weak, sides = Weak(self._apart(base, place) if is_alone else base, place), base.system.sides
        if not np.isfinite(weak.y).all():
            return
        data = weighted(weak.X, weak.y, weak.roots**2)
        prior, likelihoods = (
            self.judge.prior.beside(sides[:place] + sides[place + 1 :]),
            likelihoods_for(data, "constant", False),
        )
        problem = Problem(data, weak, likelihoods, prior, self.constraints, laws=self.laws)
        budget = Budget(self.budget.deadline, min(work, self.budget.max_evaluations - self.budget.evaluations))
        search = Search(Scorer(problem, likelihoods[0]), budget, self.rng)
        search.score_all([sides[place], *self.fronts[place]])
        for _ in Schedule(search, plan).run():
            pass
        search.budget = last = Budget(self.budget.deadline)
        for candidate in search.archive.ranked()[:2]:
            polish(search, candidate)
        self.budget.screened += budget.evaluations + last.evaluations
        archive, others = search.archive, partial(_with_side, base.system, place)
        self.fronts[place], front = archive.leaders(CARRIED), archive.front()
        rough = [(one.rss, one.expression) for one in front]
        self.elbows[place] = [search.shortlist(rough, share * len(weak.y), 1)[0] for share in DOUBTS] if front else []
        near = (one.expression for one in archive.ranked()[:CARRIED] if one.score < search.best.score + NEAR)
        fresh = islice((system for system in map(others, near) if system.form not in self._tried_from), JUDGED)
        for system in [*map(others, archive.leaders(1)), *fresh]:
            self.try_system(system, base)

    def _mix(self) -> None:
        """The equations' fronts together, and then with the constants of their common terms as one.

        A long formula may only make up for what another equation gets wrong, so the short ones are tried together too.
        """
        base, fronts = self.best.shot, {place: front[:MIXED] for place, front in self.fronts.items() if front}
        mixes = [dict(zip(self.elbows, sides)) for sides in zip(*self.elbows.values())]
        for turn in range(MIXED * len(fronts) - MIXED):
            mixes.append({place: own[self.rng.integers(len(own)) if turn else 0] for place, own in fronts.items()})
        for sides in mixes:
            self.try_system(base.system.with_sides(sides), base)
        done = None
        while done is not self.best:
            done = self.best
            for leader in self.ranked()[:MIXED]:
                for system in _tied(leader.shot.system):
                    self.try_system(system, leader.shot)

    def _apart(self, shot: Shot, place: int) -> Shot:
        """With the other observed states adrift, so that this equation is not asked to make up for theirs."""
        others = shot.track.seen.any(axis=0) & (np.arange(shot.path.shape[1]) != place)
        parts = shot.scatter.parts.copy()
        parts[DRIFT] += others * self.first.shot.scatter.parts[DRIFT]
        return shot.under(replace(shot.scatter, parts=parts))

    def _anew(self) -> Shot:
        """The best system under another scatter.

        With more drift, the path keeps closer to the cells. With less, noise that passed for drift is averaged out.
        """
        shot = self.best.shot
        other = shot.under(shot.scatter.shared_out(10 ** self.rng.uniform(*DRIFT_DECADES)))
        return other


def _drifts(judged: Judged) -> bool:
    return judged.shot.scatter.price(judged.shot.track) > DEPARTURE


def _with_side(system: System, place: int, side: Expression) -> System:
    return system.with_sides({place: side})


def _tied(system: System) -> Iterator[System]:
    every = [(place, one) for place in system.known.searched for one in processes(system.sides[place]) if one.constants]
    for (here, one), (there, other) in combinations(every, 2):
        if here != there and one.shape == other.shape and one.body.variables:
            side, ours = system.sides[there], np.abs(system.sides[here].values[one.constants][::-1])
            theirs = other.constants[::-1][: len(ours)]  # from the last, as only one may have a free coefficient
            is_near = np.isclose(np.abs(side.values[theirs]), ours[: len(theirs)], rtol=TIE, atol=0)
            values = side.values.copy()
            values[theirs] = np.where(is_near, np.copysign(ours[: len(theirs)], values[theirs]), values[theirs])
            yield system.with_sides({there: Expression(side.codes, values)})
