"""A trained model to ask for formulas. One that was exported with its graphs needs no torch."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from srlab.dncl import SHIPPED_MODEL
from srlab.dncl.config import DataConfig, FrameName
from srlab.dncl.graphs import FORMAT, GraphNetwork
from srlab.dncl.vocabulary import Vocabulary
from srlab.dncl.weights import SUFFIX, read_description, read_weights
from srlab.errors import InputError

if TYPE_CHECKING:
    from srlab.dncl.network import Network

Net = TypeVar("Net", bound="Network | GraphNetwork", covariant=True)


@dataclass(frozen=True)
class TrainedModel(Generic[Net]):
    network: Net  # in eval mode
    data: DataConfig  # what it was trained on
    frame: FrameName


def open_model(path: str | Path | None = None) -> TrainedModel:
    """With no path, the shipped model. A file without graphs that this release can run goes through torch."""
    if path is None:
        return _shipped_model(SHIPPED_MODEL)
    path = Path(path).expanduser()
    if path.suffix != SUFFIX or read_description(path).get("graphs", {}).get("format") != FORMAT:
        from srlab.dncl.checkpoint import load_model

        return load_model(path)
    description, weights = read_weights(path, "np")
    config = description["config"]
    data = DataConfig(**{key: value for key, value in config["data"].items() if key in DataConfig.__annotations__})
    try:
        network = GraphNetwork(description["graphs"], weights, Vocabulary(description["vocabulary"]), data.max_length)
    except Exception as error:  # the runtime's errors share no narrower class
        raise InputError(f"cannot load {path}: {error}") from error
    return TrainedModel(network, data, config["model"]["frame"])


@cache
def _shipped_model(path: Path) -> TrainedModel:
    try:
        return open_model(path)
    except InputError as error:
        raise InputError(f"{error}. That is the model that ships with srlab, so reinstall srlab") from error
