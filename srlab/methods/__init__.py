"""The ways from a table to a formula. Each is a module with `solve`, imported only when it is asked for."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from srlab.errors import InputError, unwrapping_signals
from srlab.options import unknown

if TYPE_CHECKING:
    import numpy as np

    from srlab.expr.expression import Expression
    from srlab.problem.knowledge import Knowledge
    from srlab.search.result import Result

Progress = Callable[["Expression", float], None]  # told each new best formula and its R2

METHODS = ("auto", "dncl", "nrsr")


def load(method: str) -> Callable[..., "Result"]:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    return import_module(f"srlab.methods.{method}").solve


def check_budget(time_limit: float | None, max_evaluations: int | None) -> None:
    for name, limit in {"the time limit": time_limit, "max_evaluations": max_evaluations}.items():
        if limit is not None and not limit > 0:
            raise InputError(f"{name} must be above zero, not {limit}")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")


@unwrapping_signals()
def solve(
    method: str,
    X: "np.ndarray",
    y: "np.ndarray",
    *,
    seed: int = 0,
    time_limit: float | None = None,
    max_evaluations: int | None = None,
    n_jobs: int = 1,
    checkpoint: str | None = None,
    options: Mapping[str, Any] | None = None,
    knowledge: "Knowledge | None" = None,
    progress: Progress | None = None,
) -> "Result":
    """Find formulas for `y` in the columns of `X`, both finite float64. `options` override the method's settings."""
    check_budget(time_limit, max_evaluations)
    check_seed(seed)
    extras: dict[str, Any] = {} if knowledge is None else {"knowledge": knowledge}
    if method == "auto":  # The others have no best formula until they end.
        extras["progress"] = progress
    return load(method)(
        X,
        y,
        seed=seed,
        time_limit=time_limit,
        max_evaluations=max_evaluations,
        n_jobs=n_jobs,
        checkpoint=checkpoint,
        options=options or {},
        **extras,
    )
