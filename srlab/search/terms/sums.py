"""Exact sums of several terms, each a product of functions of single columns, from a table with little noise.

Such terms are so alike that any few imitate the rest, and only the last right one shows itself: it leaves nothing. So
the search takes too many, one or two at a time and in double precision, and drops each as soon as others replace it.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.structures import Plain
from srlab.search.catalogue import fill, joined
from srlab.search.state import Search
from srlab.search.terms.factoring import operands
from srlab.search.terms.factors import factors_of
from srlab.search.terms.pieces import CONSTANT_COST, price

ROWS, WORST_ROWS = 112, 16
MOST_TERMS, PARTNERS, PAIRED, TRIED = 10, 4, 300, 12
EVIDENCE, SPREAD = (
    7.0,
    7.0,
)  # nats for a squared error that is e times lower; each attempt takes up to so many times that
ATTEMPTS, STEPS = 8, 10
LOST = 1e-13  # of a term's length: what the others leave of it is rounding
ONE = Expression.number(1)


class Sum(NamedTuple):
    rss: float
    cost: float
    terms: tuple[Expression, ...]  # without their coefficients
    formula: Expression


class Sums:
    def __init__(self, search: Search) -> None:
        self.search, self.columns, rng = search, search.columns, search.rng
        size = rng.integers(10, 30)  # a longer formula may have bent to what it cannot explain
        short = min(
            search.archive.front(), key=lambda one: abs(len(one.expression) - size), default=search.best
        ).expression
        worst = np.argsort(-np.abs(search.y - short(search.X)))[:WORST_ROWS]
        rows = np.union1d(worst, rng.permutation(len(search.y))[:ROWS])
        self.data = search.data.on_rows(rows, self.columns)
        self.roots = self.data.deviations.min() / self.data.deviations
        self.evidence = EVIDENCE
        self.floor = self.data.exact_rss(self.roots**2)
        every = [one for c in self.columns for one in factors_of(c, self.data.X, float(search.X[worst[0], c]))]
        every = [one for one in every if search.problem.allows(one[1])]
        values = np.array([factor(self.data.X) for _, factor in [(None, ONE), *every]])
        sizes = np.abs(values).max(axis=1)
        kept = np.flatnonzero((sizes > 1e-60) & (sizes < 1e60))
        self.families, self.factors = zip(*([(("", ONE), ONE), *every][place] for place in kept), strict=True)
        self.values, self.costs = values[kept] / sizes[kept, None], np.array(list(map(price, self.factors)))
        self.is_fixed = np.array([not len(factor.constants) for factor in self.factors])
        self.variables = list(map(Expression.variable, self.columns))
        self.positive = [x for x in self.variables if x(search.X).min() > 0]
        self.squares = [fill("u*v", *pair) for pair in combinations_with_replacement(self.variables, 2)]
        search.budget.screened += len(every) / 4

    def run(self) -> Iterator[list[Expression]]:
        """Yields after each step, with the sums that are worth a score."""
        rng, best, least = self.search.rng, tuple[Expression, ...](), math.inf
        polynomial = [ONE, *self.variables, *(fill("u**v", x, power) for power in (2, 3) for x in self.variables)]
        for attempt in range(ATTEMPTS):
            if self.search.columns != self.columns:
                return
            self.evidence = EVIDENCE * SPREAD ** rng.random() if attempt else EVIDENCE * SPREAD**0.7
            if attempt % 2:
                start = [term for term in best if rng.random() < (0.5 if attempt % 4 == 1 else 0.8)]
            else:
                share = rng.random() if attempt else 1.0
                start = [term for term in polynomial if rng.random() < share]
            current = self._fitted(start or [ONE])
            for step in range(STEPS):
                if not self.floor < current.rss < math.inf or len(current.terms) > MOST_TERMS + len(self.columns):
                    break
                if not (grown := self._grown(current)).rss < current.rss:
                    break
                current = self._pruned(grown) if step else grown
                yield []
            current = self._pruned(current)
            is_better = (merit := self._merit(current, EVIDENCE)) < least - 1
            best, least = (current.terms, merit) if is_better else (best, least)
            yield [current.formula] * is_better

    def _merit(self, one: Sum, evidence: float = 0.0) -> float:
        return (evidence or self.evidence) * math.log(max(one.rss, self.floor)) + one.cost

    def _unexplained(self, old: Sum, partners: list[Expression]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each partner times each factor, once the sum's own terms are taken out of it.

        These are its direction at right angles to the residuals; its tangent t, by which it leaves 1/(1 + t**2) of the
        squared error; and whether anything but rounding is left of it.
        """
        prediction, slopes = Plain().linearised(old.formula, self.data)
        basis = np.linalg.qr((slopes * self.roots).T)[0]
        residuals = (self.data.y - prediction) * self.roots
        residuals -= basis @ (residuals @ basis)
        residuals /= np.linalg.norm(residuals)
        weights = np.array([partner(self.data.X) for partner in partners]) * self.roots
        weights /= np.abs(weights).max(axis=1, keepdims=True)
        table = (weights[:, None] * self.values).reshape(-1, len(residuals))
        self.search.budget.screened += 3e-5 * table.size + 10
        rounding = LOST**2 * np.einsum("er,er->e", table, table)
        table -= (table @ basis) @ basis.T
        along = table @ residuals
        table -= along[:, None] * residuals
        across = np.sqrt(np.einsum("er,er->e", table, table) + rounding)
        table /= across[:, None]
        return table, np.nan_to_num(along / across), across**2 > 9 * rounding

    def _grown(self, old: Sum) -> Sum:
        """By the best of these: a fixed term, one of each likely family, a pair, or a product of free powers."""
        rng, parts = self.search.rng, (part for term in old.terms for part in operands(term, op.MUL) if len(part) > 1)
        others = list(dict.fromkeys([*self.squares, *parts]))
        partners = [ONE, *self.variables, *(others[place] for place in rng.permutation(len(others))[:PARTNERS])]
        costs = np.add.outer([price(partner) * (partner is not ONE) for partner in partners], self.costs).ravel()
        directions, tangents, is_new = self._unexplained(old, partners)
        gains = self.evidence * np.log1p(tangents**2)
        merits = costs * rng.random() - gains + rng.gumbel(size=len(costs))

        def term(entry: int) -> Expression:
            partner, factor = partners[entry // len(self.factors)], self.factors[entry % len(self.factors)]
            return factor if partner is ONE else partner if factor is ONE else fill("u*v", partner, factor)

        firsts: dict[object, int] = {}
        for entry in np.argsort(merits)[:500].tolist():
            family = self.families[entry % len(self.factors)]
            firsts.setdefault((family, entry // len(self.factors)) if family[0] else None, entry)
        singles = list(firsts.values())[:TRIED]
        choices = [[entry] for entry in singles]
        choices += [[entry, entry % len(self.factors)] for entry in singles if entry >= len(self.factors)][
            :3
        ]  # also alone
        fixed = np.flatnonzero(np.tile(self.is_fixed, len(partners)) & is_new)
        some = fixed[np.argsort((costs - gains)[fixed])[:PAIRED]]
        choices += [some[pair].tolist() for pair in _best_pair(directions[some], tangents[some], costs[some])]
        added = [list(map(term, entries)) for entries in choices]
        added.append([joined(op.MUL, (fill("u**v", x, rng.normal(0.3, 0.6)) for x in self.positive))])
        return min((self._fitted([*old.terms, *new]) for new in added), key=self._merit)

    def _pruned(self, current: Sum) -> Sum:
        """Drops the terms that do not pay, of those that would be missed least."""
        while len(current.terms) > 1 and current.rss < math.inf:
            slopes = Plain().linearised(current.formula, self.data)[1] * self.roots
            places = np.cumsum([0, *(1 + len(term.constants) for term in current.terms[:-1])])
            sizes = np.linalg.norm(slopes, axis=1) + 1e-300
            _, singular, directions = np.linalg.svd(slopes.T / sizes, full_matrices=False)
            variances = np.sum((directions[:, places] / (singular[:, None] + 1e-16)) ** 2, axis=0)
            losses = (current.formula.constants * sizes)[places] ** 2 / variances
            merits = self.evidence * np.log1p(losses / max(current.rss, self.floor)) - list(map(price, current.terms))
            bar = self._merit(current)
            fewer = ([*current.terms[:place], *current.terms[place + 1 :]] for place in np.argsort(merits)[:2])
            if not (better := next((one for one in map(self._fitted, fewer) if self._merit(one) < bar), None)):
                break
            current = better
        return current

    def _fitted(self, terms: list[Expression]) -> Sum:
        self.search.budget.fitted += 1
        self.search.budget.screened += len(terms) / 4
        formula = joined(op.ADD, (fill("1.0*u", term) for term in terms))
        rss, formula = Plain().descend(formula, self.data, self.roots, 25, 1e-4)
        starts = len(terms) + 1 + np.cumsum([0, *(2 + len(term) for term in terms[:-1])])
        terms = [Expression(t.codes, formula.values[at : at + len(t)]) for t, at in zip(terms, starts, strict=True)]
        return Sum(rss, sum(map(price, terms)) + CONSTANT_COST * len(terms), tuple(terms), formula)


def _best_pair(directions: np.ndarray, tangents: np.ndarray, costs: np.ndarray) -> Iterator[list[int]]:
    """Two terms explain all if, at right angles to the residuals, they are parallel."""
    if len(directions) < 2:
        return
    cosines = directions @ directions.T
    gains = (tangents[:, None] - cosines * tangents) ** 2 / (np.abs(1 - cosines**2) + 1e-13) + tangents**2
    merits = np.nan_to_num(costs[:, None] + costs - EVIDENCE * np.log1p(gains))
    yield list(np.unravel_index(merits.argmin(), merits.shape))
