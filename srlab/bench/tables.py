"""A benchmark's tables, as Markdown to read and as CSV to work on."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from srlab.bench.statistics import CONDITION, METRICS, summarise

HEADINGS = {
    "recovery": "Recovery %",
    "een": "EEN",
    "eer": "EER",
    "nmse": "NMSE",
    "r2": "R2",
    "r2_best": "Best R2, noisy",
    "complexity": "Complexity",
    "seconds": "Seconds",
}
_FORMATS: dict[str, Callable[[float], str]] = {
    "recovery": lambda rate: f"{100 * rate:.1f}",
    "een": lambda count: f"{count / 1000:,.0f}K" if count >= 10_000 else f"{count:,.0f}",
    "nmse": "{:.2g}".format,
    "r2": "{:.4f}".format,
    "r2_best": "{:.4f}".format,
}


def summaries(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The metrics over all problems, by suite, and by problem."""
    return {
        "overall": summarise(table),
        "suites": summarise(table, ["suite"]),
        "problems": summarise(table, ["problem"]),
    }


def write_tables(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    for name, summary in tables.items():
        summary.assign(method=summary["method"].map(_as_csv_text)).to_csv(folder / f"{name}.csv", index=False)
    sections = [f"## {name.capitalize()}\n\n{markdown(summary)}\n" for name, summary in tables.items()]
    (folder / "tables.md").write_text("\n".join(["95% intervals are in brackets.\n", *sections]), encoding="utf-8")


def markdown(summary: pd.DataFrame) -> str:
    """A table that reads well as plain text too. Metrics that no run has are left out."""
    labels = [name for name in ("suite", "problem", *CONDITION, "runs", "failed") if name in summary]
    columns = [[name.capitalize(), *map(_as_markdown_text, summary[name])] for name in labels]
    for name in METRICS:
        if summary[name].notna().any():
            estimates = summary[[name, f"{name}_low", f"{name}_high"]].to_numpy()
            columns.append([HEADINGS[name], *(_cell(name, *estimate) for estimate in estimates)])
    widths = [max(map(len, column)) for column in columns]
    heading, *body = ([cell.ljust(width) for cell, width in zip(row, widths)] for row in zip(*columns))
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["-" * width for width in widths], *body])


def _cell(metric: str, value: float, low: float, high: float) -> str:
    show = _FORMATS.get(metric, "{:.3g}".format)
    if math.isnan(value):
        return ""
    return show(value) if math.isnan(low) else f"{show(value)} [{show(low)}, {show(high)}]"


def _as_markdown_text(value: object) -> str:
    return re.sub(r"([\\|*<`\[])", r"\\\1", " ".join(str(value).split()))


def _as_csv_text(label: object) -> str:
    """Keep a spreadsheet from running a label such as "-PPO" as a formula."""
    return re.sub(r"^(?=[=+\-@])", "'", str(label))
