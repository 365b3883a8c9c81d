"""The panels that show a fit. Each draws on one set of axes, so a page can stack them and a figure can tile them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from srlab.report.drawing import (
    DATA,
    FIT,
    FURTHER_FITS,
    GROUP_COLOURS,
    GUIDE,
    MAX_BARS,
    label,
    legend,
    limits_near,
    scatter,
    set_scales,
    short,
    spans_decades,
)
from srlab.report.wording import percent, text
from srlab.results.model import LEVEL, Equation, Model
from srlab.results.residuals import Sample

if TYPE_CHECKING:
    from srlab.results.system import SystemModel

PANEL_SIZE = (4.4, 3.2)  # inches
MAX_COLUMNS = 8  # that get panels of their own
BAND = "confidence_low", "confidence_high"
DASHES = ("--", ":", "-.")  # one for each rival that is drawn


class Panel(NamedTuple):
    caption: str
    draw: Callable[[Axes], None]


def fit_panels(model: Model, sample: Sample, index: int | None = None, place: int | None = None) -> list[Panel]:
    """The fit, then its residuals. They run along the column at `place`, or along the formula's only one."""
    equation = model.pick(index)
    used, residuals = equation.expression.variables, partial(_residuals, model, equation, sample)
    caption = "Residuals, in standard deviations of the noise. A good fit leaves no pattern, and about 1 in 20 past 2."
    caption = caption if _standardised(equation, sample) is not None else "Residuals. A good fit leaves no pattern."
    if place is None and (len(used) == 1 or len(model.columns) == 1):
        place = used[0] if used else 0
    if place is not None:
        return [_along_panel(model, sample, index, place), Panel(caption, partial(residuals, place))]
    return [
        Panel("Predicted against measured.", partial(_agreement, model, equation, sample)),
        Panel(caption, partial(residuals, None)),
        *(_along_panel(model, sample, index, place) for place in used[:MAX_COLUMNS]),
    ]


def front_panel(model: "Model | SystemModel") -> Panel:
    def draw(axes: Axes) -> None:
        sizes, errors = np.array([[e.complexity, max(1 - e.r2, 1e-16)] for e in model.front]).T
        axes.step(sizes, errors, "o-", where="post", color=DATA, linewidth=1, markersize=4)
        axes.plot(sizes[model.chosen], errors[model.chosen], "*", color=FIT, markersize=15)
        axes.set_yscale("log")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        label(axes, "size", "1 − R²")

    return Panel("Error against size. The star is the chosen formula.", draw)


def tile(figure: Figure, panels: list[Panel]) -> None:
    rows, across = math.ceil(len(panels) / 2), min(len(panels), 2)
    figure.set_size_inches(across * PANEL_SIZE[0], rows * PANEL_SIZE[1])
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, across, number)
        axes.spines[["top", "right"]].set_visible(False)
        panel.draw(axes)


def _along_panel(model: Model, sample: Sample, index: int | None, place: int) -> Panel:
    count = _curves(model, index)
    caption = "The formula over the data" + ", with one curve for each group" * (count > 1)
    if count <= len(GROUP_COLOURS):
        caption += f"{' and' if count > 1 else ', with'} its {LEVEL:.0%} confidence band"
        caption += ", averaged over the probable formulas" * bool(model.averaged(index)[1:])
    caption += "."
    if _rivals(model, index):
        caption += " The broken lines are its closest rivals."
    if _is_adjusted(model.pick(index), place):
        caption += (
            f" The curve runs along {model.names[place]}, with the other columns at their medians. The points are not"
            " the raw measurements: each is adjusted to those medians by the formula, and keeps its residual."
        )
    if sample.trials is not None:
        caption += " The points are the shares that succeeded."
    if len(sample.y) <= MAX_BARS and (_bars(sample) is not None or place in (sample.input_sigmas or {})):
        caption += " Bars are one standard error."
    return Panel(caption, partial(_along, model, sample, index, place))


def _rivals(model: Model, index: int | None) -> list[Equation]:
    """The other formulas that the user gave or, after a search, those that the data cannot tell from the chosen."""
    given = sorted((e for e in model.front if e is not model.best), key=lambda e: -e.probability)
    rivals = [*(model.contenders if model.is_searched else given)][: len(DASHES)]
    return [] if index is not None or model.groups else rivals


def _curves(model: Model, index: int | None) -> int:
    by_group = model.pick(index).by_group
    return 1 if by_group is None else len(by_group.values)


def _is_adjusted(equation: Equation, place: int) -> bool:
    return bool(set(equation.expression.variables) - {place})


def _along(model: Model, sample: Sample, index: int | None, place: int, axes: Axes) -> None:
    equation, column, x = model.pick(index), model.columns[place], sample.X[:, place]
    count = _curves(model, index)
    medians, earlier = np.median(sample.X, axis=0), sum(line.get_gid() == "fit" for line in axes.lines)
    colour = FURTHER_FITS[(earlier - 1) % len(FURTHER_FITS)] if earlier else FIT
    points = _adjusted(equation, sample, medians, place) if _is_adjusted(equation, place) else sample.y
    set_scales(axes, x, points)
    bars = (sample.input_sigmas or {}).get(place), _bars(sample)
    scatter(axes, x, points, *bars, colour if earlier else DATA, sample.groups)

    level = LEVEL if count <= len(GROUP_COLOURS) else None
    scale, grid = axes.xaxis.get_transform(), np.tile(medians, (600 if level else 150, 1))
    start, end = scale.transform(np.array([column.low, column.high]))
    steps = np.linspace(start, end, len(grid))
    along = grid[:, place] = scale.inverted().transform(steps).clip(column.low, column.high)
    with np.errstate(all="ignore"):
        curves = [model.predict(grid, index, level, np.full(len(grid), number)) for number in range(count)]
    with limits_near(axes, points, column.low, [curve[end] for curve in curves if level for end in BAND]):
        rivals = [
            axes.plot(along, rival.expression(grid), dashes, color=DATA, alpha=0.6, linewidth=0.9)[0]
            for rival, dashes in zip(_rivals(model, index), DASHES)
        ]
        drawn = _fits(axes, along, curves, GROUP_COLOURS if count > 1 else [colour])
    if rivals and not earlier:
        named = ((e, e.law or text(model, e, 3)) for e in (equation, *_rivals(model, index)))
        legend(axes, [*drawn, *rivals], [f"{percent(e.probability)}  {short(name)}" for e, name in named])
    elif model.groups and len(model.groups.labels) <= len(GROUP_COLOURS):
        keys = [Line2D([], [], color=shade, marker="o", markersize=4) for shade in GROUP_COLOURS]
        legend(axes, keys[: len(model.groups.labels)], list(map(short, model.groups.texts)), short(model.groups.name))
    if _is_adjusted(equation, place):
        axes.set_title("points adjusted to the other columns' medians", loc="right", fontsize="small", color=DATA)
    label(axes, column.label, _target(model, sample), ", adjusted" * _is_adjusted(equation, place))


def _fits(axes: Axes, along: np.ndarray, curves: list[dict[str, np.ndarray]], colours: Sequence[str]) -> list[Line2D]:
    """Each with its band, or thin if they are too many to have one."""
    lines = []
    for curve, colour in zip(curves, cycle(colours)):
        lines += axes.plot(along, curve["prediction"], color=colour, linewidth=1.4, gid="fit")
        if BAND[0] in curve:
            axes.fill_between(along, curve[BAND[0]], curve[BAND[1]], color=colour, alpha=0.2, linewidth=0)
        else:
            lines[-1].set(linewidth=0.6, alpha=0.6, rasterized=len(curves) > MAX_BARS)
    return lines


def _adjusted(equation: Equation, sample: Sample, medians: np.ndarray, place: int) -> np.ndarray:
    """Each y as it would be with the other columns at their medians, as many deviations from the formula as it is."""
    moved = np.tile(medians, (len(sample.y), 1))
    moved[:, place] = sample.X[:, place]
    with np.errstate(all="ignore"):
        prediction, centre = sample.predicted(equation), equation.predict(moved, sample.groups)
        ratio = equation.noise.deviation(centre) / equation.noise.deviation(prediction)
        return centre + (sample.y - prediction) * np.where(np.isfinite(ratio), ratio, 1.0)


def _bars(sample: Sample) -> np.ndarray | None:
    """How far each y's bar reaches. A share gets Wilson's interval, which does not vanish at 0 and 1."""
    if (n := sample.trials) is None:
        return sample.sigma
    shift, reach = (0.5 - sample.y) / (n + 1), np.sqrt(n * sample.y * (1 - sample.y) + 0.25) / (n + 1)
    return np.maximum([reach - shift, reach + shift], 0)


def _agreement(model: Model, equation: Equation, sample: Sample, axes: Axes) -> None:
    prediction, ends = sample.predicted(equation), [sample.y.min(), sample.y.max()]
    if spans_decades(sample.y) and prediction.min() > 0 and not axes.has_data():
        axes.loglog()
    scatter(axes, sample.y, prediction, _bars(sample), groups=sample.groups)
    axes.plot(ends, ends, color=FIT, linewidth=1)
    label(axes, f"measured {_target(model, sample)}", "predicted")


def _standardised(equation: Equation, sample: Sample) -> np.ndarray | None:
    """None for a fit that leaves no noise to measure by."""
    residuals = sample.standardised_residuals(equation)
    return residuals if np.isfinite(residuals).any() and equation.r2 < 1 else None


def _residuals(model: Model, equation: Equation, sample: Sample, place: int | None, axes: Axes) -> None:
    prediction, residuals = sample.predicted(equation), _standardised(equation, sample)
    x = prediction if place is None else sample.X[:, place]
    set_scales(axes, x)
    for height in (0,) if residuals is None else (-2, 0, 2):
        axes.axhline(height, color=GUIDE, linewidth=1, linestyle=":" if height else "-")
    scatter(axes, x, sample.y - prediction if residuals is None else residuals, groups=sample.groups)
    unit = "measured − predicted" if residuals is None else "residual / standard deviation"
    label(axes, f"predicted {_target(model, sample)}" if place is None else model.columns[place].label, unit)


def _target(model: Model, sample: Sample) -> str:
    return model.target if sample.trials is None else f"{model.target}, as a share of the trials"
