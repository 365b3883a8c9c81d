"""A result as plain text. No markup, so a header is shown as it is, and no wrapping, so formulas copy whole."""

import math
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from srlab.data.tables import Table
from srlab.expr.expression import Expression
from srlab.expr.text import parse, to_text
from srlab.fitting.result import Candidate, Result
from srlab.report.summary import named_constants


def render(result: Result, table: Table) -> str:
    best = result.best
    formula = to_text(best.expression, table.symbols, _digits(best.expression, table))
    headline = f"{table.target} = {formula}\n\nR2 = {_r2(best.r2)} on {len(table.y):,} rows"
    sections = [headline, _constants(best, table), _front(result, table), _columns(result, table)]
    return "\n\n".join(filter(None, sections))


def _digits(expression: Expression, table: Table) -> int:
    """The fewest digits, from four, at which the printed formula is as good as the one that was scored."""
    step = max(len(table.y) // 2000, 1)
    X, y = table.X[::step], table.y[::step]
    exact = expression(X)
    tolerance = max(0.01 * np.abs(exact - y).mean(), 1e-9 * np.abs(y).mean())
    for digits in range(4, 17):
        rounded = parse(to_text(expression, table.symbols, digits), table.symbols)
        if np.abs(rounded(X) - exact).mean() <= tolerance:
            return digits
    return 17


def _constants(candidate: Candidate, table: Table) -> str:
    digits = _digits(candidate.expression, table)
    rows = [
        [name, f"{value:.{digits}g}", f"{stderr:.2g}" if math.isfinite(stderr) else "not determined"]
        for name, value, stderr in named_constants(candidate, table.symbols)
    ]
    return _aligned(["Constant", "Value", "Standard error"], rows) if rows else ""


def _front(result: Result, table: Table) -> str:
    rows = [
        [
            f"{candidate.complexity}{' *' * (index == result.chosen)}",
            _r2(candidate.r2),
            to_text(candidate.expression, table.symbols, _digits(candidate.expression, table)),
        ]
        for index, candidate in enumerate(result.front)
    ]
    return _aligned(["Size", "R2", "Formula (* chosen)"], rows)


def _columns(result: Result, table: Table) -> str:
    used = result.best.expression.variables
    heading = ["Column", "Symbol", "Used"]
    rows = [[*names, "yes" if i in used else "no"] for i, names in enumerate(zip(table.columns, table.symbols))]
    if result.details.get("gates") is not None:
        heading.append(f"Gate (cut at {result.details['gate_cut']:.3f})")
        for i, (row, gate) in enumerate(zip(rows, result.details["gates"])):
            row.append(f"{gate:.3f} {'kept' if i in result.details['kept_columns'] else 'masked'}")
    return _aligned(heading, rows)


def _r2(r2: float) -> str:
    """With enough places that a good fit does not look like a perfect one."""
    places = math.ceil(-math.log10(1 - r2)) + 1 if 0.999 < r2 < 1 - 1e-12 else 4
    return f"{r2:z.{places}f}"


def _aligned(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heading, *rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines)]
    padded = ([cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths)] for line in lines)
    return "\n".join("  ".join(line).rstrip() for line in padded)
