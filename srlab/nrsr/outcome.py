"""From a finished search to the result that every method returns."""

import math
from dataclasses import replace

import numpy as np

from srlab.fitting.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.fitting.result import Result
from srlab.fitting.selection import choose
from srlab.nrsr.module import SearchModule
from srlab.nrsr.screening import Screening


def conclude(
    search: SearchModule,
    screening: Screening,
    X: np.ndarray,
    y: np.ndarray,
    deadline: float = math.inf,
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> Result:
    """Chooses among the best formulas of each length, on all rows."""
    formulas = search.scorer.best_formulas()
    # Without constants, the answer must be a formula that the policy wrote, and not a pruned relative of one.
    result = choose(formulas, X, y, deadline, polish=search.settings.formulas.max_constants > 0, knowledge=knowledge)
    invalid = () if formulas else (f"none of the {search.sampled:,} sampled formulas was finite on every row",)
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
