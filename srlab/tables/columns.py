"""A layout's columns of text as numbers: with their units, errors and decimal marks, or as times."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlab.errors import InputError
from srlab.tables import numerals, summaries
from srlab.tables.layout import Layout
from srlab.tables.rows import SAMPLE
from srlab.tables.scales import DIGITS, PERCENT, UNITS, Scale, numbers_as_dates, scale_for
from srlab.tables.times import DAY, MINUTES_FIRST, Times, check_no_ratios, read_times

_ELAPSED = re.compile(r"elapsed|duration|dauer|durée|\blap|stopwatch|run ?time", re.IGNORECASE)
_MINUTES_FIRST = re.compile(r"(?<![:\w])(mm?|min):(ss?|sec)", re.IGNORECASE)


@dataclass
class Column:
    cells: Sequence[str]  # of the rows that were read with care, which come first
    values: np.ndarray  # of all rows; NaN where there is no number
    unit: str = ""  # that its cells carry
    errors: np.ndarray | None = None  # the figures after ±
    times: Times | None = None  # of all rows, in the file's order
    scale: Scale | None = None
    flaw: str = ""  # why it cannot be read

    def words(self) -> list[str]:
        rows = np.flatnonzero(np.isnan(self.values[: len(self.cells)])).tolist()
        return [self.cells[row] for row in rows if not numerals.is_gap(self.cells[row])]

    def measure(self, scale: Scale | None, lines: np.ndarray) -> None:
        """Turn its times into values, on this scale or on one of their own."""
        assert self.times is not None
        if not np.isnan(self.times.days).all():
            self.scale = scale or scale_for(self.times)
            self.values[np.argsort(lines, kind="stable")] = self.scale.measure(self.times)

    def take_as_fractions(self) -> None:
        if self.unit == "%":
            self.values, self.errors = self.values / 100, None if self.errors is None else self.errors / 100
        self.scale = PERCENT


def to_columns(
    layout: Layout, places: dict[str, int], notes: list[str], scales: Mapping[str, Scale] = {}
) -> dict[str, Column]:
    """Times are read but not yet measured. A model's `scales` settle cells that can be read in two ways."""
    timed = {name for name, place in places.items() if _holds_times(layout.columns[place], scales.get(name))}
    numbers = _read_numbers(layout, {name: place for name, place in places.items() if name not in timed}, notes)
    return {
        name: _read_times(layout, name, place, scales.get(name)) if name in timed else numbers[name]
        for name, place in places.items()
    }


def read_as_dates(column: Column, lines: np.ndarray) -> None:
    if not column.unit:
        column.times = numbers_as_dates(column.values[np.argsort(lines, kind="stable")])


def how_read(name: str, column: Column, is_target: bool) -> Iterator[str]:
    if scale := column.scale:
        order = column.times.order if column.times else ""
        if scale.kind == "duration" and any(re.fullmatch(r"\d+:\d\d", cell) for cell in column.cells[:5]):
            order = order or "hours:minutes"
        written = f", taking its cells as {order}" if order and order != DIGITS else ""
        clock = f" with its clock times in {scale.clock!r}" if scale.clock else ""
        yield f"read the column {name!r}{clock} as {scale}{written}"
        if scale.kind == "clock" and _runs_past_midnight(column, scale):
            days = "; a spreadsheet's cells must count the days too" if scale.lead is None else ""
            yield f"took the times of {name!r} to run on past midnight{days}"
    if column.errors is not None and not is_target:
        yield f"left out the errors of {name!r}, since only the target's are used"


def _runs_past_midnight(column: Column, scale: Scale) -> bool:
    seconds = np.nanmax(column.values) * UNITS[scale.unit]
    return 3600 * scale.start.hour + 60 * scale.start.minute + scale.start.second + seconds >= DAY


def _holds_times(cells: Sequence[str], scale: Scale | None) -> bool:
    if scale and scale.kind != "percent":
        return any(map(numerals.is_time, cells[:SAMPLE]))
    return numerals.are_times(cells)


def _read_times(layout: Layout, name: str, place: int, scale: Scale | None) -> Column:
    column = Column(layout.columns[place], np.full(len(layout.lines), np.nan))
    cells = np.concatenate(
        [np.array(column.cells, object), layout.bulk.times.get(place, [""] * len(layout.bulk.lines))]
    )
    order = scale.order if scale else MINUTES_FIRST if _MINUTES_FIRST.search(name) else ""
    try:
        if not scale:
            check_no_ratios(column.cells, name)
        times = read_times(cells[np.argsort(layout.lines, kind="stable")].tolist(), order)
    except InputError as error:
        return replace(column, flaw=str(error))
    is_elapsed = times.kind == "clock" and times.offsets is None and _ELAPSED.search(name)
    return replace(column, times=times._replace(kind="duration") if is_elapsed else times)


def _read_numbers(layout: Layout, places: dict[str, int], notes: list[str]) -> dict[str, Column]:
    """1,234 is read as the column's other numbers demand, or else as the other columns do, ignored ones last."""
    bare, units, errors = {}, {}, {}
    for name, place in places.items():
        cells, errors[name] = _split_errors(layout.columns[place])
        bare[name], units[name] = numerals.strip_shared_unit(cells)
        if units[name]:
            _check_unit(name, cells, units[name], layout, place)
        if units[name] not in ("", "%", "±"):
            notes.append(f"read the column {name!r} in units of {units[name]!r}")
    marks = {name: numerals.decimal_marks([*bare[name][:SAMPLE], *errors[name][:SAMPLE]]) for name in places}
    unread = (column for place, column in enumerate(layout.columns) if place not in places.values())
    shared = set().union(*marks.values()) or set().union(*(numerals.decimal_marks(c[:SAMPLE]) for c in unread))

    columns, gaps = {}, np.full(len(layout.bulk.lines), np.nan)
    for name, place in places.items():
        proven = marks[name] or shared
        mark = "," if proven == {","} else "."
        values = numerals.to_floats(bare[name], mark)
        if len(marks[name]) != 1:
            notes += _doubts_on_mark(name, bare[name], values, proven, layout)
        columns[name] = Column(layout.columns[place], np.r_[values, layout.bulk.columns.get(place, gaps)], units[name])
        if errors[name]:
            columns[name].errors = np.r_[_read_errors(errors[name], values, units[name], mark), gaps]
    return columns


def _split_errors(cells: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    text = "\n".join(cells)
    if not any(sign in text for sign in ("±", "+/", "+-", "+−", "\\pm", "(")):
        return cells, ()
    values, errors = zip(*map(numerals.split_error, cells))
    return values, errors if any(errors) else ()


def _read_errors(cells: Sequence[str], values: np.ndarray, unit: str, mark: str) -> np.ndarray:
    bare, units = zip(*map(numerals.split_unit, cells))
    factors = np.array([1 if own in ("", unit) else np.nan for own in units])
    shares = np.array([own == "%" != unit for own in units])
    return numerals.to_floats(bare, mark) * np.where(shares, np.abs(values) / 100, factors)


def _doubts_on_mark(name: str, cells: Sequence[str], values: np.ndarray, proven: set[str], layout: Layout) -> list[str]:
    # A point is a decimal point unless something hints at decimal commas.
    suspect = ",." if "," in proven or layout.separator == ";" else ","
    doubts = (i for i, cell in enumerate(cells) if any(c in cell for c in suspect) and numerals.is_ambiguous(cell))
    if (row := next(doubts, None)) is None:
        return []
    place = f"{cells[row]} in the column {name!r} (line {layout.lines[row]})"
    if len(proven) != 1 and "," in cells[row]:
        raise InputError(f"{place} may have a decimal comma or grouped thousands; save it with neither")
    return [f"read {place} as {values[row]:g}, and others like it alike"] * (proven != {"."} or "," in cells[row])


def _check_unit(name: str, cells: Sequence[str], unit: str, layout: Layout, place: int) -> None:
    """470 among 1k and 10k is not 470k, nor is 0.5 among percentages 0.5%. Zero, codes and totals need no unit."""
    plain = [(cell, line) for cell, line in zip(cells, layout.lines) if any(numerals.readings(cell).values())]
    totals = {layout.lines[row] for column in layout.columns for row in summaries.labelled(column)} if plain else ()
    if (bulk := layout.bulk.columns.get(place)) is not None:
        plain += [(f"{bulk[row]:g}", layout.bulk.lines[row]) for row in np.flatnonzero(np.abs(bulk) > 0)[:100]]
    for cell, line in plain:
        if line not in totals and not re.fullmatch(r"-9{2,}([.,][09]*)?", cell):
            raise InputError(
                f"{cell} in the column {name!r} (line {line}) has no unit, but most there are in {unit!r}; "
                "give all the same one, or ignore the column"
            )
