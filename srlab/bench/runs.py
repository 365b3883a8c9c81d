"""One method on one problem: the runs that a config asks for, and how each is made and scored."""

import hashlib
import math
import pkgutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from srlab import methods
from srlab.bench.config import BenchConfig, MethodConfig
from srlab.bench.formula import Formula
from srlab.bench.judge import nmse, recovered
from srlab.bench.problems import Problem, make_problem
from srlab.bench.records import Outcome, key_of
from srlab.bench.suites import Benchmark, select
from srlab.dncl import SHIPPED_MODEL
from srlab.errors import InputError
from srlab.options import parameters_of
from srlab.registry import load_plugins


@dataclass(frozen=True)
class Run:
    config: BenchConfig
    label: str
    benchmark: Benchmark
    noise: float
    irrelevant: int
    seed: int
    checkpoint_digest: str | None

    @property
    def method(self) -> MethodConfig:
        return self.config.methods[self.label]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that decides the outcome and no more: no label, no path, nothing of the config's other runs."""
        shared = ["ranges", "rows", "test_rows", *(["time_limit", "max_evaluations"] if self.method.method else [])]
        settings = {
            "problem": self.benchmark.name,
            "noise": self.noise,
            "irrelevant": self.irrelevant,
            "seed": self.seed,
            **{name: getattr(self.config, name) for name in shared},
            **asdict(self.method),
            "checkpoint": self.checkpoint_digest,
        }
        return {name: value for name, value in settings.items() if value is not None}

    @cached_property
    def key(self) -> str:
        return key_of(self.settings)

    def problem(self) -> Problem:
        return make_problem(
            self.benchmark,
            seed=self.seed,
            noise=self.noise,
            irrelevant=self.irrelevant,
            rows=self.config.rows,
            ranges=self.config.ranges,
        )

    def __str__(self) -> str:
        condition = f"noise {self.noise:g}, {self.irrelevant} irrelevant, seed {self.seed}"
        return f"{self.label} on {self.benchmark.name} ({condition})"


@dataclass(frozen=True)
class _Answer:
    formula: Formula | None
    predict: Callable[[np.ndarray], np.ndarray]
    evaluations: int | None = None
    distinct: int | None = None


def plan(config: BenchConfig) -> list[Run]:
    """The config's runs, seed by seed, so that a benchmark that is cut short is still balanced."""
    chosen = [b for b in select(config.suites) if config.max_variables is None or b.n_variables <= config.max_variables]
    if not chosen:
        raise InputError(f"max_variables={config.max_variables} leaves no problem of {', '.join(config.suites)}")
    digests = {label: _digest(method) for label, method in config.methods.items()}
    grid = product(range(config.seeds), dict.fromkeys(config.noise), dict.fromkeys(config.irrelevant), chosen, digests)
    runs = [
        Run(config, label, benchmark, noise, irrelevant, seed, digests[label])
        for seed, noise, irrelevant, benchmark, label in grid
    ]
    for run in runs[: len(runs) // config.seeds]:
        run.problem()  # Refuses impossible settings now. It draws no table yet.
    return runs


def check_methods(config: BenchConfig) -> None:
    """Refuse a wrong option, checkpoint or class name now, rather than in every run."""
    load_plugins(config.plugins)
    for label, method in config.methods.items():
        try:
            solver = _load_solver(method)
            if method.estimator:
                _check_arguments(solver, method)
            if method.method:  # On a constant table, a method reads its settings and then has nothing to search.
                _answer_of(method, np.ones((2, 1)), np.ones(2))
        except InputError as error:
            raise InputError(f"methods.{label}: {error}") from error


def _check_arguments(estimator: Callable[..., Any], method: MethodConfig) -> None:
    try:
        estimator(**method.options)
    except TypeError as error:
        raise InputError(f"cannot build the estimator {method.estimator}: {error}") from error


def _load_solver(method: MethodConfig) -> Callable[..., Any]:
    """The method's `solve` or the estimator's class."""
    if method.estimator is None:
        return methods.load(str(method.method))
    try:
        return pkgutil.resolve_name(method.estimator)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the estimator {method.estimator}: {error}") from error


def execute(run: Run) -> Outcome:
    """Make the run and score it. Whatever goes wrong is an outcome too: a miss."""
    try:
        load_plugins(run.config.plugins)
        solver = _load_solver(run.method)  # Imports are not part of a run's time.
        problem = run.problem()
        start, cpu_start = time.perf_counter(), time.process_time()
        answer = _solve(run, problem) if run.method.method else _fit_estimator(solver, run, problem)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start

        X = problem.points(run.config.test_rows, "test")
        y, predicted = problem.truth(X), answer.predict(X)
        return Outcome(
            recovered=answer.formula is not None and recovered(answer.formula, problem, X),
            formula=answer.formula.text if answer.formula else None,
            nmse=_finite(nmse(predicted, y)),
            r2_noisy=_finite(1 - nmse(predicted, problem.add_noise(y, "test"))),
            complexity=answer.formula.complexity if answer.formula else None,
            evaluations=answer.evaluations,
            distinct=answer.distinct,
            seconds=round(seconds, 3),
            cpu_seconds=round(cpu_seconds, 3),
        )
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}"[:500])


def _answer_of(method: MethodConfig, X: np.ndarray, y: np.ndarray, **limits: Any) -> Any:
    from srlab.methods.question import pose
    from srlab.tables.table import Table

    effort = methods.Effort(str(method.method), checkpoint=method.checkpoint, options=method.options, **limits)
    return methods.solve(pose(Table.of(X, y)), effort)


def _solve(run: Run, problem: Problem) -> _Answer:
    from srlab.expr.text import to_text  # Brings Numba, which tables and outside estimators do not need.

    budget = {"time_limit": run.config.time_limit, "max_evaluations": run.config.max_evaluations}
    result = _answer_of(run.method, problem.X, problem.y, seed=run.seed, **budget)
    formula = Formula(to_text(result.model.best.expression, problem.names))
    distinct = result.details.get("distinct")
    return _Answer(formula, formula, int(result.evaluations), None if distinct is None else int(distinct))


def _fit_estimator(constructor: Callable[..., Any], run: Run, problem: Problem) -> _Answer:
    import pandas as pd

    def frame(X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X, columns=problem.names)

    seeded = {"random_state": run.seed} if "random_state" in parameters_of(constructor) else {}
    model = constructor(**seeded | run.method.options)
    try:
        model.fit(frame(problem.X), problem.y)
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGTERM:  # the benchmark's own
            raise
        raise RuntimeError(f"the estimator called exit({stop.code!r})") from stop
    if hasattr(model, "sympy"):
        text = str(model.sympy())
        with suppress(ValueError, SyntaxError):  # What the judge cannot read is still scored by its predictions.
            formula = Formula(text)
            return _Answer(formula, formula)
    return _Answer(None, lambda X: np.asarray(model.predict(frame(X)), dtype=float).reshape(len(X)))


def _digest(method: MethodConfig) -> str | None:
    """A model is known by its content: training overwrites last.ckpt in place, and a release may ship a new one."""
    checkpoint = method.checkpoint or (SHIPPED_MODEL if method.method == "dncl" else None)
    if checkpoint is None:
        return None
    try:
        with Path(checkpoint).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"cannot read the checkpoint {checkpoint}: {error.strerror}") from error


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
