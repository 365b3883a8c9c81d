"""The best constants with which a formula meets the requirements: those of its free fit, or some at their boundary.

Each check names points at which one is broken. The fit is repeated with those as conditions, until none is left.
"""

import math
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.conditions import Care, Conditioned, family_of
from srlab.problem.problem import Likelihood, Problem
from srlab.problem.requirement import Breach, Family, Finding, Requirement

# For each round. Where a formula only touches its limit, the points close in slowly, so the margin grows.
THOROUGH = [Care(25, 1e-6 * growth, 1e-3 * growth, 1e-8) for growth in 4 ** np.maximum(np.arange(-7, 7), 0)]
ROUGH = [Care(6, 1e-3, 0.2, 0.01)] * 3
SLIGHT, RESTART_ROWS = 3.0, 20_000  # a loss, in nats, that calls for no restart; and the rows of all restarts
TOGETHER = 16  # groups that are fitted at once
SHARED_ROUNDS = 3  # in which more groups than that may still move the constants that they share

Faults = list[tuple[Requirement, Finding]]


class Held(NamedTuple):
    formula: Expression | None  # the very one that was given, if it needed no change; None if no change helped
    faults: Faults  # of the given formula


def faults(problem: Problem, family: Family, thorough: bool = True) -> Faults:
    findings = ((requirement, requirement.check(family, thorough)) for requirement in problem.requirements)
    return [(requirement, finding) for requirement, finding in findings if finding.fault]


def meets(problem: Problem, formula: Expression) -> bool:
    return not (problem.requirements and faults(problem, family_of(problem, formula)))


@np.errstate(all="ignore")
def hold(
    problem: Problem,
    likelihood: Likelihood,
    formula: Expression,
    thorough: bool = True,
    allowance: float = math.inf,
    restarts: int = 0,
) -> Held:
    """It gives up once the fit has lost more nats than the `allowance`. Restarts are from scattered constants."""
    if not (problem.requirements and (found := faults(problem, family := family_of(problem, formula), thorough))):
        return Held(formula, [])
    is_mendable = allowance > 0 and family.values.size and all(finding.breach for _, finding in found)
    if not is_mendable or (least := problem.cost(likelihood, formula)) == math.inf:
        return Held(None, found)
    fitter, best, most = Conditioned(problem, likelihood, formula, family), None, least + allowance
    for restart in range(1 + restarts * (len(family.values) <= TOGETHER)):
        rng, k = np.random.default_rng(restart), family.values.shape[1]
        factors = rng.lognormal(0, 1.2, k) * rng.choice([1, 1, -1], k) if restart else 1.0
        values = np.clip(family.values * factors, *fitter.bounds)
        if (held := _mended(problem, fitter, values, found, thorough, most)) is not None:
            best, most = held, problem.cost(fitter.likelihood, held) - 0.01
        if (best and most < least + SLIGHT) or len(problem.data.y) * (restart + 1) > RESTART_ROWS:
            break
    return Held(best, found)


def _mended(
    problem: Problem, fitter: Conditioned, values: np.ndarray, found: Faults, thorough: bool, most: float
) -> Expression | None:
    breaches, has_own = list[Breach](), fitter.varies.any()
    for turn, care in enumerate(THOROUGH if thorough else ROUGH):
        if len(new := [finding.breach for _, finding in found if finding.breach]) < len(found):
            return None
        breaches, before, groups = breaches + new, values, np.arange(len(values))
        if len(groups) > TOGETHER and has_own:
            others = groups if not (turn or fitter.varies.all()) else groups[:0]  # they follow the shared constants
            groups = np.unique(np.concatenate([breach.points.owners for breach in new]))
            groups = np.r_[groups, np.setdiff1d(others, groups)]
        for start in range(0, len(groups) if has_own else 1, TOGETHER):
            shares = not start and (len(groups) <= TOGETHER or turn < SHARED_ROUNDS or not has_own)
            values = fitter.descend(values, breaches, groups[start : start + TOGETHER], shares, care)
        if values is before or not problem.cost(fitter.likelihood, formula := fitter.at(values)) < most:
            return None
        if not (found := faults(problem, fitter.family._replace(values=values), thorough)):
            return formula
    return None
