"""Local search: take a promising formula, try its neighbours, and keep the best of them."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.simplify import pruned, simpler
from srlab.fitting.tied import in_parts
from srlab.scoring.scorer import Candidate
from srlab.search.catalogue import fill, shapes
from srlab.search.proposers import Proposer
from srlab.search.proposers.growth import grown
from srlab.search.proposers.library import Library, library_for
from srlab.search.state import Search

MAX_SIZE = 45
MAX_CONSTANTS = 12
KEPT = 3000  # of the archive's best forms, in a long search
INSERTIONS, EDITS, SIMPLIFICATIONS, SURVIVORS = 10, 24, 30, 5
# u is the subtree, v a rate that makes v*u of order one, and w = 1/v. Most start close to u itself.
WRAPS = (*shapes("edit"), *shapes("wrap"), *shapes("scaled", "w*{}", "v*u"), *shapes("factor", "u*{}", "v*u"))
_OF_POSITIVE = shapes("positive", "w*{}", "v*u")
_UNARY = [code for code, one in enumerate(op.OPERATORS) if one.arity == 1 and code not in (op.NEG, op.COT, op.ACOT)]
_BINARY = [op.ADD, op.SUB, op.MUL, op.DIV] * 4  # and now and then a function, such as max
_BINARY += [code for code in op.OPCODES.values() if op.arity(code) == 2 and op.is_function(code)]


class Population:
    """Each pick weighs error against size at another rate, so small rough forms live on beside large exact ones."""

    def __init__(self, search: Search) -> None:
        self.search, self.scorer = search, search.scorer
        self.members: list[Candidate] = []
        self.known: dict[bytes, float] = {}
        self.table = np.empty((0, 3))  # log of the error, cost of the form, and visits
        self.pending: list[tuple[float, float, float]] = []
        self.visited: dict[float, int] = {}

    def add(self, candidate: Candidate) -> None:
        form = candidate.expression.form
        is_new = candidate.rss < 0.999 * self.known.get(form, math.inf)
        parts = self.search.problem.layout.read(candidate.expression).parts if is_new else ()
        if is_new and sum(map(len, parts)) <= MAX_SIZE and candidate.score < math.inf:
            self.known[form] = candidate.rss
            self.members.append(candidate)
            error = round(math.log(max(candidate.rss, self.scorer.exact_rss)), 5)
            self.pending.append((error, self.search.price(candidate.expression), self.visited.get(error, 0) / 2))

    def pick(self, evidence: float) -> tuple[Candidate, bool]:
        """And whether it is new. Forms with the same error are one function in other words, and share their visits."""
        self.table, self.pending = np.vstack([self.table, *self.pending]), []
        errors, costs, visits = self.table.T
        index = np.argmin(evidence / 2 * errors + costs + visits * (5 + 0.1 * evidence))
        fresh = visits[index] < 1
        visits[errors == errors[index]] += 1
        self.visited[errors[index]] = int(visits[index])
        return self.members[index], bool(fresh)


class LocalSearch(Proposer):
    coarse = True

    def __init__(self) -> None:
        self.population: Population | None = None

    def share(self, search: Search) -> float:
        return 0.55

    def propose(self, search: Search) -> Iterable[Expression]:
        if (
            not self.population
            or self.population.scorer is not search.scorer
            or len(self.population.members) > 3 * KEPT
        ):
            self.population = Population(search)
        if search.first_time(type(self), search.round) or not self.population.members:
            every = search.archive.forms.values()
            for candidate in (
                every if len(every) <= KEPT else [*search.archive.ranked()[:KEPT], *search.archive.front()]
            ):
                if self.admits(candidate.expression, search):
                    self.population.add(candidate)
        for child in self._survivors(search, self.population) if self.population.members else ():
            self.population.add(search.score(child, steps=15))
        return ()

    def admits(self, formula: Expression, search: Search) -> bool:
        return True

    def library(self, part: Expression | None, search: Search) -> Library:
        """Of what may be added to this part; or with none, of what may be a factor."""
        return library_for(search)

    def edits(self, parent: Expression, search: Search) -> list[Expression]:
        return random_edits(parent, search)

    def _survivors(self, search: Search, population: Population) -> list[Expression]:
        rng, evidence, admits = search.rng, drawn_evidence(search), partial(self.admits, search=search)
        member, fresh = population.pick(evidence)
        parent, children = member.expression, []
        if fresh:
            children += some_simpler(parent, search)
        elif len(parent) > 3:  # its neighbours have been seen: cut something off, and grow from there
            cuts = list(filter(admits, pruned(parent, search.X))) or [parent]
            parent = _tried(search, cuts[rng.integers(len(cuts))])[1]
        children += grown(parent, partial(self.library, search=search), search, 2 * evidence, INSERTIONS)
        children += self.edits(parent, search)
        small = (c for c in dict.fromkeys(children) if len(c) <= MAX_SIZE + 8 and len(c.constants) <= MAX_CONSTANTS)
        return search.shortlist((_tried(search, child) for child in filter(admits, small)), evidence, SURVIVORS)


def drawn_evidence(search: Search) -> float:
    n = len(search.y)
    return math.exp(search.rng.uniform(math.log(max(3, n / 40)), math.log(max(12, n / 2 if n < 200 else n))))


def some_simpler(parent: Expression, search: Search) -> list[Expression]:
    every = list(dict.fromkeys(in_parts(search.problem.layout, simpler, search.linearised(parent), search.X)))
    return [*(every[i] for i in search.rng.permutation(len(every))[:SIMPLIFICATIONS]), with_exact_exponents(parent)]


def random_edits(parent: Expression, search: Search, edit: Callable[..., Expression] | None = None) -> list[Expression]:
    nodes = search.rng.integers(len(parent), size=EDITS) * (search.rng.random(EDITS) > 0.1)
    return [parent.replace(node, (edit or edited)(parent, parent.subtree(node), search)) for node in nodes]


def with_factor(formula: Expression) -> Expression:
    """With a free one in front, unless it is a sum or has one."""
    first = formula.codes[0]
    if first in (op.ADD, op.SUB, op.CONSTANT) or (first in (op.MUL, op.DIV) and formula.codes[1] == op.CONSTANT):
        return formula
    return fill("1.0*u", formula)


def _tried(search: Search, formula: Expression) -> tuple[float, Expression]:
    """Fits it only far enough to rank it."""
    search.budget.fitted += 1
    formula = with_factor(formula)
    return search.problem.structure.descend(formula, search.problem.data, search.scorer.root_weights, 4, 1e-2)


def with_exact_exponents(expression: Expression) -> Expression:
    """While a form is still wrong, its exponents miss the true ones by far more than their standard errors."""
    codes, values = expression.codes.copy(), expression.values.copy()
    for node in expression.nodes(op.POW):
        exponent = expression.second(node)
        if codes[exponent] == op.CONSTANT and abs(values[exponent]) < 9:
            codes[exponent], values[exponent] = op.NUMBER, round(2 * values[exponent]) / 2
    return Expression(codes, values)


def edited(parent: Expression, old: Expression, search: Search) -> Expression:
    """A small random change to a subtree, of a kind that no insertion from the library makes."""
    rng, columns, code = search.rng, search.columns, int(old.codes[0])
    kind, pick = rng.random(2).tolist()
    if code in (op.CONSTANT, op.NUMBER):
        value = float(old.values[0])
        return Expression.constant(value if code == op.NUMBER else value * rng.choice([-1, 1]) * rng.lognormal(0, 1))
    if kind < 0.2:
        if op.is_column(code):
            return Expression.variable(columns[int(pick * len(columns))])
        kin = _UNARY if op.arity(code) == 1 else _BINARY
        return Expression([kin[int(pick * len(kin))], *old.codes[1:]], old.values)
    if kind < 0.35:  # laws often use one group twice
        twin = parent.subtree(int(pick * len(parent)))
        return fill(("u*v", "u/v", "v", "u + 0.01*v")[rng.integers(4)], old, twin)
    sizes = np.abs(values := old(search.X))
    size = sizes.max() / 0.9 if kind < 0.7 else np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] / rng.lognormal()
    rate = (1 if rng.random() < 0.5 else -1) / (size or 1.0)
    template = WRAPS[int(pick * len(WRAPS))]
    if template in _OF_POSITIVE:
        rate = abs(rate) * (1 if values[0] >= 0 else -1)
    return fill(template, old, float(rate), float(1 / rate))
