"""NRSR: a gate masks the irrelevant columns, and a policy learns to write formulas in the rest."""

import itertools
import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.errors import InputError
from srlab.expr.operators import OPERATORS
from srlab.nrsr.config import FormulaConfig, SearchConfig, Settings
from srlab.nrsr.module import SearchModule
from srlab.nrsr.outcome import conclude
from srlab.nrsr.screening import screen
from srlab.problem.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.search.result import Result
from srlab.search.selection import choose, warm_up
from srlab.training.runtime import one_thread
from srlab.training.trainer import fit_quietly

# The shares of the time limit by which the gate and the search must end. The rest is for choosing.
GATE_SHARE, SEARCH_SHARE = 0.5, 0.9


def solve(
    X: np.ndarray,
    y: np.ndarray,
    *,
    seed: int,
    time_limit: float | None,
    max_evaluations: int | None,
    n_jobs: int,
    checkpoint: str | None,
    options: Mapping[str, Any],
    knowledge: Knowledge = NO_KNOWLEDGE,
) -> Result:
    if checkpoint is not None:
        raise InputError("the method nrsr learns on the table itself, and takes no checkpoint")
    budget = {} if max_evaluations is None else {"search": {"budget": max_evaluations}}
    settings = build_config(Settings, budget, options, {"formulas": _limits(knowledge)})
    settings.search.budget = min(settings.search.budget, max_evaluations or settings.search.budget)
    with one_thread():
        _rehearse(settings)
    constant = choose([], X, y, polish=False, knowledge=knowledge)  # first, since it may refuse the target
    if np.all(y == y[0]):
        return replace(constant, warnings=("the target is constant",))
    if np.all(X[0] == X):
        return replace(constant, warnings=("every input column is constant",))

    with one_thread():
        start, limit = time.monotonic(), time_limit or math.inf
        screening = screen(X, y, settings.gate, seed, start + GATE_SHARE * limit)
        search = SearchModule(X, y, screening.kept, settings, seed, start + SEARCH_SHARE * limit)
        fit_quietly(search, itertools.count())
        return conclude(search, screening, X, y, start + limit, knowledge)


def _limits(knowledge: Knowledge) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    if knowledge.operators is not None:
        limits["operators"] = [OPERATORS[code].name for code in sorted(knowledge.operators)]
    if knowledge.max_size is not None:
        limits["max_length"] = min(knowledge.max_size, FormulaConfig.max_length)
    return limits


def _rehearse(settings: Settings) -> None:
    """One tiny batch, before the clock starts: it loads or compiles the kernels, and finds bad settings."""
    warm_up()
    x = np.arange(1.0, 4.0)
    fit_quietly(SearchModule(x[:, None], x, [0], replace(settings, search=SearchConfig(budget=2)), seed=0), range(1))
