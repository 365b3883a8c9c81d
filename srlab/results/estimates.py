"""A formula's constants as one list, with an entry for each group where they differ."""

from typing import NamedTuple

from srlab.results.model import Equation


class Estimate(NamedTuple):
    name: str
    value: float
    stderr: float
    low: float
    high: float
    group: int | None = None  # its number, or None if shared
    unit: str | None = None
    match: str | None = None  # the physical constant that it agrees with


def estimates(equation: Equation) -> list[Estimate]:
    """In the order of the form, and then of the groups."""
    count = 1 if equation.by_group is None else len(equation.by_group.values)
    tables = [list(zip(e.values, e.stderr, *e.intervals.T)) for e in map(equation.in_group, range(count))]
    units, matches = (part or [None] * len(equation.values) for part in (equation.units, equation.matches))
    return [
        Estimate._make([name, *tables[group or 0][place], group, units[place], matches[place]])
        for place, (name, varies) in enumerate(zip(equation.form.names, equation.varies))
        for group in (range(count) if varies else [None])
    ]
