"""`init_from`: what a new run takes over from a trained model."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from lightning.pytorch.utilities import rank_zero_only
from torch.nn import functional

from srlab.config import Layer
from srlab.dncl import SHIPPED_MODEL
from srlab.dncl.checkpoint import read_model
from srlab.dncl.embedding import ColumnsAndCurves
from srlab.dncl.network import Network
from srlab.dncl.run_config import DnclConfig, frame_of_generator
from srlab.dncl.summaries import CURVE_FEATURES
from srlab.dncl.vocabulary import Vocabulary
from srlab.dncl.weights import Weights
from srlab.errors import InputError
from srlab.expr.operators import VARIABLE
from srlab.options import convert
from srlab.training.checkpoints import load_weights

_SIZES = ("n_variables", "max_length")  # the keys of `data` that shape the network
_BY_TOKEN = (
    *("token_embedding.weight", "token_head.weight", "token_head.bias"),
    *("mantissa_head.2.weight", "mantissa_head.2.bias"),
)
_FIRST_LAYER = "encoder.embed.0.weight"  # of the built-in encoders
_UNLIKELY = 5.0  # in logits


def with_inherited_settings(layers: Sequence[Layer]) -> list[Layer]:
    """The source's model goes just beneath the layer that names it: over what that extends, and under what it says."""
    place = max((index for index, layer in enumerate(layers) if "init_from" in layer), default=None)
    if place is None or layers[place]["init_from"] is None or _is_resolved(layers[place]):
        return list(layers)
    config = _read(convert(layers[place]["init_from"], str, "init_from"))[0]["config"]
    inherited = {"model": config["model"], "data": {key: config["data"][key] for key in _SIZES}}
    return [*layers[:place], {"model": None}, inherited, *layers[place:]]


def first_vocabulary(config: DnclConfig) -> Vocabulary:
    if config.init_from is None:
        return Vocabulary.default(config.data.n_variables).extended(config.data.more_operators)
    vocabulary = Vocabulary(_read(config.init_from)[0]["vocabulary"])
    if VARIABLE + config.data.n_variables - 1 not in vocabulary.codes:
        raise InputError(
            f"the vocabulary of init_from={config.init_from} has no token for the last of "
            f"data.n_variables={config.data.n_variables} columns"
        )
    return vocabulary.extended(config.data.more_operators)


@rank_zero_only
def warn_of_other_frame(config: DnclConfig) -> None:
    """The two reduced frames suit each other, and neither suits SymFormer's."""
    kept = config.model.frame
    if config.init_from is None or kept is None:
        return
    drawn = frame_of_generator(config.data, kept)
    if (kept == "symformer") != (drawn == "symformer"):
        key = "data.generator.mix" if config.data.generator.get("mix") else "data.generator.name"
        print(
            f"srlab: warning: the model of init_from={config.init_from} is shown tables in the frame {kept}, but the "
            f"generator draws them in the frame {drawn}, so it would train on other units than it solves in. "
            f"Set {key}={'symformer' if kept == 'symformer' else 'science'} to stay in the model's frame, "
            f"or model.frame={drawn} to retrain it in the generator's",
            file=sys.stderr,
        )


def take_weights(network: Network, source: str) -> None:
    """Further tokens start out improbable and further summaries unread, so the network begins as its source."""
    description, weights = _read(source)
    weights, own = dict(weights), network.state_dict()
    for name in _BY_TOKEN:
        if own[name].shape[1:] == weights[name].shape[1:]:
            new = own[name][len(weights[name]) :]
            weights[name] = torch.cat([weights[name].to(new), new - _UNLIKELY * (name == "token_head.bias")])
    lacks_curves = description["config"]["model"]["embedding"] == "columns"
    if lacks_curves and isinstance(network.features, ColumnsAndCurves) and _FIRST_LAYER in weights:
        weights[_FIRST_LAYER] = functional.pad(weights[_FIRST_LAYER], (0, CURVE_FEATURES))
    load_weights(network, weights, f"init_from={source}")


def _read(source: str) -> tuple[dict[str, Any], Weights]:
    try:
        return read_model(SHIPPED_MODEL if source == "shipped" else source)
    except InputError as error:
        raise InputError(f"init_from: {error}") from error


def _is_resolved(layer: Layer) -> bool:
    """As a run's own config.yaml is, which must resume after the source has gone."""
    model, data = layer.get("model"), layer.get("data")
    if not (isinstance(model, dict) and isinstance(data, dict)):
        return False
    return {"d_model", "embedding", "encoder", "decoder", "frame"} <= model.keys() and set(_SIZES) <= data.keys()
