"""Whether the data allow the numbers that a formula takes as exact.

The score alone would not see to that: a constant costs more nats than a miss of three standard errors does.
"""

from collections.abc import Iterable, Iterator

from srlab import tails
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.fitting.simplify import CLOSE_ENOUGH, Unsnapped, freed, unsnapped
from srlab.scoring.scorer import Scorer

LEVEL = 0.95  # of the intervals that the output shows


def exact_numbers(formula: Expression, scorer: Scorer) -> tuple[Unsnapped, ...]:
    data = scorer.problem.data
    return tuple(unsnapped(formula, data.X, data.y, scorer.weights))


def loosened(formula: Expression, scorer: Scorer) -> Expression:
    """With each number free that lies outside its own interval; the same object, if none does.

    Two kinds are left to the score: one that is right to three digits, and the 1 of 1 - exp(-x), which is no estimate.
    """
    reach = tails.reach(LEVEL, len(scorer.weights) - len(formula.constants))
    for number in sorted(_outside(exact_numbers(formula, scorer), reach), key=_errors_off, reverse=True):
        trial = scorer.fit(canonical(freed(formula, number)))
        is_wrong = abs(number.exact) != 1 and abs(number.value - number.exact) > CLOSE_ENOUGH * abs(number.exact)
        is_better = scorer.score(trial, exactly=True) < scorer.score(scorer.fit(formula), exactly=True)
        is_possible = scorer.problem.allows(trial.expression) and scorer.score(trial) < float("inf")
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


def _outside(numbers: Iterable[Unsnapped], reach: float) -> list[Unsnapped]:
    """A miss in the ninth digit is the arithmetic's."""
    return [n for n in numbers if abs(n.value - n.exact) > max(reach * n.stderr, 1e-8 * max(abs(n.exact), 1))]


def _errors_off(number: Unsnapped) -> float:
    return abs(number.value - number.exact) / (number.stderr or 1e-300)
