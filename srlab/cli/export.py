"""Print a saved model's formula, or its differential equations, in another language."""

import argparse
from functools import partial

from srlab.errors import InputError

FORMATS = ("sympy", "latex", "numpy", "torch", "spreadsheet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="written by --save of `srlab solve` or `srlab dynamics`")
    parser.add_argument(
        "format", choices=[*FORMATS, "scipy"], help="for differential equations: sympy, latex, or scipy"
    )
    parser.add_argument("--pick", type=int, metavar="N", help="a row of the front (default: the chosen one)")
    parser.add_argument("--group", metavar="LABEL", help="only this group's formula (default: those of all)")
    parser.add_argument("--target", metavar="COLUMN", help="only this target's formula (default: those of all)")
    parser.add_argument("--named", action="store_true", help="for latex: the constants' names, not their values")


def run(args: argparse.Namespace) -> int:
    from srlab.export import formats, saved

    if args.named and args.format != "latex":
        raise InputError("--named is only for latex")
    content = saved.read_content(args.model)
    if content["format"] == saved.SYSTEM_FORMAT:
        from srlab.cli.saved_system import exported

        print(exported(content, args).rstrip())
        return 0
    if args.format not in FORMATS:
        raise InputError(f"{args.format} is for the differential equations of `srlab dynamics`; a formula has numpy")
    whole = saved.models_in(content, args.model, args.target)
    models = [model if args.group is None else model.in_group(args.group) for model in whole]
    write = partial(formats.latex, named=True) if args.named else formats.FORMATS[args.format]
    texts = [write(model, model.pick(args.pick)).rstrip() for model in models]
    print(formats.joined(args.format, texts, [model.target for model in models]) if texts[1:] else texts[0])
    return 0
