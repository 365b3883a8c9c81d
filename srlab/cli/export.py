"""Print a saved model's formula in another language."""

import argparse

FORMATS = ("sympy", "latex", "numpy", "torch", "spreadsheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="written by `srlab solve --save`")
    parser.add_argument("format", choices=FORMATS)
    parser.add_argument("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")


def run(args: argparse.Namespace) -> int:
    from srlab.export import formats, saved

    model = saved.load(args.model)
    print(formats.FORMATS[args.format](model, model.pick(args.pick)).rstrip())
    return 0
