"""Whether the data allow the numbers that a formula takes as exact.

The score alone would not see to that: a constant costs more nats than a miss of three standard errors does.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from srlab import tails
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.simplify import CLOSE_ENOUGH, EXPONENTS, Unsnapped
from srlab.fitting.tied import freed_everywhere
from srlab.problem.conversions import Conversions
from srlab.results.model import LEVEL
from srlab.scoring.scorer import Scorer, is_long

ROUNDS = 5
FLAT = 0.1  # standard errors; a likelihood ratio under this is lost in the tolerance of the fits


def exact_numbers(formula: Expression, scorer: Scorer) -> tuple[Unsnapped, ...]:
    """Frees each exact number and exponent in turn. It skips what the data cannot test, and the 1 of 1 - exp(-x).

    No error is less than the likelihood ratio implies, so only that refutes a number. The curvature alone would
    mislead where a fit stops at the likelihood's edge, such as a probability of 1.
    """
    if is_long(formula):
        return ()
    numbers, problem, rows = [], scorer.problem, len(scorer.weights)

    @cache
    def as_it_is() -> tuple[float, float]:
        """The deviance, at its least on these rows, and the degrees of freedom with one more constant."""
        refitted = fit_likelihood(scorer.fit(formula, 20, 1e-10).expression, problem, scorer.likelihood, ROUNDS)
        return min(map(scorer.deviance, (formula, refitted))), _freedom(formula, scorer) - 1

    terms = {term for node in formula.nodes(op.ADD, op.SUB) for term in (node + 1, formula.second(node))}
    copies, converting = problem.layout.read(formula).copies, Conversions.of(problem.data.units).nodes(formula)
    for node in (node for node in formula.nodes(op.NUMBER, *EXPONENTS) if copies(node)[:1] == [node]):
        code, end = int(formula.codes[node]), node + len(formula.subtree(node))
        if node in converting or (node in terms and abs(formula.values[node]) == 1):
            continue
        if code in EXPONENTS and (formula.subtree(node + 1)(problem.data.X) < 0).any():
            continue
        exact, leaf = EXPONENTS.get(code, float(formula.values[node])), np.sum(formula.codes[:end] == op.CONSTANT)
        trial = scorer.fit(
            start := freed_everywhere(problem.layout, formula, Unsnapped(node, exact, exact, 0.0)), 20, 1e-10
        )
        place = problem.layout.read(start).owners[leaf]
        if np.isfinite(trial.standard_errors()[place]):
            start = min(trial.expression, start, key=scorer.deviance)  # least squares may be impossible
            fitted = fit_likelihood(start, problem, scorer.likelihood, ROUNDS)
            error, deviance = math.sqrt(scorer.covariance(fitted)[place, place]), scorer.deviance(fitted)
            if error < math.inf and deviance < math.inf:
                value, (least, dof) = float(fitted.constants[leaf]), as_it_is()
                implied = abs(value - exact) / max(FLAT, tails.profile_t(least - deviance, rows, dof))
                numbers.append(Unsnapped(node, exact, value, max(error, implied)))
    return tuple(numbers)


def loosened(formula: Expression, scorer: Scorer) -> Expression:
    """With each number free that lies outside its own interval; the same object, if none does.

    Two kinds are left to the score: one that is right to three digits, and a 1, which is seldom an estimate.
    """
    reach, layout = tails.reach(LEVEL, _freedom(formula, scorer)), scorer.problem.layout
    for number in sorted(_outside(exact_numbers(formula, scorer), reach), key=_errors_off, reverse=True):
        trial = scorer.fit_respelled(layout.canonical(freed_everywhere(layout, formula, number)))
        is_wrong = abs(number.exact) != 1 and abs(number.value - number.exact) > CLOSE_ENOUGH * abs(number.exact)
        is_better = scorer.score(trial, exactly=True) < scorer.score(scorer.fit(formula), exactly=True)
        is_possible = scorer.problem.allows(trial.expression) and scorer.score(trial) < math.inf
        if is_possible and (is_wrong or is_better) and trial.expression.form != formula.form:
            return loosened(trial.expression, scorer)
    return formula


def approximations(numbers: Iterable[Unsnapped], reach: float) -> Iterator[str]:
    """A warning for each that stayed exact outside its interval, which spans `reach` standard errors on each side."""
    for number in _outside(numbers, reach):
        exact, miss = to_text(Expression.number(number.exact), []), number.value - number.exact
        yield (
            f"the number taken as {exact} is only an approximation: it lies outside its own interval, "
            f"and the data put it {abs(miss):.2g} {'higher' if miss > 0 else 'lower'}"
        )


def _freedom(formula: Expression, scorer: Scorer) -> float:
    count = scorer.problem.structure.count(formula, scorer.problem.data)
    return math.inf if scorer.noise(formula).is_known else len(scorer.weights) - count


def _outside(numbers: Iterable[Unsnapped], reach: float) -> list[Unsnapped]:
    """A miss in the ninth digit is the arithmetic's."""
    return [n for n in numbers if abs(n.value - n.exact) > max(reach * n.stderr, 1e-8 * max(abs(n.exact), 1))]


def _errors_off(number: Unsnapped) -> float:
    return abs(number.value - number.exact) / (number.stderr or 1e-300)
