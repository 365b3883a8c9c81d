"""Numbers as people write them: decimal points or commas, grouped thousands, a unit, an error, or "none"."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from srlab.tables.times import is_time

PLUS_MINUS = r"±|\+/?[-−]|\$?\\pm\$?"

_GAP = re.compile(
    r"[-–—?.]*|(?-i:NA|na)|n/a|n\.a\.|(?-i:NaT)|null|none|missing|[+-]?(nan|inf|infinity)|#(n/a|[a-z/0]+[!?])",
    re.IGNORECASE,
)  # Na is sodium.
_PLAIN = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?", re.ASCII)  # most cells, which need no closer look
_BESIDE_DIGITS = re.compile(r"[^-+.,0-9e]")
_EXPONENT = re.compile(r"(?<=[\d.,])(?:[eEdD]|\s?[x×*·]\s?10\^)([+-]?\d+)$")
_LEDGER_NEGATIVE = re.compile(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$")  # (1.5) or 1.5-
_TO_ASCII = str.maketrans("−–－＋．，０１２３４５６７８９", "---+.,0123456789")
_GROUPING = " '’\u00a0\u2009\u202f"
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}([{other}{_GROUPING}]\d{{3}})+)(\{mark}\d*)?(e[+-]?\d+)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + _GROUPING) for mark, other in (".,", ",.")}
_WITH_UNIT = re.compile(r"([+−-]?)([$€£¥±]?)\s?([+−-]?[\d.,][\d.,\s]*(?:[eE][+-]?\d+\s?)?)([^\d.,\s:/_+-]\S{0,9})?")
_WITH_ERROR = re.compile(rf"(.*?\d.*?)\s*(?:{PLUS_MINUS})\s*([$€£¥]?[\d.,].*)")
_ERROR_IN_BRACKETS = re.compile(r"([+−-]?\d+(?:[.,](\d*))?)(\s?)\(±?([\d.,]+)\)(.*)")  # 2.51(3), or 2.51 (0.03)
_BRACKETED = re.compile(r"\((.*)\)(.*)")  # (2.5 ± 0.3)e-3
_BEYOND_LIMIT = re.compile(r"[<>≤≥~≈]=?\s*([-+]?[.,]?\d.*|lo[dq]|m?dl)|n\.?d\.?|b\.?d\.?l\.?", re.IGNORECASE)


def is_gap(cell: str) -> bool:
    return bool(_GAP.fullmatch(cell))


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes it a number: 1,234 has two readings, and 1,5 has one."""
    text = _EXPONENT.sub(r"e\1", cell.translate(_TO_ASCII).removeprefix("'"))
    text = _LEDGER_NEGATIVE.sub(r"-\1\2", text)
    return {mark: float(text.translate(_TO_PLAIN[mark])) for mark in _NUMBER if _NUMBER[mark].fullmatch(text)}


def split_unit(cell: str) -> tuple[str, str]:
    """`12.5 %` as ("12.5", "%"), and `$3` as ("3", "$"). Any other cell comes back whole, with no unit."""
    match = None if _PLAIN.fullmatch(cell) else _WITH_UNIT.fullmatch(cell)
    if not match or readings(cell):
        return cell, ""
    sign, currency, number, suffix = match.groups("")
    return sign + number.strip(), currency + suffix


def split_error(cell: str) -> tuple[str, str]:
    """`2.5 ± 0.3 kg` as ("2.5 kg", "0.3 kg"). Any other cell comes back whole, with no error."""
    if _PLAIN.fullmatch(cell) or len(cell) > 80:
        return cell, ""
    if match := _ERROR_IN_BRACKETS.fullmatch(cell):
        value, decimals, space, error, rest = match.groups("")
        if error.isdigit() and decimals and not space:  # It counts in the value's last digits.
            error = f"{int(error) / 10 ** len(decimals):.{len(decimals)}f}".replace(".", value[-len(decimals) - 1])
        return value + rest, error + rest
    inner, rest = match.groups() if (match := _BRACKETED.fullmatch(cell)) else (cell, "")
    if not (match := _WITH_ERROR.fullmatch(inner)):
        return cell, ""
    value, error = match[1] + rest, match[2] + rest
    unit = split_unit(error)[1]
    is_shared = unit not in ("", "%") and not split_unit(value)[1]  # The 3% of 10 ± 3% is a share of the 10.
    return (f"{value} {unit}" if is_shared else value), error


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or _is_written_number(cell)


@lru_cache(2**14)  # The layout is judged from the same cells several times over.
def _is_written_number(cell: str) -> bool:
    return bool(readings(split_unit(split_error(cell)[0])[0]))


def is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def is_beyond_limit(cell: str) -> bool:
    """A measurement that gave no number, such as <0.01."""
    return bool(_BEYOND_LIMIT.fullmatch(cell))


def are_times(cells: Sequence[str]) -> bool:
    """Whether most cells are dates, clock times or durations. `30 s` throughout is a number with a unit."""
    filled = [cell for cell in cells[:: len(cells) // 200 + 1] if not is_gap(cell)]
    times = [cell for cell in filled if not _PLAIN.fullmatch(cell) and is_time(cell)]
    units = {split_unit(cell)[1] for cell in times}
    return 2 * len(times) >= len(filled) > 0 and (len(units) > 1 or not all(map(is_number, times)))


def strip_shared_unit(cells: Sequence[str]) -> tuple[Sequence[str], str]:
    """Take off the unit that most cells carry. A cell with another unit stays as it is, and so is not a number."""
    if not _BESIDE_DIGITS.search("".join(cells[:1000])):
        return cells, ""
    units = Counter(split_unit(cell)[1] for cell in cells[:1000] if not is_gap(cell))
    shared = max(units, key=units.__getitem__, default="")
    if not shared:
        return cells, ""
    return [number if unit == shared else cell for cell in cells for number, unit in [split_unit(cell)]], shared


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves."""
    marks: set[str] = set()
    for cell in cells:
        is_telling = not (cell.lstrip("-").isdigit() or ("." in marks and _PLAIN.fullmatch(cell)))
        if is_telling and len(found := readings(cell)) == 1:
            marks.update(found)
    return marks


def is_ambiguous(cell: str) -> bool:
    return len(set(readings(cell).values())) > 1


def to_floats(cells: Sequence[str], mark: str) -> np.ndarray:
    """NaN for what is not a finite number. `mark` decides the cells that can be read in two ways."""
    if mark == "." and "_" not in "".join(cells):  # Python would read the label 1_2 as 12.
        try:
            values = np.array(cells, dtype=np.float64)
        except ValueError:
            pass
        else:
            return np.where(np.isfinite(values), values, np.nan)
    return np.array([_to_float(cell, mark) for cell in cells], dtype=np.float64)


def _to_float(cell: str, mark: str) -> float:
    found = readings(cell)
    value = found.get(mark, next(iter(found.values()), math.nan))
    return value if math.isfinite(value) else math.nan
