"""A user's table as X and y, with an account of all that was left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srlab.data import numerals
from srlab.data.cells import SAMPLE, read_cells
from srlab.data.layout import Layout, find_layout, name_lines
from srlab.data.names import symbols_for
from srlab.errors import InputError
from srlab.options import unknown


@dataclass(frozen=True)
class Table:
    X: np.ndarray  # rows x columns, finite float64
    y: np.ndarray
    columns: tuple[str, ...]  # the headers of X
    symbols: tuple[str, ...]  # what formulas call them
    target: str
    notes: tuple[str, ...] = ()  # what the user should know about the reading


def read_table(source: str | Path, target: str | None = None, ignore: Iterable[str] = ()) -> Table:
    """Read a text, xlsx or Parquet file, or "-" for standard input. The target defaults to the last number column."""
    try:
        cells = read_cells(source)
        layout = find_layout(cells)
        return _choose(layout, target, ignore, cells.separator, [*cells.notes, *layout.notes])
    except InputError as error:
        raise InputError(f"{'standard input' if str(source) == '-' else source}: {error}") from error


def _choose(layout: Layout, target: str | None, ignore: Iterable[str], separator: str, notes: list[str]) -> Table:
    names = _distinct_names(layout.names, notes)
    ignored = {_find(name, names) for name in ignore}
    target = None if target is None else _find(target, names)
    if target in ignored:
        raise InputError(f"the target {target!r} is also ignored")
    cells = {name: column for name, column in zip(names, layout.columns) if name not in ignored}
    numbers = _read_numbers(cells, layout.lines, separator, notes)

    for name in list(numbers):
        unnamed = any(layout.names) and not layout.names[names.index(name)]
        flaw = _flaw(cells[name], numbers[name], unnamed, is_target=name == target)
        if flaw and name == target:
            raise InputError(f"the target {name!r} {flaw}")
        if flaw:
            del numbers[name]
            if any(cells[name]) or not unnamed:
                notes.append(f"left out the column {name!r}, which {flaw}")
    if len(numbers) < 2:
        raise InputError("; ".join(["a target and at least one other column of numbers are needed", *notes]))

    complete = _complete_rows(cells, numbers, layout.lines, notes)
    if complete.sum() < 2:
        raise InputError("; ".join([f"at least 2 complete rows are needed, and it has {complete.sum()}", *notes]))
    target = target or list(numbers)[-1]
    y = numbers.pop(target)[complete]
    X = np.column_stack(list(numbers.values()))[complete]
    return Table(X, y, tuple(numbers), tuple(symbols_for(list(numbers))), target, tuple(notes))


def _distinct_names(headers: Sequence[str], notes: list[str]) -> list[str]:
    names: list[str] = []
    for place, header in enumerate(headers, 1):
        name = header or f"column{place}"
        while name in names:
            name = f"{name} {place}"
        if header and name != header:
            notes.append(f"two columns are named {header!r}; the one in place {place} is now {name!r}")
        names.append(name)
    return names


def _find(wanted: str, names: list[str]) -> str:
    """The column with this header or, failing that, the only one with it in another case or as its symbol."""
    if wanted in names:
        return wanted
    folded = " ".join(wanted.split()).casefold()
    matches = [name for name in names if folded in (name.casefold(), symbols_for([name])[0].casefold().rstrip("_"))]
    if len(matches) > 1:
        raise InputError(f"{wanted!r} could be any of the columns {', '.join(map(repr, matches))}")
    if not matches:
        raise unknown("column", wanted, names)
    return matches[0]


def _read_numbers(
    cells: dict[str, Sequence[str]], lines: list[int], separator: str, notes: list[str]
) -> dict[str, np.ndarray]:
    """1,234 is read as the column's other numbers demand, or else as the other columns do."""
    bare = {}
    for name, column in cells.items():
        bare[name], unit = numerals.strip_shared_unit(column)
        if unit:
            notes.append(f"read the column {name!r} in units of {unit!r}")
    marks = {name: numerals.decimal_marks(column[:SAMPLE]) for name, column in bare.items()}
    shared = set().union(*marks.values())

    numbers = {}
    for name, column in bare.items():
        proven = marks[name] or shared
        mark = "," if proven == {","} else "."
        numbers[name] = numerals.to_floats(column, mark)
        if len(marks[name]) == 1:
            continue
        # A point is a decimal point unless something hints at decimal commas.
        suspect = ",." if "," in proven or separator == ";" else ","
        doubts = (i for i, cell in enumerate(column) if any(c in cell for c in suspect) and numerals.is_ambiguous(cell))
        if (row := next(doubts, None)) is None:
            continue
        place = f"{column[row]} in the column {name!r} (line {lines[row]})"
        if len(proven) != 1 and "," in column[row]:
            raise InputError(f"{place} may have a decimal comma or grouped thousands; save it with neither")
        if proven != {"."} or "," in column[row]:
            notes.append(f"read {place} as {numbers[name][row]:g}, and others like it alike")
    return numbers


def _flaw(cells: Sequence[str], values: np.ndarray, unnamed: bool, is_target: bool) -> str | None:
    """Why a column is not one of measurements."""
    unread = np.flatnonzero(np.isnan(values)).tolist()
    count = len(values) - len(unread)
    words = [cells[row] for row in unread if not numerals.is_gap(cells[row])]
    if len(words) > count:
        return f"holds text such as {words[0][:40]!r}"
    if count == 0:
        return "is empty"
    if is_target:
        return None
    if count < len(values) / 2:
        return f"has a number in only {count:,} of {len(values):,} rows"
    if unnamed and values[0] in (0, 1) and (np.diff(values) == 1).all():
        return "only numbers the rows"
    return None


def _complete_rows(
    cells: dict[str, Sequence[str]], numbers: dict[str, np.ndarray], lines: list[int], notes: list[str]
) -> np.ndarray:
    complete = np.ones(len(lines), dtype=bool)
    causes = []
    for name, values in numbers.items():
        rows = np.flatnonzero(np.isnan(values)).tolist()
        if rows:
            complete[rows] = False
            word = next((cells[name][row] for row in rows if not numerals.is_gap(cells[name][row])), None)
            found = f" (found {word[:40]!r})" if word else ""
            causes.append(f"{name!r} has no number on {name_lines([lines[row] for row in rows])}{found}")
    if causes:
        notes.append(f"left out {np.count_nonzero(~complete):,} of {len(lines):,} rows: {'; '.join(causes)}")
    return complete
