"""From a finished search to the result that every method returns."""

import math
from dataclasses import replace

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit
from srlab.nrsr.module import SearchModule
from srlab.nrsr.screening import Screening
from srlab.problem.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.scoring.description import description_length, r_squared, rounding_error
from srlab.scoring.origins import Ranges
from srlab.search.result import Candidate, Result
from srlab.search.selection import choose


def conclude(
    search: SearchModule,
    screening: Screening,
    X: np.ndarray,
    y: np.ndarray,
    deadline: float = math.inf,
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> Result:
    """Chooses among the best formulas of each length."""
    formulas = [formula for formula in search.scorer.best_formulas() if np.isfinite(formula(X)).all()]
    if search.settings.formulas.max_constants or not formulas:
        result = choose(formulas, X, y, deadline, polish=bool(formulas), knowledge=knowledge)
    else:
        result = _as_written(formulas, X, y)
    invalid = () if formulas else (f"the {search.sampled:,} sampled formulas gave none that is finite on every row",)
    return replace(
        result,
        evaluations=search.sampled,
        warnings=(*screening.warnings, *invalid, *result.warnings),
        details={
            "gates": screening.gates,
            "gate_cut": screening.cut,
            "kept_columns": screening.kept,
            "distinct": search.scorer.distinct,
        },
    )


def _as_written(formulas: list[Expression], X: np.ndarray, y: np.ndarray) -> Result:
    """Without constants, the answer is the first formula, that of the highest reward, and nothing in it is fitted."""
    front: list[Candidate] = []
    for formula in formulas:
        tidied = canonical(formula)
        formula = formula if len(tidied.constants) else tidied  # cos(x/x) would have become a free constant
        if not front or len(formula) < front[0].complexity:
            with np.errstate(over="ignore"):
                fit = Fit(formula, float(np.sum((formula(X) - y) ** 2)), np.empty((len(y), 0)))
                r2, length = r_squared(formula(X), y), description_length(fit, rounding_error(y), Ranges.of(X))
            front.insert(0, Candidate(formula, r2, length, fit.covariance(), fit.rss))
    return Result(tuple(front), chosen=len(front) - 1)
