"""A user's table as X and y, with an account of all that was left out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.options import unknown
from srlab.tables import numerals
from srlab.tables.cells import SAMPLE, read_cells
from srlab.tables.layout import Layout, find_layout, name_lines
from srlab.tables.names import symbols_for

_DATE_HEADER = re.compile(r"(?<![a-z])(date|datum|fecha)(time)?(?![a-z])", re.IGNORECASE)
_DATE_RANGES = [(20_000, 80_000), (1900_01_01, 2100_12_31)]  # a spreadsheet's days since 1900, and 20240131


@dataclass(frozen=True)
class Table:
    X: np.ndarray  # rows x columns, finite float64
    y: np.ndarray
    columns: tuple[str, ...]  # the headers of X
    symbols: tuple[str, ...]  # what formulas call them
    target: str
    notes: tuple[str, ...] = ()  # what the user should know about the reading
    sigma: np.ndarray | None = None  # the standard deviation of each y
    headers: tuple[str, ...] = ()  # of the whole file, in its order; none if X came from no file

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, symbols: Sequence[str] | None = None) -> "Table":
        """Of plain arrays, whose columns are x0, x1 and so on by default."""
        names = tuple(symbols or (f"x{place}" for place in range(X.shape[1])))
        return cls(X, y, names, names, "y")


class _Column(NamedTuple):
    cells: Sequence[str]  # of the rows that were read with care, which come first
    values: np.ndarray  # of all rows; NaN where there is no number

    def words(self) -> list[str]:
        rows = np.flatnonzero(np.isnan(self.values[: len(self.cells)])).tolist()
        return [self.cells[row] for row in rows if not numerals.is_gap(self.cells[row])]


def read_table(
    source: str | Path, target: str | None = None, ignore: Iterable[str] = (), sigma: str | None = None
) -> Table:
    """Read a text, xlsx or Parquet file, or "-" for standard input. The target defaults to the last number column."""
    with _naming(source):
        cells = read_cells(source)
        layout = find_layout(cells)
        notes = [*cells.notes, *layout.notes]
        names = _distinct_names(layout.names, notes)
        ignored = {_find(name, names) for name in ignore}
        target, sigma = (None if name is None else _find(name, names) for name in (target, sigma))
        roles = {name: role for name, role in [(target, "target"), (sigma, "sigma column")] if name}
        if clash := ignored.intersection(roles):
            raise InputError(f"the {roles[min(clash)]} {min(clash)!r} is also ignored")
        if sigma and sigma == target:
            raise InputError(f"the column {sigma!r} cannot be both the target and its sigma")
        places = {name: place for place, name in enumerate(names) if name not in ignored}
        columns = _read_numbers(layout, places, cells.separator, notes)
        _leave_out_flawed(columns, roles, {name for name in columns if not layout.names[places[name]]}, notes)

        lines = np.r_[layout.lines, layout.bulk.lines].astype(np.int64)
        rows = _complete_rows(columns, lines, notes)
        deviations = _deviations(sigma, columns.pop(sigma).values[rows], lines[rows]) if sigma else None
        target = target or list(columns)[-1]
        y = columns.pop(target).values[rows]
        X = np.empty((len(rows), len(columns)), order="F")
        for out, column in zip(X.T, columns.values()):
            column.values.take(rows, out=out, mode="clip")  # which, unlike "raise", needs no buffer
        symbols = tuple(symbols_for(list(columns)))
        return Table(X, y, tuple(columns), symbols, target, tuple(notes), deviations, tuple(names))


def read_columns(source: str | Path, wanted: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """The named columns for every row of data, with NaN for gaps, and notes on the reading."""
    with _naming(source):
        cells = read_cells(source)
        layout = find_layout(cells, least=2 if len(wanted) > 1 else 1)
        notes = [*cells.notes, *layout.notes]
        names = _distinct_names(layout.names, notes)
        if not wanted:
            return np.empty((len(layout.lines) + len(layout.bulk.lines) + len(layout.empty), 0)), notes
        found = [_find(name, names) for name in wanted]
        notes += [f"took the column {name!r} for {asked!r}" for name, asked in zip(found, wanted) if name != asked]
        if len(set(found)) < len(found):
            raise InputError(f"the columns {', '.join(map(repr, wanted))} are needed, each under its own name")
        columns = _read_numbers(layout, {name: names.index(name) for name in found}, cells.separator, notes)
        lines = np.r_[layout.lines, layout.bulk.lines, layout.empty].astype(np.int64)
        X = np.full((len(lines), len(wanted)), np.nan)
        for out, (name, column) in zip(X.T, columns.items()):
            if flaw := _flaw(name, column, needed=True):
                raise InputError(f"the column {name!r} {flaw}")
            out[: len(column.values)] = column.values
            if np.isnan(out).any():
                notes.append(_name_gaps(name, column._replace(values=out), lines))
        return X[np.argsort(lines, kind="stable")], notes


@contextmanager
def _naming(source: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if str(source) == '-' else source}: {error}") from error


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


def _read_numbers(layout: Layout, places: dict[str, int], separator: str, notes: list[str]) -> dict[str, _Column]:
    """1,234 is read as the column's other numbers demand, or else as the other columns do, ignored ones last."""
    cells, lines = {name: layout.columns[place] for name, place in places.items()}, layout.lines
    bare = {}
    for name, column in cells.items():
        bare[name], unit = numerals.strip_shared_unit(column)
        if unit:
            _check_unit(name, column, unit, lines)
            notes.append(f"read the column {name!r} in units of {unit!r}")
    marks = {name: numerals.decimal_marks(column[:SAMPLE]) for name, column in bare.items()}
    unread = (column for place, column in enumerate(layout.columns) if place not in places.values())
    shared = set().union(*marks.values()) or set().union(*(numerals.decimal_marks(c[:SAMPLE]) for c in unread))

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
    gaps = np.full(len(layout.bulk.lines), np.nan)
    return {
        name: _Column(cells[name], np.concatenate([numbers[name], layout.bulk.columns.get(place, gaps)]))
        for name, place in places.items()
    }


def _check_unit(name: str, cells: Sequence[str], unit: str, lines: list[int]) -> None:
    """470 among 1k and 10k is not 470k, nor is 0.5 among percentages 0.5%. Only zero needs no unit."""
    for cell, line in zip(cells, lines):
        if any(numerals.readings(cell).values()):
            raise InputError(
                f"{cell} in the column {name!r} (line {line}) has no unit, but most there are in {unit!r}; "
                "give all the same one, or ignore the column"
            )


def _leave_out_flawed(columns: dict[str, _Column], roles: dict[str, str], unnamed: set[str], notes: list[str]) -> None:
    stray = unnamed if len(unnamed) < len(columns) else set()  # beside columns that have names
    for name, column in list(columns.items()):
        flaw = _flaw(name, column, needed=name in roles, may_count=name in stray)
        if flaw and name in roles:
            raise InputError(f"the {roles[name]} {name!r} {flaw}")
        if flaw:
            del columns[name]
            if any(column.cells) or name not in stray:
                notes.append(f"left out the column {name!r}, which {flaw}")
    if len(columns) < 2 + ("sigma column" in roles.values()):
        raise InputError("; ".join(["a target and at least one other column of numbers are needed", *notes]))


def _flaw(name: str, column: _Column, needed: bool, may_count: bool = False) -> str | None:
    """Why a column is not one of measurements."""
    values, words = column.values, column.words()
    count = len(values) - np.count_nonzero(np.isnan(values))
    if len(words) > count:
        return f"holds text such as {words[0][:40]!r}"
    if count == 0:
        return "is empty"
    if needed:
        return None
    if count < len(values) / 2:
        return f"has a number in only {count:,} of {len(values):,} rows"
    if may_count and values[0] in (0, 1) and (np.diff(np.sort(values)) == 1).all():
        return "only numbers the rows"
    if _DATE_HEADER.search(name) and any(a <= np.nanmin(values) <= np.nanmax(values) <= b for a, b in _DATE_RANGES):
        return "holds dates as serial numbers (give it another name to keep it)"
    return None


def _complete_rows(columns: dict[str, _Column], lines: np.ndarray, notes: list[str]) -> np.ndarray:
    """In the file's order."""
    complete = np.ones(len(lines), dtype=bool)
    causes = []
    for name, column in columns.items():
        if (gaps := np.isnan(column.values)).any():
            complete &= ~gaps
            causes.append(_name_gaps(name, column, lines))
    if causes:
        notes.append(f"left out {np.count_nonzero(~complete):,} of {len(lines):,} rows: {'; '.join(causes)}")
    if complete.sum() < 2:
        raise InputError("; ".join([f"at least 2 complete rows are needed, and it has {complete.sum()}", *notes]))
    order = np.argsort(lines, kind="stable")
    return order[complete[order]]


def _name_gaps(name: str, column: _Column, lines: np.ndarray) -> str:
    found = "".join(f" (found {word[:40]!r})" for word in column.words()[:1])
    return f"{name!r} has no number on {name_lines(np.sort(lines[np.isnan(column.values)]).tolist())}{found}"


def _deviations(name: str, values: np.ndarray, lines: np.ndarray) -> np.ndarray:
    if (values <= 0).any():
        raise InputError(f"the sigma column {name!r} is not above zero on {name_lines(lines[values <= 0].tolist())}")
    return values
