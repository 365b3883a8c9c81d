"""The columns of a table to predict from, read as the model's own were."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.tables import sifting
from srlab.tables.cells import naming, read_cells
from srlab.tables.columns import Column, how_read, read_as_dates, to_columns
from srlab.tables.labels import read_labels
from srlab.tables.layout import Layout, find_layout
from srlab.tables.names import distinct_names, find_column
from srlab.tables.neighbours import is_date_and_clock, join_times
from srlab.tables.rows import name_lines
from srlab.tables.scales import PERCENT, Scale


class NewRows(NamedTuple):
    X: np.ndarray
    notes: list[str]  # on the reading
    labels: np.ndarray  # of each row's group, and "" where there is none
    lines: np.ndarray


def read_columns(
    source: str | Path,
    wanted: Sequence[str],
    scales: Mapping[str, Scale] = {},
    sheet: str | None = None,
    optional: Sequence[str] = (),
    group: str | None = None,
    sparse: Collection[str] = (),
) -> NewRows:
    """The named columns on a model's scales, for every row of data and with NaN for gaps.

    The `optional` columns follow the wanted ones, and are NaN if they are absent or cannot be read. Gaps in the
    `sparse` ones need no note, and if the group's column is one of them, it may be absent.
    """
    with naming(source):
        labelled, asked = group is not None, [*wanted, *filter(None, [group])]
        layout = find_layout(read_cells(source, sheet, labelled), 2 if len(wanted) > 1 else 1, asked, labelled)
        notes = list(layout.notes)
        names = distinct_names(layout.names, notes)
        found = [find_column(name, names) for name in wanted]
        notes += [f"took the column {name!r} for {asked!r}" for name, asked in zip(found, wanted) if name != asked]
        if len(set(found)) < len(found):
            raise InputError(f"the columns {', '.join(map(repr, wanted))} are needed, each under its own name")
        spare = {name: len(wanted) + at for at, name in enumerate(optional) if name in names and name not in found}
        scales = {name: scales[asked] for name, asked in zip([*found, *spare], [*wanted, *spare]) if asked in scales}
        clocks = {scale.clock: Scale("clock") for scale in scales.values() if scale.clock and scale.clock in names}
        columns = to_columns(
            layout, {name: names.index(name) for name in [*found, *spare, *clocks]}, notes, {**scales, **clocks}
        )

        lines = np.r_[layout.lines, layout.empty].astype(np.int64)
        X = np.full((len(lines), len(wanted) + len(optional)), np.nan)
        for out, name, asked_as in zip(X.T, found, wanted):
            column = columns[name]
            try:
                _put_on_scale(name, columns, scales.get(name), layout, notes)
            except InputError as error:
                raise InputError(f"the column {name!r} {error}") from error
            out[: len(column.values)] = column.values
            if np.isnan(out).any() and asked_as not in sparse:
                notes.append(sifting.name_gaps(name, column, lines[np.isnan(out)]))
        for name, place in spare.items():
            with suppress(InputError):
                _put_on_scale(name, columns, scales.get(name), layout, [])
                X[: len(layout.lines), place] = columns[name].values
        at = None if group is None else _place_of_groups(group, names, needed=group not in sparse)
        own = None if at is None else read_labels(layout, at, str(group), notes)
        totals = np.r_[sifting.labelled_totals(layout, columns, notes, own), np.zeros(len(layout.empty), bool)]
        labels = np.full(len(lines), "", object)
        if own is not None:
            labels[: len(own)] = own
            if (gaps := (labels == "") & ~totals).any():
                notes.append(f"{group!r} has no label on {name_lines(np.sort(lines[gaps]).tolist())}")
        X[totals], labels[totals] = np.nan, ""
        order, last = np.argsort(lines, kind="stable"), layout.lines[~totals[: len(layout.lines)]].max(initial=0)
        kept = order[~(totals & (lines > last))[order]]  # A total at the foot gets no row.
        return NewRows(X[kept], notes, labels[kept], lines[kept])


def _place_of_groups(group: str, names: list[str], needed: bool) -> int | None:
    try:
        return names.index(find_column(group, names))
    except InputError as error:
        if not needed:
            return None
        raise InputError(f"the model needs each row's group: {error}") from error


def _put_on_scale(name: str, columns: dict[str, Column], scale: Scale | None, layout: Layout, notes: list[str]) -> None:
    """Read a column as the model's was. An error's message follows the column's name."""
    column = columns[name]
    if scale and scale.kind == "date" and not column.times:
        read_as_dates(column, layout.lines)
    if scale and scale != PERCENT and column.times:
        if (clock := columns.get(scale.clock)) and clock.times and is_date_and_clock(column, clock):
            join_times(column, clock)
        elif scale.clock and not (column.times.seconds > 0).any():
            raise InputError(f"needs its clock times, in the column {scale.clock!r} or in its own cells")
        column.measure(scale, layout.lines)
        notes += [f"the column {name!r} {doubt}" for doubt in scale.doubts(column.times)]
    elif column.times:
        raise InputError(
            f"holds times such as {next(filter(None, column.cells))!r}, but the model was fitted to numbers"
        )
    elif scale and scale != PERCENT and not np.isnan(column.values).all():
        raise InputError(f"holds plain numbers, but the model was fitted to times, which it counts in {scale}")
    else:
        sifting.blank_codes(name, column, layout.lines, notes, below=-98)  # Any other may be a question.
        if scale:
            column.take_as_fractions()
        elif column.unit == "%":
            notes.append(f"read 5% as 5 in the column {name!r}, since the model was fitted to plain numbers")
    if flaw := sifting.find_flaw(column, needed=True):
        raise InputError(flaw)
    notes += how_read(name, replace(column, errors=None), is_target=False)
