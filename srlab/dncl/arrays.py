"""What NumPy and torch spell differently, for code that serves both training and a solver without torch."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # of NumPy or of torch


def library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def on_cpu(array: Array) -> bool:
    return str(array.device) == "cpu"


def beside(array: Array, values: Sequence[float]) -> Array:
    """`values` on the device of `array`. A plain copy, or a list as an index, would wait for all that is queued."""
    xp = library(array)
    made = xp.asarray(values, dtype=xp.int64 if all(isinstance(one, int) for one in values) else array.dtype)
    return made if xp is np else made.to(array.device, non_blocking=True)


def zeros(like: Array, *shape: int) -> Array:
    return library(like).zeros(shape, dtype=like.dtype, device=like.device)


def eye(like: Array, size: int) -> Array:
    return library(like).eye(size, dtype=like.dtype, device=like.device)


def padded(array: Array, size: int, axis: int = -1) -> Array:
    """With zeros at the end of an axis, up to that size."""
    shape = list(array.shape)
    shape[axis] = size - shape[axis]
    return library(array).concat([array, zeros(array, *shape)], axis)


def sorted_rows(array: Array) -> Array:
    return np.sort(array) if library(array) is np else array.sort().values


def solve(matrix: Array, right: Array) -> Array:
    """Torch's plain `solve` would wait for the device, to see whether it failed."""
    return np.linalg.solve(matrix, right) if (xp := library(matrix)) is np else xp.linalg.solve_ex(matrix, right).result
