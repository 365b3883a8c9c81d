"""One sheet of an xlsx workbook as rows of cells."""

import io
import re
from datetime import datetime
from typing import Any

from srlab.errors import InputError
from srlab.options import unknown
from srlab.tables.numerals import is_number, is_value
from srlab.tables.rows import SAMPLE, Cells, Row, text_row, typed_row, within_limits


def read_workbook(content: bytes, name: str | None) -> Cells:
    """The sheet of this name, or else the first visible one that holds a table."""
    import openpyxl

    sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    if name is not None:
        named = {sheet.title.strip().casefold(): sheet for sheet in sheets} | {sheet.title: sheet for sheet in sheets}
        if (sheet := named.get(name, named.get(name.strip().casefold()))) is None:
            raise unknown("sheet", name, [sheet.title for sheet in sheets])
        return _read_sheet(sheet)
    if len(sheets) == 1:
        return _read_sheet(sheets[0])
    for least in (2, 1):  # To predict, one column will do.
        for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
            cells = _read_sheet(sheet)
            if sum(sum(map(is_value, row.cells)) >= least for row in cells.rows[:SAMPLE]) >= least:
                others = _titles([other for other in sheets if other is not sheet])
                return cells._replace(notes=(f"read the sheet {sheet.title!r}; --sheet picks another: {others}",))
    raise InputError(
        f"no visible sheet has a table of numbers, among {_titles(sheets)}; --sheet picks one "
        "(cells with formulas need to be saved with their values)"
    )


def _titles(sheets: list[Any]) -> str:
    return ", ".join(repr(sheet.title) + " (hidden)" * (sheet.sheet_state != "visible") for sheet in sheets)


def _read_sheet(sheet: Any) -> Cells:
    sheet.reset_dimensions()  # Some programs state a wrong size, and rows past it would be lost.
    top = [cell for row in sheet.iter_rows(max_row=100) for cell in row if not isinstance(cell.value, str | None)]
    formats = {cell.column - 1: re.sub(r'".*?"|\\.', "", cell.number_format).lower() for cell in top}
    clocks = {place for place, shown in formats.items() if "h" in shown and not {"d", "y"} & set(shown)}
    rows = within_limits(
        typed_row(line, (_undated(value) if place in clocks else value for place, value in enumerate(values)))
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1)
    )
    merged = _fill_merged(rows, _merged_ranges(sheet))
    return Cells(rows, merged=merged, percent=frozenset(place for place, shown in formats.items() if "%" in shown))


def _undated(value: object) -> object:
    """A clock time that has been added up past midnight comes as a date early in 1900."""
    return value - datetime(1899, 12, 31) if isinstance(value, datetime) and value.year == 1900 else value


def _merged_ranges(sheet: Any) -> list[tuple[int, int, int, int]]:
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # A read-only sheet does not list them, and the other kind is slow.
        ranges = re.findall(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""", source.read())
    return [range_boundaries(text.decode()) for text in ranges]


def _fill_merged(rows: list[Row], ranges: list[tuple[int, int, int, int]]) -> frozenset[int]:
    """Repeat a merged cell down its rows, and a name also across its columns. Returns the lines with such names."""
    lines: set[int] = set()
    width = max((len(row.cells) for row in rows), default=0)
    for left, top, right, bottom in ranges:
        if top >= len(rows) or left > len(cells := rows[top - 1].cells) or not (text := cells[left - 1]):
            continue
        if not is_number(text):
            if right > left and sum(map(bool, cells)) == 1 and not any(rows[top].cells[: left - 1]):
                continue  # a title
            lines.add(top)
        right = left if is_number(text) else min(right, width)
        for row in rows[top - 1 : bottom]:
            filled = [*row.cells, *[""] * (right - len(row.cells))]
            filled[left - 1 : right] = [text] * (right - left + 1)
            rows[row.line - 1] = text_row(row.line, filled)
    return frozenset(lines)
