"""What every method returns, and the way to it from a search on some of the rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit, fit_likelihood
from srlab.fitting.simplify import Unsnapped, unsnapped
from srlab.problem.problem import Problem
from srlab.results.derived import derive
from srlab.results.diagnostics import Sample, doubts, is_tied, relevance
from srlab.results.model import Equation, Model
from srlab.results.profile import Profile
from srlab.scoring.allowances import Allowances
from srlab.scoring.scorer import Scorer, by_score
from srlab.search.state import Search

SAMPLE_ROWS = 2_000
LARGE_TABLE = 10_000  # rows; from the constants of the search, a few steps finish such a fit
HURRIED_ROWS = 100_000  # with no time for more, the constants and their errors come from so many
SECONDS_PER_CELL = 5e-8  # roughly what such a fit takes, for each row and node
REWEIGHTINGS = 50
CLOSE = 3.0  # nats; a rival this near the leader is fitted under the likelihood itself as well


@dataclass(frozen=True)
class Answer:
    model: Model
    sample: Sample
    relevance: np.ndarray  # of each column, to the chosen formula
    notes: tuple[str, ...]  # on how the table and the question were read
    unsnapped: tuple[Unsnapped, ...] = ()
    evaluations: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # plain values that are particular to the method
    next_measurement: dict[str, float] | None = None  # by symbol: where the contenders disagree most against the noise

    def warning(self, *warnings: str) -> "Answer":
        """With these before its own."""
        every = tuple(dict.fromkeys([*warnings, *self.model.warnings]))
        return replace(self, model=replace(self.model, warnings=every))


def equation(formula: Expression, scorer: Scorer, fitted_on: Scorer | None = None) -> Equation:
    """The formula as it stands, with its errors. `fitted_on` has only some of the rows, if the fit had no more."""
    problem, likelihood, weights = scorer.problem, scorer.likelihood, scorer.weights
    data, prediction, part = problem.data, problem.predict(formula), (fitted_on or scorer).problem
    form, values = problem.structure.named(formula, data)
    noise, dof = likelihood.noise(data, prediction), len(data.y) - len(values)
    inflation = len(data.y) / dof if dof > 0 else math.nan  # residuals are smaller than the noise, by what was fitted

    about = part.data.resolved(part.predict(formula), share=0.02)
    root_weights = np.sqrt(likelihood.information(part.data, about))
    covariance = fit(problem.structure, formula, part.data, root_weights, None, 0.0).covariance(absolute=True)
    if noise.kind != "given":
        covariance = covariance * inflation if dof > 0 else np.diag(np.full(len(values), np.inf))
    if data.sigma is not None:  # back to 1 / sigma**2, or less for an outlier
        weights = weights / (weights * data.sigma**2).max()
    r2, rss = data.r_squared(prediction), float(weights @ (prediction - data.y) ** 2)
    return Equation(form, values, covariance, r2, rss, dof, replace(noise, level=noise.level * math.sqrt(inflation)))


def answer(front: Sequence[Equation], chosen: Equation, scorer: Scorer, method: str, **extras: Any) -> Answer:
    data = scorer.problem.data
    part = data.on_rows(data.random_rows(SAMPLE_ROWS))
    sample, front = Sample(part.X, part.y, part.sigma), sorted(front, key=lambda member: member.complexity)
    shown = (replace(e, digits=_digits(e, sample), tied=e is not chosen and is_tied(e, chosen)) for e in front)
    place, members = [member is chosen for member in front].index(True), list(shown)
    profile = Profile(chosen, scorer)
    members[place] = replace(members[place], profiled=profile.of_constants())
    derived = derive(scorer.problem.derivations, chosen, profile.of)
    model = Model(data.target, data.columns, tuple(members), place, len(data.y), method, derived=derived)
    model = replace(model, warnings=tuple(doubts(model, sample, scorer.likelihood.robust)))
    return Answer(model, sample, relevance(model.best, sample.X), scorer.problem.notes, **extras)


def _digits(equation: Equation, sample: Sample) -> int:
    """The fewest digits, from four, that keep the formula within 1% of its error, and each constant within 10%."""
    exact = equation.expression(sample.X)
    tolerance = max(0.01 * np.abs(exact - sample.y).mean(), 1e-9 * np.abs(sample.y).mean())
    slack = np.maximum(0.1 * equation.stderr, 1e-9 * np.abs(equation.values))
    for digits in range(4, 17):
        rounded = equation.rounded(digits)
        change = np.abs(equation.form.at(rounded)(sample.X) - exact).mean()
        if change <= tolerance and (np.abs(rounded - equation.values) <= slack).all():
            return digits
    return 17


def conclude(search: Search, problem: Problem, method: str, deadline: float) -> Answer:
    """Fits the front to the whole table, and chooses. Past the deadline, a large table gets only the best."""
    data, likelihood, is_large = problem.data, search.scorer.likelihood, len(problem.data.y) > LARGE_TABLE
    front = (member.expression for member in sorted(search.archive.front(), key=by_score))
    valid = (formula for formula in front if np.isfinite(problem.predict(formula)).all())
    leader = next(valid, Expression.constant(float(data.y.mean())))
    scorer = Scorer(problem, likelihood, leader)
    allowances = Allowances(scorer, leader.variables)
    entries: list[tuple[float, Fit, str, Equation]] = []
    for formula in chain([leader], valid):
        late = time.monotonic() + SECONDS_PER_CELL * len(data.y) * len(formula) >= deadline
        if late and entries and is_large:
            break
        on = scorer
        if late and len(data.y) > HURRIED_ROWS:
            on = Scorer(problem.on_rows(data.random_rows(HURRIED_ROWS), formula.variables), likelihood, leader)
        fitted = on.fit(formula, 1 if late else 4 if is_large else 100, 1e-10)
        if len(formula) == len(formula.constants) == 1 and not np.ptp(data.y):  # least squares would round it
            fitted = on.fit(Expression.constant(data.y[0]), None)
        elif not entries or on.score(fitted, exactly=True) < entries[0][0] + CLOSE:
            rounds = 0 if late and (entries or is_large) else 2 if is_large else REWEIGHTINGS
            fitted = on.fit(fit_likelihood(fitted.expression, on.problem, likelihood, rounds), None)
        discount, flaw = allowances.best(fitted)
        entries.append((on.score(fitted, True) - discount, fitted, flaw, equation(fitted.expression, scorer, on)))

    _, fitted, flaw, chosen = min(entries, key=lambda entry: entry[0])
    best, warnings = fitted.expression, [flaw or allowances.part_for_strays(fitted)]
    if not best.variables and chosen.r2 < 1:
        tried = "that the time limit or budget left room for " if search.budget.spent() else ""
        warnings.insert(0, f"no law was found: no formula {tried}does better than a constant")
    numbers, work = tuple(unsnapped(best, search.X, search.y, search.weights)), round(search.budget.evaluations)
    found = answer([entry[-1] for entry in entries], chosen, scorer, method, unsnapped=numbers, evaluations=work)
    return replace(found.warning(*filter(None, warnings)), details={"fitted": search.budget.fitted})
