"""Apply a saved model to a table, whose columns are matched by name, and print CSV with a row for each of its rows."""

import argparse
import csv
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from srlab.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from srlab.results.model import Model

BATCH = 10_000  # rows that are turned into text at once

Output = tuple[dict[str, "np.ndarray"], list[str]]  # the columns and the warnings


class Rows(NamedTuple):
    """What one model reads of the table."""

    X: "np.ndarray"  # NaN in the columns that it does not need
    y: "np.ndarray"  # empty, unless it is inverted
    groups: "np.ndarray"  # their numbers
    unlabelled: "np.ndarray"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="written by --save of `srlab solve` or `srlab dynamics`")
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible table)")
    add("--target", metavar="COLUMN", help="only this one of the model's targets")
    add("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")
    add("--intervals", type=float, nargs="?", const=0.95, metavar="LEVEL", help="add intervals (default level: 0.95)")
    add("--invert", metavar="COLUMN", help="solve for this input; the table holds the target, and any other inputs")


def run(args: argparse.Namespace) -> int:
    from srlab.export import saved
    from srlab.report.progress import announcing_compilation

    content, notes = saved.read_content(args.model), list[str]()
    with announcing_compilation():
        if content["format"] == saved.SYSTEM_FORMAT:
            from srlab.cli.saved_system import integrated

            columns, warnings = integrated(content, args, notes)
            table = {_inert(name): column for name, column in columns.items()}
        else:
            table, warnings = _applied(saved.models_in(content, args.model, args.target), args, notes)
    for message in [*(f"note: {note}" for note in notes), *(f"warning: {warning}" for warning in warnings)]:
        print(message, file=sys.stderr)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table)
    for first in range(0, len(next(iter(table.values()))), BATCH):
        writer.writerows(zip(*(column[first : first + BATCH].tolist() for column in table.values())))
    return 0


def _applied(models: Sequence["Model"], args: argparse.Namespace, notes: list[str]) -> Output:
    if args.invert is None:
        return _joined(models, _forwards(models, args, notes))
    if models[1:]:
        targets = ", ".join(repr(model.target) for model in models)
        raise InputError(f"the model has several targets, so say with --target which to invert: {targets}")
    return _backwards(models[0], args, notes)


def _inert(name: str) -> str:
    """A header that no spreadsheet runs."""
    from srlab.tables.rows import printable

    return "'" * name.lstrip().startswith(tuple("=+-@")) + printable(name)


def _forwards(models: Sequence["Model"], args: argparse.Namespace, notes: list[str]) -> Iterator[Output]:
    import numpy as np

    needs = [model.used(args.pick) for model in models]
    for model, used, (X, _, groups, unlabelled) in zip(models, needs, _read(models, needs, args, notes)):
        table, gaps = model.predict(X, args.pick, args.intervals, groups), np.isnan(X[:, used]).any(axis=1) | unlabelled
        warnings = model.extrapolations(X, args.pick)
        if undefined := np.count_nonzero(~np.isfinite(table["prediction"][~gaps])):
            warnings.append(f"the formula has no finite value in {undefined:,} of {len(X):,} rows")
        yield {key: np.where(gaps, np.nan, column) for key, column in table.items()}, warnings


def _joined(models: Sequence["Model"], outputs: Iterator[Output]) -> Output:
    """Of several targets, each prediction bears its target's name, and the ends of its intervals begin with that."""
    if len(models) == 1:
        return next(outputs)
    columns, warnings = [], list[str]()
    for model, (own, remarks) in zip(models, outputs):
        name = _inert(model.target)
        columns += [(name if key == "prediction" else f"{name}_{key}", column) for key, column in own.items()]
        warnings += [f"for {model.target!r}, {remark}" for remark in remarks]
    if len(dict(columns)) < len(columns):
        raise InputError("two columns of the output would have one name; take one target at a time, with --target")
    return dict(columns), warnings


def _backwards(model: "Model", args: argparse.Namespace, notes: list[str]) -> Output:
    from srlab.results.inversion import as_text, invert, place_of

    place = place_of(model, args.invert, args.pick)
    others = [other for other in model.used(args.pick) if other != place]
    X, y, groups, unlabelled = next(_read([model], [others], args, notes))
    y[unlabelled] = float("nan")
    table, warnings = invert(model, X, y, place, args.pick, args.intervals, groups)
    if scale := model.columns[place].scale:
        notes.append(f"gave {model.names[place]!r} as {scale}")
        if scale.origin:
            table |= {f"{key}_{scale.kind}": as_text(scale, column) for key, column in table.items()}
    return table, warnings


def _read(
    models: Sequence["Model"], needs: Sequence[list[int]], args: argparse.Namespace, notes: list[str]
) -> Iterator[Rows]:
    """For each model, the inputs at the places that it needs, and any that only its bands read. It reads once."""
    import numpy as np

    from srlab.tables.new_rows import read_columns

    first = models[0]
    names = list(dict.fromkeys(model.names[place] for model, places in zip(models, needs) for place in places))
    spare = ({*model.used(args.pick, args.intervals)} - {*model.used(args.pick)} for model in models)
    optional = sorted({model.names[place] for model, places in zip(models, spare) for place in places} - {*names})
    scales = {column.name: column.scale for model in models for column in model.columns if column.scale}
    if any(column.scale != scales.get(column.name) for model in models for column in model.columns):
        raise InputError("the targets count their times in different ways; take one at a time, with --target")
    targets = [] if args.invert is None else [first.target.removesuffix(f" ({first.target_scale})")]
    scales |= {target: first.target_scale for target in targets if first.target_scale}
    group = first.groups.name if first.groups else None
    given = read_columns(args.table, [*names, *targets], scales, args.sheet, optional, group)
    notes += given.notes
    columns, y = dict(zip([*names, *targets, *optional], given.X.T)), given.X[:, len(names) :][:, : len(targets)]
    for model in models:
        X, groups = np.full((len(y), len(model.columns)), np.nan, order="F"), np.zeros(len(y), int)
        for place, name in enumerate(model.names):
            if name in columns:
                X[:, place] = columns[name]
        unlabelled = (given.labels == "") & bool(model.groups)
        if model.groups:
            groups[~unlabelled] = model.groups.index(given.labels[~unlabelled])
        yield Rows(X, y.ravel(), groups, unlabelled)
