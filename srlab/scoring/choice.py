"""Which pair of formula and likelihood explains the data best."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.problem.problem import Problem
from srlab.scoring.scorer import Scorer, likeliest


class Ranked(NamedTuple):
    score: float
    formula: Expression  # fitted under its likelihood
    scorer: Scorer  # for that likelihood


def rank(problem: Problem, formulas: Iterable[Expression], deadline: float = math.inf) -> list[Ranked]:
    """Each formula under the likelihood that suits it best, the best pair first. Give the likeliest formula first."""
    formulas = list(formulas)
    scorer = likeliest(problem, [formulas[0], *sorted(formulas, key=len)[:5]])
    fitted = (fit_likelihood(scorer.fit(one).expression, problem, scorer.likelihood, 5) for one in formulas)
    found = (Ranked(scorer.score(scorer.fit(one, None), exactly=True), one, scorer) for one in fitted)
    return sorted(found, key=lambda entry: entry.score)
