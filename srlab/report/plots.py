"""The panels that show a fit. Each draws on one set of axes, so a page can stack them and a figure can tile them."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from srlab.results.diagnostics import Sample
from srlab.results.model import Equation, Model

PANEL_SIZE = (4.4, 3.2)  # inches
MAX_COLUMNS = 8  # that get panels of their own
DATA, FIT, GUIDE = "#37474f", "#d1495b", "#90a4ae"


class Panel(NamedTuple):
    caption: str
    draw: Callable[[Axes], None]


def fit_panels(model: Model, equation: Equation, sample: Sample) -> list[Panel]:
    used = equation.expression.variables
    along, residuals = partial(_along, model, equation, sample), partial(_residuals, model, equation, sample)
    if len(used) == 1 or len(model.columns) == 1:
        place = used[0] if used else 0
        return [
            Panel("The formula over the data, with its 95% confidence band.", partial(along, place)),
            Panel("Residuals. A good fit leaves no pattern.", partial(residuals, place)),
        ]
    caption = (
        "Along {}, with its 95% confidence band. The formula and the data are brought to the other columns' medians."
    )
    return [
        Panel("Predicted against measured.", partial(_agreement, model, equation, sample)),
        Panel("Residuals. A good fit leaves no pattern.", partial(residuals, None)),
        *(Panel(caption.format(model.names[place]), partial(along, place)) for place in used[:MAX_COLUMNS]),
    ]


def front_panel(model: Model) -> Panel:
    def draw(axes: Axes) -> None:
        sizes, errors = np.array([[e.complexity, max(1 - e.r2, 1e-16)] for e in model.front]).T
        axes.step(sizes, errors, "o-", where="post", color=DATA, linewidth=1, markersize=4)
        axes.plot(sizes[model.chosen], errors[model.chosen], "*", color=FIT, markersize=15)
        axes.set_yscale("log")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        _label(axes, "size", "1 − R²")

    return Panel("Error against size. The star is the chosen formula.", draw)


def tile(figure: Figure, panels: list[Panel]) -> None:
    rows = math.ceil(len(panels) / 2)
    figure.set_size_inches(2 * PANEL_SIZE[0], rows * PANEL_SIZE[1])
    for number, panel in enumerate(panels, 1):
        panel.draw(figure.add_subplot(rows, 2, number))


def _along(model: Model, equation: Equation, sample: Sample, place: int, axes: Axes) -> None:
    column, x = model.columns[place], sample.X[:, place]
    logarithmic = _spans_decades(x) and column.low > 0
    grid = np.tile(np.median(sample.X, axis=0), (600, 1))
    grid[:, place] = (np.geomspace if logarithmic else np.linspace)(column.low, column.high, len(grid))
    moved = np.tile(grid[0], (len(x), 1))
    moved[:, place] = x
    curve, margin = equation.expression(grid), equation.margins(grid, 0.95)[0]
    with np.errstate(all="ignore"):
        prediction, centre = equation.expression(sample.X), equation.expression(moved)
        ratio = equation.noise.deviation(centre) / equation.noise.deviation(prediction)
        points = centre + (sample.y - prediction) * np.where(np.isfinite(ratio), ratio, 1.0)
        if logarithmic:
            axes.set_xscale("log")
        if logarithmic and _spans_decades(points):
            axes.set_yscale("log")
        _scatter(axes, x, points, sample.sigma)
        edges = np.concatenate([curve - margin, curve + margin])
        finite = points[np.isfinite(points)]
        near = edges[np.abs(edges - np.median(finite)) < np.ptp(finite)] if len(finite) else finite
        axes.update_datalim([(column.low, edge) for edge in near if edge > 0 or axes.get_yscale() == "linear"])
        axes.set_ylim(axes.get_ylim())  # These limits show the band, but let no pole flatten the data.
        axes.fill_between(grid[:, place], curve - margin, curve + margin, color=FIT, alpha=0.2, linewidth=0)
    axes.plot(grid[:, place], curve, color=FIT, linewidth=1.4)
    _label(axes, column.label, model.target)


def _agreement(model: Model, equation: Equation, sample: Sample, axes: Axes) -> None:
    prediction, ends = equation.expression(sample.X), [sample.y.min(), sample.y.max()]
    if _spans_decades(sample.y) and prediction.min() > 0:
        axes.loglog()
    _scatter(axes, sample.y, prediction)
    axes.plot(ends, ends, color=FIT, linewidth=1)
    _label(axes, f"measured {model.target}", "predicted")


def _residuals(model: Model, equation: Equation, sample: Sample, place: int | None, axes: Axes) -> None:
    prediction = equation.expression(sample.X)
    x = prediction if place is None else sample.X[:, place]
    plain = equation.noise.kind == "constant"
    if _spans_decades(x):
        axes.set_xscale("log")
    axes.axhline(0, color=GUIDE, linewidth=1)
    _scatter(axes, x, sample.y - prediction if plain else sample.standardised_residuals(equation))
    unit = "measured − predicted" if plain else "residual / standard deviation"
    _label(axes, f"predicted {model.target}" if place is None else model.columns[place].label, unit)


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray, sigma: np.ndarray | None = None) -> None:
    many = len(x) > 300
    if sigma is not None and not many:
        axes.errorbar(x, y, sigma, fmt="none", color=GUIDE, linewidth=1)
    axes.plot(
        x, y, "o", color=DATA, markersize=2.5 if many else 4, alpha=0.45 if many else 0.85, mew=0, rasterized=many
    )


def _spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would crowd the values into a corner."""
    return bool(values.min() > 0 and values.max() > 50 * values.min() and np.median(values) < 0.15 * values.max())


def _label(axes: Axes, x: str, y: str) -> None:
    x, y = (textwrap.fill(text, 40, max_lines=2, placeholder="…") for text in (x, y))
    axes.set_xlabel(x, parse_math=False, usetex=False)
    axes.set_ylabel(y, parse_math=False, usetex=False)
    axes.spines[["top", "right"]].set_visible(False)
