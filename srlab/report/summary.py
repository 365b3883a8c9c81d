"""An answer as plain values, which is what `srlab solve --json` prints."""

import math
from itertools import compress
from typing import Any

from srlab.expr.text import to_text
from srlab.results.answer import Answer
from srlab.results.derived import Derived
from srlab.results.estimates import Estimate, estimates
from srlab.results.model import Equation, Model

FORMAT_VERSION = 1


def summary(answer: Answer, known_laws: bool = True) -> dict[str, Any]:
    """Formulas are at full precision. A number that is not finite is None, since JSON has no other word for it."""
    model, best = answer.model, answer.model.best
    symbols = model.symbols

    def row(equation: Equation) -> dict[str, Any]:
        formula = to_text(equation.expression, symbols)
        return {"formula": formula, "complexity": equation.complexity, "r2": number(equation.r2)}

    content = {
        "format": FORMAT_VERSION,
        "method": model.method,
        "target": model.target,
        "rows": model.rows,
        **row(best),
        "variables": dict(zip(symbols, model.names)),
        "used": [symbols[column] for column in best.expression.variables],
        "relevance": dict(zip(symbols, map(number, answer.relevance))),
        "law": best.law,
        "known_laws": known_laws,
        "constants": [_estimate(model, e) | ({"matches": e.match} if e.match else {}) for e in estimates(best)],
        "derived": [_estimate(model, quantity) for quantity in model.derived],
        "covariance": _covariance(best),
        "exact": [
            {"exact": float(taken.exact), "value": number(taken.value), "stderr": number(taken.stderr)}
            for taken in answer.unsnapped
        ],
        "rss": number(best.rss),
        "dof": best.dof,
        "reduced_chi2": number(best.reduced_chi2),
        "noise": best.noise.to_content(),
        "front": [
            {**row(equation), "tied": equation.tied, "probability": number(equation.probability)}
            for equation in model.front
        ],
        "chosen": model.chosen,
        "alternatives": [
            {"formula": to_text(e.expression, symbols), "probability": number(e.probability), "law": e.law}
            for e in model.alternatives
        ],
        "next_measurement": answer.next_measurement,
        "rivals": [
            {"formula": rival.formula, "aicc": number(rival.aicc), "probability": number(rival.probability)}
            for rival in model.rivals
        ],
        "evaluations": answer.evaluations,
        "warnings": [*answer.notes, *model.warnings],
    }
    if scales := {column.symbol: column.scale for column in model.columns if column.scale}:
        content["scales"] = {s: {"kind": c.kind, "unit": c.unit, "origin": c.origin} for s, c in scales.items()}
    if answer.details.get("gates") is not None:
        content["gates"] = dict(zip(symbols, map(number, answer.details["gates"])))
        content["gate_cut"] = number(answer.details["gate_cut"])
        content["kept"] = [symbols[column] for column in answer.details["kept_columns"]]
    if seen := answer.details.get("seen_columns"):
        content["seen"] = [symbols[column] for column in seen]
    return content | _known(model)


def _known(model: Model) -> dict[str, Any]:
    """The keys that come with groups, a template and required shapes."""
    best, content = model.best, dict[str, Any]()
    if model.groups:
        own = {label: best.in_group(place) for place, label in enumerate(model.groups.texts)}
        content["group"] = model.groups.name
        content["form"] = to_text(best.form.expression, [*model.symbols, *model.constant_names(best)])
        content["formulas"] = {label: to_text(equation.expression, model.symbols) for label, equation in own.items()}
        content["covariances"] = {label: _covariance(equation) for label, equation in own.items()}
    if best.by_group and best.by_group.spread is not None:
        spreads = compress(zip(best.form.names, best.by_group.spread), best.varies)
        content["spread"] = {name: number(spread) for name, spread in spreads}
    if model.template is not None:
        content["template"] = model.template
        content["functions"] = [
            {
                "name": f.name,
                "arguments": list(f.arguments),
                "formula": to_text(best.of_function(f).expression, f.arguments),
            }
            for f in best.functions
        ]
    if model.shapes:
        content["shapes"] = [{"text": s.text, "proved": bool(s.proved), "cost": number(s.cost)} for s in model.shapes]
    return content


def _covariance(equation: Equation) -> list[list[float | None]]:
    return [list(map(number, line)) for line in equation.covariance]


def _estimate(model: Model, estimate: Estimate | Derived) -> dict[str, Any]:
    numbers = {key: number(getattr(estimate, key)) for key in ("value", "stderr", "low", "high")}
    group = model.groups.texts[estimate.group] if model.groups and estimate.group is not None else None
    return {"name": estimate.name, **numbers, "group": group, "unit": estimate.unit}


def number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
