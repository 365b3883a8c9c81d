"""Fills in a template: each function gets a plain search of its own, on the values that the rest wants of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from itertools import count, starmap

import numpy as np

from srlab.errors import InputError
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.starts import DRAWS, ManyStarts
from srlab.fitting.tied import Tied
from srlab.problem.problem import Problem
from srlab.problem.template import Filling
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.prior import Flat
from srlab.scoring.scorer import by_score
from srlab.search.catalogue import fill, joined
from srlab.search.conversions import scheduled
from srlab.search.first_fillings import fill_plainly
from srlab.search.inner import weighted
from srlab.search.proposers import Proposer
from srlab.search.schedule import Plan
from srlab.search.stand_ins import STEPS, TOLERANCE, with_stand_ins
from srlab.search.state import Search
from srlab.search.wanted import fitted, inner_search, pooled, template_of, wanted, written

GROWTH = 1.4  # of each function's rounds, from one sweep to the next
LEADERS = 8  # of each function, beside its front, that are tried in the whole formula
BETWEEN = 500  # evaluations between two looks at the whole formula, since each new best gets polished
SWEPT = "swept"  # among what proposers share, once each function has had a search
AS_GOOD = 2.0  # times the error
MOST_DRAWN = 8  # constants; random starts do not find more at once


class _StandIns(Enum):
    """For which functions a sweep puts a spline in place."""

    FOR_ALL, NONE, FOR_ONE = range(3)


class Backfit(Proposer):
    """The sweeps take turns in what they hold the rest to be: stand-ins, a formula, or that with one stand-in."""

    first_round = 0

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.steps: Iterator[list[Filling]] | None = None
        self.known: dict[int, list[Expression]] = {}  # each function's leaders in the last sweep

    def share(self, search: Search) -> float:
        return 0.75

    def propose(self, search: Search) -> Iterable[Expression]:
        self.steps = self.steps or self._steps(search)
        return (written(search, filling) for filling in next(self.steps))

    def _steps(self, search: Search) -> Iterator[list[Filling]]:
        template, seeds = template_of(search), list(_seeds(search))
        functions = range(len(template.skeleton.functions))
        fill_plainly(search, seeds[0])
        yield [template.filling(search.best.expression) or seeds[1]]
        flexible = with_stand_ins(search, seeds[1], functions)
        order = [_StandIns.FOR_ALL, _StandIns.NONE, _StandIns.FOR_ONE]
        if _one_does_it_all(search, seeds[0], flexible):
            order = [_StandIns.NONE, _StandIns.FOR_ALL, _StandIns.FOR_ONE]
        for sweep in count():
            best, kind = template.filling(search.best.expression) or seeds[sweep % 2], order[sweep % 3]
            if kind is _StandIns.FOR_ALL:
                contexts = [flexible if sweep < 3 else with_stand_ins(search, best, functions)] * len(functions)
            elif kind is _StandIns.NONE:
                start = _start(search, best, sweep) if sweep else seeds[0]
                contexts = [fitted(search, start, STEPS, TOLERANCE)[1]] * len(functions)
            else:
                contexts = [with_stand_ins(search, best, [function]) for function in functions]
            plain = template.filling(contexts[0]) if kind is _StandIns.NONE else None
            yield from self._sweep(search, contexts, plain, round(GROWTH ** min(sweep, 20)))
            search.shared[SWEPT] = True

    def _sweep(
        self, search: Search, contexts: Sequence[Expression], plain: Filling | None, rounds: int
    ) -> Iterator[list[Filling]]:
        """The functions' searches go on side by side, and what they find is put together as it comes.

        `plain` is the context, if it has no stand-ins. Then each function makes up for all that is amiss.
        """
        template, budget, invert = template_of(search), search.budget, bool(plain) and search.misfit
        tables = (wanted(search, context, function, invert) for function, context in enumerate(contexts))
        inner = {function: inner_search(search, function, table) for function, table in enumerate(tables) if table}
        for function, own in inner.items():
            own.score_all(self.known.get(function, ()))
        runs = {function: scheduled(own, self.plan) for function, own in inner.items()}
        spent, last = dict.fromkeys(runs, 0.0), budget.evaluations
        named = context.named if (context := template.filling(contexts[0])) else template.start

        def findings() -> list[Filling]:
            found = {function: own.best.expression for function, own in inner.items()}
            together = Filling(tuple(found.get(i, Expression.constant(1.0)) for i in range(len(contexts))), named)
            return list(dict.fromkeys([together, *(starmap(plain.having, found.items()) if plain else ())]))

        while runs:
            function = min(runs, key=spent.__getitem__)
            own, before = inner[function], budget.evaluations
            if next(runs[function], True) or own.round > rounds:
                del runs[function]
                self.known[function] = own.archive.leaders(LEADERS)
            spent[function] += budget.evaluations - before
            if budget.evaluations > last + BETWEEN or budget.spent():
                for filling in findings():
                    search.score(written(search, filling))
                last = budget.evaluations
            yield []
        together, *alone = findings()
        yield alone
        yield from self._combined(search, together, inner)
        if best := template.filling(search.best.expression):
            yield from self._combined(search, best, inner)

    def _combined(self, search: Search, chosen: Filling, functions: Iterable[int]) -> Iterator[list[Filling]]:
        """Each function in turn takes the one of its leaders that does best in the whole formula."""
        template = template_of(search)
        for function in functions:
            trials = [chosen, *(chosen.having(function, body) for body in self.known[function])]
            scored = sorted(
                zip(search.score_all(written(search, trial) for trial in trials), trials),
                key=lambda pair: by_score(pair[0]),
            )
            chosen = scored[0][1] if scored else chosen  # as it was before the fit, which may shift a factor
            yield [template.filling(candidate.expression) or trial for candidate, trial in scored[: self.polished]]


def _one_does_it_all(search: Search, seed: Filling, flexible: Expression) -> bool:
    """Whether a function has every column, and its stand-in alone does as well. It then hides what the rest is."""
    skeleton = template_of(search).skeleton
    columns, error = set(map(Expression.variable, skeleton.columns)), pooled(search, flexible, 0, 1.0)[0]
    able = {call.function for call in skeleton.calls if columns <= set(call.arguments)}
    alone = (with_stand_ins(search, seed, [function]) for function in able)
    return any(pooled(search, formula, 0, 1.0)[0] <= AS_GOOD * error for formula in alone)


def _start(search: Search, best: Filling, sweep: int) -> Filling:
    """The best formula may have shared the law out wrongly among its functions, so a plainer one has a turn too."""
    template, front = template_of(search), search.archive.front()
    if front and search.misfit and sweep > 2 and search.rng.random() < 0.5:
        best = template.filling(front[search.rng.integers(len(front))].expression) or best
    return _from_many_starts(search, best) if template.start else best


def _seeds(search: Search) -> Iterator[Filling]:
    """Constant functions, and linear ones. Both are scored, whatever the budget."""
    template, sizes = template_of(search), np.abs(search.X).max(axis=0)
    skeleton, flat, sloping = template.skeleton, [], []
    for function in range(len(skeleton.functions)):
        columns = enumerate(skeleton.arguments_of(function))
        terms = [fill("u*v", 0.1 / (sizes[one.variables[0]] or 1.0), Expression.variable(i)) for i, one in columns]
        flat.append(Expression.constant(0.5 + 0.1 * function))
        sloping.append(joined(op.ADD, [*terms, flat[-1]]))
    for bodies in flat, sloping:
        seed = Filling(tuple(bodies), template.start)
        if template.start or fitted(search, seed, 0, 1.0)[0] == np.inf:
            seed = _from_many_starts(search, seed)
        search.score(written(search, seed))
        yield seed


def _from_many_starts(search: Search, filling: Filling) -> Filling:
    """As for a formula that the user gives. A frequency, say, is not found by descent."""
    template, data = template_of(search), weighted(search.X, search.y, search.weights)
    given = Tied(template, template.width, template.skeleton).given(template.written(filling))
    if given and len(given.start) <= MOST_DRAWN:
        with suppress(InputError):  # too few rows, or no finite fit
            problem = Problem(data, given, likelihoods_for(data, "constant", False), Flat())
            starts = ManyStarts(problem, search.rng, search.budget.deadline)
            search.budget.screened += DRAWS * starts.searched.sum() ** 2 / 2
            return template.filling(starts.fit()) or filling
    return filling
