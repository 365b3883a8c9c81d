"""The `srlab` command."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TextIO

from srlab import __version__
from srlab.errors import NO_ROOM, InputError, cannot_write, unwrapping_signals

# Each is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
COMMANDS = {
    "fit": "train a model from a config",
    "solve": "find the formula behind a table",
    "dynamics": "find or fit the differential equations behind a time series",
    "predict": "apply a saved formula or system to a table",
    "export": "print a saved model as LaTeX, code or a spreadsheet cell",
    "export-weights": "write a trained model's weights as a small safetensors file",
    "bench": "run methods on benchmark suites and write the tables",
    "list": "show the registered components and shipped configs",
}
_PRINTING_FILES = ("srlab.cli.export", "srlab.cli.predict", "srlab.cli.bench")  # in UTF-8, whatever the locale


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="srlab", description="Find the formula behind noisy measurements.")
    parser.add_argument("--version", action="version", version=f"srlab {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        module = import_module(f"srlab.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # The process is ours. Collecting garbage amid imports, and at the exit, takes a tenth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        try:
            return _run(argv)
        finally:
            print(end="", flush=True)  # On exit, Python would report a failure with a traceback.
    except InputError as error:
        return _fail(f"error: {error}", error.status)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    except BrokenPipeError:  # as after `| head`
        _discard(sys.stdout)
        return 141
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        _discard(sys.stdout)
        return _fail(f"error: {cannot_write(error.filename or 'the output', error)}", 1)


def _run(argv: Sequence[str] | None) -> int:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if rest:
        # argparse takes one stretch of positionals only, but overrides may stand on both sides of a flag.
        if "overrides" not in args or any(word.startswith("-") for word in rest):
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        args.overrides += rest
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot spell must not cost the result.
        encoding = "utf-8" if args.run.__module__ in _PRINTING_FILES else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    with unwrapping_signals():
        return args.run(args)


def _fail(message: str, status: int) -> int:
    try:
        print(f"srlab: {message}", file=sys.stderr, flush=True)
    except OSError:  # It goes to the same full disk.
        _discard(sys.stderr)
    return status


def _discard(stream: TextIO) -> None:
    """What a broken stream still holds, since Python would complain again when it flushes on exit."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
