"""The ways from a problem to an answer. Each is a module with `solve(problem, effort)`, imported on demand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from srlab.errors import InputError, unwrapping_signals
from srlab.options import unknown

if TYPE_CHECKING:
    from srlab.expr.expression import Expression
    from srlab.problem.problem import Problem
    from srlab.results.answer import Answer
    from srlab.results.model import Model

METHODS = ("auto", "dncl", "nrsr")


class Status(NamedTuple):
    """How a search stands."""

    seconds: float
    formulas: int  # that all jobs have scored
    best: "Expression"
    r2: float
    lost: int  # jobs


Progress = Callable[[Status], None]


@dataclass(frozen=True)
class Effort:
    """How to look for the answer. Nothing here changes which answer is right."""

    method: str = "auto"
    seed: int = 0
    time_limit: float | None = None
    max_evaluations: int | None = None
    n_jobs: int = 1
    checkpoint: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # override the method's settings
    scheduler: str | None = None  # the address of a Dask cluster for the further jobs
    progress: Progress | None = None
    keep: Callable[["Model"], None] | None = None  # given the model so far, now and then
    front: tuple["Expression", ...] = ()  # an earlier search's formulas to go on from, its answer first
    continued: int = 0  # how many searches came before; each draws other random numbers

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        check_budget(self.time_limit, self.max_evaluations)
        if not 0 <= self.seed < 2**32:
            raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {self.seed}")
        if not isinstance(self.n_jobs, Integral) or not (self.n_jobs > 0 or self.n_jobs == -1):
            raise InputError(f"the number of jobs must be above zero, or -1 for every core, not {self.n_jobs}")
        if not isinstance(self.scheduler, str | None):
            raise InputError(f"the scheduler must be an address, such as tcp://HOST:8786, not {self.scheduler!r}")
        if self.scheduler is not None and self.method != "auto":
            raise InputError(f"the method {self.method} cannot search on a cluster; use the method auto")


def check_budget(time_limit: float | None, max_evaluations: int | None) -> None:
    for name, limit in {"the time limit": time_limit, "max_evaluations": max_evaluations}.items():
        if limit is not None and not limit > 0:
            raise InputError(f"{name} must be above zero, not {limit}")


def load(method: str) -> Callable[["Problem", Effort], "Answer"]:
    return import_module(f"srlab.methods.{method}").solve


@unwrapping_signals()
def solve(problem: "Problem", effort: Effort) -> "Answer":
    import numpy as np

    from srlab.fitting.structures import Given
    from srlab.problem.layout import WHOLE
    from srlab.results import derived

    forms = [form for form in problem.rivals or (problem.structure,) if isinstance(form, Given)]
    if forms:
        derived.check_given(problem.derivations, {name for given in forms for name in given.form.names})
    elif problem.derivations:
        derived.check_searched(
            problem.derivations, {*(problem.laws.constants if problem.laws else ()), *problem.layout.names}
        )
    if not forms and effort.method != "auto" and problem.layout is not WHOLE:
        raise InputError(f"the method {effort.method} cannot honour a template or a definition; use the method auto")
    with np.errstate(all="ignore"):  # most formulas are bad ones, and lose by being NaN
        return load("formula" if forms else effort.method)(problem, effort)
