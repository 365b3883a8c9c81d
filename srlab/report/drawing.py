"""What all panels share: colours, points, scales and text. The user's text is never read as markup."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from srlab.tables.rows import printable

MAX_BARS = 300  # with more rows, the points are small and have no error bars
DATA, FIT, GUIDE = "#37474f", "#d1495b", "#90a4ae"
FURTHER_FITS = ("#00798c", "#c98a1b", "#30638e", "#6a4c93")  # on axes that hold a fit already
# More groups than these get no bands and no legend.
GROUP_COLOURS = (FIT, *FURTHER_FITS, "#3f8f29", "#e07be0", "#8c564b", "#17becf", DATA)


def scatter(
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


def set_scales(axes: Axes, x: np.ndarray, y: np.ndarray | None = None) -> None:
    """Axes that hold something already keep their scales."""
    if axes.has_data():
        return
    if spans_decades(x):
        axes.set_xscale("log")
    elif x.min() == 0 and x.any() and spans_decades(x[x > 0]):  # such as doses, with a control
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(x[x > 0].min())), linscale=0.5)
    if y is not None and spans_decades(y):
        axes.set_yscale("log")


def spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would crowd the values into a corner."""
    return bool(values.min() > 0 and values.max() > 50 * values.min() and np.median(values) < 0.15 * values.max())


def label(axes: Axes, x: str, y: str, remark: str = "") -> None:
    """A label that the user has set stays."""
    x, y = (textwrap.fill(text, 40, max_lines=2, placeholder="…") for text in (x, y))
    if not axes.get_xlabel():
        axes.set_xlabel(x, parse_math=False, usetex=False)
    if not axes.get_ylabel():
        axes.set_ylabel(y + remark, parse_math=False, usetex=False)


def short(name: str) -> str:
    return printable(name if len(name) <= 36 else name[:35] + "…")


def legend(axes: Axes, lines: list[Line2D], names: list[str], title: str = "") -> None:
    """The names are set afterwards, since one with a leading underscore would be left out."""
    box = axes.legend(lines, [" "] * len(lines), fontsize="x-small", frameon=False, ncols=1 + (len(lines) > 5))
    for text, name in zip([*box.get_texts(), box.get_title()], [*names, title]):
        text.set(text=name, fontsize="x-small", parse_math=False, usetex=False)
    box.set_title(title)


@contextmanager
def limits_near(axes: Axes, points: np.ndarray, x: float, edges: list[np.ndarray]) -> Iterator[None]:
    """The axes show the edges of bands that are near the points, and no pole drawn within may flatten the data."""
    heights, finite = np.ravel(edges), points[np.isfinite(points)]
    with np.errstate(all="ignore"):
        near = heights[np.abs(heights - np.median(finite)) < np.ptp(finite)] if len(finite) else finite
    least = finite.min(initial=np.inf) / 3 if axes.get_yscale() == "log" else -np.inf
    axes.update_datalim([(x, height) for height in near[near > least]])
    limits = axes.dataLim.frozen()
    yield
    axes.dataLim = limits
    axes.autoscale_view()
