"""Tries the user's own functions: of columns, scaled columns, subtrees and constants, alone or in a good formula."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import cast

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Definition
from srlab.expr.patterns import spliced
from srlab.fitting.guesses import Guesses
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.fitting.tied import Tied
from srlab.problem.defined import Defined
from srlab.search.catalogue import fill
from srlab.search.proposers import Proposer
from srlab.search.state import Search

FORMS, STARTS, STEPS, SCORED = 16, 40, 10, 4
COST = 6  # in fits, of one form with all its starts
MAX_PARENT = 60  # nodes
# u and v are columns, and w and p new constants. The plainer ones come more often.
_ARGUMENTS = (*["u"] * 5, *["w*u"] * 4, "w*(u - p)", "w*(u - p)", "u - p", "w/u", "u*v", "u/v", "w*u*v", "w*u/v")
# u is the call, and v a formula so far.
_ALONE, _BESIDE = ("w*u", "w*u + p"), ("w*u*v", "w*u*v", "v + w*u", "v + w*u", "v*(w*u + p)")


class Calls(Proposer):
    """First each function of each column in the plainest ways, and then at random."""

    coarse = True

    def share(self, search: Search) -> float:
        return 0.6

    def propose(self, search: Search) -> Iterable[Expression]:
        rng, functions = search.rng, cast(Defined, search.problem.layout).functions
        new = rng.uniform(1, 2, 64).tolist()  # they mark the new constants, and keep them apart
        rests = {column: _without(column, search.best.expression, search) for column in search.columns}
        tasks = product(functions, search.columns)
        if task := next((one for one in tasks if search.first_time("calls", *one, rests[one[1]].variables)), None):
            forms = list(_plainest(*task, rests[task[1]], new))
        else:
            parents = [one for one in search.archive.leaders(3) if one.variables and len(one) <= MAX_PARENT]
            picks = (
                parents[rng.integers(len(parents)) * (rng.random() < 0.5)] if parents else None for _ in range(FORMS)
            )
            forms = [_with_call(search, functions[rng.integers(len(functions))], parent, new) for parent in picks]
        tried = (_from_many_starts(search, form, new) for form in forms if not search.budget.spent())
        return search.shortlist(tried, len(search.y) / 2, SCORED)


def _without(column: int, formula: Expression, search: Search) -> Expression:
    """With that column at a typical value."""
    return search.problem.layout.canonical(
        spliced(formula, {column: Expression.constant(np.median(search.X[:, column]))})
    )


def _plainest(own: Definition, column: int, rest: Expression, new: list[float]) -> Iterator[Expression]:
    u, constants = Expression.variable(column), dict(enumerate(map(Expression.constant, new[4:])))
    settings, v = (dict.fromkeys(_BESIDE), rest) if rest.variables else ((*_ALONE, "w*u + p*v + 1.0"), u)
    for main, argument in dict.fromkeys([*product([0], _ARGUMENTS[:-4]), *product(range(own.arity), ["u"])]):
        call = spliced(own.body, constants | {main: fill(argument, u, u, *new[:2])})
        yield from (fill(setting, call, v, *new[2:4]) for setting in settings)


def _with_call(search: Search, own: Definition, parent: Expression | None, new: list[float]) -> Expression:
    rng, marks = search.rng, iter(new)

    def drawn(shapes: tuple[str, ...], u: Expression, v: Expression) -> Expression:
        return fill(shapes[rng.integers(len(shapes))], u, v, next(marks, 1.0), next(marks, 1.0))

    def column() -> Expression:
        return Expression.variable(search.columns[rng.integers(len(search.columns))])

    def call(inside: Expression) -> Expression:
        """Of that, and otherwise mostly of constants. A function's main argument is usually its first."""
        main, arguments = int(rng.integers(own.arity)) * (rng.random() < 0.4), {}
        for place in range(own.arity):
            if place == main or rng.random() < 0.2 * (len(search.columns) > 1):
                u, v = inside if place == main else column(), column()
                arguments[place] = drawn(_ARGUMENTS[: -4 if u == v else None], u, v)
            else:
                arguments[place] = Expression.constant(next(marks, 1.0))
        return spliced(own.body, arguments)

    kind, u = rng.random(), column()
    if parent is None or kind < 0.3 / len(search.columns):
        return drawn(_ALONE, call(u), u)
    if kind < 0.5:  # in the place of all that the formula has of this column
        rest = _without(u.variables[0], parent, search)
        return drawn(_BESIDE if rest.variables else _ALONE, call(u), rest)
    if kind < 0.7:
        return drawn(_BESIDE, call(u), parent)
    node = int(rng.choice([node for node in range(len(parent)) if parent.subtree(node).variables]))
    old = parent.subtree(node)
    inside = old if kind < 0.8 else old.subtree(int(rng.choice(np.flatnonzero(op.is_column(old.codes)))))
    return parent.replace(node, drawn(_ALONE[:1], call(inside), u))


def _from_many_starts(search: Search, formula: Expression, new: list[float]) -> tuple[float, Expression]:
    """The new constants are drawn as for a formula that the user gives, and mostly positive."""
    search.budget.fitted += COST
    if not (given := Tied(search.problem.layout, search.X.shape[1]).given(formula)) or not len(given.start):
        return math.inf, formula
    values, (nodes, owners) = given.named(formula, search.data)[1], given.form.leaves
    draws = Guesses(given.form, search.data, search.rng).draw(STARTS)
    draws[: STARTS // 2] = np.abs(draws[: STARTS // 2])
    starts = np.tile(formula.values, (STARTS, 1))
    starts[:, nodes] = np.where(np.isin(values, new), draws, values)[:, owners]
    table = search.X.T, search.y, search.scorer.root_weights
    rss = levenberg_marquardt(formula.codes, starts, given.owners, given.bounds, *table, STEPS, 1e-3)
    return rss, Expression(formula.codes, starts[0])
