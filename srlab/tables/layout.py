"""A file's rows cut into named columns, with no titles, comments or neighbours."""

import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.tables import summaries
from srlab.tables.extent import cut_below, cut_beside
from srlab.tables.header import find_header, is_name, names_a_place
from srlab.tables.names import plain_name
from srlab.tables.numerals import is_value
from srlab.tables.rows import SAMPLE, Bulk, Cells, Row, name_lines, text_row

_RULE = re.compile(r"[-=_+:|\s]{3,}")  # a line drawn under the header


class Layout(NamedTuple):
    names: list[str]  # empty where a column has none
    columns: list[Sequence[str]]
    lines: np.ndarray  # of the columns' cells, and then of the rows in `bulk`
    notes: list[str]
    bulk: Bulk  # further rows, already read
    empty: list[int]  # the lines among the data that hold none
    separator: str
    percent: frozenset[int]


def find_layout(cells: Cells, least: int = 2, asked: Collection[str] = (), labelled: bool = False) -> Layout:
    """`least` columns hold values. The names that the user `asked` for settle doubts about the header.

    In a table whose rows are `labelled` by group, the values are expected to start anew.
    """
    rows = [row for row in cells.rows if row.cells and not _is_rule(row)]
    if not rows:
        raise InputError("the table is empty")
    header, start, notes = (cells.header, 0, []) if cells.header else find_header(rows, cells, least, asked)
    if not (cells.header or any(map(names_a_place, asked))) and (turned := _turned(header, rows[start:], asked)):
        note = "the table runs across, so its rows were read as columns, and lines are counted from the left"
        return find_layout(Cells(turned, notes=(*cells.notes, note)), least, asked, labelled)

    notes = [*cells.notes, *notes]
    body, bulk, end = rows, cells.bulk, np.inf
    if not cells.header:
        body, bulk, end = cut_below(header, rows[start:], bulk, notes, labelled)
    if comments := [row.line for row in body if row.comment]:
        notes.append(f"left out the comments on {name_lines(comments)}")
    body = [row for row in body if not row.comment]
    if totals := [row.line for row in summaries.at_foot(body)]:
        notes.append(name_totals(totals))
        body = [row for row in body if row.line not in totals]
    width = len(header.cells) if header else mode([len(row.cells) for row in body[:SAMPLE]])
    body, width = cut_beside(header, body, width, cells.separator, notes)
    for place, values in bulk.columns.items():
        if place >= len(header.cells if header else range(width)) and (lines := bulk.lines[~np.isnan(values)]).size:
            raise InputError(f"line {lines[0]} has more cells than the table's {width} columns")
    hollow, body = [row.line for row in body if not row.cells], [row for row in body if row.cells]

    top, last = rows[start - 1].line if start else 0, max([0, *(row.line for row in body[-1:]), *bulk.lines[-1:]])
    # Sheets end in unused rows, and text in blank lines. Only in a single column is a blank line an empty cell.
    bottom = min(end - 1, cells.rows[-1].line) if cells.separator or cells.header else last
    empty = [row.line for row in cells.rows if not (row.cells or row.comment) and top < row.line <= bottom]
    empty += [line for line in hollow if line < last]
    empty += [line for line in cells.blank if top < line < end and line not in empty] if width == 1 else []

    padded = (row.cells if len(row.cells) == width else _padded(row, width, cells.separator) for row in body)
    columns: list[Sequence[str]] = list(zip(*padded)) or [()] * width
    names = ["" if name == "#" else _printable(name) for name in header.cells[:width]] if header else [""] * width
    lines = np.r_[[row.line for row in body], bulk.lines].astype(np.int64)
    return Layout(names, columns, lines, notes, bulk, empty, cells.separator, cells.percent)


def name_totals(lines: Sequence[int]) -> str:
    looks = "look like totals or averages" if len(lines) > 1 else "looks like a total or an average"
    return f"left out {name_lines(lines)}, which {looks}"


def _turned(header: Row | None, rows: list[Row], asked: Collection[str]) -> list[Row] | None:
    """The columns as rows, if the table has a few long rows that each hold one quantity."""
    if len(rows) > 100:
        return None
    rows = [row for row in rows if not row.comment and sum(map(is_value, row.cells)) > 1]
    if header and 2 * sum(map(is_value, header.cells)) > len(header.cells) and not header.comment:
        rows, header = [header, *rows], None
    indent = min((next(place for place, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    labels = [row.cells[indent] for row in rows]
    length = min((sum(map(is_value, row.cells)) for row in rows), default=0)
    is_labelled = len(set(labels)) == len(rows) and all(is_name(label) and not is_value(label) for label in labels)
    wanted = {plain_name(name).casefold() for name in asked}
    if not rows or (header and wanted & {plain_name(name).casefold() for name in header.cells}):
        return None
    if is_labelled and wanted and wanted <= {plain_name(label).casefold() for label in labels}:
        runs_across = True
    elif is_labelled and not header:
        runs_across = length > len(rows) > 1
    else:
        runs_across = 1 < len(rows) <= 3 and length >= 6 and (is_labelled or not header)
    columns = zip_longest(*(row.cells for row in rows), fillvalue="")
    return [text_row(line, column) for line, column in enumerate(columns, 1)] if runs_across else None


def _padded(row: Row, width: int, separator: str) -> Sequence[str]:
    if separator == " ":  # Spaces do not say which cell is missing.
        return [""] * width
    return [*row.cells, *[""] * width][:width]


def _is_rule(row: Row) -> bool:
    return len(next(filter(None, row.cells))) > 2 and bool(_RULE.fullmatch("".join(row.cells)))


def _printable(name: str) -> str:
    """One line of text, with nothing that a terminal would take as a command."""
    return "".join(letter for letter in " ".join(name.split()) if letter.isprintable())
