"""Which pair of formula and likelihood explains the data best."""

import math
import time
from collections.abc import Iterable

import numpy as np

from srlab.expr.expression import Expression
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Ranked, is_long, trials

__all__ = ["Ranked", "rank"]

SHORT = 2  # formulas that try every likelihood beside the first, since a long one may have bent to the noise
NEAR = 10.0  # nats; the likelihoods of those that come so near the best, and their kin, serve the other formulas


def rank(problem: Problem, formulas: Iterable[Expression], deadline: float = math.inf) -> list[Ranked]:
    """Each formula under the likelihood that suits it best, the best first. Give the likeliest formula first.

    A score is that of the formula's evidence, summed over the likelihoods. Past the deadline, only the first formula
    and the shortest have a choice of them.
    """
    first, *others = dict.fromkeys(formulas)
    by_size = {len(formula): formula for formula in reversed(others)}
    witnesses = [first, *(by_size[size] for size in sorted(by_size)[:SHORT])]
    found, tried, likelihoods, bar = list[Ranked](), list[Ranked](), problem.likelihoods, math.inf
    for place, formula in enumerate(dict.fromkeys([*witnesses, *others])):
        if place > 1 and time.monotonic() > deadline:
            likelihoods = (min(found, key=_score).scorer.likelihood,)
        elif place == len(witnesses):
            near = (entry.scorer.likelihood for entry in tried if entry.score <= bar + NEAR)
            bases = [one.plainer or one for one in near]
            likelihoods = tuple(one for one in likelihoods if (one.plainer or one) in bases)
        is_spared = place and is_long(formula)  # it follows the best so far
        own = list(
            trials(problem, formula, [min(found, key=_score).scorer.likelihood] if is_spared else likelihoods, bar)
        )
        best = min(own, key=_score)
        found.append(best._replace(score=-float(np.logaddexp.reduce([-entry.score for entry in own]))))
        tried, bar = tried + own, min(bar, best.score)
    return sorted(found, key=_score)


def _score(entry: Ranked) -> float:
    return entry.score
