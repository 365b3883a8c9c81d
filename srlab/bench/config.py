"""What a benchmark config may say."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from srlab.errors import InputError
from srlab.methods import METHODS, check_budget
from srlab.options import unknown


@dataclass
class MethodConfig:
    """One of srlab's methods, or any scikit-learn-style estimator."""

    method: str | None = None
    checkpoint: str | None = None
    estimator: str | None = None  # the class, such as sklearn.linear_model.Ridge
    options: dict[str, Any] = field(default_factory=dict)  # the method's settings, or the estimator's arguments

    def __post_init__(self) -> None:
        if (self.method is None) == (self.estimator is None):
            raise InputError("each entry of methods needs either `method` or `estimator`")
        if self.method is not None and self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.estimator is not None and self.checkpoint is not None:
            raise InputError(f"the estimator {self.estimator} takes its arguments, a checkpoint too, under `options`")


@dataclass
class BenchConfig:
    """One run for each problem x method x noise level x number of irrelevant columns x seed."""

    suites: list[str]  # suites, groups or single problems
    methods: dict[str, MethodConfig]  # by the label that tables show
    noise: list[float] = field(default_factory=lambda: [0.0])
    irrelevant: list[int] = field(default_factory=lambda: [0])
    seeds: int = 1  # how many, counted from 0
    max_variables: int | None = None  # leaves out the problems with more
    ranges: Literal["standard", "dncl"] = "standard"
    rows: int | None = None  # None: each problem's own number
    test_rows: int = 1000
    time_limit: float | None = None  # seconds; both budgets are for srlab's methods
    max_evaluations: int | None = None
    plugins: list[str] = field(default_factory=list)
    jobs: int = 1  # processes; -1 takes every core
    records: str = "runs/bench/records.jsonl"  # configs that name the same file share their finished runs
    out_dir: str | None = None  # for tables and figures; None: runs/bench/<the config's name>

    def __post_init__(self) -> None:
        for name in ("suites", "methods", "noise", "irrelevant"):
            if not getattr(self, name):
                raise InputError(f"{name} must not be empty")
        for name, least in {"seeds": 1, "test_rows": 2}.items():
            if not least <= getattr(self, name) <= 1_000_000:
                raise InputError(f"{name} must be from {least} to 1,000,000, not {getattr(self, name)}")
        if self.jobs == 0:
            raise InputError("jobs must be a number of processes, or -1 for every core")
        check_budget(self.time_limit, self.max_evaluations)

    def with_full_paths(self) -> Self:
        """For workers that were started in another folder."""
        methods = {
            label: replace(method, checkpoint=method.checkpoint and _full(method.checkpoint))
            for label, method in self.methods.items()
        }
        plugins = [_full(plugin) if plugin.endswith(".py") else plugin for plugin in self.plugins]
        return replace(self, methods=methods, plugins=plugins)


def _full(path: str) -> str:
    return str(Path(path).expanduser().absolute())
