"""The gate that each formula passes after its last fit, and what the answer says of the requirements."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.boundary import faults, hold
from srlab.fitting.conditions import family_of
from srlab.fitting.constants import fit_likelihood
from srlab.problem.problem import Problem
from srlab.problem.requirement import Family, Requirement
from srlab.results.answer import Answer
from srlab.results.equations import equation
from srlab.results.evidence import WINDOW, Entry, sharing
from srlab.results.knowledge import Shape
from srlab.results.legible import in_numbers, legible
from srlab.results.model import TIE_ODDS, Equation, Model
from srlab.scoring.requirements import Uses
from srlab.scoring.scorer import Ranked, Scorer, score
from srlab.search.requiring import Requiring

RESTARTS = 8  # of a given form whose free fit breaks a requirement
ROUNDS = 3  # of a rival's fit to all rows


def held_entries(entries: list[Entry], search: Requiring, problem: Problem, deadline: float) -> list[Entry]:
    """Those that meet the requirements, if need be by a fit at their boundary."""
    kept, least, best = list[Entry](), math.inf, search.best.expression
    for entry in sorted(entries, key=lambda entry: entry.formula.form != best.form):
        is_late = bool(kept) and time.monotonic() > deadline
        is_shown = entry.score < least + (0 if is_late else WINDOW) or entry.on_front or entry.is_start
        if is_shown and (held := _held(entry, search, 0.0 if is_late and not entry.is_start else math.inf)):
            kept, least = [*kept, held], min(least, held.score)
    if search.best.score < math.inf and all(entry.formula.form != best.form for entry in entries):
        # Another spelling stood in for it, whose fit may now have broken a requirement.
        scorer = Scorer(problem, search.scorer.likelihood, formula := _on_all_rows(best, problem))
        if (own := Entry(formula, scorer, _score(scorer, formula), on_front=True)).score < least - 1:
            held = _held(own, search, math.inf)
            kept += [held] if held and held.score < least - 1 else []
    if not kept:
        texts = " and ".join(repr(requirement.text) for requirement in problem.requirements)
        raise InputError(f"found no formula that meets {texts}; allow more time, more operators or a larger size")
    return sharing(min(sum(entry.probability for entry in entries), 1.0), kept)


def _held(entry: Entry, search: Requiring, allowance: float) -> Entry | None:
    """Where its last fit cannot be mended, it may do with the constants that it had in the search."""
    scorer, found = entry.fitted_on or entry.scorer, search.archive.forms.get(entry.formula.form)
    problem, canonical = scorer.problem, scorer.problem.layout.canonical
    has_all = len(search.y) == len(problem.data.y) or not problem.data.groups
    for start in [entry.formula, *([found.expression] if found and has_all else [])]:
        if (formula := hold(problem, scorer.likelihood, start, True, allowance).formula) is entry.formula:
            return entry
        if formula is None or len(canonical(formula)) < len(canonical(start)):  # then it is a shorter one's twin
            continue
        if (loss := _score(scorer, formula) - _score(scorer, entry.formula)) < math.inf:
            return replace(entry, formula=formula, fitness=entry.fitness + loss, is_twin=False)
    return None


def held_given(problem: Problem, formula: Expression) -> Expression:
    """The best fit of a form that the user gave, from its free one."""
    held, found = hold(problem, problem.likelihoods[0], formula, restarts=RESTARTS)
    if held is None:
        texts, (first, finding) = [repr(requirement.text) for requirement in problem.requirements], found[0]
        which = f", as to {first.text!r}," * (len(texts) > 1)
        raise InputError(
            f"found no constants with which the formula meets {' and '.join(texts)}; "
            f"at its best fit{which or ','} it {finding.fault}"
        )
    return held


def held_instead(new: Expression, old: Expression, scorer: Scorer) -> Expression:
    """A later fit of a formula that has passed the gate, if that can be held too."""
    return old if new is old else hold(scorer.problem, scorer.likelihood, new).formula or old


def judged(found: Answer, leader: Entry, search: Requiring) -> Answer:
    """Against the leader's own form and the free search's best, both fitted freely."""
    own, rivals = leader.fitted_on or leader.scorer, []
    for one in (leader, search.rival) if search.rival else (leader,):
        formula, likelihood = _on_all_rows(one.formula, own.problem), one.scorer.likelihood
        if own.problem.cost(likelihood, formula) < math.inf:
            scorer = Scorer(own.problem, likelihood, formula)
            formula = fit_likelihood(scorer.fit(formula).expression, own.problem, likelihood, ROUNDS)
            rivals.append(Ranked(_score(scorer, formula), formula, scorer))
    return with_verdicts(found, Ranked(_score(own, leader.formula), leader.formula, own), rivals)


def with_verdicts(found: Answer, chosen: Ranked, rivals: Sequence[Ranked]) -> Answer:
    """With digits enough for the requirements, how they were checked, and what they cost against these free fits."""
    problem, model, shapes, warnings = chosen.scorer.problem, found.model, [], []
    broken = [(one, dict(faults(problem, family_of(problem, one.formula)))) for one in rivals]
    for requirement in problem.requirements:
        cost = 0.0
        if breakers := [(one, own[requirement].fault) for one, own in broken if requirement in own]:
            rival, fault = min(breakers, key=lambda pair: pair[0].score)
            if (cost := max(chosen.score - rival.score, 0.0)) > math.log(TIE_ODDS):
                warnings.append(_contradiction(model, requirement, cost, rival, fault))
            if any(one.formula.form == chosen.formula.form for one, _ in breakers):
                warnings.append(f"the fit is held at {requirement.text!r}, for which its errors do not allow")
        if not isinstance(requirement, Uses):
            shapes.append(Shape(requirement.text, requirement.check(_family(model.best, 17), True).is_proved, cost))
    front, others = (tuple(_with_digits(problem, part)) for part in (model.front, model.others))
    return replace(found, model=replace(model, front=front, others=others, shapes=tuple(shapes))).warning(*warnings)


def _contradiction(model: Model, requirement: Requirement, cost: float, rival: Ranked, fault: str) -> str:
    other, odds = equation(rival.formula, rival.scorer), f"1e{cost / math.log(10):.0f}"
    if isinstance(requirement, Uses):
        start = f"the data do not need {model.symbols[requirement.columns[0]]}: using it"
    else:
        start = f"the data contradict {requirement.text!r}: it"
    return (
        f"{start} costs {cost:.3g} nats, or odds of {round(math.exp(cost)) if cost < 9 else odds} to 1, "
        f"against {in_numbers(other, model.symbols, model.constant_names(other), 4)}, which {fault}; "
        f"that has an R2 of {other.r2:.6g}, and the answer {model.best.r2:.6g}"
    )


def _with_digits(problem: Problem, equations: Sequence[Equation]) -> Iterator[Equation]:
    """The fewest with which each meets the requirements as it is printed."""

    def are_enough(one: Equation, digits: int) -> bool:
        families, shown = [_family(one, digits)], legible(one, digits)
        if one.by_group is None and len(shown.form.expression.constants) < len(one.expression.constants):
            families.append(Family.of(shown.form, shown.values))  # some of its numbers were worked out
        return not any(faults(problem, family) for family in families)

    for one in equations:
        yield replace(one, digits=next((digits for digits in range(one.digits, 17) if are_enough(one, digits)), 17))


def _family(one: Equation, digits: int) -> Family:
    values = one.values if one.by_group is None else one.by_group.values
    return Family.of(one.form, np.reshape([float(f"{value:.{digits}g}") for value in values.flat], values.shape))


def _on_all_rows(formula: Expression, problem: Problem) -> Expression:
    """The search may have seen only some of the groups."""
    return Scorer(problem, problem.likelihoods[0]).fit(formula, 4).expression if problem.data.groups else formula


def _score(scorer: Scorer, formula: Expression) -> float:
    return score(scorer.problem, scorer.likelihood.lenient(), formula)
