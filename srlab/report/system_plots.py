"""The panels that show a system: each state over time and, for two states, the phase plane."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from srlab.dynamics.simulation import drive
from srlab.report.drawing import FIT, GROUP_COLOURS, GUIDE, label, legend, limits_near, scatter, short, spans_decades
from srlab.report.plots import Panel
from srlab.results.system import FittedSystem, SystemAnswer, SystemModel, Variable
from srlab.results.system_text import pick, state_names, used_inputs
from srlab.tables.series import by_run

MAX_RUNS = len(GROUP_COLOURS)
MAX_POINTS, CURVE_POINTS = 2_000, 1_000  # of each run
ARROWS = 15  # along each side of the phase plane


class _Run(NamedTuple):
    t: np.ndarray
    Y: np.ndarray  # with a column of gaps for each hidden state
    times: np.ndarray  # of the curve
    curve: np.ndarray
    colour: str


def system_panels(answer: SystemAnswer, index: int | None = None) -> list[Panel]:
    model, system = answer.model, pick(answer.model, index)
    runs, panels = list(_runs(answer, system)), []
    some = f" These are the first {MAX_RUNS} of {len(model.labels):,} runs." * (len(model.labels) > MAX_RUNS)
    for place, (state, name) in enumerate(zip(model.states, state_names(model))):
        caption = f"The trajectory of {name}" + (" over the data." if state.name else ", which was not measured.")
        panels.append(Panel(caption + some, partial(_over_time, model, runs, place)))
    if len(model.states) == 2:
        caption = "The phase plane. A ring marks the start"
        caption += "." if used_inputs(model, system) else ", and arrows show the direction of the flow."
        panels.append(Panel(caption, partial(_phase_plane, model, system, runs)))
    return panels


def _runs(answer: SystemAnswer, system: FittedSystem) -> Iterator[_Run]:
    series = answer.series
    for rows, start, colour in zip(by_run(np.arange(len(series.t)), series.runs), system.starts, GROUP_COLOURS):
        t, U = series.t[rows], series.U[rows]
        times = t if len(t) >= CURVE_POINTS else np.unique(np.linspace(t[0], t[-1], CURVE_POINTS))
        inputs = drive(t, U)(times) if U.shape[1] else np.empty((len(times), 0))
        with np.errstate(all="ignore"):
            curve = system.simulate(start, times, inputs).states
        shown = rows[:: -(-len(rows) // MAX_POINTS)]
        Y = np.pad(series.Y[shown], [(0, 0), (0, len(start) - series.Y.shape[1])], constant_values=np.nan)
        yield _Run(series.t[shown], Y, times, curve, colour)


def _over_time(model: SystemModel, runs: list[_Run], place: int, axes: Axes) -> None:
    t, y, groups = _points(runs, [run.t for run in runs], [run.Y[:, place] for run in runs])
    curves = [run.curve[:, place] for run in runs]
    if len(y) and spans_decades(y) and all(np.nanmin(curve) > y.min() / 100 for curve in curves):
        axes.set_yscale("log")
    scatter(axes, t, y, groups=groups)
    if len(y) and np.ptp(y):  # so that no blow-up flattens the data
        axes.update_datalim([(run.times[end], y[0]) for run in runs for end in (0, -1)])
        with limits_near(axes, y, t[0], [np.concatenate(curves)]):
            _curves(axes, runs, [run.times for run in runs], curves)
    else:
        _curves(axes, runs, [run.times for run in runs], curves)
    if runs[1:] and place == 0:
        keys = [Line2D([], [], color=run.colour, marker="o", markersize=4) for run in runs]
        legend(axes, keys, [short(name) for name in model.labels[: len(runs)]], short(str(model.group)))
    axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
    label(axes, _title(model.time, str(model.time.name)), _title(model.states[place], state_names(model)[place]))


def _phase_plane(model: SystemModel, system: FittedSystem, runs: list[_Run], axes: Axes) -> None:
    x, y, groups = _points(runs, [run.Y[:, 0] for run in runs], [run.Y[:, 1] for run in runs])
    scatter(axes, x, y, groups=groups)
    curves = [_near(run.curve, np.vstack([other.Y for other in runs])) for run in runs]
    _curves(axes, runs, [curve[:, 0] for curve in curves], [curve[:, 1] for curve in curves])
    for run in runs:
        axes.plot(*run.curve[0], "o", color=run.colour, markerfacecolor="none", markersize=9)
    if not used_inputs(model, system):
        _flow(system, axes)
    label(axes, *map(_title, model.states, state_names(model)))


def _near(curve: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """With gaps where it is so far from the data that they would shrink to a dot."""
    low, high = np.fmin.reduce(Y), np.fmax.reduce(Y)
    is_far = (np.abs(curve - (low + high) / 2) > 3 * (high - low)) & (high > low)
    return np.where(is_far.any(axis=1, keepdims=True), np.nan, curve)


def _flow(system: FittedSystem, axes: Axes) -> None:
    """Arrows of one length on the page."""
    limits = np.array([axes.get_xlim(), axes.get_ylim()])
    low, spans, shares = limits[:, :1], np.diff(limits), (np.arange(ARROWS) + 0.5) / ARROWS
    grid = low + spans * np.reshape(np.meshgrid(shares, shares), (2, -1))
    with np.errstate(all="ignore"):
        rates = np.array([side(grid.T) for side in system.sides])
        steps = np.ma.masked_invalid(0.6 / ARROWS * rates / np.hypot(*(rates / spans)))
    axes.quiver(*grid, *steps, angles="xy", scale_units="xy", scale=1, pivot="middle", color=GUIDE, alpha=0.6, zorder=0)
    axes.set(xlim=limits[0], ylim=limits[1])


def _points(
    runs: list[_Run], xs: list[np.ndarray], ys: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Those that are complete and, if there are several runs, the number of each one's."""
    x, y, numbers = np.concatenate(xs), np.concatenate(ys), np.repeat(range(len(runs)), list(map(len, xs)))
    known = ~np.isnan(x + y)
    return x[known], y[known], numbers[known] if runs[1:] else None


def _curves(axes: Axes, runs: list[_Run], xs: list[np.ndarray], ys: list[np.ndarray]) -> None:
    for run, x, y in zip(runs, xs, ys):
        axes.plot(x, y, color=run.colour if runs[1:] else FIT, linewidth=1.2)


def _title(variable: Variable, name: str) -> str:
    return f"{name}, in {variable.scale}" if variable.scale else name
