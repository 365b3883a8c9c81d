"""The quick way through a long table: pandas reads rows of plain numbers, and the odd ones are read with care."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from srlab.tables import numerals, summaries
from srlab.tables.rows import SAMPLE, Bulk

if TYPE_CHECKING:
    import pandas as pd

HEAD = 2 * SAMPLE  # Rows past these are read in bulk.
CHUNK = 65_536  # rows; a stray word slows only its own chunk
TAIL = 20  # The last rows may be totals.


class Irregular(Exception):
    """The table's first rows do not speak for the rest, so all must be read with care."""


def decimal_mark(head: Sequence[Sequence[str]]) -> str:
    marks = numerals.decimal_marks(cell for row in head for cell in row[:50])
    if len(marks) > 1:
        raise Irregular
    return marks.pop() if marks else "."


def read_bulk(
    head: Sequence[Sequence[str]], chunks: Iterable["pd.DataFrame"], first_line: int, mark: str = "."
) -> tuple[Bulk, np.ndarray]:
    """The rows that follow `head`, and a mask of those that hold more than plain numbers and gaps."""
    sample = list(zip_longest(*head[-100:], fillvalue=""))
    text = {place for place, cells in enumerate(sample) if _is_text(cells)}
    times: dict[int, list[np.ndarray]] = {place: [] for place in text if numerals.are_times(sample[place])}
    pieces: dict[int, list[np.ndarray]] = {}
    masks = []
    for chunk in chunks:
        odd, empty = np.zeros(len(chunk), bool), np.ones(len(chunk), bool)
        for place, (_, column) in enumerate(chunk.items()):
            if place not in text:
                values = _numbers(column, mark)
                if (gaps := ~np.isfinite(values)).any():
                    odd |= gaps & column.notna().to_numpy()
                empty &= gaps
                pieces.setdefault(place, []).append(values)
            elif any(numerals.is_number(str(cell)) for cell in column.iloc[:: CHUNK // 64]):
                raise Irregular
            else:
                cells = column.astype(str).where(column.notna(), "").to_numpy(object)
                odd[list(summaries.labelled(cells.tolist()))] = True
                if place in times:
                    times[place].append(cells)
        masks.append(odd | empty)
    odd = np.concatenate(masks)
    odd[-TAIL:] = True
    columns = {place: np.concatenate(pieces.pop(place)) for place in list(pieces)}
    return Bulk(first_line + np.arange(len(odd)), columns, {p: np.concatenate(times[p]) for p in times}), odd


def without(bulk: Bulk, odd: np.ndarray) -> Bulk:
    return bulk.take(~odd if odd[:-TAIL].any() else slice(-TAIL))  # A slice spares a copy.


def _is_text(cells: Sequence[str]) -> bool:
    return not any(map(numerals.is_number, cells)) and not all(map(numerals.is_gap, cells))


def _numbers(column: "pd.Series", mark: str) -> np.ndarray:
    import pandas as pd

    if column.dtype.kind not in "fiu":
        cells = column.astype(str) if mark == "." else column.astype(str).str.translate(str.maketrans(",.", ".,"))
        column = pd.to_numeric(cells, errors="coerce")
    return column.to_numpy(np.float64)
