"""Write a trained DN-CL model as a small safetensors file, which serves wherever a checkpoint is asked for."""

import argparse
from pathlib import Path

from srlab.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="the last.ckpt of `srlab fit`")
    parser.add_argument("weights", metavar="FILE.safetensors", help="the file to write")


def run(args: argparse.Namespace) -> int:
    from srlab.dncl.checkpoint import exported
    from srlab.dncl.weights import SUFFIX
    from srlab.export.files import write_atomically

    if Path(args.weights).suffix != SUFFIX:
        raise InputError(f"the file to write must end in {SUFFIX}, by which srlab knows it, but is {args.weights}")
    write_atomically(args.weights, exported(args.checkpoint))
    return 0
