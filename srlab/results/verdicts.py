"""What an answer says of the requirements: how they were checked, what they cost, and the digits that they need."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srlab.fitting.boundary import faults, hold
from srlab.fitting.conditions import family_of
from srlab.problem.problem import Problem
from srlab.problem.requirement import Family, Finding, Requirement
from srlab.results.answer import Answer
from srlab.results.equations import equation, with_digits
from srlab.results.knowledge import ShapeVerdict
from srlab.results.legible import in_numbers, legible
from srlab.results.model import TIE_ODDS, Equation
from srlab.scoring.requirements import Bounded
from srlab.scoring.scorer import Ranked, by_score, score


def with_verdicts(found: Answer, chosen: Ranked, rivals: Sequence[Ranked]) -> Answer:
    """The `rivals` are free fits, against which the costs are measured."""
    problem, model, shapes, warnings = chosen.scorer.problem, found.model, [], []
    broken = [(one, dict(faults(problem, family_of(problem, one.formula)))) for one in rivals]
    front, others = (tuple(_with_enough_digits(one, problem) for one in part) for part in (model.front, model.others))
    for requirement in problem.requirements:
        cost, is_equality = 0.0, isinstance(requirement, Bounded) and requirement.is_equality
        if breakers := [(one, findings) for one, findings in broken if requirement in findings]:
            rival, findings = min(breakers, key=lambda pair: pair[0].score)
            cost = together = max(chosen.score - rival.score, 0.0)
            if len(findings) > 1:
                cost = min(together, _cost_alone(requirement, rival))
            if cost > math.log(TIE_ODDS):
                is_shared = len(findings) > 1 and cost == together
                warnings.append(_contradiction(found, requirement, cost, is_shared, rival, findings[requirement]))
            is_allowed_for = is_equality and model.best.by_group is None
            if not is_allowed_for and any(one.formula.form == chosen.formula.form for one, _ in breakers):
                warnings.append(f"the fit is held at {requirement.text!r}, and its errors take no account of that")
        if isinstance(requirement, Bounded):
            shapes.append(
                ShapeVerdict(requirement.text, requirement.check(_family(model.best, 17), True).is_proved, cost)
            )
    return replace(found, model=replace(model, front=front, others=others, shapes=tuple(shapes))).warning(*warnings)


def _cost_alone(requirement: Requirement, rival: Ranked) -> float:
    problem, likelihood = replace(rival.scorer.problem, requirements=(requirement,)), rival.scorer.likelihood.lenient()
    variants = () if problem.rivals else map(rival.scorer.candidate, requirement.variants(rival.formula))
    starts = [rival.formula, *(one.expression for one in sorted(variants, key=by_score)[:1] if one.score < math.inf)]
    held = (hold(problem, likelihood, start, thorough=False).formula for start in starts)
    least = min((score(problem, likelihood, one) for one in held if one is not None), default=math.inf)
    return max(least - score(problem, likelihood, rival.formula), 0.0)


def _contradiction(
    found: Answer, requirement: Requirement, cost: float, is_shared: bool, rival: Ranked, finding: Finding
) -> str:
    other = with_digits(equation(rival.formula, rival.scorer), found.sample)
    model, odds = found.model, f"1e{cost / math.log(10):.0f}"
    if isinstance(requirement, Bounded):
        start = f"the data contradict {requirement.text!r}{', among the formulas found' * model.is_searched}: it"
    else:
        start = f"the data do not need {model.symbols[requirement.columns[0]]}: using it"
    return (
        f"{start} costs {cost:,.{int(cost < 100)}f} nats{' with what else is required' * is_shared} "
        f"({round(math.exp(cost)) if cost < 9 else odds} to 1) "
        f"against {in_numbers(other, model.symbols, model.constant_names(other))}, which {finding.fault}; "
        f"R2 goes from {other.r2:.6g} to {model.best.r2:.6g}"
    )


def _with_enough_digits(one: Equation, problem: Problem) -> Equation:
    """The fewest digits with which it meets the requirements as it is printed."""

    def are_enough(digits: int) -> bool:
        families, shown = [_family(one, digits)], legible(one, digits)
        if one.by_group is None and len(shown.form.expression.constants) < len(one.expression.constants):
            families.append(Family.of(shown.form, shown.values))  # some of its numbers were worked out
        return not any(faults(problem, family, thorough) for thorough in (False, True) for family in families)

    return replace(one, digits=next(filter(are_enough, range(one.digits, 17)), 17))


def _family(one: Equation, digits: int) -> Family:
    values = one.values if one.by_group is None else one.by_group.values
    return Family.of(one.form, np.reshape([float(f"{value:.{digits}g}") for value in values.flat], values.shape))
