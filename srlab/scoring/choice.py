"""Which pair of formula and likelihood explains the data best."""

import math
import time
from collections.abc import Iterable

from srlab.expr.expression import Expression
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Ranked, trials

__all__ = ["Ranked", "rank"]

SHORT = 2  # formulas that try every likelihood beside the first, since a long one may have bent to the noise
NEAR = 20.0  # nats; the likelihoods of those that come so near the best, and their kin, serve the other formulas


def rank(problem: Problem, formulas: Iterable[Expression], deadline: float = math.inf) -> list[Ranked]:
    """Each formula under the likelihood that suits it best, the best pair first. Give the likeliest formula first.

    Past the deadline, only that one and the shortest have a choice of likelihoods.
    """
    first, *others = dict.fromkeys(formulas)
    by_size = {len(formula): formula for formula in reversed(others)}
    witnesses = [first, *(by_size[size] for size in sorted(by_size)[:SHORT])]
    found: list[Ranked] = []
    likelihoods = problem.likelihoods
    for place, formula in enumerate(dict.fromkeys([*witnesses, *others])):
        if place > 1 and time.monotonic() > deadline:
            likelihoods = (min(found, key=lambda entry: entry.score).scorer.likelihood,)
        elif place == len(witnesses):
            least = min(entry.score for entry in found)
            near = (entry.scorer.likelihood for entry in found if entry.score <= least + NEAR)
            bases = [one.plainer or one for one in near]
            likelihoods = tuple(one for one in likelihoods if (one.plainer or one) in bases)
        bar = min((entry.score for entry in found), default=math.inf)
        found.append(min(trials(problem, formula, likelihoods, bar), key=lambda entry: entry.score))
    return sorted(found, key=lambda entry: entry.score)
