"""A search in progress: a scorer, the archive that it fills, and the budget that it draws on."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit
from srlab.problem.problem import Likelihood, Problem
from srlab.scoring.scorer import STEPS, Candidate, Ranked, Scorer, is_long, trials
from srlab.search.archive import Archive
from srlab.search.seen import Seen

T = TypeVar("T")

CARRIED_OVER = 30  # forms that are fitted again when the weights change, beside the front
WITNESSES, FEW_CONSTANTS = 5, 4
TRIAL_COST, MOST_TRIALS = 2, 100  # in fits; the forms whose trials are remembered
LONG_COST, LONG_ROUNDS = 10, 3  # a long formula's trials cost so many times more, and are made once in so many rounds
HABIT = 1.0  # nats that another likelihood must gain, since a change sets the proposers back
WORST, ECHO = 10, 0.1  # rows that are looked at; the share of one's miss that counts as the same in a neighbour
NEAR_EXACT, HOPEFUL = 0.997, 3  # R2; the first so many rounds, and then one in so many
REALIGNED = 0.5  # of the best error
DIGITS_COST, NEAR_ONE = 5.0, 0.1  # of a constant, until its real precision is known; unless it may well be 1 or -1


@dataclass
class Budget:
    """Work is counted and never timed, so that a seed and a budget repeat."""

    deadline: float = math.inf  # on the clock of time.monotonic
    max_evaluations: float = math.inf
    fitted: int = 0  # formulas
    screened: float = 0.0  # other work, as the number of fits that cost as much
    bred: int = 0  # formulas that such work scored roughly; only for the reported speed
    is_home: bool = True  # and not that of another island

    @property
    def evaluations(self) -> float:
        return self.fitted + self.screened

    @property
    def formulas(self) -> int:
        return self.fitted + self.bred

    def add(self, other: Budget) -> None:
        """Its work, as if it had been done here."""
        self.fitted += other.fitted
        self.screened += other.screened
        self.bred += other.bred

    def spent(self) -> bool:
        return self.evaluations >= self.max_evaluations or time.monotonic() >= self.deadline


class Search:
    """What a proposer sees. A constant is always in the archive, so there is always an answer."""

    def __init__(self, scorer: Scorer, budget: Budget, rng: np.random.Generator) -> None:
        self.problem, self.data, self.budget, self.rng = scorer.problem, scorer.problem.data, budget, rng
        self.X, self.y = self.data.X, self.data.y
        self.columns = tuple(np.flatnonzero(np.ptp(self.X, axis=0)).tolist())  # those worth searching now
        self.round, self.misfit = 0, True  # whether the best formula left something to explain as the round began
        self.shared: dict[str, Any] = {}  # what proposers build for each other
        self.earlier: list[Expression] = []  # the answer of a search that this one continues
        self._trials: dict[bytes, list[Ranked]] = {}  # of the forms that were tried under every likelihood
        self._done = Seen()
        self._aligned_at = math.inf
        self._restart(scorer, [])

    @property
    def best(self) -> Candidate:
        return self.archive.best

    def run(self, work: Callable[[Search], None]) -> None:
        work(self)

    def alike(self) -> Callable[[Budget, np.random.Generator], Search]:
        """Makes an empty search that keeps what this one keeps now. It can be sent to another process."""
        return partial(Search, Scorer(self.problem, self.scorer.likelihood, self.scorer.guide))

    def detached(self) -> Self:
        """A copy in which formulas can be scored with no effect on how this one goes on."""
        other = detached(self)
        other.problem = with_own_memory(self.problem)
        other.scorer, other.archive = (
            Scorer(other.problem, self.scorer.likelihood, self.scorer.guide),
            detached(self.archive),
        )
        other.budget, other.rng, other._done = copy(self.budget), deepcopy(self.rng), Seen()
        return other

    def score(self, formula: Expression, steps: int = STEPS) -> Candidate:
        """Fits the formula's canonical form, and keeps it."""
        self.budget.fitted += 1
        best, candidate = self.best, self.keep(self.scorer.candidate(formula, steps, self.best.score))
        if self.best is not best:
            self._align()
        return candidate

    def keep(self, candidate: Candidate) -> Candidate:
        self.archive.add(candidate)
        return candidate

    def score_all(self, formulas: Iterable[Expression], steps: int = STEPS) -> list[Candidate]:
        """As many as the budget allows."""
        found = []
        for formula in formulas:
            if self.budget.spent():
                break
            found.append(self.score(formula, steps))
        return found

    def linearised(self, formula: Expression) -> Fit:
        self.budget.fitted += 1
        return self.scorer.fit(formula, 0)

    def price(self, formula: Expression) -> float:
        """A quick guess at all of the score but the residuals."""
        digits = sum(abs(abs(value) - 1) > NEAR_ONE for value in formula.constants.tolist())
        return self.problem.prior.form(formula, self.X.shape[1]) + DIGITS_COST * digits

    def shortlist(self, rough: Iterable[tuple[float, Expression]], evidence: float, count: int) -> list[Expression]:
        """The best of these errors and formulas, at `evidence` nats for an error that is e times lower.

        Those of equal error are one function in other words, and count once.
        """
        merits: dict[float, tuple[float, Expression]] = {}
        for rss, formula in rough:
            error = round(math.log(rss + self.scorer.exact_rss), 4)
            if (merit := evidence * error + self.price(formula)) < merits.get(error, (math.inf,))[0]:
                merits[error] = merit, formula
        return [formula for _, formula in sorted(merits.values(), key=lambda pair: pair[0])[:count]]

    def first_time(self, *task: Hashable) -> bool:
        """For what is worth doing once, and again under another likelihood."""
        return self._done.add((task, id(self.scorer.likelihood)))

    def first_at_home(self, *task: Hashable) -> bool:
        """For what would come out the same on every island. The others are sent what it finds."""
        return self.budget.is_home and self.first_time(*task)

    def is_exact(self) -> bool:
        return self.best.rss <= self.scorer.exact_rss

    def hopes_for_exact(self) -> bool:
        """Any derived target has many digits. So while much is left unexplained, only some rounds go by them."""
        is_near = self.data.r_squared(self.best.expression(self.X)) > NEAR_EXACT
        return self.problem.data.looks_computed and (is_near or self.round < HOPEFUL or self.round % HOPEFUL == 0)

    def is_over(self) -> bool:
        """With many constants, as in a ratio of polynomials, an exact fit may still only imitate the law."""
        return (self.is_exact() and len(self.best.expression.constants) <= FEW_CONSTANTS) or self.budget.spent()

    def reconsider_noise(self) -> bool:
        """Moves to the likelihood that scores best, or renews the weights if they have changed."""
        now = self.scorer.likelihood
        if (self.is_exact() and not now.robust) or (self.scorer.is_squares and len(self.problem.likelihoods) == 1):
            return False
        if is_long(self.best.expression) and self.round % LONG_ROUNDS != 2 and not self.budget.spent():
            return False
        # The best formula may have bent to the rows that count too much, and then only a simpler one shows that.
        found: list[Ranked] = []
        if len(self._trials) > MOST_TRIALS:
            self._trials.clear()
        for member in dict.fromkeys([self.best, *self.archive.front()[:WITNESSES]]):
            if (form := member.expression.form) not in self._trials or member is self.best:
                likelihoods, bar = (
                    self._admitted(member.expression),
                    min((one.score for one in found), default=math.inf),
                )
                self._trials[form] = list(trials(self.problem, member.expression, likelihoods, bar))
                self.budget.screened += TRIAL_COST * len(likelihoods) * (LONG_COST if is_long(member.expression) else 1)
            found += self._trials[form]
        best = min(found, key=lambda one: one.score - HABIT * (one.scorer.likelihood is now)).scorer
        if best.likelihood is now and not np.abs(np.log(best.weights / self.weights)).mean() > 0.1:
            return False
        self.adopt(best)
        return True

    def _admitted(self, formula: Expression) -> Sequence[Likelihood]:
        """A law that is not yet found must not be explained away, so some likelihoods wait for the final choice.

        Its misfit looks like drift. It can look like outliers too, but then their neighbours are off the same way.
        """
        every, now = self.problem.likelihoods, self.scorer.likelihood
        independent = [one for one in every if not one.columns] or every
        if every[0].robust or not any(one.robust for one in independent):
            return independent
        misses = self.problem.data.y - self.problem.predict(formula)
        misses *= np.sqrt(self.problem.weights(now.plainer or now, formula))
        is_smooth = _are_echoed(misses, self.X[:, formula.variables or self.columns[:WORST]])
        return [one for one in independent if not (is_smooth and one.robust)]

    def adopt(self, other: Scorer) -> None:
        """Takes over the likelihood and the guide of a scorer, which may be one for more rows."""
        self._restart(
            Scorer(self.problem, other.likelihood, other.guide),
            [*filter(None, [other.guide]), *self.archive.leaders(CARRIED_OVER)],
        )

    def _align(self) -> None:
        """Proposers see the table aligned with the best formula. Once that has changed much, they look again."""
        if (data := self.problem.structure.aligned(self.best.expression, self.problem.data)) is not self.data:
            self.data, self.y = data, data.y
            if self.best.rss < REALIGNED * self._aligned_at:
                self._aligned_at, self._done = self.best.rss, Seen()

    def _restart(self, scorer: Scorer, formulas: Iterable[Expression]) -> None:
        self.scorer, self.weights = scorer, scorer.weights
        self.archive = Archive(scorer.exact_rss, len(self.y))
        self.polished = Seen()
        for formula in (self.best.expression, *formulas):
            self.score(formula, steps=10)


def with_own_memory(problem: Problem) -> Problem:
    """In groups, the structure remembers its fits, and starts the next from them."""
    return replace(problem, structure=detached(problem.structure))


def detached(original: T) -> T:
    """A copy with containers of its own."""
    other = copy(original)
    vars(other).update({name: copy(one) for name, one in vars(original).items() if isinstance(one, dict | set | list)})
    return other


def _are_echoed(misses: np.ndarray, X: np.ndarray) -> bool:
    """Whether the nearest neighbours of the worst rows often miss in the same direction."""
    sizes, ranks = np.abs(misses), X.argsort(axis=0).argsort(axis=0)
    worst = np.argsort(-sizes)[: min(WORST, max(1, np.count_nonzero(sizes > sizes.max() / 3)))]
    apart = (ranks[worst, None] - ranks) ** 2.0
    apart[np.arange(len(worst)), worst] = math.inf
    nearest = np.column_stack([apart.sum(axis=2).argmin(axis=1), apart.argmin(axis=1)])  # overall, and in each column
    echoes = np.mean(misses[nearest] * np.sign(misses[worst, None]) > ECHO * sizes[worst, None], axis=0)
    return bool(echoes[0] > 1 / 3 or (len(worst) > 2 and echoes.max() > 2 / 3))
