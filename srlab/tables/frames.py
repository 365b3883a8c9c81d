"""The times in a DataFrame or an array as numbers, whatever their resolution."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from srlab.errors import InputError
from srlab.tables.numerals import are_times
from srlab.tables.rows import as_text
from srlab.tables.scales import Scale, numbers_as_dates, scale_for
from srlab.tables.times import Times, check_no_ratios, read_times

_SECOND = np.timedelta64(1, "s")


def scales_of(X: Any) -> dict[int, Scale]:
    """A scale for each column of times, by its place."""
    scales = {}
    for place, (name, column) in enumerate(_as_frame(X).items()):
        with _naming(name):
            if (times := _times(column)) and not np.isnan(times.days).all():
                if column.dtype.kind not in "Mm":
                    check_no_ratios(list(map(as_text, column.iloc[:1000])), str(name))
                scales[place] = scale_for(times)
    return scales


def measured(X: Any, scales: Mapping[int, Scale]) -> Any:
    """X with the columns at these places on their scales. It warns of what it has to assume."""
    frame = _as_frame(X, always=bool(scales))
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind in "Mm" and place not in scales:
            warnings.warn(
                f"the column {frame.columns[place]!r} holds times, but the model has no unit for it: it was fitted to "
                f"plain numbers, or by an older srlab. The raw counts of {dtype} are used, so predictions are wrong "
                "in any other resolution than the fit's. Convert to that with `.dt.as_unit`, or fit the model again",
                stacklevel=4,
            )
    if not scales:
        return X
    frame = frame.copy(deep=False)
    for place, scale in scales.items():
        name, column = frame.columns[place], frame.iloc[:, place]
        with _naming(name):
            times = _times(column, scale.order)
            if not times and scale.kind == "date" and column.dtype.kind in "fiu":
                times = numbers_as_dates(column.to_numpy(np.float64))
            if not times:
                raise InputError(f"holds no times, but the model was fitted to times, which it counts in {scale}")
            frame.isetitem(place, scale.measure(times))
        doubts = scale.doubts(times)
        if scale.clock and not times.seconds.any():
            doubts.append(f"was fitted with the clock times of {scale.clock!r} added to it, but has none")
        for doubt in doubts:
            warnings.warn(f"the column {name!r} {doubt}", stacklevel=4)
    return frame


def _as_frame(X: Any, always: bool = False) -> pd.DataFrame:
    """An empty one for what cannot hold times."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, list | tuple) and np.asarray(X[:1]).dtype.kind in "Mm":
        X = np.asarray(X)
    may_hold_times = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "MmO"
    return pd.DataFrame(X if may_hold_times or always else None)


def _times(column: pd.Series, order: str = "") -> Times | None:
    if column.dtype.kind == "m":
        seconds = pd.TimedeltaIndex(column).to_numpy() / _SECOND
        return Times("duration", 0 * seconds, seconds)
    if column.dtype.kind == "M":
        moments = pd.DatetimeIndex(column)
        clock = moments.tz_localize(None).to_numpy()
        offsets = None if moments.tz is None else (clock - moments.tz_convert(None).to_numpy()) / _SECOND
        days = clock.astype("datetime64[D]")
        return Times("date", (days - np.datetime64(0, "D")) / np.timedelta64(1, "D"), (clock - days) / _SECOND, offsets)
    if column.dtype.kind in "fiub" or not are_times(list(map(as_text, column.iloc[:1000]))):
        return None
    return read_times(list(map(as_text, column)), order)


@contextmanager
def _naming(column: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"the column {column!r} {error}") from error
