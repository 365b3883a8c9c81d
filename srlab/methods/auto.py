"""The combined solver: direct fits, local search and evolution take turns, until nothing is left to explain."""

import math
import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from srlab.dncl.proposer import ModelProposer
from srlab.errors import InputError
from srlab.methods import Effort
from srlab.methods.lineup import built_in, led_by, warm_up
from srlab.methods.searching import run_search
from srlab.methods.watching import Watch
from srlab.options import convert, unknown
from srlab.problem.layout import WHOLE
from srlab.problem.problem import Problem
from srlab.registry import PROPOSERS
from srlab.results.answer import Answer
from srlab.results.conclusion import HURRIED_ROWS
from srlab.scoring.scorer import is_long
from srlab.search.conversions import scheduled
from srlab.search.polish import pare
from srlab.search.proposers import Proposer
from srlab.search.schedule import Plan
from srlab.search.state import Search

if TYPE_CHECKING:
    from srlab.search.islands import Islands

DEFAULT_EVALUATIONS = 100_000  # with no other limit
# A long formula's answer takes so much longer, which is kept back from the search, up to this share of the time limit.
LONG_SECONDS, LONG_SECONDS_PER_ROW, LONG_SHARE = 0.2, 1e-5, 0.15
SWITCHES = "screening", "noise_model", "dimensions", "each_group"  # beside those of the proposers at hand
OFF_BY_DEFAULT = "model", "nrsr", "gate"  # none gains at equal time


def solve(problem: Problem, effort: Effort) -> Answer:
    proposers = built_in(problem.data)
    proposers += [(name, partial(_plugin, name, PROPOSERS[name])) for name in PROPOSERS.names()]
    on = dict.fromkeys(OFF_BY_DEFAULT, False) | dict.fromkeys([*SWITCHES, *(name for name, _ in proposers)], True)
    on["model"] = effort.checkpoint is not None
    for name, value in effort.options.items():
        if name not in on:
            raise unknown("config key", name, on)
        on[name] = convert(value, bool, name)
    plan = Plan([make for name, make in proposers if on[name]], on["screening"], on["noise_model"])
    if on["nrsr"]:
        from srlab.nrsr import proposer

        proposer.warm_up()
        plan = replace(plan, proposers=[*plan.proposers, proposer.PolicyProposer])
    model = ModelProposer(effort.checkpoint) if on["model"] else None
    own = led_by(lambda: model, plan) if model else plan  # only this process asks it
    if problem.layout is not WHOLE:
        from srlab.search.plans import plan_for

        own, plan = (plan_for(problem, one) for one in (own, plan))
    if on["gate"] and not problem.layout.template_text:  # a template names its columns itself
        from srlab.nrsr.gated_columns import gated_columns

        own = replace(own, gate=gated_columns)
    warm_up()
    evaluations = effort.max_evaluations or (math.inf if effort.time_limit else DEFAULT_EVALUATIONS)
    with _islands(effort, plan, evaluations) as islands:
        n_jobs = 1 + len(islands.launches) if islands else 1
        if evaluations < math.inf:
            effort = replace(effort, max_evaluations=math.ceil(evaluations / n_jobs))
        found = run_search(partial(_search, own, islands, problem, effort), problem, effort)
    if islands:
        found = replace(found, details=found.details | {"jobs": n_jobs})
    if islands and (losses := islands.losses):
        jobs, causes = f"{len(losses)} of {n_jobs} jobs", "; ".join(dict.fromkeys(losses))
        found = found.warning(f"the search lost {jobs} ({causes}), and went on with the formulas sent until then")
    return found.warning(f"the search ran without the model: {model.failure}") if model and model.failure else found


@contextmanager
def _islands(effort: Effort, plan: Plan, evaluations: float) -> Iterator["Islands | None"]:
    """For the jobs beside this process. Unless a number above one is asked for, a cluster has one on each worker."""
    if effort.scheduler is None and (n_jobs := processes(effort.n_jobs)) == 1:
        yield None
        return
    from srlab.search.islands import Islands
    from srlab.search.jobs import in_process

    if effort.scheduler is None:
        yield Islands([in_process] * (n_jobs - 1), plan, evaluations)
        return
    from srlab.search.cluster_jobs import on_workers

    with on_workers(effort.scheduler, effort.n_jobs - 1 if effort.n_jobs > 1 else None) as launches:
        yield Islands(launches, plan, evaluations)


def _search(plan: Plan, islands: "Islands | None", problem: Problem, effort: Effort, search: Search) -> None:
    rows = min(len(problem.data.y), HURRIED_ROWS)
    reserve = min(LONG_SECONDS + LONG_SECONDS_PER_ROW * rows, LONG_SHARE * (effort.time_limit or 0))
    try:
        search.run(partial(_take_turns, plan, islands, Watch(problem, effort, islands), reserve))
    finally:  # only now, or their work would use up this process's share
        if islands:
            search.budget.add(islands.spent)


def _take_turns(plan: Plan, islands: "Islands | None", watch: Watch, reserve: float, search: Search) -> None:
    steps = scheduled(search, plan)
    with closing(islands.beside(search, steps)) if islands else nullcontext(steps) as steps:
        for _ in steps:
            watch.look(search)
            if reserve and is_long(search.best.expression):
                search.budget.deadline, reserve = search.budget.deadline - reserve, 0.0
    for member in search.archive.front():
        pare(search, member)


def _plugin(name: str, make: Callable[[], Proposer]) -> Proposer:
    PROPOSERS.register(name)(make)  # a process that was not forked does not know it yet
    if not isinstance(proposer := PROPOSERS.build({"name": name}), Proposer):
        raise InputError(f"the proposer {name!r} must be a subclass of srlab.Proposer")
    return proposer


def processes(n_jobs: int) -> int:
    """-1 is every core."""
    if multiprocessing.current_process().daemon:  # such as a worker of a multiprocessing.Pool, which may start none
        return 1
    if n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    return cpu_count()
