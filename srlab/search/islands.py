"""More cores: the same search in other processes, each with a seed of its own."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from srlab.expr.expression import Expression
from srlab.fitting.pool import Pool
from srlab.search.rounds import search
from srlab.search.stages import Stages

SENT_BACK = 20  # best formulas, beside the front
GRACE = 0.2  # seconds past the deadline for sending them
# Set before BLAS loads, since its idle threads would spin on the cores that the searches need.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

Findings = tuple[list[Expression], int]  # and how many formulas were tried


class Islands:
    def __init__(self, pool: Pool, running: list[futures.Future[Findings]]) -> None:
        self.pool, self.running = pool, running

    def collect(self, wait: bool) -> None:
        """Scores what the finished islands found. With a budget of evaluations, only waiting is repeatable."""
        if not wait and self.pool.budget.max_evaluations < math.inf:
            return
        if wait:  # one that is still starting at the deadline has nothing to give
            left = self.pool.budget.deadline + GRACE - time.monotonic()
            futures.wait(self.running, timeout=max(left, 0) if left < math.inf else None)
        for future in [future for future in self.running if future.done()]:
            self.running.remove(future)
            expressions, evaluations = future.result()
            self.pool.budget.evaluations += evaluations
            for expression in expressions:
                self.pool.score(expression, iterations=3)


@contextmanager
def islands(pool: Pool, stages: Stages, seeds: list[np.random.Generator]) -> Iterator[Islands]:
    """Those that still run at the end are killed."""
    executor = ProcessPoolExecutor(
        len(seeds), initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN), env=ONE_THREAD
    )
    try:
        task = pool.X, pool.y, pool.knowledge, replace(pool.budget)
        with _ctrl_c_held_back():
            running = [executor.submit(_search_alone, task, stages, rng) for rng in seeds]
        yield Islands(pool, running)
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """New processes inherit this, which covers their imports, before they can ignore the signal themselves."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _search_alone(task: tuple, stages: Stages, rng: np.random.Generator) -> Findings:
    pool = Pool(*task)
    with np.errstate(all="ignore"):
        for _ in search(pool, stages, rng):
            pass
    return [scored.expression for scored in [*pool.ranked()[:SENT_BACK], *pool.front()]], pool.budget.evaluations
