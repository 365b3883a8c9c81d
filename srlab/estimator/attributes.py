"""A model as the attributes of a fitted estimator. They are made anew from it, and never stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from srlab.expr.text import to_text
from srlab.results.derived import Derived
from srlab.results.estimates import Estimate, estimates
from srlab.results.knowledge import ShapeVerdict
from srlab.results.model import Model

ESTIMATE = ["value", "stderr", "low", "high"]


def attributes(model: Model) -> dict[str, Any]:
    best = model.best
    alternatives = [(to_text(e.expression, model.symbols), e.probability, e.law) for e in model.alternatives]
    rivals = [(rival.formula, rival.aicc, rival.probability, rival.law) for rival in model.rivals]
    return {
        "variables_": dict(zip(model.symbols, model.names)),
        "scales_": {column.name: column.scale for column in model.columns if column.scale},
        "constants_": _table(model, estimates(best)),
        "derived_": _table(model, model.derived),
        "covariance_": _covariance(model),
        "groups_": list(model.groups.labels) if model.groups else None,
        "functions_": {f.head: to_text(best.of_function(f).expression, f.arguments) for f in best.functions},
        "shapes_": pd.DataFrame(model.shapes, columns=list(ShapeVerdict._fields)),
        "dof_": best.dof,
        "reduced_chi2_": best.reduced_chi2,
        "noise_": best.noise,
        "law_": best.law,
        "alternatives_": pd.DataFrame(alternatives, columns=["formula", "probability", "law"]),
        "rivals_": pd.DataFrame(rivals, columns=["formula", "aicc", "probability", "law"]),
        "equations_": pd.DataFrame(
            {
                "formula": to_text(equation.expression, model.symbols),
                "complexity": equation.complexity,
                "r2": equation.r2,
                "chosen": index == model.chosen,
                "tied": equation.tied,
                "probability": equation.probability,
            }
            for index, equation in enumerate(model.front)
        ),
    }


def _table(model: Model, listed: Sequence[Estimate | Derived]) -> pd.DataFrame:
    """By name. It has the columns `group`, `unit` and `matches` only where they apply."""
    numbers = [[getattr(estimate, key) for key in ESTIMATE] for estimate in listed]
    table = pd.DataFrame(numbers, [estimate.name for estimate in listed], ESTIMATE, float)
    further = {"unit": [e.unit for e in listed], "matches": [getattr(e, "match", None) for e in listed]}
    further = {key: texts for key, texts in further.items() if any(texts)}
    labels = (
        {"group": [None if e.group is None else model.groups.labels[e.group] for e in listed]} if model.groups else {}
    )
    return table.assign(**{key: pd.Series(cells, table.index, object) for key, cells in (labels | further).items()})


def _covariance(model: Model) -> pd.DataFrame:
    """With groups, each one's own, under its label."""
    best, names = model.best, list(model.best.form.names)
    if model.groups is None:
        return pd.DataFrame(best.covariance, names, names)
    labels = pd.Index(model.groups.labels, dtype=object, tupleize_cols=False)
    blocks = np.vstack([best.in_group(number).covariance for number in range(len(labels))])
    rows = pd.MultiIndex([labels, names], np.indices((len(labels), len(names))).reshape(2, -1))
    return pd.DataFrame(blocks, rows, names)
