"""What a search gives out while it runs: how it stands, and now and then a model, for the case that it is killed."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from srlab.errors import InputError
from srlab.methods import Effort, Status
from srlab.methods.searching import SECONDS_PER_ROW, draft
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Candidate
from srlab.search.state import Search

if TYPE_CHECKING:
    from srlab.search.islands import Islands

STATUS_SECONDS = 0.5  # at most between two, and a new best formula is told at once
SOONEST, LATEST, AGE_SHARE = 1.0, 30.0, 0.5  # seconds between drafts; as a share of the search's age
DRAFTS_SHARE = 0.05  # of the time, which a large table's drafts would else take more of


class Watch:
    """It changes nothing in the search, so it may go by the clock."""

    def __init__(self, problem: Problem, effort: Effort, islands: "Islands | None") -> None:
        self.problem, self.effort, self.islands = problem, effort, islands
        self.start = self.told_at = time.monotonic()
        self.told: Candidate | None = None
        self.drafted: list[Candidate] = []
        self.draft_seconds = SECONDS_PER_ROW * len(problem.data.y)
        self.draft_at = self.start + SOONEST + 5 * self.draft_seconds

    def look(self, search: Search) -> None:
        now, (progress, keep) = time.monotonic(), (self.effort.progress, self.effort.keep)
        if progress and (search.best is not self.told or now > self.told_at + STATUS_SECONDS):
            self.told, self.told_at = search.best, now
            progress(self._status(search, now))
        if keep and self.draft_at < now < search.budget.deadline - 2 * self.draft_seconds:
            if (front := search.archive.front()) != self.drafted:
                with suppress(InputError):  # nothing meets the options yet
                    keep(draft(search, self.problem, self.effort))
                self.drafted, self.draft_seconds = front, time.monotonic() - now
            gap = min(max(SOONEST, AGE_SHARE * (now - self.start)), LATEST)
            self.draft_at = now + max(gap, self.draft_seconds / DRAFTS_SHARE)

    def _status(self, search: Search, now: float) -> Status:
        best, problem, islands = search.best.expression, search.problem, self.islands
        formulas = search.budget.formulas + (islands.spent.formulas if islands else 0)
        r2 = problem.data.r_squared(problem.predict(best))
        return Status(now - self.start, formulas, best, r2, len(islands.losses) if islands else 0)
