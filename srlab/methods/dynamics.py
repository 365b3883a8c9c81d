"""From a series, and what the user knows of it, to its differential equations."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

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
from srlab.methods.equations import Equations, read_equations
from srlab.methods.question import Question
from srlab.options import unknown
from srlab.results import system_conclusion as conclusion
from srlab.results.system import SystemAnswer, SystemModel, Variable
from srlab.scoring.search_prior import search_prior
from srlab.search.inner import weighted
from srlab.search.state import Budget
from srlab.search.systems import SystemSearch
from srlab.tables.series import Series

SEARCHED_ROWS = 256  # a weak form's cost grows with their square
START_SHARE, SEARCH_SHARE, WEIGHING_SHARE = 0.25, 0.92, 0.97  # of the time limit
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
        shot = posed.first(Budget(max_evaluations=1), np.random.default_rng(0))[0]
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
    rng, warnings = np.random.default_rng(effort.seed), []
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        share = START_SHARE if searches else SEARCH_SHARE
        first, tries = posed.first(Budget(start + share * limit, share * evaluations), rng)
        if searches:
            budget = Budget(start + SEARCH_SHARE * limit, evaluations, screened=tries.shooting.work)
            found, count = posed.searched(first, budget, rng, start + WEIGHING_SHARE * limit, warnings)
        else:
            found, count = [conclusion.Finalist(first.cost, first, first.cost, True)], 1
            warnings += [
                "few tries reached this fit, so a better one may exist; give more time, or starting values"
            ] * (not tries.is_settled)
        model = posed.model(found, warnings, start + limit)
    series = replace(series, notes=(*series.notes, *posed.equations.notes))
    return SystemAnswer(model, series, searches, {"systems": count})


class _Posed:
    def __init__(self, series: Series, question: DynamicsQuestion) -> None:
        self.series, self.question = series, question
        self.equations = equations = read_equations(question.equations, series, question.order)
        self.positions = {place: one.rate_of for place, one in enumerate(equations.states) if one.rate_of is not None}
        self.track = _track(series, equations, list(self.positions.values()))
        self.part, self.rows = self.track.thinned(SEARCHED_ROWS)
        unknowns = len(equations.known.hints.start) + np.isnan(self.track.starts[self.track.firsts]).sum()
        if unknowns > (cells := self.track.seen.sum()):
            raise InputError(
                f"there are {unknowns} constants and starts to fit, but the series has only {cells} values"
            )

    def first(self, budget: Budget, rng: np.random.Generator) -> tuple[Shot, Tries]:
        known, noise = self.equations.known, self.question.noise
        shape = noise or ("auto" if known.searched else "constant")
        rough = partial(Scatter.rough, self.part, shape=shape, is_pooled=shape == "constant")
        tries = Tries(known, self.part, first_path(self.part, self.positions), rough, rng)
        if not (shot := tries.best(lambda work: replace(budget, screened=work).spent())):
            raise InputError(
                "found no constants with which the equations can be integrated from row to row; "
                "check what stands in their logarithms, roots and denominators, or give starting values"
            )
        return shot, tries

    def searched(
        self, first: Shot, budget: Budget, rng: np.random.Generator, deadline: float, warnings: list[str]
    ) -> tuple[list[conclusion.Finalist], int]:
        X = np.asfortranarray(np.hstack([first.path, self.part.inputs]))
        data, laws = weighted(X, X[:, 0], np.ones(len(X))), Catalogue.load(()) if self.question.known_laws else None
        judge = Judge(search_prior(data, laws), data.frame)
        search = SystemSearch(first, judge, self.question.of_a_side().constraints(), laws, budget, rng)
        try:
            with unwrapping_signals():
                search.run([make for name, make in lineup.built_in(data) if name not in ("local_search", "terms")])
        except KeyboardInterrupt:
            warnings.append("the search was interrupted; this is the best system so far")
        return conclusion.finalists(search.ranked(), judge, search.shooting, deadline), budget.bred

    def model(self, found: list[conclusion.Finalist], warnings: list[str], deadline: float) -> SystemModel:
        series, states = self.series, self.equations.states
        inputs = zip(series.symbols[len(series.states) :], series.inputs)
        driving = tuple(Variable(symbol, name, series.scales.get(name)) for symbol, name in inputs)
        symbols, front = [one.symbol for one in (*states, *driving)], conclusion.front_of(found)
        chosen = next(place for place, one in enumerate(front) if one is found[0])
        front = [one._replace(shot=self._on_all_rows(one)) for one in front]
        fitted, ends = zip(*(conclusion.described(one, found, symbols) for one in front))
        if (end := ends[chosen]) is not None:
            warnings.append(f"from the fitted start, the trajectory blows up at {series.time} = {end:.6g}")
        elif fitted[chosen].r2 < conclusion.FOLLOWS < conclusion._r_squared(self.track, front[chosen].shot.path):
            warnings.append("the equations follow the series piece by piece, but not from one start, as under chaos")
        if loose := [name for name, error in zip(fitted[chosen].names, fitted[chosen].errors) if error == math.inf]:
            warnings.append(f"the series does not determine {', '.join(loose)}")
        clock = Variable("t", series.time, series.scales.get(series.time))
        noise = conclusion.noise_words(front[chosen].shot, symbols)
        return SystemModel(clock, states, driving, series.group, series.labels, fitted, chosen, noise, tuple(warnings))

    def _on_all_rows(self, one: conclusion.Finalist) -> Shot:
        if self.part is self.track:
            return one.shot
        path, shooting = first_path(self.track, self.positions), Shooting(self.track, implicit=True)
        for state in np.flatnonzero(np.isnan(path).any(axis=0)):
            path[:, state] = np.interp(np.arange(len(path)), self.rows, one.shot.path[:, state])
        path = np.where(np.isnan(self.track.starts), path, self.track.starts)
        rough = Scatter.rough(self.track, path, "auto")
        scatter = replace(one.shot.scatter, parts=np.array([one.shot.scatter.parts[0], rough.parts[1]]))
        shot = shooting.fit(shooting.shot(one.shot.system, path, scatter), 8, 0.3)[0]
        return joined(shooting, shot)[0] if one.is_joined else shot


def _track(series: Series, equations: Equations, positions: list[int]) -> Track:
    firsts, count = np.diff(series.runs, prepend=-1) != 0, len(equations.states)
    Y = np.pad(series.Y, [(0, 0), (0, count - len(series.states))], constant_values=np.nan)
    starts = np.where(firsts[:, None], equations.starts, np.nan)
    return Track(series.t, firsts, Y, series.U, starts, ~np.isin(np.arange(count), positions))
