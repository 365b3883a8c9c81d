"""Local search: take a promising formula, try its neighbours, and keep the best of them."""

import math
from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.scoring.prior import form_length
from srlab.scoring.simplify import pruned, simpler
from srlab.search.pool import Pool, Scored
from srlab.search.proposers.edits import edited
from srlab.search.proposers.growth import grown
from srlab.search.proposers.library import Library
from srlab.search.templates import fill

MAX_SIZE = 45
MAX_CONSTANTS = 12
INSERTIONS, EDITS, SIMPLIFICATIONS, SURVIVORS = 10, 24, 30, 5
DIGITS_COST = 3.0  # of a constant, until its real precision is known
NEAR_ONE = 0.1


class Archive:
    """Each pick weighs error against size at another rate, so small rough forms live on beside large exact ones."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self.noise = pool, pool.noise
        self.members: list[Scored] = []
        self.known: dict[bytes, float] = {}
        self.table = np.empty((0, 3))  # log of the error, cost of the form, and visits
        self.pending: list[tuple[float, float, float]] = []
        self.visited: dict[float, int] = {}

    def add(self, scored: Scored) -> None:
        form = scored.expression.form
        if (
            len(scored.expression) <= MAX_SIZE
            and scored.length < math.inf
            and scored.rss < 0.999 * self.known.get(form, math.inf)
        ):
            self.known[form] = scored.rss
            self.members.append(scored)
            error = round(math.log(max(scored.rss, self.pool.exact_rss)), 5)
            self.pending.append((error, cost(scored.expression, self.pool.X.shape[1]), self.visited.get(error, 0) / 2))

    def pick(self, evidence: float) -> tuple[Scored, bool]:
        """And whether it is new. Forms with the same error are one function in other words, and share their visits."""
        self.table, self.pending = np.vstack([self.table, *self.pending]), []
        errors, costs, visits = self.table.T
        index = np.argmin(evidence / 2 * errors + costs + visits * (5 + 0.1 * evidence))
        fresh = visits[index] < 1
        visits[errors == errors[index]] += 1
        self.visited[errors[index]] = int(visits[index])
        return self.members[index], bool(fresh)


def cost(expression: Expression, n_columns: int) -> float:
    """A quick guess at all of the description length but the residuals. A constant near 1 or -1 may well be that."""
    digits = sum(abs(abs(value) - 1) > NEAR_ONE for value in expression.constants.tolist())
    return form_length(expression, n_columns) + DIGITS_COST * digits


class LocalSearch:
    def __init__(self, pool: Pool, rng: np.random.Generator) -> None:
        self.pool, self.rng = pool, rng
        self.archive = Archive(pool)

    def steps(self, library: Library, count: int) -> Iterator[None]:
        pool = self.pool
        if self.archive.noise is not pool.noise or len(self.archive.members) > 10_000:
            self.archive = Archive(pool)
        for scored in pool.forms.values():
            self.archive.add(scored)
        for _ in range(count):
            self._step(library)
            yield

    def _step(self, library: Library) -> None:
        pool, rng, n = self.pool, self.rng, len(self.pool.y)
        evidence = math.exp(rng.uniform(math.log(max(3, n / 40)), math.log(max(12, n / 2 if n < 200 else n))))
        member, fresh = self.archive.pick(evidence)
        parent, children = member.expression, []
        if fresh:
            simplified = list(dict.fromkeys(simpler(pool.fit(parent, 0), pool.X)))
            children += [simplified[i] for i in rng.permutation(len(simplified))[:SIMPLIFICATIONS]]
            children.append(_with_exact_exponents(parent))
        elif len(parent) > 3:  # its neighbours have been seen: cut something off, and grow from there
            cuts = list(pruned(parent, pool.X))
            parent = self._try(cuts[rng.integers(len(cuts))])[1]
        children += grown(parent, library, pool, 2 * evidence, INSERTIONS)
        children += edited(parent, pool.X, library.columns, rng, EDITS)

        merits: dict[float, tuple[float, Expression]] = {}  # by error, so that one function survives only once
        for child in dict.fromkeys(children):
            if len(child) <= MAX_SIZE + 8 and child.codes.tolist().count(op.CONSTANT) <= MAX_CONSTANTS:
                rss, child = self._try(child)
                error = round(math.log(rss + pool.exact_rss), 4)
                merit = evidence * error + cost(child, pool.X.shape[1])
                if merit < merits.get(error, (math.inf,))[0]:
                    merits[error] = merit, child
        for _, child in sorted(merits.values(), key=lambda pair: pair[0])[:SURVIVORS]:
            self.archive.add(pool.score(child, iterations=15))

    def _try(self, expression: Expression) -> tuple[float, Expression]:
        """Fits it only far enough to rank it."""
        pool, fitted = self.pool, _scaled(expression)
        pool.budget.evaluations += 1
        root_weights = np.sqrt(pool.noise.weights)
        return levenberg_marquardt(fitted.codes, fitted.values, pool.X.T, pool.y, root_weights, 4, 1e-2), fitted


def _scaled(expression: Expression) -> Expression:
    """A copy with a free factor in front, unless it is a sum or has one."""
    codes = expression.codes
    if codes[0] in (op.ADD, op.SUB, op.CONSTANT) or (codes[0] in (op.MUL, op.DIV) and codes[1] == op.CONSTANT):
        return Expression(codes, expression.values)
    return fill("1.0*u", expression)


def _with_exact_exponents(expression: Expression) -> Expression:
    """While a form is still wrong, its exponents miss the true ones by far more than their standard errors."""
    codes, values = expression.codes.copy(), expression.values.copy()
    for node in np.flatnonzero(codes == op.POW).tolist():
        exponent = node + 1 + len(expression.subtree(node + 1))
        if codes[exponent] == op.CONSTANT and abs(values[exponent]) < 9:
            codes[exponent], values[exponent] = op.NUMBER, round(2 * values[exponent]) / 2
    return Expression(codes, values)
