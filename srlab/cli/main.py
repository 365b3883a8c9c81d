"""The `srlab` command."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from srlab import __version__
from srlab.errors import InputError, unwrapping_signals

# Each is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
COMMANDS = {
    "fit": "train a model from a config",
    "solve": "find the formula behind a table",
    "predict": "apply a saved formula to a table",
    "export": "print a saved formula as LaTeX, code or a spreadsheet cell",
    "export-weights": "write a trained model's weights as a small safetensors file",
    "bench": "run methods on benchmark suites and write the tables",
    "list": "show the registered components and shipped configs",
}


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
    if (
        argv is None
    ):  # The process is ours. Collecting garbage amid imports, and at the exit, takes a tenth of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if rest:
        # argparse takes one stretch of positionals only, but overrides may stand on both sides of a flag.
        if "overrides" not in args or any(word.startswith("-") for word in rest):
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        args.overrides += rest
    try:
        with unwrapping_signals():
            return args.run(args)
    except InputError as error:
        print(f"srlab: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("srlab: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
