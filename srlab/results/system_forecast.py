"""A fitted system over the rows of a new table: each run is integrated from its first row."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.results.system import FittedSystem, SystemModel, Variable
from srlab.results.system_text import state_names, used_inputs
from srlab.tables.checks import name_rows
from srlab.tables.groups import Groups
from srlab.tables.scales import UNITS
from srlab.tables.series import by_run, sorted_rows

SLOPE_ROWS, SLOPE_DEGREE = 5, 3  # of the polynomial that gives a rate at the start
MAX_MESSAGES = 6  # of each kind, however many runs there are


class Forecast(NamedTuple):
    states: np.ndarray  # (rows, states), in the rows' own order
    notes: list[str]  # on the starts that were not given
    warnings: list[str]


def driving(model: SystemModel, system: FittedSystem) -> list[str]:
    """The inputs that a table must have, beside the time."""
    return [str(name) for place in used_inputs(model, system) if (name := model.inputs[place].name) != model.time.name]


def forecast(
    model: SystemModel,
    system: FittedSystem,
    t: np.ndarray,
    columns: Mapping[str, np.ndarray],
    groups: Groups | None = None,
    lines: np.ndarray | None = None,
) -> Forecast:
    """`columns` has the `driving` inputs and the states, by their names. A row with no time gives NaN."""
    runs, names = groups.index if groups else np.zeros(len(t), np.int64), state_names(model)
    Y = np.column_stack([columns.get(name, np.full(len(t), np.nan)) for name in names])
    U, needed = np.zeros((len(t), len(model.inputs))), {name: columns[name] for name in driving(model, system)}
    for place, variable in enumerate(model.inputs):
        U[:, place] = t if variable.name == model.time.name else needed.get(str(variable.name), 0.0)
    if np.isinf(t).any() or np.isinf(U).any() or np.isinf(Y).any():
        raise InputError("a time, a state or an input is infinite")
    hint = f"; the column {model.group!r} would tell runs apart" if model.group and not groups else ""
    states, notes, warnings = np.full(Y.shape, np.nan), list[str](), list[str]()
    for rows in by_run(sorted_rows(t, runs, lines, str(model.time.name), hint), runs):
        label = str(groups.labels[runs[rows[0]]]) if groups else None
        prefix = f"in the run {label!r}, " * (label is not None)
        if rows[0] != rows.min() and np.isnan(Y[rows[0]]).all():
            row = name_rows(np.arange(len(t)) == rows[0], lines)
            raise InputError(f"{prefix}the start must be at the earliest time, but {row} is earlier, and has none")
        for name in (name for name, values in needed.items() if np.isnan(values[rows]).all()):
            raise InputError(f"{prefix}the input {name!r} has no value")
        start, remarks = _start(model, system, t[rows], Y[rows], label)
        with np.errstate(all="ignore"):
            states[rows], end = system.simulate(start, t[rows], U[rows])
        notes += [prefix + remark for remark in remarks]
        if end is not None:
            when = moment(model.time, end)
            warnings.append(f"{prefix}the solution blows up, or cannot be followed, at {when}; later rows are NaN")
    return Forecast(states, _few(notes), _few(warnings))


def moment(time: Variable, value: float) -> str:
    """Such as `year = 1900`, or a date."""
    scale = time.scale
    if scale and scale.kind == "date":
        date = scale.start + timedelta(seconds=round(value * UNITS[scale.unit]))
        return f"{time.name} = {date.isoformat(' ').removesuffix(' 00:00:00')}"
    digits = 7 if abs(value) < 1e6 else 13  # as for seconds since 1970
    return f"{time.name} = {value:.{digits}g}" + (f" {scale}" if scale and scale.unit else "")


def _start(
    model: SystemModel, system: FittedSystem, t: np.ndarray, Y: np.ndarray, label: str | None
) -> tuple[np.ndarray, list[str]]:
    """The first row, and what had to stand in for its gaps."""
    start, remarks, names = Y[0].copy(), [], state_names(model)
    run = model.labels.index(label) if label in model.labels else 0
    whose = f" of the run {model.labels[run]!r}" if model.labels and label not in model.labels else ""
    for place in np.flatnonzero(np.isnan(start)):
        position = model.states[place].rate_of
        if position is not None and len(known := np.flatnonzero(~np.isnan(Y[:, position]))[:SLOPE_ROWS]) > 1:
            curve = np.polynomial.Polynomial.fit(t[known] - t[0], Y[known, position], min(SLOPE_DEGREE, len(known) - 1))
            start[place], source = (
                curve.deriv()(0.0),
                f"the slope of the first {len(known)} values of {names[position]!r}",
            )
        else:
            start[place], source = system.starts[run, place], f"its fitted start{whose}, since none is given"
        remarks.append(f"{names[place]!r} starts at {start[place]:.6g}, {source}")
    return start, remarks


def _few(messages: list[str]) -> list[str]:
    rest = len(messages) - MAX_MESSAGES
    return [*messages[:MAX_MESSAGES], f"and {rest:,} more like these"] if rest > 1 else messages
