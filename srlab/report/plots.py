"""The panels that show a fit. Each draws on one set of axes, so a page can stack them and a figure can tile them."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from srlab.report.wording import percent, text
from srlab.results.knowledge import printable
from srlab.results.model import LEVEL, Equation, Model
from srlab.results.residuals import Sample

PANEL_SIZE = (4.4, 3.2)  # inches
MAX_COLUMNS = 8  # that get panels of their own
MAX_BARS = 300  # with more rows, the points are small and have no error bars
DATA, FIT, GUIDE = "#37474f", "#d1495b", "#90a4ae"
FURTHER_FITS = ("#00798c", "#c98a1b", "#30638e", "#6a4c93")  # on axes that hold a fit already
GROUP_COLOURS = (
    FIT,
    *FURTHER_FITS,
    "#3f8f29",
    "#e07be0",
    "#8c564b",
    "#17becf",
    DATA,
)  # More groups get no band or legend.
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
    _scale(axes, x, points)
    bars = (sample.input_sigmas or {}).get(place), _bars(sample)
    _scatter(axes, x, points, *bars, colour if earlier else DATA, sample.groups)

    scale, grid = axes.xaxis.get_transform(), np.tile(medians, (600 if count <= len(GROUP_COLOURS) else 150, 1))
    start, end = scale.transform(np.array([column.low, column.high]))
    along = grid[:, place] = (
        scale.inverted().transform(np.linspace(start, end, len(grid))).clip(column.low, column.high)
    )
    with np.errstate(all="ignore"):
        level = LEVEL if count <= len(GROUP_COLOURS) else None
        curves = [model.predict(grid, index, level, np.full(len(grid), number)) for number in range(count)]
        bands = [(curve["confidence_low"], curve["confidence_high"]) for curve in curves if level]
        edges, finite = np.ravel(bands), points[np.isfinite(points)]
        near = edges[np.abs(edges - np.median(finite)) < np.ptp(finite)] if len(finite) else finite
    least = finite.min(initial=np.inf) / 3 if axes.get_yscale() == "log" else -np.inf
    axes.update_datalim([(column.low, edge) for edge in near[near > least]])
    limits = axes.dataLim.frozen()  # These show the band, but let no pole flatten the data.
    colours = GROUP_COLOURS if count > 1 else [colour]
    style: dict[str, Any] = (
        {"linewidth": 1.4} if level else {"linewidth": 0.6, "alpha": 0.6, "rasterized": count > MAX_BARS}
    )
    for band, shade in zip(bands, colours):
        axes.fill_between(along, *band, color=shade, alpha=0.2, linewidth=0)
    rivals = [
        axes.plot(along, rival.expression(grid), dashes, color=DATA, alpha=0.6, linewidth=0.9)[0]
        for rival, dashes in zip(_rivals(model, index), DASHES)
    ]
    drawn = [
        axes.plot(along, curve["prediction"], color=shade, gid="fit", **style)[0]
        for curve, shade in zip(curves, cycle(colours))
    ]
    axes.dataLim = limits
    axes.autoscale_view()
    if rivals and not earlier:
        named = ((e, e.law or text(model, e, 3)) for e in (equation, *_rivals(model, index)))
        _legend(axes, [*drawn, *rivals], [f"{percent(e.probability)}  {_short(name)}" for e, name in named])
    elif model.groups and level and count > 1:
        _legend(axes, drawn, list(map(_short, model.groups.texts)), _short(model.groups.name))
    if _is_adjusted(equation, place):
        axes.set_title("points adjusted to the other columns' medians", loc="right", fontsize="small", color=DATA)
    _label(axes, column.label, _target(model, sample), ", adjusted" * _is_adjusted(equation, place))


def _legend(axes: Axes, lines: list[Line2D], names: list[str], title: str | None = None) -> None:
    """Names are shown as they are, also with a dollar sign or a leading underscore."""
    style: dict[str, Any] = {
        "fontsize": "x-small",
        "title_fontsize": "x-small",
        "frameon": False,
        "ncols": 1 + (len(lines) > 5),
    }
    legend = axes.legend(lines, [" "] * len(lines), title=title, **style)
    for label, name in zip([*legend.get_texts(), legend.get_title()], [*names, title or ""]):
        label.set(text=name, parse_math=False, usetex=False)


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
    if _spans_decades(sample.y) and prediction.min() > 0 and not axes.has_data():
        axes.loglog()
    _scatter(axes, sample.y, prediction, _bars(sample), groups=sample.groups)
    axes.plot(ends, ends, color=FIT, linewidth=1)
    _label(axes, f"measured {_target(model, sample)}", "predicted")


def _standardised(equation: Equation, sample: Sample) -> np.ndarray | None:
    """None for a fit that leaves no noise to measure by."""
    residuals = sample.standardised_residuals(equation)
    return residuals if np.isfinite(residuals).any() and equation.r2 < 1 else None


def _residuals(model: Model, equation: Equation, sample: Sample, place: int | None, axes: Axes) -> None:
    prediction, residuals = sample.predicted(equation), _standardised(equation, sample)
    x = prediction if place is None else sample.X[:, place]
    _scale(axes, x)
    for height in (0,) if residuals is None else (-2, 0, 2):
        axes.axhline(height, color=GUIDE, linewidth=1, linestyle=":" if height else "-")
    _scatter(axes, x, sample.y - prediction if residuals is None else residuals, groups=sample.groups)
    unit = "measured − predicted" if residuals is None else "residual / standard deviation"
    _label(axes, f"predicted {_target(model, sample)}" if place is None else model.columns[place].label, unit)


def _scatter(
    axes: Axes,
    x: np.ndarray,
    y: np.ndarray,
    x_bars: np.ndarray | None = None,
    y_bars: np.ndarray | None = None,
    colour: str = DATA,
    groups: np.ndarray | None = None,
) -> None:
    many = len(x) > MAX_BARS
    if not (many or (x_bars is None and y_bars is None)):
        axes.errorbar(x, y, y_bars, x_bars, fmt="none", color=GUIDE, linewidth=1)
    size, alpha = (2.5, 0.45) if many else (4, 0.85)
    shades = np.full(len(x), colour) if groups is None else np.take(GROUP_COLOURS, groups, mode="wrap")
    for shade in np.unique(shades).tolist():
        rows = shades == shade
        axes.plot(x[rows], y[rows], "o", color=shade, markersize=size, alpha=alpha, mew=0, rasterized=many)


def _scale(axes: Axes, x: np.ndarray, y: np.ndarray | None = None) -> None:
    """Axes that hold something already keep their scales."""
    if axes.has_data():
        return
    if _spans_decades(x):
        axes.set_xscale("log")
    elif x.min() == 0 and x.any() and _spans_decades(x[x > 0]):  # such as doses, with a control
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())), linscale=0.5)
    if y is not None and _spans_decades(y):
        axes.set_yscale("log")


def _spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would crowd the values into a corner."""
    return bool(values.min() > 0 and values.max() > 50 * values.min() and np.median(values) < 0.15 * values.max())


def _short(name: str) -> str:
    return printable(name if len(name) <= 36 else name[:35] + "…")


def _target(model: Model, sample: Sample) -> str:
    return model.target if sample.trials is None else f"{model.target}, as a share of the trials"


def _label(axes: Axes, x: str, y: str, remark: str = "") -> None:
    """A label that the user has set stays."""
    x, y = (textwrap.fill(text, 40, max_lines=2, placeholder="…") for text in (x, y))
    if not axes.get_xlabel():
        axes.set_xlabel(x, parse_math=False, usetex=False)
    if not axes.get_ylabel():
        axes.set_ylabel(y + remark, parse_math=False, usetex=False)
