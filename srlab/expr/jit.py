"""How every kernel is compiled: serial, without the GIL, with NumPy's NaN rules, and cached on disk."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

from srlab.expr import operators

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    return _compile(function, fastmath=False)


def compiled_reordering(function: Kernel) -> Kernel:
    """Lets the compiler reorder arithmetic, which is what vectorises a sum. NaN checks stay valid."""
    return _compile(function, fastmath={"reassoc", "contract"})


def compiled_inline(function: Kernel) -> Kernel:
    """For the body of a loop that must vectorise: always inlined, with multiply-adds fused where the CPU can."""
    return _compile(function, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)


def compiled_into_callers(function: Kernel) -> Kernel:
    """For a link in a chain of calls. Numba compiles the evaluator again, for seconds, in each link of its own."""
    return _compile(function, inline="always")


def _compile(function: Kernel, **options: Any) -> Kernel:
    function.__qualname__ += "_" + _dependency_digest(function)
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Kernel, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder can be written
        return cast(Kernel, numba.njit(**options)(function))


def _dependency_digest(function: Callable[..., Any]) -> str:
    """Numba sees only edits to a kernel's own file, so its cached name also covers the opcodes and imported kernels."""
    digest = hashlib.sha256(Path(inspect.getfile(operators)).read_bytes())
    for value in function.__globals__.values():
        if is_jitted(value) and value.__module__ != function.__module__:
            digest.update(value.py_func.__qualname__.encode() + Path(inspect.getfile(value.py_func)).read_bytes())
    return digest.hexdigest()[:8]
