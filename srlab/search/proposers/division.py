"""Dividing the problem, where the other proposers leave a misfit."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.tied import Tied
from srlab.search.catalogue import fill
from srlab.search.columns import MAX_SEARCHED
from srlab.search.division import atoms, frames
from srlab.search.division.implicit import Kind, attempt
from srlab.search.division.phases import phase
from srlab.search.division.smaller import divided
from srlab.search.polish import polish
from srlab.search.proposers import Proposer
from srlab.search.proposers.curves import Curves
from srlab.search.proposers.local import LocalSearch
from srlab.search.proposers.polynomials import Rational
from srlab.search.proposers.products import Products
from srlab.search.proposers.pursuit import Pursuit
from srlab.search.schedule import Plan
from srlab.search.state import Search

# The rough odds of each kind of relation, family of atoms, and frame.
KINDS = {
    Kind(1, 1): 9,
    Kind(1, 2): 6.5,
    Kind(2, 1): 5,
    Kind(1, 1, frames.logarithm): 3.5,
    Kind(1, 2, frames.exponential): 3,
    Kind(2, 2): 1.6,
    Kind(3, 1): 1.5,
    Kind(4, 1): 1,
}
FAMILIES = {"": 6.5, "angle": 7, "atom": 3.5, "bracket": 3.3, "paired_atom": 2.5, "nested_atom": 2.5}
FRAMES = {frames.whole: 1.0, frames.peeled: 0.55, frames.within: 0.3}
SIZES = 66, 96, 48  # monomials
MAX_LISTED = 160
MIN_ROWS = 60
NEARLY_EXACT = 1 - 1e-6  # R2
HEAD_START = 400  # evaluations, for the relations, before a surrogate is fitted
FAVOUR = 2  # times their work goes to a smaller problem, once there is one
SHARE, ROUGH_SHARE = 12.0, 0.05
TIRING = 10_000  # evaluations, after which its share is a half


class Division(Proposer):
    """The relations and the smaller problems take turns, by the work that each has had.

    The `guests` are further proposers for the smaller problems.
    """

    polished = 0

    def __init__(self, *guests: Callable[[], Proposer]) -> None:
        self.guests = guests
        self.spent: dict[Iterator[list[Expression]], float] = {}
        self.total, self.next_scan = 0.0, 1
        self.waves: list[Expression] = []  # of the last phase that was found

    def share(self, search: Search) -> float:
        """Most of its work pays only on exact values in several columns, and then all at once, so it earns nothing."""
        full = min(SHARE, len(search.columns) ** 2 / 2) if _may_be_exact(search) else ROUGH_SHARE
        return full * min(1, (search.round or 3) / 3) / (1 + self.total / TIRING) if _is_open(search) else 0.0

    def propose(self, search: Search) -> Iterable[Expression]:
        if len(search.y) < MIN_ROWS or search.is_exact():
            return ()
        columns = _columns(search)
        if search.round >= self.next_scan and len(columns) > 1 and _may_be_exact(search):
            self.next_scan = 3 * search.round + 1  # whatever the misfit, since a wave can pass for noise
            found = self._wave(search, columns)
        else:
            found = self._step(search, columns) if _is_open(search) else []
        for candidate in search.score_all(found):  # only one with few constants may be a law with a spare part
            if candidate is search.best and len(candidate.expression.constants) <= atoms.FEW_CONSTANTS:
                polish(search, candidate)
        return ()

    def _step(self, search: Search, columns: tuple[int, ...]) -> list[Expression]:
        self.spent = self.spent or {_relations(search, self.waves): 0.0}
        if len(self.spent) == 1 < len(columns) and search.first_at_home("surrogate", columns):
            plan = Plan([*self.guests, Rational, Pursuit, Products, Curves, LocalSearch])
            smaller = divided(search, columns, plan, partial(Inner, *self.guests))
            self.spent[smaller] = min(self.spent.values()) + HEAD_START * self.first_round
        line, before = min(self.spent, key=self.spent.__getitem__), search.budget.evaluations
        search.budget.screened += 1
        found = next(line, None)
        self.total += (work := search.budget.evaluations - before)
        self.spent[line] += work if line is next(iter(self.spent)) else work / FAVOUR
        if found is None:
            del self.spent[line]
        return found or []

    def _wave(self, search: Search, columns: tuple[int, ...]) -> list[Expression]:
        """In what a good formula leaves, or in what a power law leaves of the target's size."""
        rest = atoms.short_leaders(search, 1)[0]
        logs = np.log(np.abs(np.column_stack([search.X[:, columns], np.full(len(search.y), 2), search.y])) + 1e-300)
        sizes = logs[:, -1] - logs[:, :-1] @ np.linalg.lstsq(logs[:, :-1], logs[:, -1], rcond=1e-10)[0]
        if (angle := phase(search, search.y - rest(search.X), sizes, columns)) is None:
            return []
        self.waves[:] = fill("sin(u)", angle), fill("cos(u)", angle)
        return [fill("u + 1.0*v + 1.0*w", rest, *self.waves)]


class Inner(Division):
    """In a smaller problem it goes first: the relations are far easier there, and it may divide again."""

    first_round = 0


def _may_be_exact(search: Search) -> bool:
    """The values that a template wants of one function hold the errors of the others."""
    return search.hopes_for_exact() and not isinstance(search.problem.structure, Tied)


def _is_open(search: Search) -> bool:
    """What a nearly exact formula leaves may pass for noise, since it sits on a few rows."""
    return search.misfit or search.data.r_squared(search.best.expression(search.X)) > NEARLY_EXACT


def _columns(search: Search) -> tuple[int, ...]:
    """All, if they are few: an exact relation needs even those that no test of the residuals shows."""
    if len(varying := np.flatnonzero(search.data.frame.widths)) < MAX_SEARCHED:
        return tuple(varying[np.ptp(search.X[:, varying], axis=0) > 0].tolist())
    return search.columns[:MAX_SEARCHED]


def _relations(search: Search, waves: list[Expression]) -> Iterator[list[Expression]]:
    """Each way gets attempts by its odds, and larger ones as they fail. Other islands go in orders of their own."""
    tries: Counter[tuple] = Counter()
    taste = defaultdict[tuple, float](lambda: 1.0 if search.budget.is_home else search.rng.lognormal(0, 2))
    while True:
        aims = {make: aim for make in FRAMES if (aim := make(search))}
        families = FAMILIES if len(_columns(search)) > 1 else [""]  # functions of a sole column are for the curves
        odds = {(k, f, make): KINDS[k] * FAMILIES[f] * FRAMES[make] for k, f, make in product(KINDS, families, aims)}
        way = kind, family, make = max(odds, key=lambda way: taste[way] * odds[way] / (1 + tries[way]) ** 2)
        columns = _columns(search) if tries[way] % 3 < 2 else search.columns[:MAX_SEARCHED]
        listed = atoms.listed(family, columns) if family else []
        functions = [listed[index] for index in np.sort(search.rng.permutation(len(listed))[:MAX_LISTED])]
        functions += [*waves, *atoms.borrowed(search)] if family or tries[way] % 2 else []
        search.budget.screened += 10
        if kind.through is frames.logarithm:  # for the factors that stand before an exponential
            functions += [fill("log(abs(u))", Expression.variable(column)) for column in columns]
        if aim := kind.through(aims[make]):
            size = SIZES[tries[way] % len(SIZES)] * min(3, len(columns)) // 3  # in few columns, many imitate any law
            yield from attempt(search, aim, kind, columns, functions, size)
        tries[way] += 1
        yield []
