"""A user's table as X and y, with an account of all that was left out."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.tables import sifting
from srlab.tables.cells import naming, read_cells
from srlab.tables.columns import Column, how_read, read_as_dates, to_columns
from srlab.tables.deviations import given_deviations, input_deviations, written_deviations
from srlab.tables.groups import Groups
from srlab.tables.labels import read_labels, to_groups
from srlab.tables.layout import Layout, find_layout
from srlab.tables.names import distinct_names, find_column, symbols_for
from srlab.tables.neighbours import join_neighbours
from srlab.tables.scales import Scale, numbers_as_dates

_DATE_HEADER = re.compile(r"(?<![a-z])(date|datum|fecha|day|y+mmdd)(?![a-z])", re.IGNORECASE)
_ROLES = ("target", "sigma column", "weights column", "trials column")


class Target(NamedTuple):
    """The column to explain, and those that say how sure each of its rows is."""

    name: str | None = None
    sigma: str | None = None
    weights: str | None = None
    trials: str | None = None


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
    scales: Mapping[str, Scale] = field(default_factory=dict)  # by header, for columns of times or percentages
    weights: np.ndarray | None = None  # relative: each y's variance is in inverse proportion
    trials: np.ndarray | None = None  # of which y counts the successes
    input_sigmas: Mapping[int, np.ndarray] = field(default_factory=dict)  # standard deviations, by place in X
    lines: np.ndarray | None = None  # of each row in its file
    groups: Groups | None = None
    cell_units: Mapping[str, str] = field(default_factory=dict)  # by header, for cells such as `12 kg`

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, symbols: Sequence[str] | None = None) -> "Table":
        """Of plain arrays, whose columns are x0, x1 and so on by default."""
        names = tuple(symbols or (f"x{place}" for place in range(X.shape[1])))
        return cls(X, y, names, names, "y")

    def on_rows(self, rows: np.ndarray) -> "Table":
        by_row = {name: getattr(self, name) for name in ("X", "y", "sigma", "weights", "trials", "lines")}
        return replace(
            self,
            **{name: values[rows] for name, values in by_row.items() if values is not None},
            input_sigmas={place: sigma[rows] for place, sigma in self.input_sigmas.items()},
            groups=self.groups and self.groups.on_rows(rows),
        )


def read_table(
    source: str | Path,
    target: str | None = None,
    ignore: Iterable[str] = (),
    sigma: str | None = None,
    sheet: str | None = None,
    weights: str | None = None,
    trials: str | None = None,
    sigma_of: Mapping[str, str] | None = None,
    group: str | None = None,
) -> Table:
    """Read a text, xlsx or Parquet file, or "-" for standard input. The target defaults to the last number column.

    `sigma_of` has, for some of the inputs, the column of their standard deviations.
    """
    return read_tables(source, [Target(target, sigma, weights, trials)], ignore, sheet, sigma_of, group)[0]


def read_tables(
    source: str | Path,
    targets: Sequence[Target],
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    sigma_of: Mapping[str, str] | None = None,
    group: str | None = None,
) -> list[Table]:
    """One for each target, with all the rows that are complete for it. No target is another's input."""
    with naming(source):
        ignore, sigma_of, labelled = list(ignore), sigma_of or {}, group is not None
        named = [*ignore, *filter(None, [*chain(*targets), group]), *sigma_of, *sigma_of.values()]
        layout = find_layout(read_cells(source, sheet, labelled), asked=named, labelled=labelled)
        notes = list(layout.notes)
        names = distinct_names(layout.names, notes)

        def header(name: str | None) -> str | None:
            return None if name is None else find_column(name, names)

        ignored, group = {find_column(name, names) for name in ignore}, header(group)
        targets = [Target(*map(header, target)) for target in targets]
        sigma_of = {find_column(name, names): find_column(own, names) for name, own in sigma_of.items()}
        roles = _roles(targets, sigma_of, group)
        if clash := ignored.intersection(roles):
            raise InputError(f"the {roles[min(clash)]} {min(clash)!r} is also ignored")
        places = {name: place for place, name in enumerate(names) if name not in ignored and name != group}
        columns = measurements(layout, places, roles, notes)
        sifting.leave_out_flawed(columns, roles, {name for name in columns if not layout.names[places[name]]}, notes)
        labels = None if group is None else read_labels(layout, names.index(group), group, notes)

        def table_for(target: Target, notes: list[str]) -> Table:
            mine = {*target, *sigma_of, *sigma_of.values()}
            own = {name: column for name, column in columns.items() if name in mine or name not in roles}
            rows = sifting.measured_rows(layout, own, notes, group, labels)
            table = _gather(own, target, sigma_of, rows, layout.lines, notes)
            groups = None if labels is None else to_groups(str(group), names.index(str(group)), labels, rows, notes)
            return replace(table, notes=tuple(notes), headers=tuple(names), groups=groups)

        return [table_for(target, list(notes)) for target in targets]


def _gather(
    columns: dict[str, Column],
    asked: Target,
    sigma_of: Mapping[str, str],
    rows: np.ndarray,
    lines: np.ndarray,
    notes: list[str],
) -> Table:
    """These rows of the columns, each in its role."""
    target, sigma, weights, trials = asked
    aid = {name: columns.pop(name) for name in {sigma, weights, trials, *sigma_of.values()} if name}
    free = [name for name in columns if name not in sigma_of]
    if len(columns) < 2 or not free:
        raise InputError("; ".join(["a target and at least one other column of numbers are needed", *notes]))
    target = target or [*free, *(name for name in free if not columns[name].times)][-1]
    notes += [note for name, column in columns.items() for note in how_read(name, column, name == target)]
    scales = {name: column.scale for name, column in columns.items() if column.scale}
    cell_units = {name: column.unit for name, column in columns.items() if column.unit not in ("", "%", "±")}
    measured = columns.pop(target)
    deviations = (
        given_deviations(sigma, aid[sigma], measured, rows, lines, notes)
        if sigma
        else written_deviations(target, measured, rows, lines, notes)
    )
    X = np.empty((len(rows), len(columns)), order="F")
    for out, column in zip(X.T, columns.values()):
        column.values.take(rows, out=out, mode="clip")  # which, unlike "raise", needs no buffer
    y, symbols = measured.values[rows], tuple(symbols_for(list(columns)))
    target = f"{target} ({measured.scale})" if measured.times else target
    input_sigmas = {
        place: input_deviations(sigma_of[name], aid[sigma_of[name]], name, column, rows, notes)
        for place, (name, column) in enumerate(columns.items())
        if name in sigma_of
    }
    return replace(
        Table(X, y, tuple(columns), symbols, target, sigma=deviations, scales=scales, cell_units=cell_units),
        weights=aid[weights].values[rows] if weights else None,
        trials=aid[trials].values[rows] if trials else None,
        input_sigmas=input_sigmas,
        lines=lines[rows],
    )


def _roles(targets: Sequence[Target], sigma_of: Mapping[str, str], group: str | None) -> dict[str, str]:
    for at, target in enumerate(targets):
        if target.sigma and target.sigma == target.name:
            raise InputError(f"the column {target.name!r} cannot be both the target and its sigma")
        if target.name in (other.name for other in targets[:at]):
            raise InputError(f"the target {target.name!r} is given twice")
    claims = [claim for target in targets for claim in zip(target, _ROLES)]
    claims += [(name, "sigma column") for name in sigma_of.values()]
    claims += [*((name, "input") for name in sigma_of), (group, sifting.GROUPING)]
    roles: dict[str, str] = {}
    for name, role in claims:
        if name and roles.setdefault(name, role) != role:
            raise InputError(f"the column {name!r} cannot be both the {roles[name]} and the {role}")
    return roles


def measurements(
    layout: Layout, places: dict[str, int], roles: dict[str, str], notes: list[str], spared: Collection[float] = ()
) -> dict[str, Column]:
    """The columns, each on a scale of its own. The `spared` numbers are never taken as codes for a missing value."""
    columns = to_columns(layout, places, notes)
    for name, column in columns.items():
        if not (column.times or column.flaw):
            sifting.blank_codes(name, column, layout.lines, notes, spared=spared)
            if _DATE_HEADER.search(name):
                read_as_dates(column, layout.lines)
            elif numbers_as_dates(column.values):
                notes.append(f"read the column {name!r} as numbers; if they are dates, put the word date in its name")
        if column.unit == "%" or places[name] in layout.percent:
            column.take_as_fractions()
    clocks = join_neighbours(columns, roles)
    for name, column in columns.items():
        if column.times:
            column.measure(None, layout.lines)
        if column.scale and name in clocks:
            column.scale = replace(column.scale, clock=clocks[name], clock_place=places[clocks[name]])
    return columns
