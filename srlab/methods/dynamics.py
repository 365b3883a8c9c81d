"""From a series, and what the user knows of it, to its differential equations."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.dynamics.finalists import Finalist, finalists, front_of
from srlab.dynamics.flow import rates_at
from srlab.dynamics.judging import Judge, Judged
from srlab.dynamics.scatter import SHAPES, Scatter
from srlab.dynamics.shooting import Shooting, Shot
from srlab.dynamics.starting import Tries, first_path, joined
from srlab.dynamics.track import Track
from srlab.dynamics.weak import Weak
from srlab.errors import InputError, unwrapping_signals
from srlab.expr.expression import Expression
from srlab.laws import Catalogue
from srlab.methods import Effort, lineup, searching
from srlab.methods.auto import processes
from srlab.methods.equations import Equations, read_equations
from srlab.methods.question import Question
from srlab.options import unknown
from srlab.results.system import SystemAnswer, SystemModel, Variable
from srlab.results.system_conclusion import described, noise_words
from srlab.scoring.search_prior import search_prior
from srlab.search.inner import weighted
from srlab.search.state import Budget
from srlab.search.systems import SystemSearch
from srlab.tables.series import Series

SEARCHED_ROWS = 256  # a weak form's cost grows with their square
START_SHARE, SEARCH_SHARE, WEIGHING_SHARE = 0.25, 0.92, 0.04  # of the time limit
SECONDS_PER_CELL, LATE = 5e-4, 0.3  # kept back for the fits to all rows; and the seconds that a job may overrun
FINEST, LAST_CELLS = 1e-5, 15_000  # the noise for which the answer is integrated, and its last steps times its cells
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
        posed = _Posed(series, DynamicsQuestion("dx/dt = a*x"))
        shot = posed.first(Budget(max_evaluations=1), 0)[0]
        rates_at(shot.system.program, shot.ends[1].ravel(), np.empty(0), shot.system.values)
        weak = Weak(shot, 0)
        weak.descend(Expression.constant(1.0), weighted(weak.X, weak.y, weak.roots), weak.roots, 1, 1.0)


@unwrapping_signals()
def solve(series: Series, question: DynamicsQuestion, effort: Effort) -> SystemAnswer:
    posed = _Posed(series, question)
    warm_up()
    if searches := bool(posed.equations.known.searched):
        searching.warm_up()
        lineup.warm_up()
    start, limit = time.monotonic(), effort.time_limit or math.inf
    evaluations = effort.max_evaluations or (math.inf if effort.time_limit else DEFAULT_EVALUATIONS)
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        share, seconds = START_SHARE if searches else 1.0, max(SEARCH_SHARE * limit - posed.kept_back, limit / 3)
        first, tries = posed.first(Budget(start + share * seconds, share * evaluations), effort.seed)
        if searches:
            budget = Budget(start + seconds, evaluations, screened=tries.shooting.work)
            judge, ranked, count, warnings = _search(first, question, budget, effort)
            found = finalists(ranked, judge, Shooting(posed.part), start + seconds + WEIGHING_SHARE * limit)
        else:
            found, count, warnings = [Finalist(first.cost, first, True)], 1, [UNSETTLED] * (not tries.is_settled)
        model = posed.model(found, warnings)
    series = replace(series, notes=(*series.notes, *posed.equations.notes))
    return SystemAnswer(model, series, searches, {"systems": count})


class _Found(NamedTuple):
    judge: Judge
    ranked: list[Judged]
    count: int  # of the systems that were fitted
    warnings: list[str]


def _search(first: Shot, question: DynamicsQuestion, budget: Budget, effort: Effort) -> _Found:
    """Each job searches by itself, with random numbers of its own."""
    if (jobs := processes(effort.n_jobs)) == 1:
        return _job(first, question, budget, [effort.seed])
    from joblib.externals.loky import ProcessPoolExecutor

    share, pool = replace(budget, max_evaluations=budget.max_evaluations / jobs), ProcessPoolExecutor(jobs - 1)
    try:
        others = [pool.submit(_job, first, question, replace(share), [effort.seed, job]) for job in range(1, jobs)]
        every = [own := _job(first, question, share, [effort.seed])]
        for other in () if own.warnings else others:
            with suppress(TimeoutError):  # one that is still starting must not cost the time limit
                every.append(
                    other.result(None if (wait := budget.deadline + LATE - time.monotonic()) == math.inf else wait)
                )
    finally:
        pool.shutdown(wait=False, kill_workers=True)
    ranked = sorted((one for found in every for one in found.ranked), key=lambda one: one.score)
    return own._replace(ranked=ranked, count=sum(found.count for found in every))


def _job(first: Shot, question: DynamicsQuestion, budget: Budget, seed: list[int]) -> _Found:
    X, warnings = np.asfortranarray(np.hstack([first.path, first.track.inputs])), []
    data, laws = weighted(X, X[:, 0], np.ones(len(X))), Catalogue.load(()) if question.known_laws else None
    judge, constraints = Judge(search_prior(data, laws), data.frame), question.of_a_side().constraints()
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        search = SystemSearch(first, judge, constraints, laws, budget, np.random.default_rng(seed))
        try:
            with unwrapping_signals():
                search.run([make for name, make in lineup.built_in(data) if name not in ("local_search", "terms")])
        except KeyboardInterrupt:
            warnings.append("the search was interrupted; this is the best system so far")
    return _Found(judge, search.leaders(), budget.bred, warnings)


class _Posed:
    def __init__(self, series: Series, question: DynamicsQuestion) -> None:
        self.series, self.question = series, question
        self.equations = equations = read_equations(question.equations, series, question.order)
        self.positions = {place: one.rate_of for place, one in enumerate(equations.states) if one.rate_of is not None}
        self.track = _track(series, equations, list(self.positions.values()))
        if equations.known.searched:
            self.track = self.track.refined(SEARCHED_ROWS)
        self.part, self.rows = self.track.thinned(SEARCHED_ROWS)
        self.kept_back = SECONDS_PER_CELL * self.track.Y.size
        unknowns = len(equations.known.hints.start) + np.isnan(self.track.starts[self.track.firsts]).sum()
        if unknowns > (cells := self.track.seen.sum()):
            raise InputError(
                f"there are {unknowns} constants and starts to fit, but the series has only {cells} values"
            )

    def first(self, budget: Budget, seed: int) -> tuple[Shot, Tries]:
        """With the given equations fitted, and zero for the others."""
        known = self.equations.known
        shape = self.question.noise or ("auto" if known.searched else "constant")
        rough = partial(Scatter.rough, self.part, shape=shape, is_pooled=shape == "constant")
        tries = Tries(known, self.part, first_path(self.part, self.positions), rough, np.random.default_rng(seed))
        if not (shot := tries.best(lambda work: replace(budget, screened=work).spent())):
            raise InputError(
                "found no constants with which the equations can be integrated from row to row; "
                "check what stands in their logarithms, roots and denominators, or give starting values"
            )
        return shot, tries

    def model(self, found: list[Finalist], warnings: list[str]) -> SystemModel:
        series, states, front = self.series, self.equations.states, front_of(found)
        inputs = zip(series.symbols[len(series.states) :], series.inputs)
        driving = tuple(Variable(symbol, name, series.scales.get(name)) for symbol, name in inputs)
        symbols = [one.symbol for one in (*states, *driving)]
        chosen = next(place for place, one in enumerate(front) if one is found[0])
        shots = [self._finished(one, one is found[0]) for one in front]
        fitted, remarks = zip(*(described(*pair, found, symbols, series.time) for pair in zip(front, shots)))
        clock, noise = Variable("t", series.time, series.scales.get(series.time)), noise_words(shots[chosen], symbols)
        every = *warnings, *remarks[chosen]
        return SystemModel(clock, states, driving, series.group, series.labels, fitted, chosen, noise, every)

    def _finished(self, one: Finalist, is_answer: bool) -> Shot:
        """On all rows; and the answer to its last digits."""
        shot, shooting = one.shot, Shooting(self.track, implicit=is_answer)
        if self.part is not self.track:
            path = first_path(self.track, self.positions)
            for state in np.flatnonzero(np.isnan(path).any(axis=0)):
                path[:, state] = np.interp(np.arange(len(path)), self.rows, shot.path[:, state])
            path = np.where(np.isnan(self.track.starts), path, self.track.starts)
            scatter = shot.scatter.with_drift_of(Scatter.rough(self.track, path, "auto"))
            shot = shooting.fit(shooting.shot(shot.system, path, scatter), 6, 0.3)[0]
            shot = joined(shooting, shot, 12)[0] if one.is_joined else shot
        if is_answer:
            shooting.fineness = float(np.clip(shot.scatter.levels.max() / FINEST, 1, 1e3))
            steps = int(np.clip(LAST_CELLS / shot.path.size, 4, 300))
            last = shooting.fit(shooting.shot(shot.system, shot.path, shot.scatter), steps, 1e-6)[0]
            shot = last if last.cost < math.inf else shot
        return shot


def _track(series: Series, equations: Equations, positions: list[int]) -> Track:
    firsts, count = np.diff(series.runs, prepend=-1) != 0, len(equations.states)
    Y = np.pad(series.Y, [(0, 0), (0, count - len(series.states))], constant_values=np.nan)
    starts = np.where(firsts[:, None], equations.starts, np.nan)
    return Track(series.t, firsts, Y, series.U, starts, ~np.isin(np.arange(count), positions))
