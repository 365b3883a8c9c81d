"""What `auto` and `dncl` share: a pool that is filled within a budget, and a result even after Ctrl-C."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.errors import unwrapping_signals
from srlab.problem.knowledge import Budget, Knowledge
from srlab.search.pool import Pool
from srlab.search.result import Result
from srlab.search.selection import conclude, screening_pool, warm_up

SEARCH_SHARE = 0.96
SECONDS_PER_ROW = 2e-6  # kept back for fitting the result to the whole table


def run_search(
    work: Callable[[Pool], None],
    X: np.ndarray,
    y: np.ndarray,
    knowledge: Knowledge,
    time_limit: float | None,
    max_evaluations: float,
) -> Result:
    warm_up()
    start, limit = time.monotonic(), time_limit or math.inf
    seconds = max(SEARCH_SHARE * limit - SECONDS_PER_ROW * len(y), 0.4 * limit)
    interrupted: tuple[str, ...] = ()
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        pool = screening_pool(X, y, knowledge, Budget(start + seconds, max_evaluations))
        try:
            with unwrapping_signals():
                work(pool)
        except KeyboardInterrupt:
            interrupted = ("the search was interrupted; this is the best formula so far",)
        result = conclude(pool, X, y, knowledge, start + limit)
    return replace(result, warnings=(*interrupted, *result.warnings))
