"""From a search on some of the rows to an answer for all of them."""

import time
from dataclasses import replace
from itertools import chain

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit_likelihood
from srlab.fitting.snapping import unsnapped
from srlab.problem.problem import Problem
from srlab.results.answer import Answer, answer, equation
from srlab.results.model import Equation
from srlab.scoring.allowances import Allowances
from srlab.scoring.scorer import Scorer, by_score
from srlab.search.state import Search

LARGE_TABLE = 10_000  # rows; from the constants of the search, a few steps finish such a fit
HURRIED_ROWS = 100_000  # with no time for more, the constants and their errors come from so many
SECONDS_PER_CELL = 5e-8  # roughly what such a fit takes, for each row and node
REWEIGHTINGS = 50


def conclude(search: Search, problem: Problem, method: str, deadline: float) -> Answer:
    """Fits the front to the whole table, and chooses. Past the deadline, a large table gets only the best."""
    data, likelihood, is_large = problem.data, search.scorer.likelihood, len(problem.data.y) > LARGE_TABLE
    front = (member.expression for member in sorted(search.archive.front(), key=by_score))
    valid = (formula for formula in front if np.isfinite(problem.predict(formula)).all())
    leader = next(valid, Expression.constant(float(data.y.mean())))
    scorer = Scorer(problem, likelihood, leader)
    allowances = Allowances(scorer, leader.variables)
    entries: list[tuple[float, Fit, str, Scorer, Equation]] = []
    for formula in chain([leader], valid):
        late = time.monotonic() + SECONDS_PER_CELL * len(data.y) * len(formula) >= deadline
        if late and entries and is_large:
            break
        on = scorer
        if late and len(data.y) > HURRIED_ROWS:
            on = Scorer(problem.on_rows(data.random_rows(HURRIED_ROWS), formula.variables), likelihood, leader)
        fit = on.fit(formula, 1 if late else 4 if is_large else 100, 1e-10)
        if len(formula) == len(formula.constants) == 1 and not np.ptp(data.y):  # least squares would round it
            fit = replace(fit, expression=Expression.constant(data.y[0]))
        discount, flaw = allowances.best(fit)
        entries.append((on.full_score(fit) - discount, fit, flaw, on, equation(fit.expression, scorer, on)))

    _, fit, flaw, on, chosen = min(entries, key=lambda entry: entry[0])
    others, best = [entry[-1] for entry in entries if entry[-1] is not chosen], fit.expression
    rounds = 0 if not np.ptp(data.y) or (late and is_large) else 2 if is_large else REWEIGHTINGS
    if (best := fit_likelihood(best, on.problem, likelihood, rounds, weights=on.weights)) is not fit.expression:
        chosen = equation(best, scorer, on)
    warnings = [flaw or allowances.part_for_strays(fit)]
    if not best.variables and chosen.r2 < 1:
        tried = "that the time limit or budget left room for " if search.budget.spent() else ""
        warnings.insert(0, f"no law was found: no formula {tried}does better than a constant")
    numbers, work = tuple(unsnapped(best, search.X, search.y, search.weights)), round(search.budget.evaluations)
    found = answer([chosen, *others], chosen, scorer, method, unsnapped=numbers, evaluations=work)
    return replace(found.warning(*filter(None, warnings)), details={"fitted": search.budget.fitted})
