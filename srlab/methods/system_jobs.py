"""The search for a system, in one process or in several."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.dynamics.judging import Judge, Judged
from srlab.dynamics.shooting import Shot
from srlab.errors import unwrapping_signals
from srlab.laws import Catalogue
from srlab.methods import Effort, lineup
from srlab.methods.auto import processes
from srlab.methods.question import Question
from srlab.scoring.search_prior import search_prior
from srlab.search.inner import weighted
from srlab.search.state import Budget
from srlab.search.systems import SystemSearch

LATE = 0.3  # seconds that a job may overrun
LEFT_OUT = "local_search", "terms"  # the first takes part in every round anyway, and the second writes long models


class Found(NamedTuple):
    judge: Judge
    ranked: list[Judged]
    fitted: int  # systems
    warnings: list[str]


def search_in_jobs(first: Shot, question: Question, budget: Budget, effort: Effort) -> Found:
    """Each job searches by itself, with random numbers of its own."""
    if (jobs := processes(effort.n_jobs)) == 1:
        return _job(first, question, budget, [effort.seed])
    from joblib.externals.loky import ProcessPoolExecutor

    share, pool = replace(budget, max_evaluations=budget.max_evaluations / jobs), ProcessPoolExecutor(jobs - 1)
    try:
        others = [pool.submit(_job, first, question, replace(share), [effort.seed, job]) for job in range(1, jobs)]
        every = [own := _job(first, question, share, [effort.seed])]
        for other in () if own.warnings else others:
            with suppress(TimeoutError):  # one that is still starting must not cost the time limit
                every.append(
                    other.result(None if (wait := budget.deadline + LATE - time.monotonic()) == math.inf else wait)
                )
    finally:
        pool.shutdown(wait=False, kill_workers=True)
    ranked = sorted((one for found in every for one in found.ranked), key=lambda one: one.score)
    return own._replace(ranked=ranked, fitted=sum(found.fitted for found in every))


def _job(first: Shot, question: Question, budget: Budget, seed: list[int]) -> Found:
    X, warnings = np.asfortranarray(np.hstack([first.path, first.track.inputs])), []
    data, laws = weighted(X, X[:, 0], np.ones(len(X))), Catalogue.load(()) if question.known_laws else None
    judge, constraints = Judge(search_prior(data, laws), data.frame), question.constraints()
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        search = SystemSearch(first, judge, constraints, laws, budget, np.random.default_rng(seed))
        try:
            with unwrapping_signals():
                search.run([make for name, make in lineup.built_in(data) if name not in LEFT_OUT])
        except KeyboardInterrupt:
            warnings.append("the search was interrupted; this is the best system so far")
    return Found(judge, search.leaders(), budget.bred, warnings)
