"""An answer as plain values, which is what `srlab solve --json` prints."""

import math
from typing import Any

from srlab.expr.text import to_text
from srlab.results.answer import Answer
from srlab.results.model import Equation

FORMAT_VERSION = 1


def summary(answer: Answer, known_laws: bool = True) -> dict[str, Any]:
    """Formulas are at full precision. A number that is not finite is None, since JSON has no other word for it."""
    model, best = answer.model, answer.model.best
    symbols = model.symbols

    def row(equation: Equation) -> dict[str, Any]:
        formula = to_text(equation.expression, symbols)
        return {"formula": formula, "complexity": equation.complexity, "r2": _number(equation.r2)}

    content = {
        "format": FORMAT_VERSION,
        "method": model.method,
        "target": model.target,
        "rows": model.rows,
        **row(best),
        "variables": dict(zip(symbols, model.names)),
        "used": [symbols[column] for column in best.expression.variables],
        "relevance": dict(zip(symbols, map(_number, answer.relevance))),
        "law": best.law,
        "known_laws": known_laws,
        "constants": list(map(_estimate, best.form.names, best.values, best.stderr, *best.intervals.T)),
        "derived": [_estimate(d.name, d.value, d.stderr, d.low, d.high) for d in model.derived],
        "covariance": [list(map(_number, line)) for line in best.covariance],
        "exact": [
            {"exact": float(number.exact), "value": _number(number.value), "stderr": _number(number.stderr)}
            for number in answer.unsnapped
        ],
        "rss": _number(best.rss),
        "dof": best.dof,
        "reduced_chi2": _number(best.reduced_chi2),
        "noise": best.noise.to_content(),
        "front": [
            {**row(equation), "tied": equation.tied, "probability": _number(equation.probability)}
            for equation in model.front
        ],
        "chosen": model.chosen,
        "alternatives": [
            {"formula": to_text(e.expression, symbols), "probability": _number(e.probability), "law": e.law}
            for e in model.alternatives
        ],
        "next_measurement": answer.next_measurement,
        "rivals": [
            {"formula": rival.formula, "aicc": _number(rival.aicc), "probability": _number(rival.probability)}
            for rival in model.rivals
        ],
        "evaluations": answer.evaluations,
        "warnings": [*answer.notes, *model.warnings],
    }
    if scales := {column.symbol: column.scale for column in model.columns if column.scale}:
        content["scales"] = {s: {"kind": c.kind, "unit": c.unit, "origin": c.origin} for s, c in scales.items()}
    if answer.details.get("gates") is not None:
        content["gates"] = dict(zip(symbols, map(_number, answer.details["gates"])))
        content["gate_cut"] = _number(answer.details["gate_cut"])
        content["kept"] = [symbols[column] for column in answer.details["kept_columns"]]
    if seen := answer.details.get("seen_columns"):
        content["seen"] = [symbols[column] for column in seen]
    return content


def _estimate(name: str, *numbers: float) -> dict[str, Any]:
    return {"name": name} | dict(zip(("value", "stderr", "low", "high"), map(_number, numbers), strict=True))


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
