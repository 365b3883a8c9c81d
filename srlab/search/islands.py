"""More cores: the same search in other processes, each with a seed of its own."""

import math
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import threadpool_limits

from srlab.errors import ctrl_c_held_back
from srlab.scoring.scorer import Scorer
from srlab.search.conversions import scheduled
from srlab.search.schedule import Plan
from srlab.search.state import Search

SENT = 20  # best formulas, beside the front
GRACE = 0.2  # seconds past the deadline for sending them
# A fork searches at once, where a new process spends seconds on imports. But macOS's libraries do not survive one.
FORKS = sys.platform == "linux"


class Islands:
    def __init__(self, search: Search, running: list[Connection]) -> None:
        self.search, self.running = search, running

    def collect(self, wait: bool) -> None:
        """Scores what the finished islands found. With a budget of evaluations, only waiting is repeatable."""
        budget = self.search.budget
        if not wait and budget.max_evaluations < math.inf:
            return
        for island in list(self.running):
            left = max(budget.deadline + GRACE - time.monotonic(), 0) if wait else 0
            if island.poll(left if left < math.inf else None):
                self.running.remove(island)
                with suppress(EOFError):  # it died, and what the others find still counts
                    formulas, spent = island.recv()
                    budget.fitted, budget.screened = budget.fitted + spent.fitted, budget.screened + spent.screened
                    for formula in formulas:
                        self.search.score(formula, steps=3)


@contextmanager
def islands(search: Search, plan: Plan, seeds: list[np.random.Generator]) -> Iterator[Islands]:
    """Each runs a whole search of the same kind. Those that still run at the end are killed."""
    context, running = _context(), []
    task = type(search), search.problem, search.archive.leaders(SENT), search.budget
    with ExitStack() as stack:
        for rng in seeds:
            receiver, sender = context.Pipe(duplex=False)
            running.append(stack.enter_context(receiver))
            process = context.Process(target=_search_alone, args=(task, plan, rng, sender, os.getpid()), daemon=True)
            # A fork could never compile if another thread held that lock.
            with sender, ctrl_c_held_back(), global_compiler_lock:
                process.start()
                stack.callback(_end, process)
        yield Islands(search, running)


def _context() -> Any:
    if FORKS:
        return multiprocessing.get_context("fork")
    from joblib.externals.loky.backend import get_context  # unlike spawn, it does not run the user's script again

    return get_context("loky")


def _end(process: BaseProcess) -> None:
    """A fork inherits the program's handlers, which may ignore a politer signal."""
    if process.pid and process.is_alive():
        os.kill(process.pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
    process.join()


def _search_alone(task: tuple, plan: Plan, rng: np.random.Generator, sender: Connection, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    kind, problem, starts, budget = task

    def work(search: Search) -> None:
        for _ in scheduled(search, plan):
            if sys.platform != "win32" and os.getppid() != parent:  # it was killed before it could end this one
                os._exit(0)

    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        search = kind(Scorer(problem, problem.likelihoods[0]), budget, rng)
        search.score_all(starts)
        search.run(work)
    sender.send((search.archive.leaders(SENT), budget))
