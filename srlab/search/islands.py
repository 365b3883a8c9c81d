"""More cores: searches in other processes, each with a seed of its own, that exchange their best formulas.

The caller's search is the home island. It writes to all the others, and they only to it. Each writes at the same
counted points of its own work. Under a budget of evaluations, each there also reads the letters of the point before,
and no others. So a run repeats whatever the islands' speeds, and yet they seldom wait for each other. Under a time
limit alone, a letter is read when it comes.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.expr.varying import Varying
from srlab.scoring.scorer import Candidate
from srlab.search.conversions import scheduled
from srlab.search.jobs import Channel, Launch, Link, Lost
from srlab.search.schedule import Plan
from srlab.search.seen import Seen
from srlab.search.state import Budget, Search

SENT = 10  # best formulas, beside the front
SHORTEST, LONGEST, GAP_SHARE = 400, 5000, 0.1  # evaluations between letters; as a share of those so far
FOR_EACH_ISLAND = 100  # evaluations between letters at least, or home would do nothing but read
FIRST_ROUND = 6  # home does the work of the early rounds, which is much the same under any seed
GRACE = 0.2  # seconds past the deadline for the last letters
LAST_WORDS, NEAR = 3, 9.0  # past the budget, so many of a letter's best are taken in, if within so many nats
BETTER = 0.5  # nats, by which a fit must beat that of the same form to be taken in


class Letter(NamedTuple):
    news: list[Candidate]  # the best first
    spent: Budget  # by its sender so far
    is_last: bool


@dataclass
class _Island:
    """Another one, as seen from this."""

    link: Link
    spent: Budget = field(default_factory=Budget)
    letters: int = 0  # that were read
    has_ended: bool = False
    loss: str = ""  # the cause


class _Post:
    """One island's side of the exchange."""

    def __init__(self, search: Search, others: list[_Island], count: int) -> None:
        self.search, self.others = search, others
        self.is_counted = search.budget.max_evaluations < math.inf
        self.shortest = max(SHORTEST, FOR_EACH_ISLAND * count)
        self.written, self.told = 0, Seen()
        self.start, self.due = search.budget.evaluations, float(self.shortest)

    def exchange(self) -> None:
        """To be called after each piece of work."""
        budget = self.search.budget
        if budget.evaluations - self.start >= self.due and not budget.spent():
            self.due += max(self.shortest, min(GAP_SHARE * self.due, LONGEST))
            self._write(is_last=False)
        for other in self.others:
            if not self.is_counted:
                while self._read(other, 0.0):
                    pass
            elif other.letters < self.written - 1 and not other.has_ended:
                self._expect(other)

    def end(self) -> None:
        self._write(is_last=True)

    def collect(self) -> None:
        """All that the others write until they have read the last letter."""
        until = (self.search.budget.deadline if self.is_counted else time.monotonic()) + GRACE
        for other in self.others:
            while self._read(other, until - time.monotonic()):
                pass

    def _write(self, is_last: bool) -> None:
        archive, budget = self.search.archive, self.search.budget
        leaders = (archive.forms[formula.form] for formula in archive.leaders(SENT))
        news = [one for one in leaders if self.told.add((one.expression.form, round(one.score)))]
        self.written += 1
        for other in self.others:
            if not other.has_ended:
                other.link.send(Letter(news, copy(budget), is_last))

    def _expect(self, other: _Island) -> None:
        """If there is a time limit too, an island that hangs must not take all of home's."""
        budget = self.search.budget
        seconds = (budget.deadline - time.monotonic()) * (0.5 if budget.is_home else 1.0) + GRACE
        if not (self._read(other, seconds) or other.has_ended or budget.spent()):
            other.has_ended, other.loss = True, "it did not answer in time"

    def _read(self, other: _Island, seconds: float) -> bool:
        """Whether there was a letter."""
        try:
            letter = None if other.has_ended else other.link.receive(seconds)
        except Lost as lost:
            letter, other.has_ended, other.loss = None, True, str(lost)
        if letter:
            other.letters, other.spent, other.has_ended = other.letters + 1, letter.spent, letter.is_last
            _take_in(self.search, letter.news)
        return bool(letter)


def _take_in(search: Search, news: Sequence[Candidate]) -> None:
    """They are scored anew, since the sender may have had other weights."""
    for place, (score, _, formula) in enumerate(news):
        if search.budget.spent() and (place >= LAST_WORDS or score > search.best.score + NEAR):
            break
        own = search.archive.forms.get(formula.form)
        if own is None or score < own.score - BETTER:
            # From each group's own constants, which the edits of a fitted formula inherit.
            search.score(search.scorer.fit(formula, 3).expression if isinstance(formula, Varying) else formula, steps=3)


class Islands:
    """Those beside home. At the start of each part of a search, they and home share what is left of `evaluations`."""

    def __init__(self, launches: Sequence[Launch], plan: Plan, evaluations: float) -> None:
        self.launches, self.plan, self.evaluations = launches, plan, evaluations
        self.parts: list[list[_Island]] = [[] for _ in launches]  # a search with requirements has two

    @property
    def spent(self) -> Budget:
        total = Budget()
        for part in chain(*self.parts):
            total.add(part.spent)
        return total

    @property
    def losses(self) -> list[str]:
        return [part.loss for part in chain(*self.parts) if part.loss]

    def beside(self, search: Search, steps: Iterator[None]) -> Generator[None, None, None]:
        """Home's `steps`, while the others run. Those that still do at the end are killed."""
        with ExitStack() as stack:
            channels = [(parts, stack.enter_context(launch(job))) for parts, launch, job in self._jobs(search)]
            for parts, channel in channels:  # no thread starts before the last fork
                parts.append(_Island(Link(channel)))
                stack.callback(parts[-1].link.close, 0.0)
            post = _Post(search, [parts[-1] for parts, _ in channels], len(self.launches))
            for _ in steps:
                post.exchange()
                yield
            if not search.is_exact():
                post.end()
                post.collect()
                for other in post.others:
                    if not (other.letters or other.loss) and time.monotonic() > search.budget.deadline:
                        other.loss = "it had not begun when the time was up"

    def _jobs(self, search: Search) -> Iterator[tuple[list[_Island], Launch, Callable[[Channel], None]]]:
        budget, starts, count = search.budget, search.archive.leaders(SENT), len(self.launches)
        evaluations = (self.evaluations - budget.evaluations - self.spent.evaluations) / (count + 1)
        budget.max_evaluations = budget.evaluations + evaluations
        for parts, launch, rng in zip(self.parts, self.launches, search.rng.spawn(count)):
            if not (budget.spent() or any(part.loss for part in parts)):
                task = search.alike(), rng, starts, budget.deadline - time.monotonic(), evaluations
                yield parts, launch, partial(_search_abroad, task, self.plan, count)


def _search_abroad(task: tuple, plan: Plan, count: int, channel: Channel) -> None:
    make, rng, starts, seconds, evaluations = task  # seconds, since another machine has another clock
    home = _Island(Link(channel))
    try:
        with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
            search = make(Budget(time.monotonic() + seconds, evaluations, is_home=False), rng)
            search.score_all(starts)
            search.round = FIRST_ROUND
            post = _Post(search, [home], count)
            for _ in _tirelessly(search, plan):
                post.exchange()
                if home.has_ended:
                    break
            home.has_ended = False  # it waits for this letter
            post.end()
    except Exception as error:
        home.link.send(Lost(f"{type(error).__name__}: {error}"))
    finally:
        home.link.close(math.inf)


def _tirelessly(search: Search, plan: Plan) -> Iterator[None]:
    """Only home gives up, since it may yet send something to go on from."""
    while not search.is_over():
        yield from scheduled(search, plan)
        search.budget.screened += 1  # so that a budget ends even with nothing to search
        yield
