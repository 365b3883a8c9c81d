"""Find the differential equations behind measurements over time, or fit those that you give."""

import argparse
import json
from dataclasses import fields
from typing import TYPE_CHECKING

from srlab.cli.solve import OneLineEach, check_outputs, command_line, spare_threads, tell
from srlab.methods import Effort

if TYPE_CHECKING:
    from srlab.results.system import SystemAnswer
    from srlab.tables.series import Series

TIME_LIMIT = 20.0  # seconds, unless a budget is given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE [options]"
    parser.epilog = (
        "Each other column of numbers is a state. An equation for a name that is no column makes a hidden one."
    )
    parser.formatter_class = OneLineEach
    add = parser.add_argument_group("the table").add_argument
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible)")
    add("--time", metavar="COLUMN", help="numbers, dates or clock times (default: the first)")
    add("--inputs", nargs="+", action="extend", default=[], metavar="COL", help="what drives the system; also the time")
    add("--group", metavar="COLUMN", help="tells runs of one system apart")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns to leave out")
    add = parser.add_argument_group("what you know").add_argument
    add("--equation", action="append", metavar="TEXT", help='"dI/dt = b*S*I - g*I" or "S(0) = 762"; repeatable')
    add("--order", type=int, choices=(1, 2), default=1, metavar="N", help="2 if the columns are positions (default: 1)")
    add("--noise", metavar="KIND", help="auto, constant or proportional")
    add("--operators", metavar="LIST", help='allow only these, as in "+,-,*,/,sin"')
    add("--max-size", type=int, metavar="N", help="the most parts of each right side")
    add("--no-known-laws", dest="known_laws", action="store_false", help="leave the catalogue of named laws out")
    add = parser.add_argument_group("the search").add_argument
    add("--time-limit", type=float, metavar="SECONDS", help=f"default: {TIME_LIMIT:g}")
    add("--max-evaluations", type=int, metavar="N", help="a repeatable budget; lifts the default time limit")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--jobs", type=int, default=1, metavar="N", help="cores to use; -1 for all (default: 1)")
    add = parser.add_argument_group("the output").add_argument
    add("--json", action="store_true", help="print JSON, with equations at full precision")
    add("--save", metavar="FILE", help="write the model, for predict and export")
    add("--report", metavar="FILE", help="write an HTML page with plots")
    parser.set_defaults(default_of=parser.get_default)


def run(args: argparse.Namespace) -> int:
    spare_threads()
    from srlab.methods.dynamics import DynamicsQuestion, solve
    from srlab.report.progress import announcing_compilation, showing_work
    from srlab.report.system_summary import summary
    from srlab.report.system_terminal import render
    from srlab.tables.series_file import read_series

    question = DynamicsQuestion(**{field.name: getattr(args, field.name) for field in fields(DynamicsQuestion)})
    seconds = TIME_LIMIT if args.time_limit is None and args.max_evaluations is None else args.time_limit
    effort = Effort(seed=args.seed, time_limit=seconds, max_evaluations=args.max_evaluations, n_jobs=args.jobs)
    check_outputs(args)
    series = read_series(args.table, args.time, args.inputs, args.group, args.ignore, args.sheet)
    _introduce(series, is_default=args.time is None)
    with announcing_compilation():
        with showing_work(f"working, for up to {seconds:g} s" if seconds else "working"):
            answer = solve(series, question, effort)
        for note in answer.series.notes[len(series.notes) :]:
            tell(f"note: {note}")
        try:
            print(json.dumps(summary(answer), indent=2) if args.json else render(answer), flush=True)
        finally:  # A closed pipe must not cost the files.
            for warning in answer.model.warnings:
                tell(f"warning: {warning}")
            _write_outputs(args, answer)
    return 0


def _introduce(series: "Series", is_default: bool) -> None:
    for note in series.notes:
        tell(f"note: {note}")
    inputs = f"; inputs: {', '.join(series.inputs)}" * bool(series.inputs)
    tell(f"time: {series.time}{' (--time picks another)' * is_default}; states: {', '.join(series.states)}{inputs}")


def _write_outputs(args: argparse.Namespace, answer: "SystemAnswer") -> None:
    if args.save is not None:
        from srlab.export import saved_system

        saved_system.save(answer.model, args.save)
    if args.report is not None:
        from srlab.export import files, system_formats
        from srlab.report.system_page import render_page

        exports = system_formats.exports(answer.model, answer.model.best)
        files.write_atomically(args.report, render_page(answer, exports, command_line("dynamics", args)))
