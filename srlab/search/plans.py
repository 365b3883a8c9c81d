"""The proposers that a template, or the user's own functions, add to a plan."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from srlab.problem.defined import Defined
from srlab.problem.problem import Problem
from srlab.problem.template import Template
from srlab.search.proposers import Proposer
from srlab.search.proposers.backfit import Backfit
from srlab.search.proposers.calls import Calls
from srlab.search.proposers.within import Within
from srlab.search.schedule import Plan


def plan_for(problem: Problem, plan: Plan) -> Plan:
    """Under a template, the plan's own proposers work on one function at a time."""
    template = problem.layout if isinstance(problem.layout, Template) else None
    if isinstance(template.inner if template else problem.layout, Defined):
        plan = replace(plan, proposers=[Calls, *plan.proposers])
    proposers: list[Callable[[], Proposer]] = [partial(Backfit, replace(plan, noise_model=False)), Within]
    return replace(plan, proposers=proposers) if template else plan
