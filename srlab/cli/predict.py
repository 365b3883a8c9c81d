"""Apply a saved model to a table, whose columns are matched by name, and print CSV with a row for each of its rows."""

import argparse
import csv
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="written by `srlab solve --save`")
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible table)")
    add("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")
    add("--intervals", type=float, nargs="?", const=0.95, metavar="LEVEL", help="add intervals (default level: 0.95)")


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from srlab.export.saved import load
    from srlab.report.progress import announcing_compilation
    from srlab.tables.new_rows import read_columns

    with announcing_compilation():
        model = load(args.model)
        used = list(model.pick(args.pick).expression.variables)
        scales = {column.name: column.scale for column in model.columns if column.scale}
        given, notes = read_columns(args.table, [model.names[place] for place in used], scales, args.sheet)
        X = np.zeros((len(given), len(model.columns)))
        X[:, used] = given
        table = model.predict(X, args.pick, args.intervals)

    values, gaps = np.column_stack(list(table.values())), np.isnan(given).any(axis=1)
    values[gaps] = np.nan
    warnings = model.extrapolations(X, args.pick)
    if undefined := np.count_nonzero(~np.isfinite(values[~gaps, 0])):
        warnings.append(f"the formula has no finite value in {undefined:,} of {len(X):,} rows")
    for message in [*(f"note: {note}" for note in notes), *(f"warning: {warning}" for warning in warnings)]:
        print(message, file=sys.stderr)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(table)
    writer.writerows(map(np.ndarray.tolist, values))
    return 0
