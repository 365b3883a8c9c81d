"""A file as rows of text cells, whatever its format."""

import csv
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from srlab.errors import InputError
from srlab.tables.bulk import CHUNK, NO_BULK, Bulk, Irregular, decimal_mark, read_bulk
from srlab.tables.numerals import is_number

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
SAMPLE = 1_000  # The layout is judged from this many rows.
HEAD = 2 * SAMPLE  # Rows past these are read in bulk.

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|, "  # The rarer a character is inside a cell, the earlier it is tried.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%\s)[#\s]*")
_RUN_TOGETHER = re.compile(r"[-+.\deE]+([,;|\s]+[-+.\deE]+)+")
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^()\[\]]*[)\]])?)')  # A unit in brackets stays with its name.


class Row(NamedTuple):
    line: int
    cells: Sequence[str]  # stripped, and with no empty ones at the end
    comment: bool = False


class Cells(NamedTuple):
    rows: list[Row]  # blank lines are none, but rows of empty cells are
    separator: str = ""  # none in a workbook or in Parquet
    header: Row | None = None  # where the format itself says which it is
    notes: tuple[str, ...] = ()
    bulk: Bulk = NO_BULK  # the rows that are not in `rows`


def read_cells(source: str | Path) -> Cells:
    """Read text, xlsx or Parquet, told apart by their content. The source "-" is standard input."""
    content = _read_bytes(source)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file; save it as xlsx or CSV")
    if not content.startswith((b"PK\x03\x04", b"PAR1")):
        return _text(content)
    try:
        return _parquet(content) if content.startswith(b"PAR1") else _workbook(content)
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"reading it needs the package {error.name}: pip install {error.name}") from error
    except Exception as error:  # The libraries have no common error for a damaged file.
        raise InputError(f"it is not a readable xlsx or Parquet file: {error}") from error


def _read_bytes(source: str | Path) -> bytes:
    try:
        if str(source) == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(source).expanduser().open("rb") as file:
                _check_limit(os.fstat(file.fileno()).st_size, MAX_BYTES, "bytes")
                content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot open it: {error.strerror}") from error
    _check_limit(len(content), MAX_BYTES, "bytes")
    return content


def _check_limit(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"it has more than {limit:,} {unit}, which is the limit")


def _text(content: bytes) -> Cells:
    content = _as_utf8(content)
    with suppress(Irregular):
        return _long_text(content)
    lines = _lines(content.decode())
    separator = _separator(lines)
    return Cells(_within_limits(_split(lines, separator)), separator)


def _as_utf8(content: bytes) -> bytes:
    # Judged as prose, a table in good UTF-8 can lose to Windows-1252.
    # With no sample to judge, the encoding is the first that decodes it all.
    match = from_bytes(content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False).best()
    if match is None:
        raise InputError("it is not xlsx, Parquet, or text in UTF-8, UTF-16 or Windows-1252")
    text = str(match).lstrip("\ufeff")
    if "\0" in text:
        raise InputError("it holds NUL bytes, so it is damaged or is not text; save it as UTF-8")
    return content if text.isascii() and len(text) == len(content) else text.encode()  # spares a large copy


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline=None).readlines()


def _long_text(content: bytes) -> Cells:
    """pandas reads the UTF-8 in bulk. Only the head and the odd rows are split into cells."""
    octets = np.frombuffer(content, np.uint8)
    ends = (np.flatnonzero(octets[:-1][at : at + 2**20] == ord("\n")) + at for at in range(0, len(content), 2**20))
    starts = np.concatenate([[-1], *ends, [len(content) - 1]]) + 1  # of each line, and then the end
    if len(starts) < 2 * HEAD:
        raise Irregular
    import pandas as pd

    separator = _separator(lines := _lines(content[: starts[HEAD]].decode()))
    head = _within_limits(_split(lines, separator, strict=False))
    sample = [row for row in head if row.line > SAMPLE and not row.comment]
    if not sample or head[-1].line > HEAD:
        raise Irregular
    first = max(reversed(sample), key=lambda row: len(row.cells))  # pandas takes its width from this row
    _check_limit(len(first.cells) * (len(starts) - 1), MAX_CELLS, "cells")
    cells, source = [row.cells for row in sample], io.BytesIO(content)
    mark = decimal_mark(cells[-100:])
    source.seek(starts[first.line - 1])
    try:
        chunks = pd.read_csv(
            source,
            sep=r"\s+" if separator == " " else separator,
            decimal="." if separator == "," else mark,
            header=None,
            skip_blank_lines=False,
            chunksize=CHUNK,
            low_memory=False,
        )
        bulk, odd = read_bulk(cells, chunks, first.line, mark)
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise Irregular from error
    if bulk.lines[-1] != len(starts) - 1 or (separator == " " and len(bulk.columns) != len(first.cells)):
        raise Irregular  # A cell spans lines, or only a column of text would show that a row is short.
    odd |= np.isin(octets[starts[first.line - 1 : -1]], list(b"#/%"))
    if separator == " ":
        odd |= np.isnan(bulk.columns[len(first.cells) - 1])

    numbers = bulk.lines[odd].tolist()
    lines = _lines(b"".join(content[starts[number - 1] : starts[number]] for number in numbers).decode())
    rest = [row._replace(line=numbers[row.line - 1]) for row in _split(lines, separator)]
    return Cells([row for row in head if row.line < first.line] + rest, separator, bulk=bulk.without(odd))


def _separator(lines: list[str]) -> str:
    """The first separator that sets a fair share of the numbers apart."""
    lines = [line[:20_000] for line in lines[:100] + lines[100:SAMPLE:10]]

    def score(separator: str) -> int:
        try:
            rows = [row for row in _split(lines, separator, strict=False) if len(row.cells) > 1 and not row.comment]
        except InputError:
            return 0
        cells = [cell for row in rows for cell in row.cells[:50]]
        return sum(1 if is_number(cell) else -2 * bool(_RUN_TOGETHER.fullmatch(cell)) for cell in cells)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    return next((separator for separator in scores if scores[separator] > max(0, *scores.values()) / 3), ",")


def _split(lines: list[str], separator: str, strict: bool = True) -> Iterator[Row]:
    # Comments are split too, since NumPy and others write the header as one.
    comments = {number for number, line in enumerate(lines, 1) if _COMMENT.match(line)}
    bare = (_uncomment(line) if number in comments else line for number, line in enumerate(lines, 1))
    if separator == " ":
        for number, line in enumerate(bare, 1):
            if words := _words(line):
                yield _row(number, words, number in comments)
        return
    reader, start = csv.reader(bare, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and reader.line_num > start and "".join(lines[start - 1 : reader.line_num]).count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            if lines[start - 1].strip(" \r\n"):
                yield _row(start, cells, start in comments)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start} cannot be read: {error}") from error


def _uncomment(line: str) -> str:
    return _COMMENT.sub("", line, count=1).replace('"', "")


def _words(line: str) -> list[str]:
    """Words apart by spaces. A line of names that are set wider apart keeps the single spaces inside them."""
    words = [quoted or word for quoted, word in _WORD.findall(line)]
    phrases = re.split(r"\s{2,}", line.strip())
    return phrases if len(phrases) > 1 and '"' not in line and not any(map(is_number, words)) else words


def _workbook(content: bytes) -> Cells:
    import openpyxl

    unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
    _check_limit(unpacked, MAX_BYTES, "bytes when unpacked")
    sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size, and rows past it would be lost.
        rows = _within_limits(map(_typed_row, count(1), sheet.iter_rows(values_only=True)))
        if len(sheets) == 1:
            return Cells(rows)
        if sum(sum(map(is_number, row.cells)) > 1 for row in rows[:SAMPLE]) > 1:
            return Cells(rows, notes=(f"read the sheet {sheet.title!r}, one of {len(sheets)}",))
    raise InputError("no sheet has two columns of numbers (cells with formulas need to be saved with their values)")


def _parquet(content: bytes) -> Cells:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    _check_limit(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
    _check_limit(file.metadata.num_columns, MAX_COLUMNS, "columns")
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    table = file.read(names)

    def rows(places: np.ndarray) -> list[Row]:
        values = zip(*(column.to_pylist() for column in table.take(places).columns))
        return [_typed_row(place + 1, row) for place, row in zip(places.tolist(), values)]

    if len(table) > 2 * HEAD:
        with suppress(Irregular):
            head, chunks = rows(np.arange(HEAD)), table.slice(HEAD).to_batches(CHUNK)
            frames = (chunk.to_pandas(ignore_metadata=True) for chunk in chunks)
            bulk, odd = read_bulk([row.cells for row in head], frames, HEAD + 1)
            return Cells(head + rows(bulk.lines[odd] - 1), header=Row(0, names), bulk=bulk.without(odd))
    return Cells(rows(np.arange(len(table))), header=Row(0, names))


def _typed_row(line: int, values: Sequence[object]) -> Row:
    return _row(line, ["" if value is None else str(value) for value in values])


def _row(line: int, cells: list[str], comment: bool = False) -> Row:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, comment)


def _within_limits(rows: Iterable[Row]) -> list[Row]:
    kept, widest = [], 0
    for row in rows:
        kept.append(row)
        widest = max(widest, len(row.cells))
        _check_limit(widest, MAX_COLUMNS, "columns")
        _check_limit(max(widest, 1) * len(kept), MAX_CELLS, "cells")
    return kept
