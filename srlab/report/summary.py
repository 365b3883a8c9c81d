"""A result as plain values, which is what `srlab solve --json` prints."""

import math
from collections.abc import Sequence
from itertools import count
from typing import Any

from srlab.data.tables import Table
from srlab.expr.text import to_text
from srlab.fitting.result import Candidate, Result

FORMAT_VERSION = 1


def summary(result: Result, table: Table, method: str) -> dict[str, Any]:
    """Formulas are at full precision. A number that is not finite is None, since JSON has no other word for it."""
    best = result.best
    content = {
        "format": FORMAT_VERSION,
        "method": method,
        "target": table.target,
        "rows": len(table.y),
        **_row(best, table),
        "variables": dict(zip(table.symbols, table.columns)),
        "used": [table.symbols[column] for column in sorted(best.expression.variables)],
        "constants": [
            {"name": name, "value": _number(value), "stderr": _number(stderr)}
            for name, value, stderr in named_constants(best, table.symbols)
        ],
        "front": [_row(candidate, table) for candidate in result.front],
        "evaluations": int(result.evaluations),
        "warnings": [*table.notes, *result.warnings],
    }
    if result.details.get("gates") is not None:
        content["gates"] = {symbol: _number(gate) for symbol, gate in zip(table.symbols, result.details["gates"])}
        content["gate_cut"] = _number(result.details["gate_cut"])
        content["kept"] = [table.symbols[column] for column in result.details["kept_columns"]]
    return content


def named_constants(candidate: Candidate, symbols: Sequence[str]) -> list[tuple[str, float, float]]:
    """Name, value and standard error, from left to right in the formula. No constant takes a column's symbol."""
    names = (name for number in count(1) if (name := f"c{number}") not in symbols)
    return list(zip(names, candidate.expression.constants, candidate.stderr))


def _row(candidate: Candidate, table: Table) -> dict[str, Any]:
    formula = to_text(candidate.expression, table.symbols)
    return {"formula": formula, "complexity": candidate.complexity, "r2": _number(candidate.r2)}


def _number(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None
