"""Find a formula for one column of a table in terms of the others, or fit one that you give."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

from srlab import methods
from srlab.errors import InputError

if TYPE_CHECKING:
    from srlab.methods.targets import Task
    from srlab.results.answer import Answer
    from srlab.results.model import Model
    from srlab.tables.table import Table, Target

TIME_LIMIT = 10.0  # seconds, unless a budget is given
NOISES = "auto, constant, proportional, log, student, poisson, binomial, correlated"


class OneLineEach(argparse.HelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=26)

    def _format_args(self, action: argparse.Action, default_metavar: str) -> str:
        return f"{action.metavar} ..." if action.nargs == "+" else super()._format_args(action, default_metavar)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s TABLE [options]"
    parser.description = None  # The help is to stay short.
    parser.epilog = f"The kinds of noise are {NOISES}, and those of plugins."
    parser.formatter_class = OneLineEach
    add = parser.add_argument_group("the table").add_argument
    add("table", metavar="TABLE", help="CSV, text, xlsx or Parquet; - for standard input")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible)")
    add("--target", action="append", metavar="COLUMN", help="to explain (default: the last of numbers); repeatable")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COL", help="columns to leave out")
    add("--group", metavar="COLUMN", help="subjects or batches, whose constants may differ")
    add = parser.add_argument_group("the noise").add_argument
    add("--sigma", action="append", metavar="COLUMN", help="the target's absolute standard deviations")
    add("--sigma-of", action="append", default=[], metavar="COL=COL", help="an input, and its standard deviations")
    add("--weights", action="append", metavar="COLUMN", help="the rows' relative weights")
    add("--trials", action="append", metavar="COLUMN", help="the trials, of which the target counts the successes")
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
    add("--continue", metavar="MODEL", help="go on from the formulas that --save wrote")
    add("--time-limit", type=float, metavar="SECONDS", help=f"for all targets together (default: {TIME_LIMIT:g})")
    add("--max-evaluations", type=int, metavar="N", help="a repeatable budget; lifts the default time limit")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--jobs", type=int, default=1, metavar="N", help="cores to use; -1 for all (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="search on a Dask cluster's workers too")
    add("--method", choices=methods.METHODS, default="auto", metavar="NAME", help="auto (default), dncl or nrsr")
    add("--checkpoint", metavar="FILE", help="a DN-CL model, for dncl or to advise auto")
    add("--plugin", action="append", default=[], metavar="FILE", help="a file or module with components of your own")
    add = parser.add_argument_group("the output").add_argument
    add("--derive", action="append", metavar="TEXT", help='from the constants, as in "half_life = log(2)/k"')
    add("--json", action="store_true", help="print JSON, with formulas at full precision")
    add("--save", metavar="FILE", help="write the model, also while the search runs")
    add("--report", metavar="FILE", help="write an HTML page with plots")
    parser.set_defaults(default_of=parser.get_default)


def run(args: argparse.Namespace) -> int:
    spare_threads()
    from srlab.methods.brackets import bracketed_column
    from srlab.methods.question import Question
    from srlab.methods.targets import naming_target, tasks_for
    from srlab.registry import load_plugins
    from srlab.report.progress import announcing_compilation, showing_progress
    from srlab.tables.table import read_tables

    units = _pairs(args.units or [], "--units", "a column and its unit, as in v=km/h")
    given: dict[str, Any] = vars(args) | {"units": units or None, "target_unit": None}
    question = Question(**{field.name: given[field.name] for field in fields(Question)})
    seconds = TIME_LIMIT if args.time_limit is None and args.max_evaluations is None else args.time_limit
    effort = methods.Effort(args.method, args.seed, seconds, args.max_evaluations, args.jobs, args.checkpoint)
    effort = replace(effort, scheduler=args.scheduler)
    _check_outputs(args)
    earlier = _saved_models(given["continue"])
    sigma_of = _pairs(args.sigma_of, "--sigma-of", "an input and the column of its errors, as in x=dx")
    group = bracketed_column(question) if args.group is None else args.group
    tables = read_tables(args.table, _targets(args), args.ignore, args.sheet, sigma_of, group)
    _introduce(tables, args, seconds)
    load_plugins(args.plugin)

    answers = []
    with announcing_compilation():
        tasks = tasks_for(tables, question, effort, earlier)
        drafts = None if args.save is None else _Drafts(args.save, [table.target for table in tables], earlier)
        for place, (table, task) in enumerate(zip(tables, tasks)):
            keep = partial(drafts.keep, place) if drafts else None
            if tables[1:]:
                tell(f"target: {table.target}")
            with naming_target(table, tables), showing_progress(table.symbols) as progress:
                answers.append(methods.solve(task.problem, replace(task.effort, progress=progress, keep=keep)))
            if keep and tables[place + 1 :]:
                keep(answers[-1].model)
            for note in answers[-1].notes[len(table.notes) :]:
                tell(f"note: {note}")
    prefixes = [f"{table.target}: " * (len(tables) > 1) for table in tables]
    try:
        print(_as_text(answers, args), flush=True)
    finally:  # Nor must a closed pipe cost the files.
        for prefix, found in zip(prefixes, answers):
            for warning in found.model.warnings:
                if warning not in found.refusals:
                    tell(f"warning: {prefix}{warning}")
        _write_outputs(args, tasks, answers)
    if refusals := [prefix + refusal for prefix, found in zip(prefixes, answers) for refusal in found.refusals]:
        raise InputError("; ".join(refusals))
    return 0


def spare_threads() -> None:
    if "numpy" not in sys.modules:  # A search takes one thread, and the others would only slow its start by spinning.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


class _Drafts:
    """The file of --save while the search runs. A target that waits for its turn keeps the model to continue from."""

    def __init__(self, path: str, targets: Sequence[str], earlier: Sequence["Model"]) -> None:
        from srlab.methods.continuing import matched

        self.path, self.has_failed = path, False
        self.models: list[Model | None] = matched(earlier, targets) if earlier else [None] * len(targets)

    def keep(self, place: int, model: "Model") -> None:
        from srlab.export import saved

        self.models[place] = model
        try:
            saved.save([one for one in self.models if one], self.path)
        except InputError as error:  # There may be room again by the end.
            if not self.has_failed:
                tell(f"warning: {error}; the search goes on")
            self.has_failed = True


def _saved_models(path: str | None) -> Sequence["Model"]:
    if path is None:
        return ()
    from srlab.export import saved

    return saved.load_all(path)


def _targets(args: argparse.Namespace) -> list["Target"]:
    from srlab.tables.table import Target

    names = args.target or [None]
    errors = {"--sigma": args.sigma or [None], "--weights": args.weights or [None], "--trials": args.trials or [None]}
    for flag, columns in errors.items():
        if len(columns) not in (1, len(names)):
            raise InputError(f"{flag} is given {len(columns)} times; give it once, or once for each --target")
    return list(map(Target, names, *map(cycle, errors.values())))


def _introduce(tables: list["Table"], args: argparse.Namespace, seconds: float | None) -> None:
    """What holds for all targets is said once."""
    shared = [note for note in tables[0].notes if all(note in table.notes for table in tables)]
    own = [f"{table.target}: {note}" for table in tables for note in table.notes if note not in shared]
    for note in shared + own:
        tell(f"note: {note}")
    if len(tables) == 1:
        default = " (the last column of numbers; --target picks another)" * (args.target is None)
        tell(f"target: {tables[0].target}{default}")
    elif seconds and not args.formula:
        tell(f"note: the {len(tables)} targets share the time limit, so each has {seconds / len(tables):.3g} s")


def _as_text(answers: list["Answer"], args: argparse.Namespace) -> str:
    from srlab.report.summary import summary
    from srlab.report.terminal import render

    if not args.json:
        return f"\n\n{'-' * 40}\n\n".join(map(render, answers))
    contents = [summary(found, args.known_laws) for found in answers]
    return json.dumps({"targets": contents} if contents[1:] else contents[0], indent=2)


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
    check_outputs(args, [(args.checkpoint, "the checkpoint"), *((path, "a file of laws") for path in args.laws or ())])
    earlier = vars(args)["continue"]  # which only --save may replace
    if earlier and args.report is not None and _place(args.report) == _place(earlier):
        raise InputError(f"--report {args.report} would overwrite the model of --continue")


def check_outputs(args: argparse.Namespace, inputs: Sequence[tuple[str | None, str]] = ()) -> None:
    """`inputs` are the files that are read beside the table, each with what to call it."""
    from srlab.export.files import check_writable

    taken = {_place(path): role for path, role in [(args.table, "the table"), *inputs] if path}
    for flag, path in {"--save": args.save, "--report": args.report}.items():
        if path is not None:
            if _place(path) in taken:
                raise InputError(f"{flag} {path} would overwrite {taken[_place(path)]}")
            check_writable(path)
            taken[_place(path)] = f"the file of {flag}"


def _place(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _write_outputs(args: argparse.Namespace, tasks: list["Task"], answers: list["Answer"]) -> None:
    if args.save is not None:
        from srlab.export import saved

        saved.save([found.model for found in answers], args.save)
    if args.report is not None:
        from srlab.export import files, formats
        from srlab.report.page import render_pages
        from srlab.report.paragraph import methods_paragraph

        parts = [
            (found, formats.exports(found.model, found.model.best), methods_paragraph(*task, found))
            for task, found in zip(tasks, answers)
        ]
        files.write_atomically(args.report, render_pages(parts, command_line("solve", args)))


def command_line(command: str, args: argparse.Namespace) -> str:
    """The options that differ from their defaults, and the seed."""
    words = ["srlab", command, args.table]
    for name, value in vars(args).items():
        if name == "seed" or (name != "table" and value != args.default_of(name)):
            flag = ("--no-" if value is False else "--") + name.replace("_", "-")
            for item in value if isinstance(value, list) else [value]:
                valued = [f"{flag}={item}"] if str(item)[:1] == "-" else [flag, str(item)]
                words += [flag] if isinstance(item, bool) else valued
    return shlex.join(words)


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
