"""Train a model. The config's `method` says which: DN-CL or NRSR."""

import argparse
from importlib import import_module

from srlab.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, metavar="FILE", help="a YAML file, or a name from `srlab list`")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in run_dir, if it has one")
    parser.add_argument(
        "--hold-out", action="append", default=[], metavar="SUITE", help="have the science generator avoid its formulas"
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings that replace the config's")


def run(args: argparse.Namespace) -> int:
    from srlab.config import read_layers
    from srlab.research import method_of, resolve
    from srlab.training.folder import folder_of

    layers = read_layers(args.config, args.overrides)
    if folder := folder_of(args.config):
        layers.insert(-1, {"run_dir": str(folder)})
    method = method_of(layers)
    if args.hold_out:
        if method != "dncl":
            raise InputError(f"--hold-out applies to DN-CL's training formulas, and {method} learns on one table")
        formulas = import_module("srlab.cli.dataset").formulas_of(args.hold_out)
        layers.append({"data": {"generator": {"hold_out": formulas}}})
    config = resolve(layers, args.config)
    if method == "nrsr":
        import_module("srlab.cli.fit_nrsr").fit(config, args.resume)
    else:
        import_module("srlab.dncl.train").fit(config, resume=args.resume)
    return 0
