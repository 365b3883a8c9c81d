"""The combined solver: direct fits, local search and a DN-CL model take turns, until nothing is left to explain."""

import multiprocessing
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from srlab.dncl.proposer import ModelProposer
from srlab.errors import InputError
from srlab.methods import Effort, Progress
from srlab.methods.lineup import built_in, warm_up
from srlab.methods.searching import run_search
from srlab.options import convert, unknown
from srlab.problem.layout import WHOLE
from srlab.problem.problem import Problem
from srlab.registry import PROPOSERS
from srlab.results.answer import Answer
from srlab.search.conversions import scheduled
from srlab.search.polish import pare
from srlab.search.proposers import Proposer
from srlab.search.schedule import Plan
from srlab.search.state import Search

if TYPE_CHECKING:
    from srlab.search.islands import Islands

DEFAULT_EVALUATIONS = 100_000  # with no other limit
SWITCHES = "screening", "noise_model", "model", "dimensions", "each_group"  # beside those of the proposers at hand


def solve(problem: Problem, effort: Effort) -> Answer:
    proposers = built_in(problem.data)
    proposers += [(name, partial(_plugin, name, PROPOSERS[name])) for name in PROPOSERS.names()]
    on = dict.fromkeys([*SWITCHES, *(name for name, _ in proposers)], True)
    for name, value in effort.options.items():
        if name not in on:
            raise unknown("config key", name, on)
        on[name] = convert(value, bool, name)
    plan = Plan([make for name, make in proposers if on[name]], on["screening"], on["noise_model"])
    model = ModelProposer(effort.checkpoint) if on["model"] else None
    n_jobs, evaluations = _processes(effort.n_jobs), effort.max_evaluations
    if evaluations or not effort.time_limit:
        effort = replace(effort, max_evaluations=-(-(evaluations or DEFAULT_EVALUATIONS) // n_jobs))
    warm_up()
    found = run_search(partial(_search, plan, model, n_jobs, effort.progress), problem, effort)
    return found.warning(f"the search ran without the model: {model.failure}") if model and model.failure else found


def _search(plan: Plan, model: Proposer | None, n_jobs: int, progress: Progress | None, search: Search) -> None:
    own = replace(plan, proposers=[lambda: model, *plan.proposers]) if model else plan  # only this process asks it
    if search.problem.layout is not WHOLE:
        from srlab.search.plans import plan_for

        own, plan = (plan_for(search.problem, one) for one in (own, plan))
    if n_jobs == 1:
        search.run(partial(_take_turns, own, None, progress))
        return
    from srlab.search.islands import islands

    with islands(search, plan, search.rng.spawn(n_jobs - 1)) as others:
        search.run(partial(_take_turns, own, others, progress))
        if not search.is_exact():
            others.collect(wait=True)
    _pare_front(search)


def _take_turns(plan: Plan, others: "Islands | None", progress: Progress | None, search: Search) -> None:
    shown = None
    for _ in scheduled(search, plan):
        if others:
            others.collect(wait=False)
        if progress and search.best is not shown:
            shown = search.best
            progress(shown.expression, search.data.r_squared(shown.expression(search.X)))
    if not others:
        _pare_front(search)


def _pare_front(search: Search) -> None:
    for member in search.archive.front():
        pare(search, member)


def _plugin(name: str, make: Callable[[], Proposer]) -> Proposer:
    PROPOSERS.register(name)(make)  # a process that was not forked does not know it yet
    if not isinstance(proposer := PROPOSERS.build({"name": name}), Proposer):
        raise InputError(f"the proposer {name!r} must be a subclass of srlab.Proposer")
    return proposer


def _processes(n_jobs: int) -> int:
    """-1 is every core."""
    if multiprocessing.current_process().daemon:  # such as a worker of a multiprocessing.Pool, which may start none
        return 1
    if n_jobs > 0:
        return n_jobs
    from joblib import cpu_count

    return cpu_count()
