"""Differential equations as plain values, which is what `srlab dynamics --json` prints."""

from typing import Any

from srlab.expr.text import to_text
from srlab.report.summary import FORMAT_VERSION, number
from srlab.results.system import SystemAnswer
from srlab.results.system_text import exact


def summary(answer: SystemAnswer) -> dict[str, Any]:
    """Equations are at full precision. A number that is not finite is None."""
    model, best, series = answer.model, answer.model.best, answer.series
    states = [state.symbol for state in model.states]
    starts = [dict(zip(states, map(number, start))) for start in best.starts]
    estimates = zip(best.names, best.values, best.errors, best.low, best.high)
    content: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "time": model.time.name,
        "rows": len(series.t),
        "equations": exact(model, best),
        "forms": {s: to_text(form.expression, [*model.symbols, *best.names]) for s, form in zip(states, best.forms)},
        "variables": {variable.symbol: variable.name for variable in (*model.states, *model.inputs)},
        "constants": [
            {
                "name": name,
                **dict(zip(("value", "stderr", "low", "high"), map(number, own))),
                "group": None,
                "unit": None,
            }
            for name, *own in estimates
        ],
        "start": starts[0],
        "r2": number(best.r2),
        "rss": number(best.rss),
        "noise": model.noise,
        "front": [
            {
                "equations": exact(model, system),
                "complexity": system.complexity,
                "r2": number(system.r2),
                "probability": number(system.probability),
                "fits_as_well": bool(system.fits_as_well),
            }
            for system in model.front
        ],
        "chosen": int(model.chosen),
        "warnings": [*series.notes, *model.warnings],
    }
    if model.group is not None:
        content |= {"group": model.group, "starts": dict(zip(model.labels, starts))}
    if scales := {v.symbol: v.scale for v in (model.time, *model.states, *model.inputs) if v.scale}:
        content["scales"] = {s: {"kind": c.kind, "unit": c.unit, "origin": c.origin} for s, c in scales.items()}
    return content
