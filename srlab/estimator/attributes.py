"""A model as the attributes of a fitted estimator. They are made anew from it, and never stored."""

from typing import Any

import pandas as pd

from srlab.export import formats
from srlab.results.model import Model

ESTIMATE = ["value", "stderr", "low", "high"]


def attributes(model: Model) -> dict[str, Any]:
    best = model.best
    names, (low, high) = list(best.form.names), best.intervals.T
    derived = [(quantity.value, quantity.stderr, quantity.low, quantity.high) for quantity in model.derived]
    alternatives = [(formats.sympy_text(model, e), e.probability, e.law) for e in model.alternatives]
    rivals = [(rival.formula, rival.aicc, rival.probability, rival.law) for rival in model.rivals]
    return {
        "variables_": dict(zip(model.symbols, model.names)),
        "scales_": {column.name: column.scale for column in model.columns if column.scale},
        "constants_": pd.DataFrame(dict(zip(ESTIMATE, (best.values, best.stderr, low, high))), names),
        "derived_": pd.DataFrame(derived, [quantity.name for quantity in model.derived], ESTIMATE, float),
        "covariance_": pd.DataFrame(best.covariance, names, names),
        "dof_": best.dof,
        "reduced_chi2_": best.reduced_chi2,
        "noise_": best.noise,
        "law_": best.law,
        "alternatives_": pd.DataFrame(alternatives, columns=["formula", "probability", "law"]),
        "rivals_": pd.DataFrame(rivals, columns=["formula", "aicc", "probability", "law"]),
        "equations_": pd.DataFrame(
            {
                "formula": formats.sympy_text(model, equation),
                "complexity": equation.complexity,
                "r2": equation.r2,
                "chosen": index == model.chosen,
                "tied": equation.tied,
                "probability": equation.probability,
            }
            for index, equation in enumerate(model.front)
        ),
    }
