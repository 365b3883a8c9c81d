"""Which of a file's rows names the columns, and where the data start."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise, takewhile, zip_longest
from statistics import mode
from typing import NamedTuple

from srlab.errors import InputError
from srlab.tables.numerals import is_beyond_limit, is_gap, is_number, is_value
from srlab.tables.rows import SAMPLE, Cells, Row, name_lines
from srlab.tables.times import is_time
from srlab.tables.unit_text import powers_in

# What a row of units holds beside those that are understood.
_LIKE_A_UNIT = re.compile(r"\(.*\)|\[.*\]|-?|AU|a\.u\.|dB|(?i:[ymdhs]{2,4}([-/.: ][ymdhs]{2,4})+|UTC)")

Pattern = frozenset[tuple[int, bool]]  # the places of a row's values, and whether each is a time


class Top(NamedTuple):
    header: Row | None
    start: int  # the index of the first row of data
    notes: list[str]


def find_header(rows: list[Row], cells: Cells, least: int, asked: Collection[str]) -> Top:
    """Of the first table in which rows have `least` values."""
    header, start = _names_and_start(rows[:SAMPLE], least, cells)
    if header is None and _numbers_the_columns(top := rows[start], below := rows[start + 1 : SAMPLE]):
        # Among nothing but whole numbers, it is as likely data.
        stands_out = not all(cell.lstrip("-").isdigit() for row in below for cell in row.cells)
        if any(name in top.cells for name in asked) or (stands_out and not any(map(names_a_place, asked))):
            note = f"took line {top.line}, which numbers the columns, as the header; if it is data, add a header"
            return Top(top, start + 1, [note])
        return Top(None, start, [f"found no header; if line {top.line} only numbers the columns, give them names"])
    if header is None:
        return Top(None, start, ["found no header, so the columns are named by their place"])
    notes, above = [], [row for row in rows[:start] if row.line < header.line and not row.comment]
    for row in above[-1:]:
        is_like_header = len(row.cells) == len(header.cells) and not any(map(is_value, row.cells))
        if row.line == header.line - 1 and is_like_header:
            notes.append(f"took the columns' names from line {header.line}, and line {row.line} as a title")
    if lines := [row.line for row in above if sum(map(is_number, row.cells)) > 1]:
        notes.append(f"left out the numbers above the header, on {name_lines(lines)}")
    return Top(header, start, notes)


def names_a_place(name: str) -> bool:
    return bool(re.fullmatch(r"column\d+", name))


def is_name(cell: str) -> bool:
    return not (is_gap(cell) or is_number(cell) or is_beyond_limit(cell))


def could_be_header(row: Row) -> bool:
    return not any(map(is_value, row.cells)) and len(set(filter(is_name, row.cells))) > 1


def _names_and_start(rows: list[Row], least: int, cells: Cells) -> tuple[Row | None, int]:
    patterns = [frozenset() if row.comment else _pattern(row) for row in rows]
    span = _first_table(rows, patterns)
    if not (full := [patterns[i] for i in span if len(patterns[i]) >= least]):
        lack = "two numbers; a table needs a target and at least one other column" if least > 1 else "a number"
        shown = rows[len(rows) // 2]
        raise InputError(
            f"found no row with {lack} (line {shown.line} holds {', '.join(repr(c[:40]) for c in shown.cells[:4])})"
        )
    usual = mode(full)
    start = first = next(i for i in span if patterns[i] >= usual)
    width = min(len(rows[i].cells) for i in span if patterns[i] == usual) if cells.separator != " " else 0
    width, places = width or len(rows[first].cells), {place for place, _ in usual}

    def at_values(i: int) -> list[str]:
        return [cell for place, cell in enumerate(rows[i].cells) if place in places]

    # Going up from the first full row: rows with gaps or stray words, then the header, then titles.
    for i in [i for i in reversed(range(first)) if not rows[i].comment]:
        names = list(filter(is_name, at_values(i)))
        if not patterns[i] & usual and (len(names) >= min(2, len(usual)) or (names and _gives_units(rows[i].cells))):
            return _header(rows, i, width, cells), i + 1
        if patterns[i] & usual or any(map(is_beyond_limit, at_values(i))):
            start = i
    # No row of names alone. Some names may be numbers, or the header may be written as a comment.
    comments = list(takewhile(lambda row: row.comment, reversed(rows[:start])))
    for row in comments[: 1 if cells.separator == " " or width == 1 else None]:  # Any prose splits at its spaces.
        if len(row.cells) == len(rows[first].cells):
            return row, start
    if start < first and any(is_name(cell) and not is_time(cell) for cell in at_values(start)):
        return rows[start], start + 1
    if start and len(rows[start - 1].cells) == width > 1 and any(map(is_name, at_values(start - 1))):
        return rows[start - 1], start  # pandas gives an index of dates no name.
    return None, start


def _pattern(row: Row) -> Pattern:
    cells = enumerate(row.cells)
    return frozenset((place, not number) for place, cell in cells if (number := is_number(cell)) or is_time(cell))


def _first_table(rows: list[Row], patterns: list[Pattern]) -> range:
    """The rows of the first table that is more than a line or two of settings."""
    heads = [i for i in range(len(rows) - 1) if patterns[i + 1] and not patterns[i] and could_be_header(rows[i])]
    for head, end in pairwise([*(i for i in heads if not rows[i].comment), len(rows)]):
        above = [i for i in range(head) if len(patterns[i]) > 1]
        if sum(len(patterns[i]) == len(rows[i].cells) for i in above) >= 3:
            return range(head)
        is_apart = not head or not patterns[head - 1] or rows[head - 1].line < rows[head].line - 1
        named = [i for i in range(head, end) if len(patterns[i]) > 1 and len(rows[i].cells) <= len(rows[head].cells)]
        if len(named) >= 3 and (is_apart or (head == heads[0] and len(above) < 2)):
            return range(head, end)
    return range(len(rows))


def _header(rows: list[Row], index: int, width: int, cells: Cells) -> Row:
    """The header in rows[index], joined to the row above it if they name the columns together."""
    header, separator = rows[index], cells.separator
    above = rows[index - 1] if index and not rows[index - 1].comment else Row(0, [])
    fills_in = any(upper and not lower for upper, lower in zip_longest(above.cells[:width], header.cells))
    is_layered = above.line in cells.merged or (fills_in and separator != " " and could_be_header(above))
    if len(above.cells) >= width and _are_units_of(header.cells, above.cells) and above.line not in cells.merged:
        return Row(above.line, [_with_unit(*pair) for pair in zip_longest(above.cells, header.cells, fillvalue="")])
    if is_layered and above.line == header.line - 1:
        upper = _header(rows, index - 1, width, cells) if above.line - 1 in cells.merged else above
        return Row(upper.line, [_joined(*pair) for pair in zip_longest(upper.cells, header.cells, fillvalue="")])
    if separator in (" ", "\t") and len(header.cells) == width - 1 and _are_numbered(rows[index + 1 :]):
        return Row(header.line, ["", *header.cells])  # R and pandas give the rows' numbers no name.
    if separator == " " and len(header.cells) == width - 1 and (at := _clock_after_date(rows[index + 1])):
        return Row(header.line, [*header.cells[:at], f"{header.cells[at - 1]} (clock)", *header.cells[at:]])
    if separator == " " and len(header.cells) != width:
        phrases = header.cells[header.cells[0].endswith(":") :]  # as in "Data:  y  x"
        words = phrases if len(phrases) == width else " ".join(phrases).split()
        if len(words) != width:
            raise InputError(
                f"line {header.line} does not give one name to each of the {width} columns; "
                "set the names apart by two spaces, or start the line with # if it is no header"
            )
        return Row(header.line, words)
    return header


def _clock_after_date(row: Row) -> int:
    """The place of a clock time that a space has cut off from its date."""
    return next((at for at, pair in enumerate(pairwise(row.cells), 1) if ":" in pair[1] and is_time(" ".join(pair))), 0)


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    return name if not unit or name.endswith(f"({unit})") else f"{name} ({unit})"


def _joined(upper: str, lower: str) -> str:
    if upper.endswith(lower):
        return upper
    return _with_unit(upper, lower) if upper and _gives_units([lower]) else f"{upper} {lower}".strip()


def _numbers_the_columns(row: Row, below: list[Row]) -> bool:
    """0, 1, 2 as pandas writes them."""
    names = row.cells[not row.cells[0] :]
    return bool(below) and len(row.cells) >= len(below[0].cells) and list(names) == list(map(str, range(len(names))))


def _are_numbered(rows: list[Row]) -> bool:
    labels = [row.cells[0] for row in rows if not row.comment]
    return any(labels == [str(first + place) for place in range(len(labels))] for first in (0, 1))


def _gives_units(cells: Sequence[str]) -> bool:
    return all(map(_is_unit, cells))


def _are_units_of(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Under a full row of names, an odd one among them does not make a header. A title alone has no units."""
    filled, named = list(filter(None, cells)), set(filter(is_name, names))
    if len(named) == len(cells) and 2 * sum(map(_is_unit, filled)) > len(filled):
        return True
    return _gives_units(cells) and (len(named) > 1 or len(filled) < 2)


def _is_unit(cell: str) -> bool:
    """Alone, most capitals are likelier to name a quantity."""
    return bool(_LIKE_A_UNIT.fullmatch(cell) or (powers_in(cell) and cell not in tuple("CFGHMSTU")))
