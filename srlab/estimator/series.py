"""The arguments of `DynamicsRegressor` as columns of numbers, by name."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from srlab.errors import InputError
from srlab.estimator.labels import split_groups
from srlab.options import unknown
from srlab.results.system import FittedSystem, SystemModel
from srlab.results.system_forecast import driving
from srlab.results.system_text import names, state_names
from srlab.tables import frames
from srlab.tables.groups import Groups
from srlab.tables.names import find_column
from srlab.tables.scales import Scale, numbers_as_dates
from srlab.tables.series import Series


class Rows(NamedTuple):
    """What `forecast` takes."""

    t: np.ndarray
    columns: dict[str, np.ndarray]
    groups: Groups | None


def as_series(states: Any, t: Any, groups: Any, inputs: str | Sequence[str] | None) -> Series:
    frame, grouping = _with_groups(_as_frame(states), groups)
    if isinstance(t, str):
        time = find_column(t, list(frame))
    else:
        times = _times(t, len(frame))
        time = _name_of(times, frame)
        frame = frame.copy(deep=False)
        frame[time] = times.array
    asked = np.array([] if inputs is None else inputs, object).ravel()
    driven = [find_column(str(name), list(frame)) for name in asked]
    scales = {frame.columns[place]: scale for place, scale in frames.scales_of(frame).items()}
    for name in scales.keys() - {time, *driven}:
        raise InputError(f"the column {name!r} holds times, so it can be no state; drop it, or name it as t")
    columns = {name: _numbers(name, column, scales.get(name)) for name, column in frame.items()}
    return Series.of(columns, time, driven, grouping, scales=scales)


def as_rows(model: SystemModel, system: FittedSystem, states: Any, t: Any, groups: Any, order: Sequence[str]) -> Rows:
    """A table like the fitted one. The columns of an array stand in this `order`."""
    frame = _as_frame(states, order)
    frame, grouping = _with_groups(frame, model.group if groups is None and model.group in frame else groups)
    times = frame[find_column(t, list(frame))] if isinstance(t, str) else _times(t, len(frame))
    needed = [*(state.name for state in model.states if state.name), *driving(model, system)]
    if missing := [repr(name) for name in needed if name not in frame]:
        raise InputError(f"the table lacks {', '.join(missing)}, which the equations need")
    scales = {variable.name: variable.scale for variable in model.inputs}
    read = [name for name in dict.fromkeys([*needed, *state_names(model)]) if name in frame]
    columns = {name: _numbers(name, frame[name], scales.get(name)) for name in read}
    return Rows(_numbers(str(model.time.name), times, model.time.scale), columns, grouping)


def from_start(model: SystemModel, system: FittedSystem, start: Any, t: Any, inputs: Any) -> Rows:
    """One run, whose first row has the start. In place of dates, numbers are taken to be in the model's unit."""
    given, scale = _times(t), model.time.scale
    is_counted = given.dtype.kind in "fiu" and numbers_as_dates(given.to_numpy(np.float64)) is None
    times = _numbers(str(model.time.name), given, None if is_counted else scale)
    if not len(times) or np.isnan(times).any() or (np.diff(times) <= 0).any():
        raise InputError("t must be rising times with no gap; the start is at the first")
    columns = {name: np.r_[value, np.full(len(times) - 1, np.nan)] for name, value in _start(model, start).items()}
    needed, scales = driving(model, system), {variable.name: variable.scale for variable in model.inputs}
    if inputs is not None and not hasattr(inputs, "keys"):
        order = [str(variable.name) for variable in model.inputs if variable.name != model.time.name]
        inputs = _as_frame(getattr(inputs, "values", inputs), order)
    elif isinstance(inputs, pd.Series) and len(needed) == 1 and needed[0] not in inputs.index:
        inputs = {needed[0]: inputs}
    for name in needed:
        if inputs is None or name not in inputs:
            raise InputError(
                f"the equations need the input {name!r}; give it in inputs, for each time or as one number"
            )
        values = [inputs[name]] * len(times) if np.ndim(inputs[name]) == 0 else inputs[name]
        columns[name] = _numbers(name, _times(values, len(times), f"the input {name!r}"), scales[name])
    return Rows(times, columns, None)


def _name_of(times: pd.Series, frame: pd.DataFrame) -> str:
    """A column that has the times' name and their values is the time, and no state."""
    name = times.name if isinstance(times.name, str) and times.name else "t"
    while name in frame and frame[name].dropna().tolist() != times.dropna().tolist():
        name = "time" if name == "t" else f"{name}_"
    return name


def _start(model: SystemModel, start: Any) -> dict[str, float]:
    """By the states' names. Hidden states may be left out."""
    every, measured = state_names(model), [state.name for state in model.states if state.name]
    if isinstance(start, pd.DataFrame) and len(start) == 1:
        start = start.iloc[0]
    if isinstance(start, Mapping) or (isinstance(start, pd.Series) and all(isinstance(k, str) for k in start.index)):
        known = dict(zip(model.symbols, every)) | dict(zip(every, every))
        beside = {*known, *names(model), model.time.name, model.group}
        for key in (key for key in start if key not in beside) if isinstance(start, Mapping) else ():
            raise unknown("state", key, every)
        given = {known[key]: value for key, value in start.items() if key in known}
    elif np.size(start) in (len(measured), len(every)):
        given = dict(zip(every, np.ravel(start)))
    else:
        raise InputError(f"the start must have a value for each of {', '.join(every)}, but has {np.size(start)}")
    values = dict(zip(given, _numbers("start", pd.Series(list(given.values())), None)))
    if missing := [repr(name) for name in measured if np.isnan(values.get(name, np.nan))]:
        raise InputError(f"the start has no value for {', '.join(missing)}")
    return values


def _as_frame(table: Any, order: Sequence[str] | None = None) -> pd.DataFrame:
    """Columns with no names are x0, x1 and so on, unless they have an `order`."""
    try:
        frame = pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(f"a table must have a row for each time, and a column for each quantity: {error}") from error
    if not any(isinstance(name, str) for name in frame.columns):
        if order is not None and len(order) != frame.shape[1]:
            raise InputError(
                f"the array must have the columns {', '.join(order) or '(none)'}, but has {frame.shape[1]}"
            )
        return frame.set_axis(order or [f"x{place}" for place in range(frame.shape[1])], axis=1)
    frame = frame.rename(columns=str)
    for name in frame.columns[frame.columns.duplicated()]:
        raise InputError(f"two columns are named {name!r}")
    return frame


def _with_groups(frame: pd.DataFrame, groups: Any) -> tuple[pd.DataFrame, Groups | None]:
    rest, grouping = split_groups(frame, groups, None)
    if grouping and len(grouping.index) != len(frame):
        raise InputError(f"groups must have one label for each of the {len(frame)} rows, not {len(grouping.index)}")
    return rest, grouping


def _times(t: Any, rows: int | None = None, name: str = "t") -> pd.Series:
    if np.ndim(t) == 2 and np.shape(t)[1] == 1:
        t = pd.DataFrame(t).iloc[:, 0]
    if np.ndim(t) != 1 or rows not in (None, len(t)):
        wanted = "one value for each row" if rows is None else f"one value for each of the {rows} rows"
        raise InputError(f"{name} must have {wanted}, but has the shape {np.shape(t)}")
    times = pd.Series(t)
    return times.dt.to_timestamp() if isinstance(times.dtype, pd.PeriodDtype) else times


def _numbers(name: str, column: pd.Series, scale: Scale | None) -> np.ndarray:
    """A copy, with NaN for gaps."""
    if scale and scale.unit:
        column = frames.measured(column.to_frame(name), {0: scale})[name]
    elif column.dtype.kind in "Mm":
        raise InputError(f"{name!r} holds times, but the model was fitted to plain numbers")
    try:
        if column.dtype.kind == "c":
            raise TypeError("they are complex")
        return np.array(column.to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name!r} must hold real numbers: {error}") from error
