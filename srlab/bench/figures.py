"""A benchmark's figures."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from srlab.bench.tables import HEADINGS

_MARKERS = "os^Dv<>P"


def write_figures(tables: dict[str, pd.DataFrame], folder: Path) -> None:
    """overall.png sets the methods side by side in each condition, and problems.png on each problem."""
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        for name in ("overall", "problems"):
            _figure(tables[name]).savefig(folder / f"{name}.png", dpi=100)


def _figure(summary: pd.DataFrame) -> Figure:
    places, labels = pd.factorize(_row_labels(summary))
    metrics = [name for name in ("recovery", "r2", "een") if summary[name].notna().any()]
    height = 1.5 + len(labels) * (0.15 + 0.1 * summary["method"].nunique())
    figure = Figure(figsize=(3 + 3 * len(metrics), min(height, 300)), layout="constrained")
    panels = figure.subplots(1, len(metrics), sharey=True)
    for panel, metric in zip(panels, metrics):
        _draw(panel, summary.assign(place=places), metric)
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    methods = [str(method) for method in summary["method"].unique()]
    figure.legend(panels[0].lines, methods, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _row_labels(summary: pd.DataFrame) -> pd.Series:
    conditions = summary["noise"].map("noise {:g}, ".format) + summary["irrelevant"].map("{} irrelevant".format)
    if "problem" not in summary:
        return conditions
    return summary["problem"] + ", " + conditions if conditions.nunique() > 1 else summary["problem"]


def _draw(panel: Axes, summary: pd.DataFrame, metric: str) -> None:
    """A dot and its 95% interval for each method and row."""
    methods = summary.groupby("method", sort=False)
    offsets = np.linspace(-0.5, 0.5, len(methods) + 2)[1:-1]
    scale = 100 if metric == "recovery" else 1
    for i, (_, rows) in enumerate(methods):
        value, low, high = scale * rows[[metric, f"{metric}_low", f"{metric}_high"]].to_numpy(float).T
        panel.hlines(rows["place"] + offsets[i], low, high, color=f"C{i}", linewidth=1)
        panel.plot(value, rows["place"] + offsets[i], _MARKERS[i % len(_MARKERS)], color=f"C{i}", markersize=4)
    panel.set_xlabel(HEADINGS[metric])
    panel.grid(axis="x", alpha=0.3)
