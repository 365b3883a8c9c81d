"""No search: the forms that the user gives are fitted, and the best of them is the answer."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.fitting.laws import GivenLaw
from srlab.fitting.starts import SAME_COST
from srlab.fitting.structures import Given
from srlab.methods import Effort
from srlab.methods.given_fit import Fitted, fit_form, share_of_time
from srlab.methods.searching import SECONDS_PER_ROW, warm_up
from srlab.problem.problem import Likelihood, Problem
from srlab.results.answer import Answer, answer
from srlab.results.by_group import unpooled
from srlab.results.derived import check_unchanged
from srlab.results.equations import equation
from srlab.results.model import Equation
from srlab.results.naming import recognise
from srlab.results.required import held_given, held_instead
from srlab.results.rivals import Rival, aicc, akaike_weights
from srlab.results.verdicts import with_verdicts
from srlab.scoring.choice import rank
from srlab.scoring.scorer import Ranked, Scorer


def solve(problem: Problem, effort: Effort) -> Answer:
    if effort.method != "auto" or effort.checkpoint is not None:
        name = "checkpoint" if effort.method == "auto" else "method"
        raise InputError(f"a given formula is fitted with no search, so it takes no {name}")
    warm_up()
    forms, plainest = cast(Sequence[Given], problem.rivals or (problem.structure,)), problem.likelihoods[0]
    start, limit = time.monotonic(), effort.time_limit or math.inf
    seconds = max(limit - SECONDS_PER_ROW * len(problem.data.y), 0.4 * limit)
    with threadpool_limits(1, "blas"):
        halfway, deadline = start + seconds / min(2, len(problem.likelihoods)), start + seconds
        fits, failures = _fit_all(problem, forms, plainest, effort.seed, halfway)
        if problem.likelihoods[1:] and (likelihood := _likeliest(problem, fits, deadline)) is not plainest:
            fits, failures = _fit_all(problem, forms, likelihood, effort.seed, deadline)
        return _compare(problem, forms, fits).warning(*failures)


def _fit_all(
    problem: Problem, forms: Sequence[Given], likelihood: Likelihood, seed: int, deadline: float
) -> tuple[dict[int, Fitted], list[str]]:
    """By place among the forms, and why the rest failed. Each has an equal share of the time that is left."""
    fits, failures = {}, []
    for place, given in enumerate(forms):
        own = replace(problem, likelihoods=(likelihood,)).with_structure(given)
        until = share_of_time(deadline, len(forms) - place)
        try:
            fits[place] = _held(fit_form(own, seed, until))
        except InputError as error:
            if len(forms) == 1:
                raise
            failures.append(f"could not fit {_text(given, problem)}: {error}")
    if not fits:
        raise InputError("; ".join(failures))
    return fits, failures


def _held(free: Fitted) -> Fitted:
    formula = held_given(free.problem, free.formula)
    return free if formula is free.formula else replace(free, formula=formula, free=free)


def _likeliest(problem: Problem, fits: dict[int, Fitted], deadline: float) -> Likelihood:
    """The one under which any of the forms does best. All are then held to it, or their costs would not compare."""
    part = problem.on_rows(problem.data.screening_rows())
    best = (rank(part.with_structure(one.given), [one.formula], deadline)[0] for one in fits.values())
    return min(best, key=lambda ranked: ranked.score).scorer.likelihood


def _compare(problem: Problem, forms: Sequence[Given], fits: dict[int, Fitted]) -> Answer:
    likelihood, rows = next(iter(fits.values())).problem.likelihoods[0], len(problem.data.y)
    costs = [one.fitness for one in fits.values()]
    counts = [one.count + likelihood.parameters for one in fits.values()]
    scorers = {place: Scorer(one.problem, likelihood, one.formula) for place, one in fits.items()}
    front = {
        place: _equation(one.formula, scorers[place], forms[place], float(probability))
        for (place, one), probability in zip(fits.items(), akaike_weights(costs, counts, rows))
    }
    most = max(member.probability for member in front.values())
    best = next(place for place in front if front[place].probability > most * (1 - SAME_COST))  # the first of equals
    for one in fits.values():
        advice = f"give the formula as {_text(one.given, problem)}, and derive it from the constants of that"
        check_unchanged(problem.derivations, one.changed, advice)
    lenders = [(front[place], scorers[place]) for place in front if place != best]
    found = answer(list(front.values()), front[best], scorers[best], "formula", lenders=lenders)

    if problem.requirements:
        chosen, free = fits[best], filter(None, [fits[best].free])
        frees = [Ranked(one.cost, one.formula, scorers[best]) for one in free]
        found = with_verdicts(found, Ranked(chosen.cost, chosen.formula, scorers[best]), frees)

    laws = [given.law.name if isinstance(given, GivenLaw) else None for given in forms]
    rivals = [Rival(_text(given, problem), math.inf, 0.0, law) for given, law in zip(forms, laws)]
    in_front, warnings = sorted(front, key=lambda place: front[place].complexity), []
    for (place, member), cost, count in zip(front.items(), costs, counts):
        text, criterion = to_text(member.expression, problem.data.symbols), aicc(cost, count, rows)
        rivals[place] = Rival(text, criterion, member.probability, member.law, in_front.index(place))
        doubts = list(_doubts(fits[place], member, place == best))
        if criterion == math.inf and len(forms) > 1:
            doubts.append(f"too few rows: its AICc needs {count + 2}, so any rival with fewer constants goes first")
        warnings += [f"{_text(forms[place], problem)}: " * (len(forms) > 1) + doubt for doubt in doubts]
    found = replace(found, model=replace(found.model, rivals=tuple(rivals)))
    return found.warning(*warnings)


def _equation(formula: Expression, scorer: Scorer, given: Given, probability: float) -> Equation:
    """`given` is the form as the user asked for it, which the scorer's may have shifted."""
    final = held_instead(unpooled(formula, scorer), formula, scorer)
    result = replace(equation(final, scorer), probability=probability)
    law = given.law if isinstance(given, GivenLaw) else (named := recognise(formula, scorer)) and named.law
    return replace(result, law=law.name, aliases=law.aliases) if law else result


def _doubts(fitted: Fitted, result: Equation, is_chosen: bool) -> Iterator[str]:
    """Of a rival that lost, only what may have cost it the lead."""
    values = result.by_group.values if result.by_group else result.values
    held = np.isclose(values, fitted.given.bounds[:, None], rtol=1e-12, atol=0).any(axis=(0, 1)) & (result.r2 < 1)
    if is_chosen:
        yield from (
            f"{name} ends at a bound, so the standard errors do not hold" for name in compress(result.form.names, held)
        )
        yield from fitted.remarks
    if not fitted.is_settled:
        yield "the fit was stopped before it was sure of the best constants; give it bounds, or more time"


def _text(given: Given, problem: Problem) -> str:
    return to_text(given.form.expression, [*problem.data.symbols, *given.form.names])
