"""A search for a formula that meets the requirements.

It begins free of them, since the way to a good formula leads through many that break one, and since their cost is
measured against the best of those. If the best meets them, that is all. If not, a second part keeps only fits that do.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.boundary import hold, meets
from srlab.fitting.conditions import family_of
from srlab.problem.requirement import Requirement
from srlab.scoring.choice import rank
from srlab.scoring.scorer import Candidate, Ranked, Scorer, by_score
from srlab.search.archive import Archive
from srlab.search.catalogue import fill, joined
from srlab.search.polish import polish
from srlab.search.seen import Seen
from srlab.search.state import Budget, Search

FREE_SHARE, SHARE = 0.65, 0.92  # of the budget; the rest of the time is for the proofs
NEAR = 6.0  # nats behind the best; a formula that is farther is checked only if it ends on the front
SIFTED = 150  # of the free part's formulas are checked,
MENDED, FEW = 20, 3  # and so many may be refitted, beside the front; the second, whatever the budget
SIFTING = 0.5  # the share of what is left of it that those fits may take
FRONT_ROUNDS = 3
NEVER = math.inf, math.inf
CHECK_COST, MEND_COST = 5, 50  # in fits
AS_GOOD = 1 - 1e-9  # an R2 that leaves nothing to look for


class ConstrainedSearch(Search):
    rival: Ranked | None = None  # the free part's best, once that part is over
    is_met = True  # by that
    _turn = NEVER  # the time and the evaluations past which it goes on only while its best meets them
    _judged: Candidate | None = None
    _held: Seen  # in the second part, the formulas that have been checked

    def run(self, work: Callable[[Search], None]) -> None:
        budget, now, deadline = self.budget, time.monotonic(), self.budget.deadline
        self._turn = now + FREE_SHARE * (deadline - now), FREE_SHARE * budget.max_evaluations
        budget.deadline = now + SHARE * (deadline - now)
        limits = budget.deadline, budget.max_evaluations  # `keep` may cut them short, to end the free part
        try:
            work(self)
        finally:  # there is an answer after Ctrl-C too
            budget.deadline, budget.max_evaluations = limits
            was_exact, self._turn = self.is_exact(), NEVER
            self._tighten()
        is_as_good = was_exact and self.problem.data.r_squared(self.problem.predict(self.best.expression)) > AS_GOOD
        if not (self.is_met or is_as_good) and self.best.score < math.inf:
            self._done, self.round = Seen(), 0
            polish(self, self.best)
            work(self)
        for _ in range(FRONT_ROUNDS):
            for member in self.archive.front():
                if member.expression not in self._held:
                    self.archive.forms.pop(member.expression.form, None)
                    self.archive.add(self._hold(member, len(self.y) * (time.monotonic() < deadline)))

    def alike(self) -> Callable[[Budget, np.random.Generator], Search]:
        """Another island takes part in one part only, so that the sifting between them is paid for once."""
        scorer = Scorer(self.problem, self.scorer.likelihood, self.scorer.guide)
        return partial(_holding, scorer) if self.rival else super().alike()

    def detached(self) -> Self:
        other = super().detached()
        other._held = Seen()
        return other

    def keep(self, candidate: Candidate, may_refit: bool = True) -> Candidate:
        """In the second part: as it meets the requirements, or else a variant that does so by its form."""
        if not self.rival:
            kept, budget = super().keep(candidate), self.budget
            if self._is_past(self._turn) and not self._judge():
                budget.deadline, budget.max_evaluations = self._turn  # which ends all searches that share it
            return kept
        if (lead := self.best.score - candidate.score) > -NEAR:
            free, candidate = candidate, self._hold(candidate, lead + NEAR if may_refit else 0.0)
            if candidate is not free and may_refit and lead > -NEAR / 2:
                found = super().keep(candidate), *self._variants(free.expression, self.problem.requirements)
                return min(found, key=by_score)
        return super().keep(candidate)

    def _is_past(self, limits: tuple[float, float]) -> bool:
        return time.monotonic() > limits[0] or self.budget.evaluations > limits[1]

    def _judge(self) -> bool:
        if self._judged is not self.best:
            self._judged, self.is_met = self.best, meets(self.problem, self.best.expression)
        return self.is_met

    def _tighten(self) -> None:
        if not self._judge() and len(self.problem.likelihoods) > 1:
            self._settle_noise()
        free = self.archive
        self._begin_holding()
        ranked, now, spent = free.ranked(), time.monotonic(), self.budget.evaluations
        until = now + SIFTING * (self.budget.deadline - now), spent + SIFTING * (self.budget.max_evaluations - spent)
        first = [*ranked[:FEW], *([] if self.is_met else free.front()), *ranked[FEW:MENDED]]
        for place, candidate in enumerate([*first, *ranked[MENDED:]]):
            may_refit = place < FEW or (
                place < len(first) and (self.best.score == math.inf or not self._is_past(until))
            )
            if place < SIFTED or candidate.score > self.best.score + NEAR:
                self.keep(candidate, may_refit)
        # Whatever the data say, a low polynomial can be made to meet most requirements.
        columns = sorted({column for requirement in self.problem.requirements for column in requirement.columns})
        for degree in range(0 if self.is_met else 4):
            terms = (fill("u*v**w", 1.0, Expression.variable(c), power + 1) for c in columns for power in range(degree))
            self.score(joined(op.ADD, [*terms, Expression.constant(1.0)]))

    def _begin_holding(self) -> None:
        self.rival = Ranked(self.best.score, self.best.expression, self.scorer)
        self.archive, self.polished, self._held = Archive(self.archive.exact_rss, len(self.y)), Seen(), Seen()

    def _settle_noise(self) -> None:
        """The best of all formulas judges it, or what the requirements cost would pass for drift or outliers."""
        best = rank(self.problem, [self.best.expression])[0].scorer
        self.problem = replace(self.problem, likelihoods=(best.likelihood,))
        self._trials.clear()
        if best.likelihood is self.scorer.likelihood:
            self.scorer = Scorer(self.problem, best.likelihood, self.scorer.guide)
        else:
            self.adopt(best)

    def _hold(self, candidate: Candidate, allowance: float) -> Candidate:
        """Only the best is checked thoroughly."""
        for thorough in False, True:
            if thorough and not candidate.score < self.best.score:
                break
            formula, faults = hold(self.problem, self.scorer.likelihood, candidate.expression, thorough, allowance)
            self.budget.screened += (MEND_COST if faults and allowance else CHECK_COST) * (1 + 2 * thorough)
            if formula is None:
                return candidate._replace(score=math.inf, rss=math.inf)
            if faults and len(shorter := self.problem.layout.canonical(formula)) < len(formula):  # a term became zero
                found = self.scorer.candidate(shorter)
                if found.score < math.inf and len(found.expression) < len(formula):
                    return self._hold(found, allowance)
            if faults:
                fitted = self.scorer.fit(formula, None)
                candidate = Candidate(self.scorer.score(fitted), fitted.rss, formula)
        self._held.add(candidate.expression)
        return candidate

    def _variants(self, formula: Expression, requirements: Sequence[Requirement]) -> list[Candidate]:
        """For the first of these that it breaks, and that has any. The best variant is then varied for the others."""
        if not (requirements and self.first_time("variants", formula.form, len(requirements))):
            return []
        (first, *others), found = requirements, list[Candidate]()
        variants = self.problem.layout.varied(formula, first.variants)
        if not (variants and first.check(family_of(self.problem, formula), thorough=False).fault):
            return self._variants(formula, others)
        self.budget.fitted += len(variants)
        for place, free in enumerate(sorted(map(self.scorer.candidate, variants), key=by_score)):
            if (lead := self.best.score - free.score) > -NEAR:
                found.append(held := super().keep(self._hold(free, 0.0 if place else lead + NEAR)))
                found += self._variants(free.expression, others) if held is not free and not place else []
        return found


def _holding(scorer: Scorer, budget: Budget, rng: np.random.Generator) -> Search:
    search = ConstrainedSearch(scorer, budget, rng)
    search._begin_holding()
    return search
