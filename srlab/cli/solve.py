"""Find a formula for one column of a table in terms of the others."""

import argparse
import io
import json
import sys

from srlab import methods


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="a CSV, text, xlsx or Parquet file, or - for standard input")
    add("--target", metavar="COLUMN", help="the column to explain (default: the last one of numbers)")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to leave out")
    add("--method", choices=methods.METHODS, help="default: dncl with a checkpoint, nrsr without")
    add("--checkpoint", metavar="FILE", help="a DN-CL model from `srlab fit`")
    add("--plugin", action="append", default=[], metavar="MODULE_OR_FILE", help="the model's own components")
    add("--time-limit", type=float, default=10.0, metavar="SECONDS", help="for the search (default: 10)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--json", action="store_true", help="print one JSON object, with formulas at full precision")


def run(args: argparse.Namespace) -> int:
    from srlab.data.tables import read_table
    from srlab.registry import load_plugins
    from srlab.report.summary import summary
    from srlab.report.terminal import render

    methods.check_budget(args.time_limit, None)
    table = read_table(args.table, args.target, args.ignore)
    for note in table.notes:
        _tell(f"note: {note}")
    load_plugins(args.plugin)

    method = args.method or methods.default_method(args.checkpoint)
    why_target = " (the last column of numbers; --target picks another)" if args.target is None else ""
    why_method = "" if args.method else f" (the default {'with' if args.checkpoint else 'without'} --checkpoint)"
    _tell(f"target: {table.target}{why_target}")
    _tell(f"method: {method}{why_method}, for up to {args.time_limit:g} s")
    result = methods.solve(
        method, table.X, table.y, seed=args.seed, time_limit=args.time_limit, checkpoint=args.checkpoint
    )
    for warning in result.warnings:
        _tell(f"warning: {warning}")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A header that the terminal cannot spell must not cost the result.
        sys.stdout.reconfigure(errors="backslashreplace")
    print(json.dumps(summary(result, table, method), indent=2) if args.json else render(result, table))
    return 0


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
