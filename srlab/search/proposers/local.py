"""Local search: take a promising formula, try its neighbours, and keep the best of them."""

import math
from collections.abc import Iterable

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.fitting.simplify import pruned, simpler
from srlab.scoring.scorer import Candidate
from srlab.search.catalogue import fill
from srlab.search.proposers import Proposer
from srlab.search.proposers.edits import edited
from srlab.search.proposers.growth import grown
from srlab.search.proposers.library import Library, library_for
from srlab.search.state import Search

MAX_SIZE = 45
MAX_CONSTANTS = 12
INSERTIONS, EDITS, SIMPLIFICATIONS, SURVIVORS = 10, 24, 30, 5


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
        if (
            len(candidate.expression) <= MAX_SIZE
            and candidate.score < math.inf
            and candidate.rss < 0.999 * self.known.get(form, math.inf)
        ):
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
        if not self.population or self.population.scorer is not search.scorer or len(self.population.members) > 10_000:
            self.population = Population(search)
        if search.first_time("population", search.round) or not self.population.members:
            for candidate in search.archive.forms.values():
                self.population.add(candidate)
        self._step(search, self.population, library_for(search))
        return ()

    def _step(self, search: Search, population: Population, library: Library) -> None:
        rng, n = search.rng, len(search.y)
        evidence = math.exp(rng.uniform(math.log(max(3, n / 40)), math.log(max(12, n / 2 if n < 200 else n))))
        member, fresh = population.pick(evidence)
        parent, children = member.expression, []
        if fresh:
            simplified = list(dict.fromkeys(simpler(search.linearised(parent), search.X)))
            children += [simplified[i] for i in rng.permutation(len(simplified))[:SIMPLIFICATIONS]]
            children.append(_with_exact_exponents(parent))
        elif len(parent) > 3:  # its neighbours have been seen: cut something off, and grow from there
            cuts = list(pruned(parent, search.X))
            parent = _tried(search, cuts[rng.integers(len(cuts))])[1]
        children += grown(parent, library, search, 2 * evidence, INSERTIONS)
        children += edited(parent, search.X, library.columns, rng, EDITS)

        merits: dict[float, tuple[float, Expression]] = {}  # by error, so that one function survives only once
        for child in dict.fromkeys(children):
            if len(child) <= MAX_SIZE + 8 and child.codes.tolist().count(op.CONSTANT) <= MAX_CONSTANTS:
                rss, child = _tried(search, child)
                error = round(math.log(rss + search.scorer.exact_rss), 4)
                merit = evidence * error + search.price(child)
                if merit < merits.get(error, (math.inf,))[0]:
                    merits[error] = merit, child
        for _, child in sorted(merits.values(), key=lambda pair: pair[0])[:SURVIVORS]:
            population.add(search.score(child, steps=15))


def _tried(search: Search, expression: Expression) -> tuple[float, Expression]:
    """Fits it only far enough to rank it."""
    search.budget.fitted += 1
    fitted, table = _scaled(expression), (search.X.T, search.y, search.scorer.root_weights)
    constants = search.problem.structure.constants(fitted)
    return levenberg_marquardt(fitted.codes, fitted.values, *constants, *table, 4, 1e-2), fitted


def _scaled(expression: Expression) -> Expression:
    """A copy with a free factor in front, unless it is a sum or has one."""
    codes = expression.codes
    if codes[0] in (op.ADD, op.SUB, op.CONSTANT) or (codes[0] in (op.MUL, op.DIV) and codes[1] == op.CONSTANT):
        return Expression(codes, expression.values.copy())
    return fill("1.0*u", expression)


def _with_exact_exponents(expression: Expression) -> Expression:
    """While a form is still wrong, its exponents miss the true ones by far more than their standard errors."""
    codes, values = expression.codes.copy(), expression.values.copy()
    for node in np.flatnonzero(codes == op.POW).tolist():
        exponent = node + 1 + len(expression.subtree(node + 1))
        if codes[exponent] == op.CONSTANT and abs(values[exponent]) < 9:
            codes[exponent], values[exponent] = op.NUMBER, round(2 * values[exponent]) / 2
    return Expression(codes, values)
