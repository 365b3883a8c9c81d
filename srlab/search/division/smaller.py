"""Smaller problems, each with a search of its own: the law in fewer arguments, or its terms or factors one by one."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.patterns import table_of
from srlab.search.division.atoms import FEW_CONSTANTS, rounded
from srlab.search.division.surrogate import Surrogate
from srlab.search.division.symmetry import separate, substitution
from srlab.search.inner import plain_search
from srlab.search.proposers import Proposer
from srlab.search.schedule import Plan, Schedule
from srlab.search.state import Search

PROBED_ROWS, PART_ROWS = 150, 250
ROUGH = 0.1  # of the target's spread: a surrogate that misses by more shows nothing
ROUNDS, PART_ROUNDS = 6, 2

Steps = Generator[list[Expression], None, Expression]


def divided(
    search: Search, columns: Sequence[int], plan: Plan, again: Callable[[], Proposer]
) -> Iterator[list[Expression]]:
    """Yields after each step, with the formulas that it has led to. `again` joins the plan where a table is exact."""
    law = Surrogate(search, columns)
    with suppress(np.linalg.LinAlgError):  # columns past all doubles
        yield from ([] for _ in law.learn())
    if len(law.misses) < len(law.rows) or not np.median(law.misses) < ROUGH:
        return
    X = search.X[law.rows[:PROBED_ROWS]]
    exact = Plan([again, *plan.proposers]) if search.problem.data.looks_computed else plan
    if found := substitution(law, X, columns):
        yield from _completed(search, op.MUL, found.factor, found.arguments, exact)
    for code in op.MUL, op.ADD:
        *blocks, last = separate(law, X, columns, code)
        if blocks and not found:
            known = Expression.number(code == op.MUL)
            for block in blocks:
                known = Expression.apply(code, known, rounded((yield from _part(search, law, block, plan))))
            yield from _completed(search, code, known, list(map(Expression.variable, last)), exact)


def _part(search: Search, law: Surrogate, block: list[int], plan: Plan) -> Steps:
    """The surrogate along these columns, with the others held. Noise of its own size keeps its errors from a fit."""
    rows = law.rows[np.argsort(law.misses)[:PART_ROWS]]
    X = np.tile(search.X[rows[0]], (len(rows), 1))
    X[:, block] = search.X[rows][:, block]
    values = law(X)
    noise = 2 * law.scale * np.median(law.misses) * (np.abs(values) if law.sign else np.ones(len(rows)))
    inner = plain_search(search, X[:, block], search.rng.normal(values, noise), noise**-2.0)
    yield from ([] for _ in _run(inner, plan, PART_ROUNDS))
    return inner.best.expression.substitute(list(map(Expression.variable, block)))


def _completed(
    search: Search, code: int, known: Expression, arguments: list[Expression], plan: Plan
) -> Iterator[list[Expression]]:
    """The rest of a sum or product, from the table itself, where it is as exact as what is known."""
    X, values = table_of(arguments, search.X), known(search.X)
    y, slopes = (search.y / values, values) if code == op.MUL else (search.y - values, 1.0)
    weights = search.weights * slopes**2  # capped, or a few rows would be all that counts
    rows = (np.abs(X) < 1e100).all(axis=1) & (np.abs(y) < 1e100) & (weights > 0) & (weights < np.inf)
    if rows.mean() > 0.5:
        inner = plain_search(search, X[rows], y[rows], np.minimum(weights[rows], np.median(weights[rows])))
        shown = inner.best
        for _ in _run(inner, plan, ROUNDS):
            found = [] if inner.best is shown else [(shown := inner.best).expression.substitute(arguments)]
            yield [
                Expression.apply(code, known, rest)
                for rest in found
                if len(rest.constants) <= FEW_CONSTANTS or inner.is_exact()
            ]


def _run(inner: Search, plan: Plan, rounds: int) -> Iterator[None]:
    for _ in Schedule(inner, replace(plan, noise_model=False)).run():
        yield
        if inner.round > rounds:
            break
