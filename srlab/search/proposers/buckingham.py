"""Searches among the formulas whose units fit: a monomial of the target's dimension times functions of groups.

They are a small part of all formulas, so the same work goes much further there. The general proposers go on beside
these, since a law may have constants with dimensions, and a unit may be wrong.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from srlab.expr.expression import Expression
from srlab.problem.dimensions import ALIKE, dimensions_of
from srlab.search.catalogue import fill, power_product
from srlab.search.proposers import Proposer
from srlab.search.proposers.by_dimension import Libraries
from srlab.search.proposers.curves import RIVALS, Curves
from srlab.search.proposers.library import Library, serves
from srlab.search.proposers.local import LocalSearch, edited, random_edits
from srlab.search.proposers.products import MAX_COLUMNS
from srlab.search.proposers.pursuit import TRANSFORMS, common_factors, factors, sums
from srlab.search.proposers.views import View, beside, views
from srlab.search.state import Search

DOUBTED = 0.4  # of their shares, while the best formula needs a constant with a dimension
LEADING, ARGUMENTS = 2, 16  # monomials of each kind that may lead the law, and groups that its curve may be in
NEARNESS = 5.0  # nats for a monomial's error that is e times lower; few, since it is not yet the law
FULL_TURNS = 2


def libraries_for(search: Search) -> Libraries:
    assert search.data.units
    if not serves("by dimension", search):
        search.shared["by dimension"] = Libraries(search, dimensions_of(search.data.units))
    return search.shared["by dimension"]


def promise(search: Search) -> float:
    """None where units leave no choice, or every choice."""
    dimensions, columns = search.data.units and dimensions_of(search.data.units), search.columns
    if not (dimensions and len(columns) <= MAX_COLUMNS and 0 < dimensions.rank(columns) < len(columns)):
        return 0.0
    return DOUBTED if dimensions.analyse(search.best.expression).dimensioned else 1.0


def fits(formula: Expression, search: Search) -> bool:
    """If the columns cannot make the target's dimension, it may have one constant for that."""
    dimensions = libraries_for(search).dimensions
    return not dimensions.analyse(formula, _goal(search)).dimensioned


def fitting_leaders(search: Search, count: int) -> list[Expression]:
    return list(islice((one.expression for one in search.archive.ranked() if fits(one.expression, search)), count))


def _goal(search: Search) -> float:
    libraries = libraries_for(search)
    return target if libraries.simplest(target := libraries.dimensions.target) else math.nan


def leading_monomials(search: Search) -> list[Expression]:
    """The monomials of the target's dimension that come nearest to it, and the simplest."""
    libraries = libraries_for(search)
    if math.isnan(goal := _goal(search)):
        return common_factors(search, search.columns)[1:]
    library, weighted = libraries.terms(goal), search.weights * search.y
    plain = np.flatnonzero(library.is_product)
    explained = (library.values[plain] @ weighted) ** 2 / (library.squares[plain] @ search.weights)
    errors = np.maximum(1 - explained / (weighted @ search.y), 1e-6)
    nearest = plain[np.argsort(NEARNESS * np.log(errors) + library.costs[plain])]
    return [library[index] for index in dict.fromkeys([*nearest[:LEADING], *plain[:LEADING]])]


class ConsistentSums(Proposer):
    """Sums of terms that have the right dimension. In full for the first sets of columns; then a factor a turn."""

    first_round, coarse = 0, True

    def __init__(self) -> None:
        self.visits: Counter[Expression] = Counter()
        self.full_turns = 0

    def share(self, search: Search) -> float:
        return 0.3 * promise(search)

    def propose(self, search: Search) -> Iterator[Expression]:
        if not search.data.units:
            return
        dimensions = dimensions_of(search.data.units)
        if search.first_time("monomial", search.columns) and dimensions.reach_target(search.columns):
            yield fill("1.0*u", power_product(dimensions.target_powers(search.columns)))
        if not (search.round and promise(search)):
            return
        rng, leading, every = search.rng, leading_monomials(search), range(len(TRANSFORMS))
        common = [*common_factors(search, search.columns), *leading]
        if is_new := search.first_time("consistent sums", libraries_for(search).columns):
            yield from (fill("1.0*u", monomial) for monomial in leading)
        if is_new and self.full_turns < FULL_TURNS:
            self.full_turns += 1
            yield from factors(search, libraries_for(search).of(0.0))
            for factor in dict.fromkeys(common[: len(common) - len(leading) + 1]):
                yield from self._sums(search, factor, 1.0, search.y, every)
        else:
            factor, guide = min(dict.fromkeys(common), key=self.visits.__getitem__), search.best.expression(search.X)
            share = 10 ** -rng.random() if self.visits[factor] else 1.0
            self.visits[factor] += 1
            yield from self._sums(
                search, factor, share, guide, every if factor not in leading else rng.choice(every, 2)
            )

    @staticmethod
    def _sums(
        search: Search, factor: Expression, share: float, guide: np.ndarray, transforms: Iterable[int]
    ) -> Iterator[Expression]:
        libraries = libraries_for(search)
        rest = float(np.nan_to_num(_goal(search) - libraries.dimension(factor)))
        for index in transforms:
            if abs(rest) < ALIKE or TRANSFORMS[index].power:
                library = libraries.terms(rest * TRANSFORMS[index].power)
                yield from sums(search, library, factor, share, guide, [index])


class ConsistentCurves(Curves):
    """Curves in one group."""

    without = "mwt"  # a group has its own origin, and a second rate is rare

    def share(self, search: Search) -> float:
        return 0.3 * promise(search)

    def propose(self, search: Search) -> Iterable[Expression]:
        return super().propose(search) if promise(search) else ()

    def starts(self, search: Search) -> list[Expression]:
        leaders = fitting_leaders(search, RIVALS)
        return [
            *leaders[:1],
            *(leaders[i] for i in search.rng.permutation(len(leaders))[:1]),
            *leading_monomials(search),
        ]

    def views(self, formula: Expression, search: Search) -> Iterator[View]:
        libraries = libraries_for(search)
        for group in [group for group in libraries.groups if group[0][1] > 0][:ARGUMENTS]:
            yield next(beside(formula, power_product(group)))
        for view in views(formula, search, ()):
            if not libraries.dimension(view.argument) and fits(view.filled(Expression.number(1)), search):
                yield view


class ConsistentEdits(LocalSearch):
    """Local search in which every step keeps the units right."""

    def share(self, search: Search) -> float:
        return 0.9 * promise(search)

    def propose(self, search: Search) -> Iterable[Expression]:
        return super().propose(search) if promise(search) else ()

    def admits(self, formula: Expression, search: Search) -> bool:
        return fits(formula, search)

    def library(self, part: Expression | None, search: Search) -> Library:
        libraries = libraries_for(search)
        return libraries.of(0.0 if part is None else libraries.dimension(part))

    def edits(self, parent: Expression, search: Search) -> list[Expression]:
        return random_edits(parent, search, _edited_as_group)


def _edited_as_group(parent: Expression, old: Expression, search: Search) -> Expression:
    """A part that has a dimension gives way to a monomial of it, or is edited over one, which then multiplies it."""
    libraries, rng = libraries_for(search), search.rng
    if not (dimension := libraries.dimension(old)) or not (alike := libraries.simplest(dimension)):
        return edited(parent, old, search)
    monomial = power_product([*alike][min(rng.geometric(0.25), len(alike)) - 1])
    return monomial if rng.random() < 0.4 else fill("u*v", monomial, edited(parent, fill("u/v", old, monomial), search))
