"""A trained model as one safetensors file: its weights, with its settings and a checksum in the header."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from srlab.dncl.arrays import Array, library
from srlab.errors import InputError

FORMAT = 1
SUFFIX = ".safetensors"

Weights = Mapping[str, Array]


def pack(description: Mapping[str, Any], weights: Weights) -> bytes:
    """Of torch's tensors."""
    from safetensors.torch import save

    text = json.dumps({"format": FORMAT, **description})
    return save(dict(weights), metadata={"srlab": json.dumps([text, _checksum(text, weights)])})


def read_description(path: Path) -> dict[str, Any]:
    """Unchecked, since the checksum covers the weights too."""
    with _opened(path, "np") as (_, text, _):
        return dict(json.loads(text))


def read_weights(path: Path, framework: Literal["pt", "np"] = "pt") -> tuple[dict[str, Any], Weights]:
    """The description that was packed with them, and the weights, for torch or NumPy."""
    with _opened(path, framework) as (file, text, checksum):
        weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is no mapping
        description = json.loads(text)
    if checksum != _checksum(text, weights):
        raise InputError(f"{path} is damaged: its content does not match its checksum")
    if description["format"] != FORMAT:
        raise InputError(f"{path} has weights format {description['format']}, and this srlab reads format {FORMAT}")
    return description, weights


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[tuple[Any, str, str]]:
    if not path.is_file():
        raise InputError(f"there is no weights file {path}")
    try:
        with safe_open(path, framework) as file:
            text, checksum = json.loads((file.metadata() or {})["srlab"])
            yield file, text, checksum
    except (SafetensorError, OSError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} is cut off, damaged or not a model of srlab ({error})") from error


def _checksum(text: str, weights: Weights) -> str:
    digest = hashlib.sha256(text.encode())
    for name, weight in sorted(weights.items()):
        digest.update(name.encode() + np.asarray(weight.flatten().view(library(weight).uint8)).tobytes())
    return digest.hexdigest()
