"""Where a table ends: at a second table below it, and at cells beside it."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from srlab.errors import InputError
from srlab.tables import numerals
from srlab.tables.header import could_be_header
from srlab.tables.rows import SAMPLE, Bulk, Row, column_letters, name_lines, name_some, text_row
from srlab.tables.times import read_times


def cut_below(header: Row | None, rows: list[Row], bulk: Bulk, notes: list[str]) -> tuple[list[Row], Bulk, float]:
    """The first table's rows with no repeats of its header, and the line at which it ends."""
    heads = [row for row in rows if could_be_header(row) and (not row.comment or (header and header.comment))]
    if not heads:
        return rows, bulk, np.inf
    data = [row for row in rows if not row.comment and sum(map(numerals.is_value, row.cells)) > 1]
    lines = np.r_[[row.line for row in data], bulk.lines].astype(np.int64)
    order = np.argsort(lines)
    lines, keys = lines[order], _first_column(data, bulk)[order]
    repeats, end, taken = [], np.inf, {row.line for row in rows}
    for head in heads:
        at = int(np.searchsorted(lines, head.line))
        is_same = header is not None and head.cells == header.cells
        if 0 < at < len(lines) and not taken.intersection(range(head.line + 1, lines[at] - 1)):
            is_apart, steps = lines[at - 1] < head.line - 1, np.diff(keys[max(at - 20, 0) : at + 1])
            goes_on = steps[-1] != 0 and not ((steps < 0).any() and (steps > 0).any()) and not np.isnan(steps[-1])
            if is_same:
                is_new = keys[at] == keys[0] or (is_apart and not goes_on)
            else:
                is_new = (is_apart and at > 1) or (not goes_on and not head.comment and 2 < at < len(lines) - 1)
            if is_new:
                names = name_some([repr(cell[:40]) for cell in head.cells if cell])
                notes.append(f"read the first table only; a second starts on line {head.line}, under {names}")
                end = int(lines[at - 1]) + 1
                break
        if is_same and not head.comment:
            repeats.append(head.line)
    if repeats:
        notes.append(f"left out the header's repeats on {name_lines(repeats)}")
    kept = [row for row in rows if row.line < end and row.line not in repeats]
    return kept, bulk.take(slice(np.searchsorted(bulk.lines, end))), end


def _first_column(rows: list[Row], bulk: Bulk) -> np.ndarray:
    """The first column of values, as numbers that are good enough to tell whether it goes on or starts anew."""
    place = next((place for row in rows[:1] for place, cell in enumerate(row.cells) if numerals.is_value(cell)), 0)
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
    return [row for row, cell in enumerate(cells) if numerals.is_value(cell)]
