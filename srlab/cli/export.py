"""Print a saved model's formula in another language."""

import argparse
from functools import partial

from srlab.errors import InputError

FORMATS = ("sympy", "latex", "numpy", "torch", "spreadsheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="written by `srlab solve --save`")
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")
    parser.add_argument("--named", action="store_true", help="for latex: the constants' names, not their values")


def run(args: argparse.Namespace) -> int:
    from srlab.export import formats, saved

    if args.named and args.format != "latex":
        raise InputError("--named is only for latex")
    model = saved.load(args.model)
    write = partial(formats.latex, named=True) if args.named else formats.FORMATS[args.format]
    print(write(model, model.pick(args.pick)).rstrip())
    return 0
