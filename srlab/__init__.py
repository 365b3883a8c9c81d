"""Find the formula behind noisy measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from srlab.registry import register_decoder, register_encoder, register_generator, register_noise, register_policy

if TYPE_CHECKING:
    from srlab.estimator import SymbolicRegressor

__version__ = "0.1.0"
__all__ = [
    "SymbolicRegressor",
    "register_decoder",
    "register_encoder",
    "register_generator",
    "register_noise",
    "register_policy",
]


def __getattr__(name: str) -> Any:
    # The estimator brings scikit-learn and Numba, which `srlab --help` should not wait for.
    if name == "SymbolicRegressor":
        return import_module("srlab.estimator").SymbolicRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
