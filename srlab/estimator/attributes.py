"""A model as the attributes of a fitted estimator. They are made anew from it, and never stored."""

from typing import Any

import pandas as pd

from srlab.export import formats
from srlab.results.model import Model


def attributes(model: Model) -> dict[str, Any]:
    best = model.best
    names, margins = list(best.form.names), best.reach(0.95) * best.stderr
    estimates = {"value": best.values, "stderr": best.stderr}
    return {
        "variables_": dict(zip(model.symbols, model.names)),
        "scales_": {column.name: column.scale for column in model.columns if column.scale},
        "constants_": pd.DataFrame(estimates | {"low": best.values - margins, "high": best.values + margins}, names),
        "covariance_": pd.DataFrame(best.covariance, names, names),
        "dof_": best.dof,
        "reduced_chi2_": best.reduced_chi2,
        "noise_": best.noise,
        "equations_": pd.DataFrame(
            {
                "formula": formats.sympy_text(model, equation),
                "complexity": equation.complexity,
                "r2": equation.r2,
                "chosen": index == model.chosen,
                "tied": equation.tied,
            }
            for index, equation in enumerate(model.front)
        ),
    }
