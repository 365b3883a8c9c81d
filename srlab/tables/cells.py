"""A file as rows of text cells, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srlab.errors import InputError
from srlab.tables.parquet import read_parquet
from srlab.tables.rows import Cells
from srlab.tables.source import ZIP, read_bytes, reading_as
from srlab.tables.text import read_text
from srlab.tables.workbook import read_workbook


def read_cells(source: str | Path, sheet: str | None = None, labelled: bool = False) -> Cells:
    """Read text, xlsx or Parquet, told apart by their content. The source "-" is standard input.

    A long file stays in memory only if it is `labelled`, for a column of it to be read as it is written.
    """
    cells = _read_content(read_bytes(source), sheet)
    return cells if labelled else cells._replace(bulk=cells.bulk._replace(written=None))


def _read_content(content: bytes, sheet: str | None) -> Cells:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file; save it as xlsx or CSV")
    if content.startswith(ZIP):
        with reading_as("xlsx"):
            return read_workbook(content, sheet)
    if sheet is not None:
        raise InputError(f"it is no workbook, so it has no sheet {sheet!r}")
    if content.startswith(b"PAR1"):
        with reading_as("Parquet"):
            return read_parquet(content)
    return read_text(content)


@contextmanager
def naming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if str(source) == '-' else source}: {error}") from error
