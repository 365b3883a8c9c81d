"""A trained model as one safetensors file: its weights, with its settings and a checksum in the header."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from srlab.errors import InputError

FORMAT = 1
SUFFIX = ".safetensors"

Weights = Mapping[str, torch.Tensor]


def pack(description: Mapping[str, Any], weights: Weights) -> bytes:
    text = json.dumps({"format": FORMAT, **description})
    return save(dict(weights), metadata={"srlab": json.dumps([text, _checksum(text, weights)])})


def read_weights(path: Path) -> tuple[dict[str, Any], Weights]:
    """The description that was packed with them, and the weights."""
    if not path.is_file():
        raise InputError(f"there is no weights file {path}")
    try:
        with safe_open(path, "pt") as file:
            text, checksum = json.loads((file.metadata() or {})["srlab"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is no mapping
        description = json.loads(text)
    except (SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is cut off, damaged or not a model of srlab ({error})") from error
    if checksum != _checksum(text, weights):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    if description["format"] != FORMAT:
        raise InputError(f"{path} has weights format {description['format']}, and this srlab reads format {FORMAT}")
    return description, weights


def _checksum(text: str, weights: Weights) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(weights):
        digest.update(name.encode() + weights[name].flatten().view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
