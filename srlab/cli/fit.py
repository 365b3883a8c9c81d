"""Train a model. The config's `method` says which: DN-CL or NRSR."""

import argparse
from importlib import import_module

from srlab.errors import InputError
from srlab.options import unknown
from srlab.registry import load_plugins

# `srlab.<method>.train` has the dataclass `Config` and the function `fit`.
METHODS = ("dncl", "nrsr")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, metavar="FILE", help="a YAML file, or a name from `srlab list`")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoint in run_dir, if it has one")
    parser.add_argument(
        "--hold-out", action="append", default=[], metavar="SUITE", help="have the science generator avoid its formulas"
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="settings that replace the config's")


def run(args: argparse.Namespace) -> int:
    from srlab.config import RunConfig, build_config, read_layers
    from srlab.training.folder import folder_of

    layers = read_layers(args.config, args.overrides)
    if any("suites" in layer for layer in layers):
        raise InputError(f"{args.config} describes a benchmark: run it with `srlab bench`")
    if folder := folder_of(args.config):
        layers.insert(-1, {"run_dir": str(folder)})
    method = next((layer["method"] for layer in reversed(layers) if "method" in layer), RunConfig.method)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if args.hold_out:
        if method != "dncl":
            raise InputError(f"--hold-out applies to DN-CL's training formulas, and {method} learns on one table")
        formulas = import_module("srlab.cli.dataset").formulas_of(args.hold_out)
        layers.append({"data": {"generator": {"hold_out": formulas}}})
    train = import_module(f"srlab.{method}.train")
    config = build_config(train.Config, *layers)
    load_plugins(config.plugins)
    if method == "nrsr":
        import_module("srlab.cli.fit_nrsr").fit(config, args.resume)
    else:
        train.fit(config, resume=args.resume)
    return 0
