"""Free constants that may be exact numbers, and exact numbers set free again."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit_constants

EXPONENTS = {code: float(o.exponent) for code, o in enumerate(op.OPERATORS) if o.exponent and o.exponent > 0}
MAX_DENOMINATOR, MAX_NUMERATOR = 5, 20
MAX_PI_RATIO = 8  # the largest numerator and denominator beside pi
PI_PRECISION = 0.0025  # a constant that is rougher than this stays a measurement
SNAP_ERRORS = 4.0  # standard errors within which a simple number is worth a try


class Unsnapped(NamedTuple):
    """A number or exponent that the formula takes as exact, and what the data say when it alone is set free."""

    node: int  # of the number; of the operator, for a square, cube or square root
    exact: float
    value: float
    stderr: float


def snapped(fit: Fit) -> Iterator[Expression]:
    """A free constant becomes a simple number that its error allows. One that is redundant becomes 1."""
    expression = fit.expression
    nodes = np.flatnonzero(expression.codes == op.CONSTANT).tolist()
    for node, value, error in zip(nodes, expression.constants.tolist(), fit.standard_errors().tolist(), strict=True):
        if error == np.inf:
            numbers = [Expression.number(1 if value > 0 else -1)]
        else:
            reach = max(SNAP_ERRORS * error, 1e-3 * abs(value))  # a slightly wrong form has too small errors
            numbers = [*_fractions(value, reach), *_multiples_of_pi(value, reach)]
        for number in dict.fromkeys(numbers):
            yield expression.replace(node, number)


def _fractions(value: float, reach: float) -> Iterator[Expression]:
    for limit in (1, 2, MAX_DENOMINATOR):
        nearest = Fraction(value).limit_denominator(limit)
        if abs(nearest.numerator) <= MAX_NUMERATOR and abs(nearest - value) <= reach:
            yield Expression.number(float(nearest))


def _multiples_of_pi(value: float, reach: float) -> Iterator[Expression]:
    """And of 1/pi."""
    if not reach < SNAP_ERRORS * PI_PRECISION * abs(value):
        return
    for code, unit in (op.MUL, math.pi), (op.DIV, 1 / math.pi):
        ratio = (Fraction(value) / Fraction(unit)).limit_denominator(MAX_PI_RATIO)
        if abs(ratio.numerator) <= MAX_PI_RATIO and abs(ratio * unit - value) <= reach:
            yield Expression.apply(code, Expression.number(float(ratio)), Expression.number(math.pi))


def unsnapped(expression: Expression, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Iterator[Unsnapped]:
    """Frees each exact number and exponent in turn. One that the data cannot test is skipped."""
    for node, (code, value) in enumerate(zip(expression.codes.tolist(), expression.values.tolist(), strict=True)):
        if code == op.NUMBER:
            freed = Expression.constant(value)
        elif code in EXPONENTS:
            value = EXPONENTS[code]
            freed = Expression.apply(op.POW, expression.subtree(node + 1), Expression.constant(value))
        else:
            continue
        trial = expression.replace(node, freed)
        index = np.count_nonzero(trial.codes[: node + len(freed) - 1] == op.CONSTANT)
        fit = fit_constants(trial, X, y, weights, max_iterations=20)
        error = fit.standard_errors()[index]
        if error < np.inf and (code == op.NUMBER or (expression.subtree(node + 1)(X) >= 0).all()):
            yield Unsnapped(node, value, float(fit.expression.constants[index]), float(error))
