"""How every kernel is compiled: serial, without the GIL, with NumPy's NaN rules, and cached on disk."""

import hashlib
import multiprocessing
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
from numba.core import cgutils, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic, register_jitable

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_SHARED_SOURCES = ("jit.py", "operators.py", "elementary.py", "loops.py", "kernels.py")  # any kernel may hold them
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_links: dict[str, Callable[[], object]] = {}  # each symbol of `compiled_apart`, and how another process gets it


def compiled(function: Kernel) -> Kernel:
    return _compile(function, fastmath=False)


def compiled_reordering(function: Kernel) -> Kernel:
    """Lets the compiler reorder arithmetic, which is what vectorises a sum. NaN checks stay valid."""
    return _compile(function, fastmath={"reassoc", "contract"})


def compiled_inline(function: Kernel, fused: bool = True) -> Kernel:
    """For the body of a loop that must vectorise: always inlined, with multiply-adds fused where the CPU can."""
    options: dict[str, Any] = {"fastmath": fused and {"contract"}, "forceinline": True, "no_cpython_wrapper": True}
    return cast(Kernel, numba.njit(**options, **_OPTIONS)(function))


def compiled_helper(function: Kernel) -> Kernel:
    """For a part of a kernel in the same file. It is compiled once, and not again for each literal that it is given."""
    return register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function)


def compiled_into_callers(function: Kernel) -> Kernel:
    """For a short link in a chain of calls, since Numba optimises all that a kernel calls again for each link."""
    return _compile(function, inline="always")


def compiled_apart(function: Kernel) -> Kernel:
    """For a large kernel that only kernels call. They call it by its address, and so do not compile it again."""

    def typed(typing: Any, *arguments: Any) -> tuple[Any, Callable[..., Any]]:
        symbol, description = _link(function.__module__, function.__name__, tuple(map(types.unliteral, arguments)))
        returns, takes = description.restype, description.argtypes

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            calls = context.call_conv
            callee = cgutils.get_or_insert_function(builder.module, calls.get_function_type(returns, takes), symbol)
            status, value = calls.call_function(builder, callee, returns, takes, cgutils.unpack_tuple(builder, *packed))
            with cgutils.if_unlikely(builder, status.is_error):
                calls.return_status_propagate(builder, status)
            return value

        return returns(types.StarArgTuple.from_types(takes)), generate

    call: Any = intrinsic(typed)
    call.kernel, call.py_func = _compile(function, no_cpython_wrapper=True), function
    return cast(Kernel, call)


def _link(module: str, name: str, argument_types: tuple[Any, ...]) -> tuple[str, Any]:
    """Loads or compiles a kernel of `compiled_apart`, and publishes its address under a name that never changes."""
    kernel = getattr(import_module(module), name).kernel
    kernel.compile(argument_types)
    result = kernel.overloads[argument_types]
    symbol = f"{module}.{name}.{hashlib.sha256(repr(argument_types).encode()).hexdigest()[:8]}"
    llvmlite.binding.add_symbol(symbol, result.library.get_pointer_to_function(result.fndesc.llvm_func_name))
    _links[symbol] = partial(_link, module, name, argument_types)
    return symbol, result.fndesc


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first imports the whole compiler and scipy.linalg, which machine code has no need of."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        """Numba calls `reload_init` before it loads the code."""
        before = list(data.reload_init)
        for symbol, link in _links.items():
            with suppress(NameError):  # this kernel does not call that one
                data.library.get_function(symbol)
                before.append(link)
        super().save_overload(sig, data._replace(reload_init=before))


def _compile(function: Kernel, **options: Any) -> Kernel:
    function.__qualname__ += "_" + _dependency_digest(function)
    kernel = numba.njit(**options, **_OPTIONS)(function)
    try:
        kernel._cache = _Cache(function)
    except RuntimeError:
        _warn_of_no_cache()
    return cast(Kernel, kernel)


@cache
def _warn_of_no_cache() -> None:
    if multiprocessing.current_process().name == "MainProcess":
        warnings.warn(
            "srlab can write its compiled code nowhere, so every run compiles it again; "
            "set NUMBA_CACHE_DIR to a folder that you can write to",
            stacklevel=1,
        )


def _dependency_digest(function: Callable[..., Any]) -> str:
    """Numba sees only edits to a kernel's own file, so its cached name also covers the kernels that it imports."""
    parts = [_file_digest(__file__.removesuffix("jit.py") + name) for name in _SHARED_SOURCES]
    for value in function.__globals__.values():
        if callable(value) and (other := getattr(value, "py_func", function)).__module__ != function.__module__:
            parts += [other.__qualname__, _file_digest(other.__code__.co_filename)]
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:8]


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
