"""Find a formula for one column of a table in terms of the others, or fit one that you give."""

import argparse
import json
import os
import shlex
import sys
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from srlab import methods
from srlab.errors import InputError

if TYPE_CHECKING:
    from srlab.results.answer import Answer
    from srlab.tables.table import Table

TIME_LIMIT = 10.0  # seconds, unless a budget is given
NOISES = "auto, constant, proportional, log, student, poisson, binomial, correlated"


class _OneLineEach(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=26)

    def _format_args(self, action: argparse.Action, default_metavar: str) -> str:
        return f"{action.metavar} ..." if action.nargs == "+" else super()._format_args(action, default_metavar)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE [options]"
    parser.description = None  # The help is to stay short.
    parser.epilog = f"The kinds of noise are {NOISES}, and those of plugins."
    parser.formatter_class = _OneLineEach
    add = parser.add_argument_group("the table").add_argument
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible)")
    add("--target", metavar="COLUMN", help="the column to explain (default: the last of numbers)")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns to leave out")
    add("--group", metavar="COLUMN", help="subjects or batches, whose constants may differ")
    add = parser.add_argument_group("the noise").add_argument
    add("--sigma", metavar="COLUMN", help="the target's absolute standard deviations")
    add("--sigma-of", action="append", default=[], metavar="COL=COL", help="an input, and its standard deviations")
    add("--weights", metavar="COLUMN", help="the rows' relative weights")
    add("--trials", metavar="COLUMN", help="the trials, of which the target counts the successes")
    add("--noise", metavar="KIND", help="see below (default: auto; constant with --formula)")
    add("--robust", action="store_true", help="let outliers count for little")
    add = parser.add_argument_group("what you know").add_argument
    add("--formula", action="append", metavar="TEXT", help='"a*exp(-b*x)" or a law to fit; repeat it for rivals')
    add("--template", metavar="TEXT", help='with functions to find, as in "f(T)*exp(-g(c))"')
    add("--define", action="append", metavar="TEXT", help='a function, as in "sat(u) = u/(1 + u)"')
    add("--require", action="append", metavar="TEXT", help='"increasing in x", "0 < y < 1", "y = 0 at x = 0"')
    add("--use", nargs="+", action="extend", metavar="COL", help="columns that must appear")
    add("--units", nargs="+", action="extend", metavar="COL=UNIT", help="beside those in the headers")
    add("--strict-units", action="store_true", help="no fitted constant may have a dimension")
    add("--operators", metavar="LIST", help='allow only these, as in "+,-,*,/,exp,log"')
    add("--max-size", type=int, metavar="N", help="the most operators, variables and numbers")
    add("--laws", action="append", metavar="FILE", help="named laws of your own, beside the catalogue")
    add("--no-known-laws", dest="known_laws", action="store_false", help="leave the catalogue of named laws out")
    add = parser.add_argument_group("the search").add_argument
    add("--start", metavar="TEXT", help="begin from this formula")
    add("--time-limit", type=float, metavar="SECONDS", help=f"default: {TIME_LIMIT:g}")
    add("--max-evaluations", type=int, metavar="N", help="a repeatable budget; lifts the default time limit")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--jobs", type=int, default=1, metavar="N", help="cores to use; -1 for all (default: 1)")
    add("--method", choices=methods.METHODS, default="auto", metavar="NAME", help="auto (default), dncl or nrsr")
    add("--checkpoint", metavar="FILE", help="a DN-CL model in place of the shipped one")
    add("--plugin", action="append", default=[], metavar="FILE", help="a file or module with components of your own")
    add = parser.add_argument_group("the output").add_argument
    add("--derive", action="append", metavar="TEXT", help='from the constants, as in "half_life = log(2)/k"')
    add("--json", action="store_true", help="print JSON, with formulas at full precision")
    add("--save", metavar="FILE", help="write the model, for `srlab predict` and `export`")
    add("--report", metavar="FILE", help="write an HTML page with plots")
    parser.set_defaults(default_of=parser.get_default)


def run(args: argparse.Namespace) -> int:
    if "numpy" not in sys.modules:  # A search takes one thread, and the others would only slow its start by spinning.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from srlab.methods.brackets import bracketed_column, check_bracket
    from srlab.methods.question import Question, pose
    from srlab.registry import load_plugins
    from srlab.report.paragraph import methods_paragraph
    from srlab.report.progress import announcing_compilation, showing_progress
    from srlab.report.summary import summary
    from srlab.report.terminal import render
    from srlab.tables.table import read_table

    units = _pairs(args.units or [], "--units", "a column and its unit, as in v=km/h")
    given: dict[str, Any] = vars(args) | {"units": None, "target_unit": None}  # They wait for the table's headers.
    question = Question(**{field.name: given[field.name] for field in fields(Question)})
    seconds = TIME_LIMIT if args.time_limit is None and args.max_evaluations is None else args.time_limit
    effort = methods.Effort(args.method, args.seed, seconds, args.max_evaluations, args.jobs, args.checkpoint)
    _check_outputs(args)
    sigma_of = _pairs(args.sigma_of, "--sigma-of", "an input and the column of its errors, as in x=dx")
    errors = {"weights": args.weights, "trials": args.trials, "sigma_of": sigma_of}
    group = bracketed_column(question) if args.group is None else args.group
    table = read_table(args.table, args.target, args.ignore, args.sigma, args.sheet, **errors, group=group)
    check_bracket(question, table)
    for note in table.notes:
        _tell(f"note: {note}")
    _tell(f"target: {table.target}" + " (the last column of numbers; --target picks another)" * (args.target is None))
    load_plugins(args.plugin)
    if units:
        question = replace(question, **_units_in(table, units))

    with announcing_compilation(), showing_progress(table.symbols) as progress:
        problem = pose(table, question)
        found = methods.solve(problem, replace(effort, progress=progress))
    for note in found.notes[len(table.notes) :]:
        _tell(f"note: {note}")
    try:
        print(json.dumps(summary(found, question.known_laws), indent=2) if args.json else render(found), flush=True)
    finally:  # Nor must a closed pipe cost the files.
        for warning in found.model.warnings:
            if warning not in found.refusals:
                _tell(f"warning: {warning}")
        _write_outputs(args, found, methods_paragraph(question, problem, effort, found))
    if found.refusals:
        raise InputError("; ".join(found.refusals))
    return 0


def _units_in(table: "Table", units: dict[str, str]) -> dict[str, Any]:
    """As `Question` takes them: the inputs' by their headers, and the target's apart."""
    from srlab.tables.names import find_column

    by_header = {find_column(name, list(table.headers)): unit for name, unit in units.items()}
    inputs = {header: unit for header, unit in by_header.items() if header in table.columns}
    return {"units": inputs or None, "target_unit": by_header.get(table.target)}


def _pairs(texts: list[str], flag: str, wanted: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        column, _, value = map(str.strip, text.partition("="))
        if not (column and value):
            raise InputError(f"{flag} takes {wanted}, not {text!r}")
        if pairs.setdefault(column, value) != value:
            raise InputError(f"{flag} gives {column!r} both {pairs[column]!r} and {value!r}")
    return pairs


def _check_outputs(args: argparse.Namespace) -> None:
    from srlab.export.files import check_writable

    inputs = [(args.table, "the table"), (args.checkpoint, "the checkpoint")]
    inputs += [(path, "a file of laws") for path in args.laws or ()]
    taken = {_place(path): role for path, role in inputs if path}
    for flag, path in {"--save": args.save, "--report": args.report}.items():
        if path is not None:
            if _place(path) in taken:
                raise InputError(f"{flag} {path} would overwrite {taken[_place(path)]}")
            check_writable(path)
            taken[_place(path)] = f"the file of {flag}"


def _place(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _write_outputs(args: argparse.Namespace, found: "Answer", paragraph: str) -> None:
    from srlab.export import files, formats, saved

    if args.save is not None:
        saved.save(found.model, args.save)
    if args.report is not None:
        from srlab.report.page import render_page

        exports = formats.exports(found.model, found.model.best)
        files.write_atomically(args.report, render_page(found, _command(args), exports, paragraph))


def _command(args: argparse.Namespace) -> str:
    """The options that differ from their defaults, and the seed."""
    words = ["srlab", "solve", args.table]
    for name, value in vars(args).items():
        if name == "seed" or (name != "table" and value != args.default_of(name)):
            flag = ("--no-" if value is False else "--") + name.replace("_", "-")
            for item in value if isinstance(value, list) else [value]:
                valued = [f"{flag}={item}"] if str(item)[:1] == "-" else [flag, str(item)]
                words += [flag] if isinstance(item, bool) else valued
    return shlex.join(words)


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
