"""From a series, and what the user knows of it, to its differential equations."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.dynamics.finalists import Finalist, finalists
from srlab.dynamics.flow import rates_at
from srlab.dynamics.scatter import SHAPES
from srlab.dynamics.shooting import Shooting
from srlab.dynamics.weak import Weak
from srlab.errors import InputError, unwrapping_signals
from srlab.expr.expression import Expression
from srlab.methods import Effort, lineup, searching
from srlab.methods.posed_series import PosedSeries
from srlab.methods.question import Question
from srlab.methods.system_jobs import search_in_jobs
from srlab.options import unknown
from srlab.results.system import SystemAnswer
from srlab.search.inner import weighted
from srlab.search.state import Budget
from srlab.tables.series import Series

START_SHARE, SEARCH_SHARE, WEIGHING_SHARE = 0.25, 0.91, 0.05  # of the time limit
SECONDS_PER_CELL, KEPT_BACK = 6e-4, 0.55  # for the front's fits to all rows, up to this share of the limit
UNSETTLED = "few tries reached this fit, so a better one may exist; give more time, or starting values"
DEFAULT_EVALUATIONS = 200_000  # with no other limit


@dataclass(frozen=True)
class DynamicsQuestion:
    """Each field is a flag of `srlab dynamics`, and a parameter of the estimator."""

    equation: str | Sequence[str] | None = None
    order: int = 1
    noise: str | None = None  # auto, constant or proportional
    operators: str | Sequence[str] | None = None
    max_size: int | None = None  # of each right side
    known_laws: bool = True

    def __post_init__(self) -> None:
        if self.order not in (1, 2):
            raise InputError(f"the order must be 1 or 2, not {self.order!r}")
        if self.noise is not None and self.noise not in SHAPES:
            raise unknown("noise of a series", self.noise, SHAPES)
        if not isinstance(self.equation, str | Iterable | None):
            raise InputError("an equation must be given as text, such as 'dx/dt = -k*x'")
        self.of_a_side()

    @property
    def equations(self) -> Sequence[str]:
        return [self.equation] if isinstance(self.equation, str) else list(self.equation or ())

    def of_a_side(self) -> Question:
        return Question(operators=self.operators, max_size=self.max_size, known_laws=self.known_laws)


@cache
def warm_up() -> None:
    """Compiles the kernels, or loads them from their cache, so that no time limit has to pay for that."""
    t = np.arange(5.0)
    series = Series(t, np.zeros(5, int), t[:, None] ** 2, np.empty((5, 0)), "t", ("x",), (), ("x",))
    with np.errstate(all="ignore"):
        tries = PosedSeries(series, ["dx/dt = a*x"], 1).tries(None, 0)
        tries.run(math.inf, 1)
        shot = tries.found[0][1]
        rates_at(shot.ends[1].ravel(), 0.0, shot.track.cubics[1], shot.system.values, *shot.system.program)
        weak = Weak(shot, 0)
        weak.descend(Expression.constant(1.0), weighted(weak.X, weak.y, weak.roots), weak.roots, 1, 1.0)


@unwrapping_signals()
@np.errstate(all="ignore")  # most systems are bad ones, and lose by being NaN
def solve(series: Series, question: DynamicsQuestion, effort: Effort) -> SystemAnswer:
    posed = PosedSeries(series, question.equations, question.order)
    warm_up()
    if searches := bool(posed.equations.known.searched):
        searching.warm_up()
        lineup.warm_up()
    start, limit = time.monotonic(), effort.time_limit or math.inf
    evaluations = effort.max_evaluations or (math.inf if effort.time_limit else DEFAULT_EVALUATIONS)
    kept_back = min(SECONDS_PER_CELL * posed.track.Y.size, KEPT_BACK * limit)
    seconds, share = SEARCH_SHARE * limit - kept_back, START_SHARE if searches else 1.0
    with threadpool_limits(1, "blas"):
        tries, warnings = posed.tries(question.noise, effort.seed), list[str]()
        try:
            with unwrapping_signals():
                tries.run(start + share * seconds, share * evaluations)
        except KeyboardInterrupt:
            if searches or not tries.found:
                raise
            warnings, limit = ["the fit was interrupted; this is the best so far"], 0.0
        first = posed.best_of(tries)
        if searches:
            budget = Budget(start + seconds, evaluations, screened=min(tries.shooting.work, share * evaluations))
            judge, ranked, count, warnings = search_in_jobs(first, question.of_a_side(), budget, effort)
            found = finalists(ranked, judge, Shooting(posed.part), start + seconds + WEIGHING_SHARE * limit)
        else:
            found, count = [Finalist(first.cost, first, True)], 1
            warnings = warnings or ([] if tries.is_settled else [UNSETTLED])
        model = posed.model(found, warnings, start + limit)
    series = replace(series, notes=(*series.notes, *posed.equations.notes))
    return SystemAnswer(model, series, searches, {"systems": count})
