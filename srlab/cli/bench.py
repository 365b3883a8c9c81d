"""Run methods on benchmark suites and write tables and figures. Runs that have a record are not made again."""

import argparse
import os
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from srlab.errors import InputError, cannot_write

if TYPE_CHECKING:
    from srlab.bench.records import Records
    from srlab.bench.runs import Run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, metavar="FILE", help="a YAML file, or a name from `srlab list`")
    parser.add_argument("--tables-only", action="store_true", help="make no runs; report on the records so far")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="make the runs on this Dask cluster, whatever `jobs` is")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings that replace the config's")


def run(args: argparse.Namespace) -> int:
    from srlab.bench.config import BenchConfig
    from srlab.bench.records import Records
    from srlab.bench.runner import crashed, unfinished
    from srlab.bench.runs import check_methods, plan
    from srlab.cluster import dask_cluster
    from srlab.config import build_config, read_layers, shipped_configs

    layers = read_layers(args.config, args.overrides)
    if any("method" in layer for layer in layers):
        names = ", ".join(name for name in shipped_configs() if name.startswith("bench/"))
        raise InputError(f"{args.config} describes a training run, for `srlab fit`. The shipped benchmarks: {names}")
    config = build_config(BenchConfig, *layers)
    on_cluster = args.scheduler is not None and not args.tables_only
    runs, records = plan(config.with_full_paths() if on_cluster else config), Records(config.records)
    folder = Path(config.out_dir or f"runs/bench/{Path(args.config).stem}").expanduser()
    pending = [] if args.tables_only else unfinished(runs, records)
    if pending:
        check_methods(config)
    with dask_cluster(args.scheduler, if_killed=crashed) if on_cluster else nullcontext():
        if pending:
            _check_writable(records.path.parent)
        _check_writable(folder)
        if pending:
            _make_runs(pending, len(runs), records, config.jobs)
    return _report(runs, records, folder)


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise cannot_write(f"to the folder {folder}", error) from error


def _make_runs(pending: Sequence["Run"], total: int, records: "Records", jobs: int) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from srlab.bench.runner import run_all

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True)
    task = bar.add_task("Runs", total=total, completed=total - len(pending))
    console.print(f"{len(pending)} of {total} runs to make; records go to {records.path}")
    handler = signal.signal(signal.SIGTERM, _exit)
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_let_sigterm_kill)
    try:
        with bar:
            for done, (made, outcome) in enumerate(run_all(pending, records, jobs), total - len(pending) + 1):
                bar.advance(task)
                if outcome.error:
                    console.print(f"{done}/{total} {made}: failed: {outcome.error}")
                elif not console.is_terminal:
                    verdict = "recovered" if outcome.recovered else "missed"
                    console.print(f"{done}/{total} {made}: {verdict} in {outcome.seconds:.1f} s")
    finally:
        signal.signal(signal.SIGTERM, handler)


def _exit(number: int, _: object) -> None:
    """As an exception, SIGTERM lets joblib stop its workers, which would otherwise go on for nobody."""
    sys.exit(128 + number)


def _let_sigterm_kill() -> None:
    """A forked worker that waits for a lock can miss a handler in Python, and its pool would then wait for ever."""
    if signal.getsignal(signal.SIGTERM) is _exit:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _report(runs: Sequence["Run"], records: "Records", folder: Path) -> int:
    from srlab.bench.figures import write_figures
    from srlab.bench.statistics import run_table
    from srlab.bench.tables import markdown, summaries, write_tables

    table = run_table(runs, records.read())
    if table.empty:
        raise InputError(f"{records.path} has no record of this config's runs")
    tables = summaries(table)
    write_tables(tables, folder)
    write_figures(tables, folder)
    print(markdown(tables["overall"]))
    print(f"{len(table)} of {len(runs)} runs; tables and figures are in {folder}", file=sys.stderr)
    if table["failed"].all():
        print("srlab: every run failed", file=sys.stderr)
        return 1
    return 0
