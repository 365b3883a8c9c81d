"""Two columns that make one: a date with its clock time, and a value with its error."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from srlab.tables.columns import Column
from srlab.tables.numerals import PLUS_MINUS


def join_neighbours(columns: dict[str, Column], roles: dict[str, str]) -> dict[str, str]:
    """Take a column of errors into that of its values, and one of clock times into its dates. Returns the latter."""
    clocks = {}
    before = [name for name, column in columns.items() if not _is_sign(column.cells)]
    for (left, right), signs in zip(pairwise(before), _signs_between(columns, before)):
        if left not in columns or right in roles:
            continue
        first, second = columns[left], columns[right]
        if first.times and second.times and left not in roles:
            date, clock = (left, right) if first.times.kind == "date" else (right, left)
            if is_date_and_clock(columns[date], columns[clock]):
                join_times(columns[date], columns.pop(clock))
                clocks[date] = clock
        elif signs or second.unit == "±" or re.fullmatch(rf"({PLUS_MINUS}).*|\w+ ?({PLUS_MINUS})", right):
            is_share = (second.unit == "%" or "%" in right) and not first.scale and "%" not in left
            share = np.abs(first.values) / (1 if second.scale else 100)
            first.errors = columns.pop(right).values * (share if is_share else 1)
    for name in [name for name, column in columns.items() if _is_sign(column.cells) and name not in roles]:
        del columns[name]
    return clocks


def _signs_between(columns: dict[str, Column], others: list[str]) -> list[bool]:
    places = {name: place for place, name in enumerate(columns)}
    return [places[right] > places[left] + 1 for left, right in pairwise(others)]


def _is_sign(cells: Sequence[str]) -> bool:
    return bool(cells) and all(re.fullmatch(PLUS_MINUS, cell) for cell in cells[:20])


def is_date_and_clock(date: Column, clock: Column) -> bool:
    assert date.times is not None and clock.times is not None
    return (date.times.kind, clock.times.kind) == ("date", "clock") and not (date.times.seconds > 0).any()


def join_times(date: Column, clock: Column) -> None:
    assert date.times is not None and clock.times is not None
    days = date.times.days + clock.times.days  # A gap in either is one.
    date.times = date.times._replace(days=days, seconds=clock.times.seconds, offsets=clock.times.offsets)
