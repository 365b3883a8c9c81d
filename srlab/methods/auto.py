"""The combined solver: rounds of screening, direct fits and local search, until nothing is left to explain."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.config import build_config
from srlab.fitting.constants import warm_up
from srlab.fitting.knowledge import NO_KNOWLEDGE, Budget, Knowledge
from srlab.fitting.result import Result
from srlab.fitting.selection import conclude, screening_pool
from srlab.search.rounds import Progress, Stages, search

SEARCH_SHARE = 0.95
DEFAULT_EVALUATIONS = 200_000  # with no other limit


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
    warm_up()
    start, limit = time.monotonic(), time_limit or math.inf
    evaluations = max_evaluations or (math.inf if time_limit else DEFAULT_EVALUATIONS)
    pool = screening_pool(X, y, knowledge, Budget(start + SEARCH_SHARE * limit, evaluations))
    interrupted: tuple[str, ...] = ()
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        try:
            search(pool, stages, np.random.default_rng(seed), progress)
        except KeyboardInterrupt:
            interrupted = ("the search was interrupted; this is the best formula so far",)
        result = conclude(pool, X, y, knowledge, start + limit)
    return replace(result, warnings=(*interrupted, *result.warnings))
