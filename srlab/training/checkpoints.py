"""Checkpoints. They have Lightning's layout, plus the key "srlab": format, resolved config, step, W&B id."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection

from srlab.errors import InputError
from srlab.registry import blaming

FORMAT = 1


def serialized(content: Any, owner: str) -> io.BytesIO:
    """As torch saves it. What `read_checkpoint` would refuse is refused now."""
    file = io.BytesIO()
    with blaming(f"{owner} must have only tensors and plain values in its state_dict, or no checkpoint would load"):
        torch.save(content, file)
        file.seek(0)
        if unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(file):
            raise InputError(f"it has {', '.join(sorted(unsafe))}")
    return file


def plain_state(state: Any, owner: str) -> Any:
    """A callback's state as it is saved: with Python's numbers for NumPy's."""
    state = apply_to_collection(state, np.generic, lambda number: number.item())
    serialized(state, owner)
    return state


def read_checkpoint(path: str | Path, method: str) -> dict[str, Any]:
    """Load a checkpoint of `method` onto the CPU. Only tensors and plain values load, so it can run no code."""
    path = Path(path).expanduser()
    if not path.is_file():
        hint = f"; it is a folder, so try {path / 'last.ckpt'}" if path.is_dir() else ""
        raise InputError(f"there is no checkpoint file {path}{hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():  # torch.load does not compare the checksums.
                raise zipfile.BadZipFile(f"wrong checksum for {damaged}")
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {path}: {error}") from error
    except Exception as error:  # A damaged pickle can raise anything.
        hint = f"{type(error).__name__}; exported weights must be named *.safetensors"
        if refused := re.search(r"GLOBAL (\S+)", str(error)):
            hint = f"it holds {refused[1]}, and only tensors and plain values are loaded"
        raise InputError(f"{path} is cut off, damaged or not a checkpoint of srlab ({hint})") from error

    header = checkpoint.get("srlab") if isinstance(checkpoint, dict) else None
    if not isinstance(header, dict):
        raise InputError(f"{path} is not a checkpoint of srlab")
    if header.get("format") != FORMAT:
        raise InputError(f"{path} has checkpoint format {header.get('format')}, and this srlab reads format {FORMAT}")
    if header["config"]["method"] != method:
        raise InputError(f"{path} is a checkpoint of the method {header['config']['method']}, not of {method}")
    return checkpoint


def load_weights(module: torch.nn.Module, weights: Mapping[str, torch.Tensor], path: str | Path) -> None:
    """A mismatch is named by the parts that it lies in, with one weight of each."""
    own = module.state_dict()
    faults: dict[str, str] = {}
    for name in {**own, **weights}:
        here, there = (_describe(state.get(name)) for state in (own, weights))
        if here != there:
            part = name.removeprefix("network.").partition(".")[0]
            faults.setdefault(part, f"{part} ({name} is {there} in the file and {here} in the model)")
    if faults:
        raise InputError(
            f"the weights in {path} do not fit the model's settings or plugins: {'; '.join(faults.values())}"
        )
    module.load_state_dict(weights)


def _describe(value: Any) -> str:
    return "absent" if value is None else str(tuple(value.shape)) if isinstance(value, torch.Tensor) else "present"


def differences(saved: Any, current: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The dotted key, the saved and the current value of each setting that differs between two plain configs."""
    if isinstance(saved, dict) and isinstance(current, dict):
        for name in {**saved, **current}:
            yield from differences(saved.get(name), current.get(name), f"{key}.{name}" if key else name)
    elif saved != current:
        yield key, saved, current
