"""What every format is read into: rows of text cells, and for a long file also columns that were read in bulk."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError

MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
SAMPLE = 1_000  # The layout is judged from this many rows.


class Row(NamedTuple):
    line: int
    cells: Sequence[str]  # stripped, and with no empty ones at the end
    comment: bool = False


class Bulk(NamedTuple):
    lines: np.ndarray
    columns: dict[int, np.ndarray]  # by place, with NaN for gaps; columns of text are absent
    times: dict[int, np.ndarray]  # by place, as text
    written: Callable[[int, np.ndarray], Iterable[str]] | None = None  # reads a place's cells on some lines again

    def cells(self, place: int) -> Iterable[str]:
        """As they are written."""
        if not len(self.lines):
            return ()
        assert self.written is not None, "the file was read without `labelled`"
        return self.written(place, self.lines)

    def take(self, rows: np.ndarray | slice) -> "Bulk":
        columns = {place: values[rows] for place, values in self.columns.items()}
        times = {place: cells[rows] for place, cells in self.times.items()}
        return Bulk(self.lines[rows], columns, times, self.written)


NO_BULK = Bulk(np.empty(0, np.int64), {}, {})


class Cells(NamedTuple):
    rows: list[Row]  # blank lines are none, but rows of empty cells are
    separator: str = ""  # none in a workbook or in Parquet
    header: Row | None = None  # where the format itself says which it is
    notes: tuple[str, ...] = ()
    bulk: Bulk = NO_BULK  # the rows that are not in `rows`
    blank: Sequence[int] = ()  # the blank lines of text
    merged: frozenset[int] = frozenset()  # the lines on which a workbook's merged cells name several columns or rows
    percent: frozenset[int] = frozenset()  # the places of the columns that a workbook shows as percentages


def text_row(line: int, cells: Iterable[str], comment: bool = False) -> Row:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, comment)


def typed_row(line: int, values: Iterable[object]) -> Row:
    return text_row(line, map(as_text, values))


def as_text(value: object) -> str:
    if isinstance(value, timedelta):  # Its own text would pass for a clock time.
        return f"{'-' * (value < timedelta(0))}PT{abs(value) / timedelta(seconds=1):.9f}S"
    return "" if value is None else str(value)


def within_limits(rows: Iterable[Row]) -> list[Row]:
    kept, widest = [], 0
    for row in rows:
        kept.append(row)
        widest = max(widest, len(row.cells))
        check_limit(widest, MAX_COLUMNS, "columns")
        check_limit(max(widest, 1) * len(kept), MAX_CELLS, "cells")
    return kept


def check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"it has more than {limit:,} {unit}, which is the limit")


def name_lines(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {name_some(lines)}"


def name_some(things: Sequence[object]) -> str:
    return ", ".join(map(str, things[:5])) + (f" and {len(things) - 5:,} more" if len(things) > 5 else "")


def quote_some(texts: Sequence[str]) -> str:
    return name_some([*map(repr, texts)])


def printable(text: str) -> str:
    """One line, with nothing that a terminal would take as a command."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def column_letters(place: int) -> str:
    return (column_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)
