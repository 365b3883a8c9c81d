"""Delimited text as rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from srlab.errors import InputError
from srlab.tables.bulk import CHUNK, HEAD, Irregular, decimal_mark, read_bulk, without
from srlab.tables.numerals import PLUS_MINUS, are_times, is_value
from srlab.tables.rows import MAX_CELLS, SAMPLE, Cells, Row, check_limit, text_row, within_limits

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = "\t;|, "  # The rarer a character is inside a cell, the earlier it is tried.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|%\s)[#\s]*")
_SIGN_AS_NAME = re.compile(r"\s*(%|#( of |\t))")
_RUN_TOGETHER = re.compile(r"[-+.:/\deE]+([,;|\s]+[-+.:/\deE]+)+")
# A unit in brackets stays with its name, and an error with its number.
_WORD = re.compile(rf'"([^"]*)"|(\S*\d (?:{PLUS_MINUS}) ?\d\S*|\S+(?: [(\[][^()\[\]]*[)\]])?)')


def read_text(content: bytes) -> Cells:
    content = _as_utf8(content)
    with suppress(Irregular):
        return _long_text(content)
    lines = _lines(content.decode())
    separator = _separator(lines)
    return Cells(within_limits(_split(lines, separator)), separator, blank=_blank(lines))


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


def _blank(lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines, 1) if not line.strip(" \r\n")]


def _long_text(content: bytes) -> Cells:
    """pandas reads the UTF-8 in bulk. Only the head and the odd rows are split into cells."""
    octets = np.frombuffer(content, np.uint8)
    ends = (np.flatnonzero(octets[:-1][at : at + 2**20] == ord("\n")) + at for at in range(0, len(content), 2**20))
    starts = np.concatenate([[-1], *ends, [len(content) - 1]]) + 1  # of each line, and then the end
    if len(starts) < 2 * HEAD:
        raise Irregular
    import pandas as pd

    separator = _separator(lines := _lines(content[: starts[HEAD]].decode()))
    blank = _blank(lines)
    head = within_limits(_split(lines, separator, strict=False))
    sample = [row for row in head if row.line > SAMPLE and not row.comment]
    if not sample or head[-1].line > HEAD:
        raise Irregular
    first = max(reversed(sample), key=lambda row: len(row.cells))  # pandas takes its width from this row
    check_limit(len(first.cells) * (len(starts) - 1), MAX_CELLS, "cells")
    cells, source = [row.cells for row in sample], io.BytesIO(content)
    mark = decimal_mark(cells[-100:])

    def read(**options: Any) -> Any:
        source.seek(starts[first.line - 1])
        sep = r"\s+" if separator == " " else separator
        return pd.read_csv(source, sep=sep, header=None, skip_blank_lines=False, **options)

    def written(place: int, lines: np.ndarray) -> Iterator[str]:
        places = {"names": range(max(len(first.cells), place + 1)), "usecols": [place], "index_col": False}
        column = read(**places, dtype=object, na_filter=False, skipinitialspace=True)[place]
        return map(str.strip, column.to_numpy()[lines - first.line])

    try:
        chunks = read(decimal="." if separator == "," else mark, chunksize=CHUNK, low_memory=False)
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
    blank = [number for number in blank if number < first.line] + [numbers[at - 1] for at in _blank(lines)]
    bulk = without(bulk._replace(written=written), odd)
    return Cells([row for row in head if row.line < first.line] + rest, separator, bulk=bulk, blank=blank)


def _separator(lines: list[str]) -> str:
    """The first separator that sets a fair share of the numbers apart."""
    lines = [line[:20_000] for line in lines[:100] + lines[100:SAMPLE:10]]

    def score(separator: str) -> int:
        try:
            rows = [row for row in _split(lines, separator, strict=False) if len(row.cells) > 1 and not row.comment]
        except InputError:
            return 0
        cells = [cell for row in rows for cell in row.cells[:50]]
        return sum(1 if is_value(cell) else -2 * bool(_RUN_TOGETHER.fullmatch(cell)) for cell in cells)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = next((separator for separator in scores if scores[separator] > max(0, *scores.values()) / 3), ",")
    is_one_column = (best == " " or ", " in "".join(lines[-1:])) and are_times([line.strip() for line in lines])
    return "\t" if is_one_column else best


def _split(lines: list[str], separator: str, strict: bool = True) -> Iterator[Row]:
    # Comments are split too, since NumPy and others write the header as one.
    comments = {number for number, line in enumerate(lines, 1) if _COMMENT.match(line)}
    comments -= {n for n in comments if n - 1 not in comments and _is_header(lines[n - 1 : n + 1], separator)}
    if numbered := {number for number in comments if re.match(r"#\d", lines[number - 1])}:
        others = (line for number, line in enumerate(lines, 1) if number not in comments)
        if not any(is_value(cell.strip()) for line in others for cell in line.split(separator)):
            comments -= numbered  # They are all the data, so #1 is a label.
    bare = (_uncomment(line) if number in comments else line for number, line in enumerate(lines, 1))
    if separator == " ":
        for number, line in enumerate(bare, 1):
            if words := _words(line):
                yield text_row(number, words, number in comments)
        return
    reader, start = csv.reader(bare, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if strict and reader.line_num > start and "".join(lines[start - 1 : reader.line_num]).count('"') % 2:
                raise csv.Error("a quotation mark is never closed")
            if lines[start - 1].strip(" \r\n"):
                yield text_row(start, cells, start in comments)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start} cannot be read: {error}") from error


def _is_header(lines: list[str], separator: str) -> bool:
    """Whether the sign that starts the first of two lines belongs to a name, as in `% yield`, and starts no comment."""
    if len(lines) < 2 or not _SIGN_AS_NAME.match(lines[0]):
        return False
    names, below = (_words(line) if separator == " " else re.sub('".*?"', "", line).split(separator) for line in lines)
    is_prose = len(names) < 2 or lines[1].lstrip().startswith("% ")
    return not is_prose and len(names) == len(below) and not any(is_value(name.strip("%# \r\n")) for name in names)


def _uncomment(line: str) -> str:
    return _COMMENT.sub("", line, count=1).replace('"', "")


def _words(line: str) -> list[str]:
    """Words apart by spaces. A line of names that are set wider apart keeps the single spaces inside them."""
    words = [quoted or word for quoted, word in _WORD.findall(line)]
    phrases = re.split(r"\s{2,}", line.strip())
    return phrases if len(phrases) > 1 and '"' not in line and not any(map(is_value, words)) else words
