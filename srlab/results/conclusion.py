"""The way from a search on some of the rows to the answer on all of them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.problem.problem import Problem
from srlab.results.answer import LARGE_TABLE, REWEIGHTINGS, Answer, answer
from srlab.results.equations import equation
from srlab.results.evidence import WEIGHED, Entry, sharing, weigh
from srlab.results.exactness import exact_numbers
from srlab.results.model import Equation
from srlab.scoring.scorer import Scorer
from srlab.search.state import Search

HURRIED_ROWS = 100_000  # with no time for more, the constants and their errors come from so many
SECONDS_PER_CELL = 5e-8  # roughly what such a fit takes, for each row and node
SPARE_ROWS = 200_000  # formulas off the front, times the rows to which they are fitted
CLOSE = 3.0  # nats; a rival this near the leader is fitted under the likelihood itself as well
NEGLIGIBLE = 1e-3  # a probability that earns no place among the alternatives


def conclude(
    search: Search, problem: Problem, method: str, deadline: float, starts: Sequence[Expression] = ()
) -> Answer:
    """The most probable formula, among its alternatives and on the front. That keeps the forms of the `starts`."""
    data = problem.data
    entries = weigh(search, starts, deadline)
    if len(search.y) < len(data.y):
        entries = list(_on_all_rows(entries, problem, deadline))
        entries = sharing(min(sum(entry.probability for entry in entries), 1.0), entries)
    if not np.ptp(data.y):  # least squares would round it
        entries = [replace(entries[0], formula=Expression.constant(data.y[0]), probability=1.0)]
    leader, front, others = entries[0], list[Equation](), list[Equation]()
    chosen, scorer = _equation(leader)
    for entry in entries[1:]:
        is_probable = entry.probability > NEGLIGIBLE and len(others) < WEIGHED
        on_front = entry.is_start or (entry.on_front and _is_beside(entry, leader))
        if is_probable or on_front:
            member = _equation(entry)[0]
            member = member if entry.is_twin else member.beside(chosen)  # to a reader, a twin is the same law
            others += [member] * is_probable
            front += [member] * on_front

    warnings = []
    if not leader.formula.variables and chosen.r2 < 1:
        tried = "that the time limit or budget left room for " if search.budget.spent() else ""
        warnings.append(f"no law was found: no formula {tried}does better than a constant")
    on_sample = Scorer(search.problem, leader.scorer.likelihood, leader.formula)
    found = answer([chosen, *front], chosen, scorer, method, others, exact_numbers(leader.formula, on_sample))
    details = {"fitted": search.budget.fitted}
    if leader.fitted_on not in (None, leader.scorer):
        details["fitted_rows"] = HURRIED_ROWS
    return replace(found.warning(*warnings), evaluations=round(search.budget.evaluations), details=details)


def _equation(entry: Entry) -> tuple[Equation, Scorer]:
    return replace(equation(entry.formula, entry.scorer, entry.fitted_on), probability=entry.probability), entry.scorer


def _is_beside(entry: Entry, leader: Entry) -> bool:
    """Whether it stays on a front that holds the leader, along which the error falls as the size grows."""
    rss, least = (leader.scorer.fit(one.formula, None).rss for one in (entry, leader))
    return (len(entry.formula) - len(leader.formula)) * (least - rss) > 0


def _on_all_rows(entries: list[Entry], problem: Problem, deadline: float) -> Iterator[Entry]:
    """Fitted and scored again. Past the deadline, a large table gets only the best and the starts."""
    data, is_large, least, spare = problem.data, len(problem.data.y) > LARGE_TABLE, np.inf, SPARE_ROWS
    scorers, late = dict[int, Scorer](), False
    for entry in entries:
        formula, likelihood = entry.formula, entry.scorer.likelihood
        late = late or time.monotonic() + SECONDS_PER_CELL * len(data.y) * len(formula) >= deadline
        if scorers and not entry.is_start and ((late and is_large) if entry.on_front else (late or spare < 0)):
            continue
        if not np.isfinite(problem.predict(formula)).all():
            continue
        is_first, spare = not scorers, spare - len(data.y) * (bool(scorers) and not entry.on_front)
        if id(likelihood) not in scorers:
            scorers[id(likelihood)] = Scorer(problem, likelihood, formula)
        on = whole = scorers[id(likelihood)]
        if late and len(data.y) > HURRIED_ROWS:
            on = Scorer(problem.on_rows(data.random_rows(HURRIED_ROWS), formula.variables), likelihood, formula)
        fitted = on.fit(formula, 1 if late else 4 if is_large else 100, 1e-10)
        if is_first or on.score(fitted, exactly=True) < least + CLOSE:
            rounds = 0 if late and (is_large or not is_first) else 2 if is_large else REWEIGHTINGS
            fitted = on.fit(fit_likelihood(fitted.expression, on.problem, likelihood, rounds), None)
        fitness = on.score(fitted, exactly=True) if on is whole or is_first else np.inf
        least = min(least, fitness)
        yield replace(entry, formula=fitted.expression, scorer=whole, fitness=fitness, fitted_on=on)
    if not scorers:
        mean = Expression.constant(float(data.y.mean()))
        yield Entry(mean, Scorer(problem, problem.likelihoods[0], mean), 0.0)
