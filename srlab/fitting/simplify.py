"""The formulas that are one step simpler than a fitted one. The score decides which of them stay."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit
from srlab.fitting.terms import MAX_DENOMINATOR, MAX_NUMERATOR, Term, product_of, scalar, sum_of

TIE = 0.2  # constants that differ by less than this share are tried as one
STEEP = 4.0  # an exponent past this may only imitate an exponential
EXPONENTS = {code: float(o.exponent) for code, o in enumerate(op.OPERATORS) if o.exponent and o.exponent > 0}
MAX_PI_RATIO = 8  # the largest numerator and denominator beside pi
PI_PRECISION = 0.0025  # a constant that is rougher than this stays a measurement
SNAP_ERRORS = 4.0  # standard errors within which a simple number is worth a try; the answer keeps it within two
CLOSE_ENOUGH = 1e-3  # or within this share, since a form that is slightly wrong has errors that are too small


def simpler(fit: Fit, X: np.ndarray) -> Iterator[Expression]:
    yield from pruned(fit.expression, X)
    yield from _without_a_column(fit.expression)
    yield from snapped(fit)
    yield from _into_exponentials(fit.expression)
    yield from _as_exponentials(fit.expression, X)
    yield from _as_corners(fit.expression)
    yield from _with_common_factor(fit.expression)
    yield from _over_one_denominator(fit.expression)


def pruned(expression: Expression, X: np.ndarray) -> Iterator[Expression]:
    """An operator gives way to one of its operands, or to its typical value."""
    for node in expression.nodes(*op.OPCODES.values()):
        for place, operand in enumerate(expression.operands(node)):
            is_subtracted = place and expression.codes[node] == op.SUB
            yield expression.replace(node, Expression.apply(op.NEG, operand) if is_subtracted else operand)
        values = np.sort(expression.subtree(node)(X))
        yield expression.replace(node, Expression.constant(values[len(values) // 2]))


def _without_a_column(expression: Expression) -> Iterator[Expression]:
    """One that stands in several places may cancel, which pruning one place at a time never shows."""
    for is_it in (expression.codes == op.VARIABLE + column for column in expression.variables):
        if is_it.sum() > 1:
            yield Expression(np.where(is_it, op.NUMBER, expression.codes), expression.values + is_it)


def _over_one_denominator(expression: Expression) -> Iterator[Expression]:
    """A denominator that leaves its sum may cancel outside it: (1 - a/b)*b becomes b - a."""
    for node in expression.nodes(op.ADD, op.SUB):
        old = expression.subtree(node)
        for divide in old.nodes(op.DIV):
            factor = old.subtree(old.second(divide))
            new = canonical(Expression.apply(op.MUL, old, factor), expand=True)
            if len(new) <= len(old) + len(factor):
                yield expression.replace(node, Expression.apply(op.DIV, new, factor))


def _with_common_factor(expression: Expression) -> Iterator[Expression]:
    """Two terms with nearly equal or opposite constants share one: 3.1*a - 2.9*b becomes 3.1*(a - b)."""
    for node in expression.nodes(op.ADD):
        total = expression.subtree(node)
        for first, second in combinations(_coefficients(total, 0), 2):
            factor = total.values[first]
            if abs(abs(total.values[second]) - abs(factor)) < TIE * abs(factor):
                sign = np.sign(total.values[second] / factor)
                pair = Expression.apply(op.ADD, _term(total, first, 1), _term(total, second, sign))
                rest = total.replace(first, Expression.number(0)).replace(second, Expression.number(0))
                shared = Expression.apply(op.MUL, Expression.constant(factor), pair)
                yield expression.replace(node, Expression.apply(op.ADD, shared, rest))


def _coefficients(total: Expression, node: int) -> Iterator[int]:
    """The nodes of the free constants that lead the terms of a canonical sum."""
    if total.codes[node] == op.ADD:
        yield from _coefficients(total, node + 1)
        yield from _coefficients(total, total.second(node))
    elif total.codes[leader := node + (total.codes[node] in (op.MUL, op.DIV))] == op.CONSTANT:
        yield leader


def _term(total: Expression, coefficient: int, number: float) -> Expression:
    """The term that this constant leads, with the number in its place."""
    is_product = total.codes[coefficient - 1] in (op.MUL, op.DIV)
    return total.replace(coefficient, Expression.number(number)).subtree(coefficient - is_product)


def _as_exponentials(expression: Expression, X: np.ndarray) -> Iterator[Expression]:
    """A steep power gives way to the exponential of u, or of 1/u, that matches it at a typical value of u."""
    for node in expression.nodes(op.POW):
        base = expression.subtree(node + 1)
        exponent = expression.values[expression.second(node)]  # zero, unless it is a plain number
        if abs(exponent) > STEEP and (typical := np.median(base(X))) > 0:
            for code, sign in (op.MUL, 1), (op.DIV, -1):
                slope = Expression.apply(code, Expression.constant(sign * exponent / typical**sign), base)
                argument = Expression.apply(op.ADD, slope, Expression.constant(exponent * (np.log(typical) - sign)))
                yield expression.replace(node, Expression.apply(op.EXP, argument))


def _as_corners(expression: Expression) -> Iterator[Expression]:
    """A bend gives way to the corner that it may only imitate: log(exp(u) + 1) to max(u, 0), sqrt(u**2 + 1) to |u|."""
    for node in expression.nodes(op.LOG, op.SQRT):
        if expression.codes[node + 1] != op.ADD:
            continue
        first, second = (Term.of(side) for side in expression.operands(node + 1))
        if second.powers or len(first.powers) != 1 or min(first.coefficient, second.coefficient) <= 0:
            continue
        [(atom, power)] = first.powers.items()
        if expression.codes[node] == op.SQRT and power == 2 and len(atom) > 1:
            corner = product_of(scalar(math.sqrt(first.coefficient)), Expression.apply(op.ABS, atom))
            yield expression.replace(node, corner)
        elif expression.codes[node] == op.LOG and atom.codes[0] == op.EXP:
            line = sum_of([atom.subtree(1), scalar(math.log(first.coefficient))])
            yield expression.replace(node, Expression.apply(op.MAX, line, scalar(math.log(second.coefficient))))


def _into_exponentials(expression: Expression) -> Iterator[Expression]:
    """c*exp(u + b) has one constant too many, and where c would be huge or tiny it is b that has to stay."""
    for node in range(len(expression) - 3):
        factor = expression.values[node + 1]
        if factor and expression.codes[node : node + 3].tolist() == [op.MUL, op.CONSTANT, op.EXP]:
            argument = Expression.apply(op.ADD, expression.subtree(node + 3), Expression.constant(np.log(abs(factor))))
            power = Expression.apply(op.EXP, argument)
            yield expression.replace(node, power if factor > 0 else Expression.apply(op.NEG, power))


class Unsnapped(NamedTuple):
    """A number or exponent that the formula takes as exact, and what the data say when it alone is set free."""

    node: int  # of the number; of the operator, for a square, cube or square root
    exact: float
    value: float
    stderr: float


def snapped(fit: Fit) -> Iterator[Expression]:
    """A free constant becomes a simple number that its error allows.

    One that is redundant becomes 1; or 0, as the limit of a corner, where any other number would only shift the rest.
    """
    expression = fit.expression
    nodes, limits = expression.nodes(op.CONSTANT), set(map(expression.second, expression.nodes(op.MIN, op.MAX)))
    for node, value, error in zip(nodes, expression.constants.tolist(), fit.standard_errors().tolist(), strict=True):
        if error == np.inf:
            numbers = [Expression.number(0 if node in limits else 1 if value > 0 else -1)]
        else:
            reach = max(SNAP_ERRORS * error, CLOSE_ENOUGH * abs(value))
            numbers = [*_fractions(value, reach), *_multiples_of_pi(value, reach)]
        for number in dict.fromkeys(numbers):
            yield expression.replace(node, number)


def _fractions(value: float, reach: float) -> Iterator[Expression]:
    for limit in (1, 2, MAX_DENOMINATOR):
        if (nearest := _nearest(value, limit, MAX_NUMERATOR)) is not None and abs(nearest - value) <= reach:
            yield Expression.number(nearest)


def _nearest(value: float, max_denominator: int, max_numerator: int) -> float | None:
    if abs(value) > max_numerator + 1:
        return None
    below = min(range(1, max_denominator + 1), key=lambda below: abs(round(value * below) / below - value))
    return round(value * below) / below if abs(round(value * below)) <= max_numerator else None


def _multiples_of_pi(value: float, reach: float) -> Iterator[Expression]:
    """And of 1/pi."""
    if not reach < SNAP_ERRORS * PI_PRECISION * abs(value):
        return
    for code, unit in (op.MUL, math.pi), (op.DIV, 1 / math.pi):
        if (ratio := _nearest(value / unit, MAX_PI_RATIO, MAX_PI_RATIO)) and abs(ratio * unit - value) <= reach:
            yield Expression.apply(code, Expression.number(ratio), Expression.number(math.pi))


def freed(expression: Expression, number: Unsnapped) -> Expression:
    """With a free constant in the number's place."""
    constant = Expression.constant(number.value)
    if expression.codes[number.node] != op.NUMBER:
        constant = Expression.apply(op.POW, expression.subtree(number.node + 1), constant)
    return expression.replace(number.node, constant)
