"""A user's file as a series. Unlike a plain table's, a row with gaps stays, and so does a column with few numbers."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from srlab.errors import InputError
from srlab.tables import sifting, summaries
from srlab.tables.cells import naming, read_cells
from srlab.tables.columns import Column, how_read
from srlab.tables.groups import Groups
from srlab.tables.labels import offer, read_labels
from srlab.tables.layout import Layout, find_layout, name_totals
from srlab.tables.names import distinct_names, find_column, plain_name
from srlab.tables.rows import name_lines
from srlab.tables.series import Series
from srlab.tables.table import measurements

_TIME = re.compile(r"t|(?i:(elapsed_)?(time|zeit|tiempo|temps|date|year|month|week|day|hour|minute|second)s?(_\w+)?)")
_STARTS = (999, 999.9)  # As a run's first value, all but one of a thousand may well stand far from the rest.


def read_series(
    source: str | Path,
    time: str | None = None,
    inputs: Iterable[str] = (),
    group: str | None = None,
    ignore: Iterable[str] = (),
    sheet: str | None = None,
) -> Series:
    """The time defaults to the first column, and each other column of numbers that is no input is a state."""
    with naming(source):
        inputs, ignore, labelled = list(inputs), list(ignore), group is not None
        asked = [*ignore, *inputs, *filter(None, [time, group])]
        layout = find_layout(read_cells(source, sheet, labelled), asked=asked, labelled=labelled)
        notes = list(layout.notes)
        names = distinct_names(layout.names, notes)
        time, group = (None if name is None else find_column(name, names) for name in (time, group))
        inputs, ignore = ([find_column(name, names) for name in some] for some in (inputs, ignore))
        _check_roles(time, inputs, group, ignore)

        places = {name: place for place, name in enumerate(names) if name not in ignore and name != group}
        columns = measurements(layout, places, dict.fromkeys(inputs, "input"), notes, _STARTS)
        unnamed = {name for name in columns if not layout.names[places[name]]} if any(layout.names) else set()
        labels = None if group is None else read_labels(layout, names.index(group), group, notes)
        if time is None:
            time = _first_time(columns, unnamed, labelled)
            _check_no_plainer_time(time, columns, layout.lines)
        time = _with_its_date(time, columns)
        roles = dict.fromkeys(inputs, "input") | {time: "time"}
        columns = dict(_of_use(columns, roles, unnamed, labelled, notes))
        rows = _data_rows(layout, columns, group, labels, notes)
        for name, column in columns.items():
            notes += _remarks(name, column, rows, layout.lines, roles)

        groups = None if labels is None else Groups.of(str(group), labels[rows])
        scales = {name: column.scale for name, column in columns.items() if column.scale}
        values = {name: column.values[rows] for name, column in columns.items()}
        try:
            return Series.of(values, time, inputs, groups, layout.lines[rows], scales, notes)
        except InputError as error:
            offers = [note for note in notes if "--group" in note and note not in str(error)]
            raise InputError("; ".join([str(error), *offers])) from error


def _check_roles(time: str | None, inputs: list[str], group: str | None, ignore: list[str]) -> None:
    for name, role in [(time, "time"), *((name, "input") for name in inputs), (group, sifting.GROUPING)]:
        if name in ignore:
            raise InputError(f"the {role} {name!r} is also ignored")
        if name is not None and name == group and role != sifting.GROUPING:
            raise InputError(f"the column {name!r} cannot be both the {role} and the {sifting.GROUPING}")


def _first_time(columns: dict[str, Column], unnamed: set[str], labelled: bool) -> str:
    """Labels and the rows' numbers are passed over only for what is plainly a time, or a state might serve as one."""
    flaws = {name: sifting.find_flaw(column, needed=True) for name, column in columns.items()}
    filled = [name for name in columns if flaws[name] != "is empty"]
    if not filled:
        raise InputError("no column is left for the time")
    for name in filled:
        if not flaws[name].startswith("holds text") and not (name in unnamed and _counts_rows(columns[name])):
            if name == filled[0] or _is_like_time(name, columns[name]):
                return name
            break
    first = filled[0]
    if flaws[first]:
        hint = _offer(first, columns[first]) * (not labelled)
        raise InputError(f"the first column, {first!r}, {flaws[first]}; name the time with --time{hint}")
    return first


def _check_no_plainer_time(first: str, columns: dict[str, Column], lines: np.ndarray) -> None:
    """Sorting the rows by a state would give a series that looks sound, and means nothing."""

    def is_in_order(name: str) -> bool:
        values = columns[name].values[np.argsort(lines, kind="stable")]
        return len(set(np.sign(np.diff(values[~np.isnan(values)])))) == 1

    if not (_is_like_time(first, columns[first]) or is_in_order(first)):
        for name, column in columns.items():
            if (column.times or _TIME.fullmatch(plain_name(name))) and is_in_order(name):
                raise InputError(
                    f"the first column, {first!r}, is out of order, unlike {name!r}; name the time with --time"
                )


def _with_its_date(time: str, columns: dict[str, Column]) -> str:
    """Clock times have been joined to the dates beside them."""
    return next((name for name, column in columns.items() if column.scale and column.scale.clock == time), time)


def _is_like_time(name: str, column: Column) -> bool:
    steps = np.diff(column.values[~np.isnan(column.values)])
    is_even = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-3, atol=0)
    return bool(column.times or column.flaw or is_even or _TIME.fullmatch(plain_name(name)))


def _counts_rows(column: Column) -> bool:
    numbers = np.sort(column.values[~np.isnan(column.values)])
    return len(numbers) > 1 and not column.times and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _offer(name: str, column: Column) -> str:
    return f"; --group {shlex.quote(name)} takes its labels as runs" * bool(offer(name, column.cells))


def _of_use(
    columns: dict[str, Column], roles: dict[str, str], unnamed: set[str], labelled: bool, notes: list[str]
) -> Iterator[tuple[str, Column]]:
    for name in roles.keys() - columns.keys():
        raise InputError(f"the {roles[name]} {name!r} holds the errors of the column before it")
    for name, column in columns.items():
        flaw = sifting.find_flaw(column, needed=True)
        if name in roles:
            if flaw:
                raise InputError(f"the {roles[name]} {name!r} {flaw}")
        elif column.times:
            flaw = "holds times"
        elif name in unnamed and _counts_rows(column):
            flaw = "only numbers the rows"
        if not flaw:
            yield name, column
        elif flaw != "is empty" or name not in unnamed:
            may_group = flaw.startswith("holds text") and not labelled
            notes.append(f"left out the column {name!r}, which {flaw}" + _offer(name, column) * may_group)


def _data_rows(
    layout: Layout, columns: dict[str, Column], group: str | None, labels: np.ndarray | None, notes: list[str]
) -> np.ndarray:
    """Those that sum no others up, in the file's order."""
    kept = ~sifting.labelled_totals(layout, columns, notes, labels)
    if labels is not None and (gaps := (labels == "") & kept).any():
        notes.append(f"left out {name_lines(np.sort(layout.lines[gaps]).tolist())}, where {group!r} has no label")
        kept &= ~gaps
    order = np.argsort(layout.lines, kind="stable")
    rows = order[kept[order]]
    # The time must be a sum too, which no row of a series is by chance.
    is_plain = len(rows) > 1 and len(columns) > 1 and not any(column.times for column in columns.values())
    if totals := is_plain and summaries.unlabelled([column.values for column in columns.values()], rows):
        notes.append(name_totals(np.sort(layout.lines[totals]).tolist()))
        return rows[~np.isin(rows, totals)]
    return rows


def _remarks(name: str, column: Column, rows: np.ndarray, lines: np.ndarray, roles: dict[str, str]) -> Iterator[str]:
    yield from how_read(name, replace(column, errors=None), is_target=False)
    if column.errors is not None:
        yield f"left out the errors of {name!r}, since the noise is estimated"
    if roles.get(name) != "time" and (gaps := np.isnan(column.values[rows])).any():
        handling = "it is interpolated there" if name in roles else "the rest of each such row is used"
        yield f"{sifting.name_gaps(name, column, lines[rows][gaps])}; {handling}"
    if name not in roles and _TIME.fullmatch(plain_name(name)):
        yield f"took the column {name!r} as a state; if it is a time, name it with --time or --ignore"
    elif name not in roles and _counts_rows(column):
        yield f"took the column {name!r} as a state; if it only numbers the rows, --ignore leaves it out"
