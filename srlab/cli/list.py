"""Show the registered components with their options, and the shipped configs."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plugin", action="append", default=[], metavar="MODULE_OR_FILE", help="import this first")


def run(args: argparse.Namespace) -> int:
    from srlab.config import shipped_configs

    print("\n".join(shipped_configs()))
    return 0
