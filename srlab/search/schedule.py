"""Whose turn it is, and when to stop.

A search goes in rounds. Each begins by choosing the likelihood and the columns, and then shares a fixed amount of
counted work among the proposers, by their own shares and by what they have lately gained on this table. One whose
turns are longer than its share sits some rounds out.

While the formula's misfit dwarfs the noise, a hundred rows rank candidates as well as a thousand, and several times as
fast. So proposers that can do so work on a coarse sample then.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.scoring.scorer import Scorer, by_score
from srlab.search.columns import MAX_SEARCHED, Screen, SecondScreen
from srlab.search.polish import polish
from srlab.search.proposers import Proposer
from srlab.search.state import Budget, Search

ROUND_WORK = 1400  # evaluations
EARNED_SHARE, MEMORY = 0.6, 0.6  # what goes by gains, if the shares are 1; the part of a gain that outlasts a round
FREE_ROUNDS, LONGEST_WAIT = 2, 3.5  # rounds in which each has a turn however long that is; and without one
COARSE_ROWS = 128
STRICT_ROUNDS = 3  # for the strong columns, before a look at the doubtful ones
NEAR_THE_BEST = 60  # nats
# Fits without a gain before noise-like residuals are final, for each squared nat of the best form: a long form has
# many more rivals than a short one.
PATIENCE, PLAIN_FORM = 20, 12
HIDDEN = 400  # rows for each column that it takes to show a misfit as large as the target's spread


@dataclass(frozen=True)
class Plan:
    proposers: Sequence[Callable[[], Proposer]]  # in the order of their turns
    screening: bool = True
    noise_model: bool = True
    gate: SecondScreen | None = None


@dataclass
class _Account:
    proposer: Proposer
    on_sample: Proposer | None  # its twin for the coarse rows
    earned: float = 0.0
    debt: float = 0.0  # work past its allowance, which it pays off by sitting out


class Schedule:
    def __init__(self, search: Search, plan: Plan) -> None:
        self.search, self.plan, self.screen = search, plan, Screen(search, plan.gate)
        self.sample: Search | None = None
        self.accounts = [_Account(one := make(), make() if one.coarse else None) for make in plan.proposers]

    def run(self) -> Iterator[None]:
        """Yields after each small piece of work, and leaves its findings in the search's archive."""
        search, budget = self.search, self.search.budget
        if not (np.ptp(search.y) and search.columns):
            return
        judged, give_up_at = (b"", 0), math.inf  # the best form, and the likelihood
        for _ in self._rounds():
            if (search.best.expression.form, id(search.scorer.likelihood)) != judged:
                give_up_at = math.inf
                if search.is_exact() or not self.screen.has_misfit():
                    if search.is_exact() and self.plan.noise_model:  # a fit that is exact may pass through outliers
                        search.reconsider_noise()
                    patience = _patience(search, polish(search, search.best).expression)
                    give_up_at = _waited(budget) + (2 * ROUND_WORK if search.is_exact() else patience)
                judged = search.best.expression.form, id(search.scorer.likelihood)
            yield
            if search.is_over() or _waited(budget) > give_up_at:
                break
        if self.plan.noise_model:  # the last word on the noise goes to the last formula
            search.reconsider_noise()

    def _rounds(self) -> Iterator[None]:
        search, first = self.search, self.search.round
        yield
        for search.round in count(first):
            if search.round:
                self._prepare()
            coarse = len(search.y) > 2 * COARSE_ROWS and search.round > 0
            coarse = coarse and (search.round % 3 == 1 or self.screen.has_clear_misfit())
            turns = self._allowances([a for a in self.accounts if a.proposer.first_round <= search.round])
            if rough := [turn for turn in turns if coarse and turn[0].on_sample]:
                self._on_sample(rough)
                yield
            for account, allowance in turns:
                if not (coarse and account.on_sample):
                    yield from _turns(search, account.proposer, account, allowance)
            search.budget.screened += 1  # so that a budget ends even with no proposer
            yield

    def _prepare(self) -> None:
        search = self.search
        if self.plan.noise_model and search.reconsider_noise() and self.sample:
            self.sample.adopt(search.scorer)
        lenient, every = search.round > STRICT_ROUNDS, tuple(self.screen.varying[: 2 * MAX_SEARCHED].tolist())
        search.columns = self.screen.columns(lenient) if self.plan.screening else every
        needed = {c for one in search.problem.requirements for c in one.columns if c in self.screen.varying}
        search.columns = tuple(sorted({*search.columns, *needed})) if needed else search.columns
        search.misfit = not search.is_exact() and self.screen.has_misfit()

    def _allowances(self, accounts: list[_Account]) -> list[tuple[_Account, float]]:
        earned = np.array([account.earned for account in accounts])
        shares = np.array([account.proposer.share(self.search) for account in accounts])
        shares = shares / max(shares.sum(), 1.0)
        shares = shares + EARNED_SHARE * (shares > 0) * earned / (earned.sum() + 1)
        turns = []
        for account, allowance in zip(accounts, ROUND_WORK * shares / max(shares.sum(), 1.0), strict=True):
            account.earned *= MEMORY
            debt = np.clip(account.debt, 0, LONGEST_WAIT * allowance * (self.search.round > FREE_ROUNDS))
            account.debt = debt - allowance
            if account.debt <= 0:
                turns.append((account, -account.debt))
        return turns

    def _on_sample(self, turns: list[tuple[_Account, float]]) -> None:
        """Starts from what the whole search knows, and hands back what it finds."""
        search, scorer = self.search, self.search.scorer
        if self.sample is None:
            problem = search.problem.on_rows(np.sort(search.data.some_rows(COARSE_ROWS, search.rng)))
            self.sample = Search(Scorer(problem, scorer.likelihood, scorer.guide), search.budget, search.rng)
        sample = self.sample
        sample.columns, sample.round = search.columns, search.round
        sample.score_all(search.archive.leaders(3))
        for account, allowance in turns:
            for _ in _turns(sample, account.on_sample or account.proposer, account, allowance):
                if sample.is_over():
                    break
            if sample.is_over():
                break
        search.score((polish(sample, sample.best) if sample.is_exact() else sample.best).expression)
        if not search.is_exact():
            search.score_all(found for found in sample.archive.leaders(5) if found.form not in search.archive.forms)


def _waited(budget: Budget) -> float:
    """Screening is less likely than a fit to turn up a rival, and counts for half."""
    return budget.fitted + budget.screened / 2


def _patience(search: Search, best: Expression) -> float:
    """On few rows even a large misfit looks like noise, so the wait grows with what is left unexplained."""
    left = math.sqrt(min(1.0, max(0.0, 1 - search.problem.data.r_squared(search.problem.predict(best)))))
    doubt = 1 + HIDDEN * left * len(search.columns) / len(search.y)
    return PATIENCE * max(PLAIN_FORM, search.price(best)) ** 2 * doubt


def _turns(search: Search, proposer: Proposer, account: _Account, allowance: float) -> Iterator[None]:
    """Until the allowance is spent, or the proposer has nothing to do."""
    budget = search.budget
    while True:
        before, best = budget.evaluations, search.best.score
        written = proposer.propose(search)
        formulas = (parse(one, search.data.symbols) if isinstance(one, str) else one for one in written)
        for candidate in sorted(search.score_all(formulas), key=by_score)[: proposer.polished]:
            if candidate.score < search.best.score + NEAR_THE_BEST:
                polish(search, candidate)
        account.earned += math.log1p(best - search.best.score) if search.best.score < best < math.inf else 0.0
        work = budget.evaluations - before
        allowance, account.debt = allowance - work, account.debt + work
        if work:
            yield
        if not work or allowance < work / 2:
            return
