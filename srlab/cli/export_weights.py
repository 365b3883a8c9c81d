"""Write a trained DN-CL model as a small safetensors file, which serves wherever a checkpoint is asked for."""

import argparse
import sys
from pathlib import Path

from srlab.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="the last.ckpt of `srlab fit`")
    parser.add_argument("weights", metavar="FILE.safetensors", help="the file to write")
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE", help="import this first")


def run(args: argparse.Namespace) -> int:
    from srlab.dncl.checkpoint import exported
    from srlab.dncl.weights import SUFFIX
    from srlab.export.files import write_atomically
    from srlab.registry import load_plugins

    if Path(args.weights).suffix != SUFFIX:
        raise InputError(f"the file to write must end in {SUFFIX}, by which srlab knows it, but is {args.weights}")
    load_plugins(args.plugin)
    content, failure = exported(args.checkpoint)
    write_atomically(args.weights, content)
    if failure:
        print(f"note: this file has no ONNX graphs, and will run through torch: {failure}", file=sys.stderr)
    return 0
