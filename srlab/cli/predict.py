"""Apply a saved model to a table, whose columns are matched by name, and print CSV with a row for each of its rows."""

import argparse
import csv
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from srlab.results.model import Model

BATCH = 10_000  # rows that are turned into text at once

Output = tuple[dict[str, "np.ndarray"], list[str], list[str]]  # the columns, the notes and the warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="written by `srlab solve --save`")
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible table)")
    add("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")
    add("--intervals", type=float, nargs="?", const=0.95, metavar="LEVEL", help="add intervals (default level: 0.95)")
    add("--invert", metavar="COLUMN", help="solve for this input; the table holds the target, and any other inputs")


def run(args: argparse.Namespace) -> int:
    from srlab.export.saved import load
    from srlab.report.progress import announcing_compilation

    with announcing_compilation():
        table, notes, warnings = (_forwards if args.invert is None else _backwards)(load(args.model), args)
    for message in [*(f"note: {note}" for note in notes), *(f"warning: {warning}" for warning in warnings)]:
        print(message, file=sys.stderr)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table)
    for first in range(0, len(table["prediction"]), BATCH):
        writer.writerows(zip(*(column[first : first + BATCH].tolist() for column in table.values())))
    return 0


def _forwards(model: "Model", args: argparse.Namespace) -> Output:
    import numpy as np

    used = model.pick(args.pick).expression.variables
    X, _, notes = _read(model, args, used)
    table, gaps = model.predict(X, args.pick, args.intervals), np.isnan(X[:, used]).any(axis=1)
    warnings = model.extrapolations(X, args.pick)
    if undefined := np.count_nonzero(~np.isfinite(table["prediction"][~gaps])):
        warnings.append(f"the formula has no finite value in {undefined:,} of {len(X):,} rows")
    return {key: np.where(gaps, np.nan, column) for key, column in table.items()}, notes, warnings


def _backwards(model: "Model", args: argparse.Namespace) -> Output:
    from srlab.results.inversion import as_text, invert, place_of

    place = place_of(model, args.invert, args.pick)
    others = [other for other in model.pick(args.pick).expression.variables if other != place]
    X, y, notes = _read(model, args, others, with_target=True)
    table, warnings = invert(model, X, y, place, args.pick, args.intervals)
    if scale := model.columns[place].scale:
        notes.append(f"gave {model.names[place]!r} as {scale}")
        if scale.origin:
            table |= {f"{key}_{scale.kind}": as_text(scale, column) for key, column in table.items()}
    return table, notes, warnings


def _read(
    model: "Model", args: argparse.Namespace, places: Sequence[int], with_target: bool = False
) -> tuple["np.ndarray", "np.ndarray", list[str]]:
    """The inputs at these places, and any that only the bands read, with NaN for the rest; the target; and notes."""
    import numpy as np

    from srlab.tables.new_rows import read_columns

    spare = [place for place in model.used(args.pick, args.intervals) if place not in model.used(args.pick)]
    names, optional = ([model.names[place] for place in part] for part in (places, spare))
    scales = {column.name: column.scale for column in model.columns if column.scale}
    if with_target:
        names.append(model.target.removesuffix(f" ({model.target_scale})"))
        scales |= {names[-1]: model.target_scale} if model.target_scale else {}
    given, notes = read_columns(args.table, names, scales, args.sheet, optional)
    X = np.full((len(given), len(model.columns)), np.nan, order="F")
    X[:, places], X[:, spare] = given[:, : len(places)], given[:, len(names) :]
    return X, given[:, len(places) : len(names)].ravel(), notes
