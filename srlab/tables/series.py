"""Measurements over time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from srlab.errors import InputError
from srlab.tables.checks import name_rows, refuse
from srlab.tables.groups import Groups
from srlab.tables.names import symbols_for
from srlab.tables.rows import quote_some
from srlab.tables.scales import Scale

MIN_ROWS, MAX_ROWS = 4, 200_000
MIN_VALUES = 3  # of a state
MAX_STATES = 12


@dataclass(frozen=True)
class Series:
    """The rows are sorted by run and then by time, and no time repeats within a run."""

    t: np.ndarray
    runs: np.ndarray  # each row's, numbered from 0
    Y: np.ndarray  # (rows, states), with NaN for gaps
    U: np.ndarray  # (rows, inputs), with NaN for gaps; each run has a value of each input
    time: str  # the headers; the time may be among the inputs too
    states: tuple[str, ...]
    inputs: tuple[str, ...]
    symbols: tuple[str, ...]  # what equations call the states, and then the inputs
    group: str | None = None  # the header of the column that tells the runs apart
    labels: tuple[str, ...] = ()  # of the runs, if there is such a column
    scales: Mapping[str, Scale] = field(default_factory=dict)  # by header, for columns of times or percentages
    notes: tuple[str, ...] = ()  # what the user should know about the reading

    @classmethod
    def of(
        cls,
        columns: Mapping[str, np.ndarray],
        time: str,
        inputs: Sequence[str] = (),
        groups: Groups | None = None,
        lines: np.ndarray | None = None,
        scales: Mapping[str, Scale] = {},
        notes: Sequence[str] = (),
    ) -> "Series":
        """Checked and sorted. Each column that is neither the time nor an input is a state.

        Messages name rows by their `lines` in a file, or else by their index.
        """
        inputs, notes, t = tuple(dict.fromkeys(inputs)), list(notes), columns[time]
        states = tuple(name for name in columns if name != time and name not in inputs)
        _check_size(len(t), states, notes)
        for name, values in columns.items():
            refuse(np.isinf(values), lines, f"{name!r} is infinite")
        Y, U = (
            np.array([columns[n] for n in names], float).reshape(len(names), len(t)).T for names in (states, inputs)
        )
        if (gaps := np.isnan(t)).any():
            notes.append(f"left out {name_rows(gaps, lines)}, where the time {time!r} has no number")
        runs, labels = (groups.index, list(map(str, groups.labels))) if groups else (np.zeros(len(t), np.int64), [])
        hint = f"; if these are several runs, tell them apart with {'groups=' if lines is None else '--group'}"
        rows = sorted_rows(t, runs, lines, time, "" if groups else hint)
        if lines is not None and ((np.diff(rows) < 0) & (np.diff(runs[rows]) == 0)).any():
            notes.append(f"sorted the rows by {time!r}")
        if groups:
            rows = _of_telling_runs(rows, runs, Y, labels, notes)
        if len(rows) < MIN_ROWS:
            raise InputError("; ".join([f"at least {MIN_ROWS} rows are needed, and there are {len(rows)}", *notes]))
        present, runs = np.unique(runs[rows], return_inverse=True)
        symbols, kept = tuple(symbols_for([*states, *inputs])), tuple(labels[run] for run in present if labels)
        own = {name: scale for name, scale in scales.items() if name in columns}
        names = time, states, inputs, symbols, groups.name if groups else None, kept
        series = cls(t[rows].astype(float), runs, Y[rows], U[rows], *names, own, tuple(notes))
        _check_values(series)
        return series


def sorted_rows(t: np.ndarray, runs: np.ndarray, lines: np.ndarray | None, time: str, hint: str = "") -> np.ndarray:
    """Those that have a time, by run and then by time. A time that repeats within a run is refused."""
    rows = np.lexsort((t, runs))
    rows = rows[~np.isnan(t[rows])]
    if (repeats := rows[1:][(np.diff(t[rows]) == 0) & (np.diff(runs[rows]) == 0)]).size:
        place = name_rows((t == t[repeats[0]]) & (runs == runs[repeats[0]]), lines)
        rest = f", and {len(repeats):,} rows in all repeat a time" * (len(repeats) > 1)
        raise InputError(f"the time {time!r} repeats within a run: it is the same on {place}{rest}{hint}")
    return rows


def by_run(rows: np.ndarray, runs: np.ndarray) -> list[np.ndarray]:
    """Sorted rows, split where their run changes."""
    return np.split(rows, np.flatnonzero(np.diff(runs[rows])) + 1) if len(rows) else []


def _check_size(rows: int, states: Sequence[str], notes: list[str]) -> None:
    if not states:
        raise InputError("; ".join(["there is no state: a column of numbers beside the time and the inputs", *notes]))
    if len(states) > MAX_STATES:
        raise InputError(f"there are {len(states)} states, and the limit is {MAX_STATES}; leave some columns out")
    if rows > MAX_ROWS:
        raise InputError(f"there are {rows:,} rows, and the limit is {MAX_ROWS:,}; thin them out, or take a part")


def _of_telling_runs(
    rows: np.ndarray, runs: np.ndarray, Y: np.ndarray, labels: list[str], notes: list[str]
) -> np.ndarray:
    """Without the runs that show no change."""
    counts = np.bincount(runs[rows], ~np.isnan(Y[rows]).all(axis=1), len(labels))
    if short := [labels[run] for run in np.flatnonzero(counts < 2)]:
        notes.append(f"left out the run{'s' * (len(short) > 1)} {quote_some(short)}, with fewer than 2 measured rows")
    return rows[counts[runs[rows]] >= 2]


def _check_values(series: Series) -> None:
    for name, count in zip(series.states, np.isfinite(series.Y).sum(axis=0)):
        if count < MIN_VALUES:
            raise InputError(f"the state {name!r} needs at least {MIN_VALUES} values, and has {count}; or leave it out")
    for name, values in zip(series.inputs, series.U.T):
        if (lacking := np.flatnonzero(np.bincount(series.runs, np.isfinite(values)) == 0)).size:
            place = f" in the run {series.labels[lacking[0]]!r}" if series.labels else ""
            raise InputError(f"the input {name!r} has no value{place}")
