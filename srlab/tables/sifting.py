"""Which columns and rows hold measurements. A note names all that is left out."""

from collections.abc import Collection

import numpy as np

from srlab.errors import InputError
from srlab.tables import summaries
from srlab.tables.codes import find_codes
from srlab.tables.columns import Column
from srlab.tables.labels import offer
from srlab.tables.layout import Layout, name_totals
from srlab.tables.rows import name_lines, name_some

GROUPING = "column of groups"


def blank_codes(
    name: str,
    column: Column,
    lines: np.ndarray,
    notes: list[str],
    below: float = np.inf,
    spared: Collection[float] = (),
) -> None:
    codes, doubted = ([code for code in found if code < below] for found in find_codes(column.values))
    for code in codes + doubted:
        coded = column.values == code
        place = f"{code:.10g} in the column {name!r} ({name_lines(np.sort(lines[coded]).tolist())})"
        if code in codes and code not in spared:
            column.values[coded] = np.nan
            notes.append(f"took {place} as a code for a missing value")
        else:
            notes.append(f"kept {place}; if it is a code for a missing value, empty those cells")


def leave_out_flawed(columns: dict[str, Column], roles: dict[str, str], unnamed: set[str], notes: list[str]) -> None:
    stray = unnamed if len(unnamed) < len(columns) else set()  # beside columns that have names
    can_spare = sum(not (column.times or find_flaw(column, needed=False)) for column in columns.values()) > 1
    for name, column in list(columns.items()):
        # Dates are often a mere record, or labels that look like them, so they may not cost many rows.
        share = 0.95 if column.times and can_spare else 0.5
        flaw = find_flaw(column, needed=name in roles, may_count=name in stray, share=share)
        if flaw and name in roles:
            raise InputError(f"the {roles[name]} {name!r} {flaw}")
        if flaw:
            del columns[name]
            if any(column.cells) or name not in stray:
                may_group = flaw.startswith("holds text") and GROUPING not in roles.values()
                notes.append(f"left out the column {name!r}, which {flaw}" + offer(name, column.cells) * may_group)
    if len(columns) < 2 + ("sigma column" in roles.values()):
        raise InputError("; ".join(["a target and at least one other column of numbers are needed", *notes]))


def find_flaw(column: Column, needed: bool, may_count: bool = False, share: float = 0.5) -> str:
    """Why a column is not one of measurements. It needs a number in this `share` of its rows."""
    if column.flaw:
        return column.flaw
    values, words = column.values, column.words()
    count = len(values) - np.count_nonzero(np.isnan(values))
    if len(words) > count:
        return f"holds text such as {words[0][:40]!r}"
    if count == 0:
        return "is empty"
    if needed:
        return ""
    if count < share * len(values):
        return f"has a number in only {count:,} of {len(values):,} rows"
    if column.times:
        return "has the same time in every row" if np.nanmin(values) == np.nanmax(values) else ""
    if may_count and values[0] in (0, 1) and (np.diff(np.sort(values)) == 1).all():
        return "only numbers the rows"
    return ""


def labelled_totals(
    layout: Layout, columns: dict[str, Column], notes: list[str], groups: np.ndarray | None = None
) -> np.ndarray:
    """A mask of the rows that are the totals, means or the like that some cell of theirs says they are.

    `groups` has each line's label. One that runs on over several rows is a group's, whatever its word.
    """
    found = np.zeros(len(layout.lines), bool)
    labels = {row: label for cells in reversed(layout.columns) for row, label in summaries.labelled(cells).items()}
    if labels and groups is not None:
        in_order = groups[np.argsort(layout.lines, kind="stable")]
        runs = set(in_order[1:][in_order[1:] == in_order[:-1]])
        labels = {row: label for row, label in labels.items() if not (label == groups[row] and label in runs)}
    if labels and (numbers := [column for column in columns.values() if not column.times]):
        order = np.argsort(layout.lines, kind="stable")
        lines = layout.lines[order]
        labels = dict(zip(np.searchsorted(lines, layout.lines[list(labels)]).tolist(), labels.values()))
        totals, doubted = summaries.confirmed([column.values[order] for column in numbers], labels)
        found[order[totals]] = True
        if totals:
            notes.append(name_totals(lines[totals].tolist()))
        if doubted := [row for row in doubted if not any(np.isnan(c.values[order[row]]) for c in numbers)]:
            place, label = name_lines(lines[doubted].tolist()), labels[doubted[0]]
            notes.append(f"kept {place} in spite of the label {label!r}, since the numbers sum no other rows up")
    return found


def measured_rows(
    layout: Layout, columns: dict[str, Column], notes: list[str], group: str | None, labels: np.ndarray | None
) -> np.ndarray:
    """Those that are complete and sum no others up, in the file's order."""
    lines, data = layout.lines, ~labelled_totals(layout, columns, notes, labels)
    kept, causes = data.copy(), []
    for name, column in columns.items():
        if (gaps := np.isnan(column.values) & data).any():
            kept &= ~gaps
            causes.append(name_gaps(name, column, lines[gaps]))
    if labels is not None:
        if (gaps := (labels == "") & data).any():
            kept &= ~gaps
            causes.append(f"{group!r} has no label on {name_lines(np.sort(lines[gaps]).tolist())}")
        if causes and (lost := sorted(set(labels[data]) - {"", *labels[kept]})):
            causes.append(f"no row is left of {name_some(list(map(repr, lost)))}")
    if causes:
        notes.append(f"left out {data.sum() - kept.sum():,} of {data.sum():,} rows: {'; '.join(causes)}")
    if kept.sum() < 2:
        raise InputError("; ".join([f"at least 2 complete rows are needed, and it has {kept.sum()}", *notes]))
    order = np.argsort(lines, kind="stable")
    rows = order[kept[order]]
    numbers = [column.values for column in columns.values() if not column.times]
    totals = summaries.unlabelled(numbers, rows) if len(numbers) > 1 else []
    if totals:
        notes.append(name_totals(np.sort(lines[totals]).tolist()))
    return rows[~np.isin(rows, totals)] if totals else rows


def name_gaps(name: str, column: Column, lines: np.ndarray) -> str:
    found = "".join(f" (found {word[:40]!r})" for word in column.words()[:1])
    return f"{name!r} has no number on {name_lines(np.sort(lines).tolist())}{found}"
