"""Where a table ends: at a second table below it, and at cells beside it."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from srlab.errors import InputError
from srlab.tables import numerals
from srlab.tables.header import could_be_header, is_name
from srlab.tables.numerals import is_value
from srlab.tables.rows import SAMPLE, Bulk, Row, column_letters, name_lines, name_some, text_row
from srlab.tables.times import read_times


def cut_below(
    header: Row | None, rows: list[Row], bulk: Bulk, notes: list[str], labelled: bool
) -> tuple[list[Row], Bulk, float]:
    """The first table's rows with no repeats of its header, and the line at which it ends.

    If rows are `labelled` by group, only other names start a second table.
    """
    names = header.cells if header else None
    heads = [row for row in rows if _may_start_table(row, header)]
    if not heads and (not rows or rows[-1].line - rows[0].line < len(rows) + len(bulk.lines)):
        return rows, bulk, np.inf
    data = [row for row in rows if not row.comment and row.cells != names and sum(map(is_value, row.cells[:50])) > 1]
    lines = np.r_[[row.line for row in data], bulk.lines].astype(np.int64)
    order = np.argsort(lines)
    lines, keys = lines[order], _first_column(data, bulk)[order]
    places = [place for row in data[:1] for place, cell in enumerate(row.cells) if is_value(cell)]
    repeats, end, taken = set(), np.inf, {row.line for row in rows}
    for head in heads:
        at = int(np.searchsorted(lines, head.line))
        if 0 < at < len(lines) and (head.cells == names or head.line + 1 not in taken or head.line + 1 == lines[at]):
            is_apart, (is_sorted, goes_on) = lines[at - 1] < head.line - 1, _course(keys[max(at - 20, 0) : at + 1])
            if head.cells == names:
                is_new = not labelled and (keys[at] == keys[0] or (is_apart and not goes_on))
            elif could_be_header(head):  # Labels beside gaps are no names.
                named = len({cell for place, cell in enumerate(head.cells) if place in places and is_name(cell)})
                is_new = named > 0 and at > 1 if is_apart else named > 1 and at > 2 and not (goes_on or head.comment)
            else:  # a title, or a stray word
                is_new = not labelled and is_apart and is_sorted and not goes_on and at > 2
            if is_new:
                shown = name_some([repr(cell[:40]) for cell in head.cells if cell])
                notes.append(f"read the first table only; a second starts on line {head.line}, under {shown}")
                end = int(lines[at - 1]) + 1
                break
        if head.cells == names and not head.comment:
            repeats.add(head.line)
    if repeats:
        notes.append(f"left out the header's repeats on {name_lines(sorted(repeats))}")
    after_gaps = (at for at in np.flatnonzero(np.diff(lines) > 1) + 1 if lines[at] < end and lines[at] - 1 not in taken)
    anew = (at for at in after_gaps if _course(keys[max(at - 20, 0) : at + 1]) == (True, False))
    if not labelled and (restarts := [int(lines[at]) for at in anew]):
        notes.append(f"the rows start anew after a gap, on {name_lines(restarts)}, and were read as one table")
    kept = [row for row in rows if row.line < end and row.line not in repeats]
    return kept, bulk.take(slice(np.searchsorted(bulk.lines, end))), end


def _may_start_table(row: Row, header: Row | None) -> bool:
    if row.comment:
        return bool(header and header.comment and could_be_header(row))
    is_repeat = header is not None and row.cells == header.cells and (len(row.cells) > 1 or is_name(row.cells[0]))
    return is_repeat or (not any(map(is_value, row.cells)) and any(map(is_name, row.cells)))


def _course(keys: np.ndarray) -> tuple[bool, bool]:
    """Whether all but the last rise or fall steadily, and whether the last goes on from them."""
    *steps, last = np.diff(keys) * (1 if keys[-2] >= keys[0] else -1)
    is_sorted = len(steps) > 1 and min(steps) >= 0 < max(steps)
    return is_sorted, bool(last > 0 and (len(steps) < 2 or (is_sorted and last <= 10 * max(steps))))


def _first_column(rows: list[Row], bulk: Bulk) -> np.ndarray:
    """The first column of values, as numbers that are good enough to tell whether it goes on or starts anew."""
    place = next((place for row in rows[:1] for place, cell in enumerate(row.cells) if is_value(cell)), 0)
    cells = ["".join(row.cells[place : place + 1]) for row in rows]
    if numerals.are_times(cells):
        try:
            times = read_times([*cells, *bulk.times.get(place, [""] * len(bulk.lines))], "day/month/year")
        except InputError:
            return np.full(len(cells) + len(bulk.lines), np.nan)
        return times.days * 86_400 + times.seconds
    bare = [numerals.split_unit(numerals.split_error(cell)[0])[0] for cell in cells]
    return np.r_[numerals.to_floats(bare, "."), bulk.columns.get(place, np.full(len(bulk.lines), np.nan))]


def cut_beside(
    header: Row | None, rows: list[Row], width: int, separator: str, notes: list[str]
) -> tuple[list[Row], int]:
    """The rows with no cells to the right of the table, and the table's width."""
    if header and separator != " ":
        width = _width_before_gap(header, rows[:SAMPLE], notes)
    wide = [row for row in [*filter(None, [header]), *rows] if len(row.cells) > width]
    for row in wide:
        # In text, a number that follows at once more likely shows that the row was split in a wrong place.
        near = row.cells[width:] if separator == " " else row.cells[width : width + 1]
        is_misfit = bool(separator) or 2 * len(wide) > len(rows)
        if is_misfit and any(map(numerals.is_number, near)) and any(map(numerals.is_number, row.cells[:width])):
            hint = "; numbers with a comma need quotes, or semicolons between the columns" if separator == "," else ""
            raise InputError(f"line {row.line} has {len(row.cells)} cells, but the table has {width} columns{hint}")
    beside = [
        f"{column_letters(place)}{row.line} ({cell[:20]!r})"
        for row in wide
        for place, cell in enumerate(row.cells[width:], width)
        if cell
    ]
    if beside:
        notes.append(f"left out the cells beside the table: {name_some(beside)}")
    return [row if len(row.cells) <= width else text_row(row.line, row.cells[:width]) for row in rows], width


def _width_before_gap(header: Row, rows: list[Row], notes: list[str]) -> int:
    """An empty column ends the table, unless what follows it runs alongside under names of its own."""
    names = header.cells
    if all(names[1:]):
        return len(names)
    columns = list(zip_longest(names, *(row.cells for row in rows), fillvalue=""))[: len(names)]
    valued = {p: found for p, column in enumerate(columns) if (found := _rows_with_values(column[1:]))}
    for gap in (place for place, column in enumerate(columns) if not any(column)):
        left, right = [p for p in valued if p < gap], [p for p in valued if p > gap and names[p]]
        if len(left) < 2 or not any(names[gap:]):
            continue
        length, other = (max((valued[p][-1] + 1 for p in side), default=0) for side in (left, right))
        repeats = any(names[p] in names[:gap] for p in right)
        if 2 * other <= length or repeats or (len(right) > 1 and other != length):
            return gap
        if len(right) > 1:
            notes.append(f"read on past the empty column {column_letters(gap)}; if a second table is there, ignore it")
    return len(names)


def _rows_with_values(cells: Sequence[str]) -> list[int]:
    return [row for row, cell in enumerate(cells) if is_value(cell)]
