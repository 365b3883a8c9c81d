"""A trained model in torch, from its checkpoint or its exported weights, without Lightning."""

from pathlib import Path
from typing import Any

import torch

from srlab.config import build_config
from srlab.dncl import SHIPPED_MODEL
from srlab.dncl.config import DataConfig, FrameName, ModelConfig
from srlab.dncl.contracts import check_network
from srlab.dncl.models import TrainedModel
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import Vocabulary
from srlab.dncl.weights import SUFFIX, Weights, pack, read_weights
from srlab.errors import InputError
from srlab.training.checkpoints import load_weights, read_checkpoint


def load_model(path: str | Path | None = None) -> TrainedModel[Network]:
    """With no path, the shipped model. A file only names its components: load the plugins that register them first."""
    path = SHIPPED_MODEL if path is None else path
    description, weights = read_model(path)
    config = description["config"]
    try:
        model, data = build_config(ModelConfig, config["model"]), build_config(DataConfig, config["data"])
        with torch.random.fork_rng(devices=[]):  # The initial weights are thrown away, and so are their draws.
            network = Network(model, data, Vocabulary(description["vocabulary"])).eval()
        check_network(network, model)
    except InputError as error:
        plugins = f". It was trained with the plugins {', '.join(config['plugins'])}" if config["plugins"] else ""
        raise InputError(f"cannot load {path}: {error}{plugins}") from error
    load_weights(network, weights, path)
    return TrainedModel(network, data, config["model"]["frame"])


def exported(path: str | Path) -> tuple[bytes, str]:
    """The content of a weights file, and why it has no graphs if it has none.

    It holds the network and how it was trained, without the optimiser or the run's folder.
    """
    description, weights = read_model(path)
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise InputError(f"the weights in {path} are not finite: the run has diverged")
    config = {key: value for key, value in description["config"].items() if key not in ("run_dir", "wandb")}
    description = {key: value for key, value in description.items() if key != "graphs"} | {"config": config}
    try:
        from srlab.dncl.tracing import traced

        model = load_model(path)
        graphs = traced(model.network, model.data)
    except Exception as error:  # a plugin's module can fail in any way, and the file still serves through torch
        return pack(description, weights), str(error).strip().partition("\n")[0] or type(error).__name__
    # The graphs take single precision, whatever the run's was.
    return pack(description | {"graphs": graphs}, model.network.state_dict()), ""


def read_model(path: str | Path) -> tuple[dict[str, Any], Weights]:
    """The config, step and vocabulary of a checkpoint or of exported weights, and the network's weights."""
    path = Path(path).expanduser()
    description, weights = read_weights(path) if path.suffix == SUFFIX else _read_checkpoint(path)
    config = description["config"]
    config["model"].setdefault("frame", _frame_of_first_release(config["data"]["generator"]))
    return description, weights


def _read_checkpoint(path: Path) -> tuple[dict[str, Any], Weights]:
    checkpoint = read_checkpoint(path, "dncl")
    header, state = checkpoint["srlab"], checkpoint["state_dict"]
    description = {"config": header["config"], "step": header.get("step"), "vocabulary": checkpoint["vocabulary"]}
    return description, {key.removeprefix("network."): state[key] for key in state if key.startswith("network.")}


def _frame_of_first_release(generator: dict[str, Any]) -> FrameName:
    """Its files name no frame, and it went by the generator."""
    if generator["name"] != "science":
        return "symformer"
    return "reduced_and_symformer" if generator.get("symformer") else "reduced"
