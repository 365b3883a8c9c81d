"""The combined solver: rounds of screening, direct fits and local search, until nothing is left to explain."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.config import build_config
from srlab.expr.expression import Expression
from srlab.fitting.description import r_squared
from srlab.fitting.knowledge import NO_KNOWLEDGE, Budget, Knowledge
from srlab.fitting.pool import Pool
from srlab.fitting.result import Result
from srlab.fitting.selection import conclude, screening_pool, warm_up
from srlab.methods import Progress
from srlab.search.rounds import Proposer, search
from srlab.search.stages import Stages

SEARCH_SHARE = 0.96
SECONDS_PER_ROW = 2e-6  # kept back for fitting the result to the whole table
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
    proposer = _model_proposer(checkpoint, seed) if checkpoint else None
    n_jobs = _processes(n_jobs)
    warm_up()
    start, limit = time.monotonic(), time_limit or math.inf
    seconds = max(SEARCH_SHARE * limit - SECONDS_PER_ROW * len(y), 0.4 * limit)
    evaluations = max_evaluations or (math.inf if time_limit else DEFAULT_EVALUATIONS)
    interrupted: tuple[str, ...] = ()
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        pool = screening_pool(X, y, knowledge, Budget(start + seconds, evaluations / n_jobs))
        try:
            _search(pool, stages, np.random.default_rng(seed).spawn(n_jobs), proposer, progress)
        except KeyboardInterrupt:
            interrupted = ("the search was interrupted; this is the best formula so far",)
        result = conclude(pool, X, y, knowledge, start + limit)
    return replace(result, warnings=(*interrupted, *result.warnings))


def _search(
    pool: Pool, stages: Stages, seeds: list[np.random.Generator], proposer: Proposer | None, progress: Progress | None
) -> None:
    with ExitStack() as stack:
        others, shown = None, None
        if len(seeds) > 1:
            from srlab.search.islands import islands  # joblib is slow to import

            others = stack.enter_context(islands(pool, stages, seeds[1:]))
        for _ in search(pool, stages, seeds[0], proposer):
            if others:
                others.collect(wait=False)
            if progress and pool.best is not shown:
                shown = pool.best
                progress(shown.expression, r_squared(shown.expression(pool.X), pool.y))
        if others and not pool.is_exact():
            others.collect(wait=pool.budget.spent())


def _processes(n_jobs: int) -> int:
    """As scikit-learn counts them: -1 is every core."""
    if n_jobs == 1:
        return 1
    from joblib import cpu_count

    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


def _model_proposer(checkpoint: str, seed: int) -> Proposer:
    from srlab.dncl.checkpoint import load_model  # only a search with a model needs torch
    from srlab.dncl.config import DecodingConfig
    from srlab.dncl.proposals import propose

    model, rng = load_model(checkpoint), np.random.default_rng(seed)

    def proposals(pool: Pool, columns: tuple[int, ...]) -> Iterable[Expression]:
        fits = len(columns) <= model.data.n_variables
        return propose(model, pool.X, pool.y, columns, DecodingConfig(), rng) if fits else ()

    return proposals
