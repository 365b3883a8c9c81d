"""What a researcher's own Trainer needs: a config, the module and its data. `srlab fit` reads its config here too."""

from importlib import import_module
from pathlib import Path
from typing import Any

from srlab.bench.recovery import Recovery
from srlab.config import Layer, RunConfig, build_config, read_layers
from srlab.dncl.datamodule import FormulaDataModule
from srlab.dncl.module import DnclModule
from srlab.dncl.transfer import warn_of_other_frame, with_inherited_settings
from srlab.errors import InputError
from srlab.options import unknown
from srlab.registry import load_plugins

__all__ = ["DnclModule", "FormulaDataModule", "load_config"]

# `srlab.<method>.train` has the dataclass `Config`.
METHODS = ("dncl", "nrsr")


def load_config(name: str | Path, *overrides: str) -> Any:
    """A shipped config or a file, under `key=value` overrides, as `srlab fit` reads it. Its plugins are loaded."""
    return resolve(read_layers(name, overrides), name)


def resolve(layers: list[Layer], name: str | Path) -> Any:
    if any("suites" in layer for layer in layers):
        raise InputError(f"{name} describes a benchmark: run it with `srlab bench`")
    method = method_of(layers)
    schema = import_module(f"srlab.{method}.train").Config
    config = build_config(schema, *(with_inherited_settings(layers) if method == "dncl" else layers))
    load_plugins(config.plugins)
    if method == "dncl" and config.validation.suite:
        Recovery(config.validation.suite).problems(config.data.n_variables, config.validation.seed)  # or refuses
    if method == "dncl":
        warn_of_other_frame(config)
    return config


def method_of(layers: list[Layer]) -> str:
    method = next((layer["method"] for layer in reversed(layers) if "method" in layer), RunConfig.method)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return method
