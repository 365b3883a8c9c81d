"""The proposers of the combined solver."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from srlab.problem.dataset import Dataset
from srlab.search.proposers import Proposer, division, evolution, sparse, terms
from srlab.search.proposers.curves import Curves
from srlab.search.proposers.known import KnownLaws
from srlab.search.proposers.local import LocalSearch
from srlab.search.proposers.polynomials import Rational, Regression
from srlab.search.proposers.products import Products
from srlab.search.proposers.pursuit import Pursuit
from srlab.search.schedule import Plan

Switched = list[tuple[str, Callable[[], Proposer]]]  # each with the option that switches it off


def built_in(data: Dataset) -> Switched:
    """In the order of their turns, the cheapest first."""
    sums, each_group, by_units = Switched(), Switched(), Switched()
    if data.groups:
        from srlab.search.proposers.each_group import EachGroup

        each_group = [("each_group", EachGroup)]
    if data.units:
        from srlab.search.proposers.buckingham import ConsistentCurves, ConsistentEdits, ConsistentSums
        from srlab.search.proposers.dimensionless import DimensionlessFactors

        sums = [("dimensions", ConsistentSums)]
        by_units = [("dimensions", make) for make in (DimensionlessFactors, ConsistentCurves, ConsistentEdits)]
    return [
        ("curves", Rational),
        *sums,
        ("pursuit", Pursuit),
        ("products", Products),
        ("pursuit", Regression),
        ("known_laws", KnownLaws),
        *each_group,
        *by_units,
        ("curves", Curves),
        ("terms", terms.Terms),
        ("division", division.Division),
        ("local_search", LocalSearch),
        ("evolution", evolution.Evolution),
    ]


def led_by(first: Callable[[], Proposer], plan: Plan) -> Plan:
    """With a proposer that has the first turn in the search, and in each part of a problem that is divided."""
    others = (partial(division.Division, first) if make is division.Division else make for make in plan.proposers)
    return replace(plan, proposers=[first, *others])


def warm_up() -> None:
    """Compiles their kernels, or loads them from the cache, so that no time limit has to pay for that."""
    for module in (sparse, terms, evolution):
        module.warm_up()
