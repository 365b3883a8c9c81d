"""The combined solver: rounds of screening, direct fits and local search, until nothing is left to explain."""

import math
import multiprocessing
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from srlab.config import build_config
from srlab.methods import Progress
from srlab.methods.proposer import ModelProposer
from srlab.methods.timed import run_search
from srlab.problem.knowledge import NO_KNOWLEDGE, Knowledge
from srlab.scoring.description import r_squared
from srlab.search.islands import islands
from srlab.search.pool import Pool
from srlab.search.proposers import sparse
from srlab.search.result import Result
from srlab.search.rounds import Proposer, search
from srlab.search.stages import Stages

DEFAULT_EVALUATIONS = 100_000  # with no other limit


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
    progress: Progress | None = None,
) -> Result:
    stages = build_config(Stages, options)
    proposer = ModelProposer(checkpoint, seed) if stages.model else None
    n_jobs = _processes(n_jobs)
    evaluations = max_evaluations or (math.inf if time_limit else DEFAULT_EVALUATIONS)
    work = partial(_search, stages, np.random.default_rng(seed).spawn(n_jobs), proposer, progress)
    sparse.warm_up()
    result = run_search(work, X, y, knowledge, time_limit, evaluations / n_jobs)
    if proposer and proposer.failure:
        return replace(result, warnings=(f"the search ran without the model: {proposer.failure}", *result.warnings))
    return result


def _search(
    stages: Stages, seeds: list[np.random.Generator], proposer: Proposer | None, progress: Progress | None, pool: Pool
) -> None:
    with ExitStack() as stack:
        others, shown = None, None
        if len(seeds) > 1:
            others = stack.enter_context(islands(pool, stages, seeds[1:]))
        for _ in search(pool, stages, seeds[0], proposer):
            if others:
                others.collect(wait=False)
            if progress and pool.best is not shown:
                shown = pool.best
                progress(shown.expression, r_squared(shown.expression(pool.X), pool.y))
        if others and not pool.is_exact():
            others.collect(wait=True)


def _processes(n_jobs: int) -> int:
    """-1 is every core."""
    if multiprocessing.current_process().daemon:  # such as a worker of a multiprocessing.Pool, which may start none
        return 1
    if n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    return max(1, cpu_count() + 1 + n_jobs)
