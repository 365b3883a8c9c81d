"""Fits every known law to the columns that could explain the target by themselves."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.law_fitter import LawFitter
from srlab.laws import Law
from srlab.laws.spellings import Arguments, arguments_in
from srlab.search.proposers import Proposer
from srlab.search.state import Search

ROWS = 100  # on which the starts are tried
SCORED, SHORT = 30, 3  # laws; constants
CONSTANT_COST = 2.0  # nats, for choosing which to score
PREPARATION = 6  # fits that take as long as reading a law and guessing its constants
REVISIT = 8  # rounds, after which new starts are tried
# Against a formula that leaves only noise, and less than this share of the variance, a far longer law has no chance.
SETTLED, MORE_CONSTANTS = 0.01, 2
FAMOUS = 10
SLACK = 0.05  # of the target's variance, for the error of taking a curve as flat between neighbouring rows


class _Fitted(NamedTuple):
    score: float  # a rough one
    rss: float
    law: Law
    values: np.ndarray
    arguments: Arguments


class KnownLaws(Proposer):
    """It has one turn a round, for one column or pair."""

    polished = 3

    def propose(self, search: Search) -> Iterable[Expression]:
        if search.problem.laws is None or not search.first_at_home("known laws", search.round):
            return ()
        spread = search.weights @ (search.y - np.average(search.y, weights=search.weights)) ** 2
        most, visit = max(1, len(search.y) - 2), search.round // REVISIT
        if not (search.misfit or visit) and search.best.rss < SETTLED * spread:
            most = min(most, len(search.best.expression.constants) + MORE_CONSTANTS)
        for columns in _promising(search, search.best.rss + SLACK * spread):
            laws = (law for law in search.problem.laws.with_inputs(len(columns)) if law.n_constants <= most)
            if new := [law for law in laws if search.first_time("known law", law.name, columns, visit)]:
                return _likeliest(search, new, arguments_in(columns, search.data.frame.from_origin))
        return ()


def _likeliest(search: Search, laws: list[Law], ways: list[Arguments]) -> list[Expression]:
    """Each law is tried in every way before the next, so that a short budget sees the famous ones in all."""
    fits = []
    for in_every_way in zip(*(_fits(search, laws, way) for way in ways)):
        fits += [one for one in in_every_way if one.rss < math.inf]
        if search.budget.evaluations + SCORED > search.budget.max_evaluations or search.budget.spent():
            break
        if any(one.rss <= search.scorer.exact_rss for one in in_every_way):
            break
    fits.sort(key=lambda one: one.score)
    # An aligned table has bent to the best formula, so in groups it is no judge of the short laws.
    short = [one for one in fits[SCORED:] if search.data.groups and one.law.n_constants <= SHORT]
    return [one.law.as_searched(one.values, one.arguments) for one in fits[:SCORED] + short]


def _promising(search: Search, error: float) -> list[tuple[int, ...]]:
    """The best formula's columns; all; and each in which a curve could leave less than this error."""
    rough = {column: _roughness(search, column) for column in search.columns}
    alone = [(c,) for c in sorted(rough, key=rough.__getitem__) if rough[c] < error]
    return [search.best.expression.variables, search.columns, *alone[:2]]


def _roughness(search: Search, column: int) -> float:
    """The error that any curve in this column would leave, judged by the differences between neighbours."""
    order = search.X[:, column].argsort()
    y, variances = search.y[order], 1 / search.weights[order]
    return float(np.sum(np.diff(y) ** 2 / (variances[1:] + variances[:-1])))


def _fits(search: Search, laws: list[Law], arguments: Arguments) -> Iterator[_Fitted]:
    """The famous laws come first, and get more starts."""
    n, rng = len(search.y), search.rng
    columns = [argument.variables[0] for argument in arguments]
    rows = np.sort(rng.choice(n, min(n, ROWS), replace=False))
    turns = len(np.unique(search.X[:, columns[0]])) / 2  # a faster wave may be an alias
    whole = part = LawFitter(search.data, arguments, search.weights, rng, turns)
    if n > ROWS:
        part = LawFitter(search.data.on_rows(rows, columns), arguments, search.weights[rows], rng, turns)
    for law in sorted(laws, key=lambda law: -law.fame):
        before = part.descents
        rss, values = part.fit(law, 1 + (law.fame >= FAMOUS), search.scorer.exact_rss)
        search.budget.fitted += part.descents - before + PREPARATION
        if part is not whole:
            rss, values = whole.descend(law, values[None], 3)
        cost = CONSTANT_COST * law.n_constants - math.log(law.fame)
        yield _Fitted(n / 2 * math.log(rss + search.scorer.exact_rss) + cost, rss, law, values, arguments)
