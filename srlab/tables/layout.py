"""Where the header and the data stand among a file's rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.tables.bulk import Bulk
from srlab.tables.cells import SAMPLE, Cells, Row
from srlab.tables.numerals import is_gap, is_number

_RULE = re.compile(r"[-=_+:|\s]{3,}")  # a line drawn under the header
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert|median|variance)\b.{0,12}"
    # These must stand alone, since a sample may well be called Std 1.
    r"|(min(imum)?|max(imum)?|count|std|(std?|standard)[. ]*(dev|err)\w*|r?s\.?d|s\.?e\.?m?)[.:]?( \(.*\))?",
    re.IGNORECASE,
)
_ONE_UNIT = (
    r"([pnµμumcdhkMG]?(m|g|s|A|K|mol|Hz|N|Pa|J|W|V|Ω|[lL]|eV|bar|pc|cal|rad)|[pnµμum][MFTH]|°[CF]?|deg ?[CF]?|%|h|AU|au"
    r"|a\.u\.|ppm|rpm|psi|atm|ft|dB|(?i:(min|minute|sec|second|hr|hour|day|yr|year|volt|amp|ohm|degree|count|lb)s?))"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|-?|{_ONE_UNIT}(\^?-?[\d²³])?([/·* ]{_ONE_UNIT}(\^?-?[\d²³])?)*")


class Layout(NamedTuple):
    names: list[str]  # empty where a column has none
    columns: list[Sequence[str]]
    lines: list[int]
    notes: list[str]
    bulk: Bulk  # further rows, already read
    empty: list[int]  # the lines among the data whose cells are all empty


def find_layout(cells: Cells, least: int = 2) -> Layout:
    """Leave out titles, comments and totals, and cut the rest into named columns, `least` of them with numbers."""
    rows = [row for row in cells.rows if row.cells and not _is_rule(row)]
    if not rows:
        raise InputError("the table is empty")
    header, start = (cells.header, 0) if cells.header else _find_header(rows, least, cells.separator)
    notes = list(_doubts_on_header(header, rows[:start]))
    body = [row for row in rows[start:] if not row.comment]
    if comments := [row.line for row in rows[start:] if row.comment]:
        notes.append(f"left out the comments on {name_lines(comments)}")
    top = rows[start - 1].line if start else 0
    bottom = cells.rows[-1].line if cells.separator or cells.header else rows[-1].line  # Sheets end in unused rows.
    empty = [row.line for row in cells.rows if not (row.cells or row.comment) and top < row.line <= bottom]
    while len(body) > 1 and _is_summary(body[-1]):
        notes.append(f"left out line {body.pop().line}, which looks like a total or an average")

    width = len(header.cells) if header else mode([len(row.cells) for row in body[:SAMPLE]])
    body = [row if len(row.cells) == width else _fit_width(row, width, cells.separator) for row in body]
    for place, values in cells.bulk.columns.items():
        if place >= width and (lines := cells.bulk.lines[~np.isnan(values)]).size:
            raise InputError(f"line {lines[0]} has more cells than the table's {width} columns")
    columns: list[Sequence[str]] = list(zip(*(row.cells for row in body))) or [()] * width
    names = [_printable(name) for name in header.cells] if header else [""] * width
    return Layout(names, columns, [row.line for row in body], notes, cells.bulk, empty)


def name_lines(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def _find_header(rows: list[Row], least: int, separator: str) -> tuple[Row | None, int]:
    """The header, if there is one, and the index of the first row of data."""
    numbers = [frozenset() if row.comment else _number_places(row) for row in rows[:SAMPLE]]
    patterns = [places for places in numbers if len(places) >= least]
    if not patterns:
        lack = "two numbers; a table needs a target and at least one other column" if least > 1 else "a number"
        shown = rows[len(numbers) // 2]
        raise InputError(
            f"found no row with {lack} (line {shown.line} holds {', '.join(repr(c[:40]) for c in shown.cells[:4])})"
        )
    usual = mode(patterns)
    start = first = next(i for i, places in enumerate(numbers) if places >= usual)
    width = len(rows[first].cells)

    # Going up from the first full row: rows with gaps or stray words, then the header, then titles.
    above = [i for i in reversed(range(first)) if not rows[i].comment]
    for i in above:
        words = _words_at(rows[i], usual)
        if not numbers[i] and (len(words) >= min(2, len(usual)) or (words and _gives_units(rows[i]))):
            return _header(rows, i, width, separator), i + 1
        if numbers[i] & usual:
            start = i
    # No row of names alone. Some names may be numbers, or the header may be written as a comment.
    if start < first and _words_at(rows[start], usual):
        return rows[start], start + 1
    if start and rows[start - 1].comment and len(rows[start - 1].cells) == width:
        return rows[start - 1], start
    return None, start


def _header(rows: list[Row], index: int, width: int, separator: str) -> Row:
    """The header in rows[index], or the one above it if that row only gives the units."""
    header = rows[index]
    above = rows[index - 1] if index and not rows[index - 1].comment else Row(0, [])
    if len(above.cells) >= width and _gives_units(header):
        units = [unit.strip("()[]-") for unit in header.cells]
        pairs = zip_longest(above.cells, units, fillvalue="")
        names = [name if not unit or name.endswith(f"({unit})") else f"{name} ({unit})" for name, unit in pairs]
        return Row(above.line, names)
    if separator in (" ", "\t") and len(header.cells) == width - 1 and _are_numbered(rows[index + 1 : SAMPLE]):
        return Row(header.line, ["", *header.cells])  # R and pandas give the rows' numbers no name.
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


def _doubts_on_header(header: Row | None, top: list[Row]) -> Iterator[str]:
    if header is None:
        yield "found no header, so the columns are named by their place"
        return
    for row in top:
        is_like_header = len(row.cells) == len(header.cells) and not any(map(is_number, row.cells))
        if row.line == header.line - 1 and is_like_header and not row.comment:
            yield f"took the columns' names from line {header.line}, and line {row.line} as a title"


def _are_numbered(rows: list[Row]) -> bool:
    labels = [row.cells[0] for row in rows if not row.comment]
    return any(labels == [str(first + place) for place in range(len(labels))] for first in (0, 1))


def _fit_width(row: Row, width: int, separator: str) -> Row:
    if any(map(is_number, row.cells[width:])) and any(map(is_number, row.cells[:width])):
        hint = "; numbers with a comma need quotes, or semicolons between the columns" if separator == "," else ""
        raise InputError(f"line {row.line} has {len(row.cells)} cells, but the table has {width} columns{hint}")
    if separator == " " and len(row.cells) < width:  # Spaces do not say which cell is missing.
        return Row(row.line, [""] * width)
    return Row(row.line, [*row.cells, *[""] * width][:width])


def _is_rule(row: Row) -> bool:
    return len(next(filter(None, row.cells))) > 2 and bool(_RULE.fullmatch("".join(row.cells)))


def _is_summary(row: Row) -> bool:
    return bool(_SUMMARY.fullmatch(next(filter(None, row.cells))))


def _number_places(row: Row) -> frozenset[int]:
    return frozenset(place for place, cell in enumerate(row.cells) if is_number(cell))


def _words_at(row: Row, places: frozenset[int]) -> list[str]:
    return [cell for place, cell in enumerate(row.cells) if place in places and not (is_gap(cell) or is_number(cell))]


def _gives_units(row: Row) -> bool:
    return all(map(_UNIT.fullmatch, row.cells))


def _printable(name: str) -> str:
    """One line of text, with nothing that a terminal would take as a command."""
    return "".join(letter for letter in " ".join(name.split()) if letter.isprintable())
