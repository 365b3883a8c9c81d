"""A trained model from its checkpoint, without Lightning."""

from dataclasses import dataclass
from pathlib import Path

import torch

from srlab.config import build_config
from srlab.dncl.config import DataConfig, ModelConfig
from srlab.dncl.network import Network
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.training.checkpoints import load_weights, read_checkpoint


@dataclass(frozen=True)
class TrainedModel:
    network: Network  # on the CPU, in eval mode
    data: DataConfig  # what it was trained on


def load_model(path: str | Path) -> TrainedModel:
    """The checkpoint only names its components: load the plugins that register them first."""
    checkpoint = read_checkpoint(path, "dncl")
    config = checkpoint["srlab"]["config"]
    try:
        model, data = build_config(ModelConfig, config["model"]), build_config(DataConfig, config["data"])
        with torch.random.fork_rng(devices=[]):  # The initial weights are thrown away, and so are their draws.
            network = Network(model, data, Vocabulary(checkpoint["vocabulary"]))
    except InputError as error:
        plugins = f". It was trained with the plugins {', '.join(config['plugins'])}" if config["plugins"] else ""
        raise InputError(f"cannot load {path}: {error}{plugins}") from error
    load_weights(
        network, {key.removeprefix("network."): value for key, value in checkpoint["state_dict"].items()}, path
    )
    return TrainedModel(network.eval(), data)
