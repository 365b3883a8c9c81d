"""The formulas that are one step simpler than a fitted one. The score decides which of them stay."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit
from srlab.fitting.snapping import snapped

TIE = 0.2  # constants that differ by less than this share are tried as one
STEEP = 4.0  # an exponent past this may only imitate an exponential


def simpler(fit: Fit, X: np.ndarray) -> Iterator[Expression]:
    yield from pruned(fit.expression, X)
    yield from snapped(fit)
    yield from _into_exponentials(fit.expression)
    yield from _as_exponentials(fit.expression, X)
    yield from _with_common_factor(fit.expression)
    yield from _over_one_denominator(fit.expression)


def pruned(expression: Expression, X: np.ndarray) -> Iterator[Expression]:
    """An operator gives way to one of its operands, or to its typical value."""
    for node, code in enumerate(expression.codes.tolist()):
        if op.is_leaf(code):
            continue
        first = expression.subtree(node + 1)
        yield expression.replace(node, first)
        if op.arity(code) == 2:
            second = expression.subtree(node + 1 + len(first))
            yield expression.replace(node, Expression.apply(op.NEG, second) if code == op.SUB else second)
        values = np.sort(expression.subtree(node)(X))
        yield expression.replace(node, Expression.constant(values[len(values) // 2]))


def _over_one_denominator(expression: Expression) -> Iterator[Expression]:
    """A denominator that leaves its sum may cancel outside it: (1 - a/b)*b becomes b - a."""
    for node in np.flatnonzero(np.isin(expression.codes, (op.ADD, op.SUB))).tolist():
        old = expression.subtree(node)
        for divide in np.flatnonzero(old.codes == op.DIV).tolist():
            factor = old.subtree(divide + 1 + len(old.subtree(divide + 1)))
            new = canonical(Expression.apply(op.MUL, old, factor), expand=True)
            if len(new) <= len(old) + len(factor):
                yield expression.replace(node, Expression.apply(op.DIV, new, factor))


def _with_common_factor(expression: Expression) -> Iterator[Expression]:
    """Two terms with nearly equal or opposite constants share one: 3.1*a - 2.9*b becomes 3.1*(a - b)."""
    for node in np.flatnonzero(expression.codes == op.ADD).tolist():
        total = expression.subtree(node)
        coefficients = list(_coefficients(total, 0))
        for first, second in combinations(coefficients, 2):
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
        yield from _coefficients(total, node + 1 + len(total.subtree(node + 1)))
    elif total.codes[leader := node + (total.codes[node] in (op.MUL, op.DIV))] == op.CONSTANT:
        yield leader


def _term(total: Expression, coefficient: int, number: float) -> Expression:
    """The term that this constant leads, with the number in its place."""
    is_product = total.codes[coefficient - 1] in (op.MUL, op.DIV)
    return total.replace(coefficient, Expression.number(number)).subtree(coefficient - is_product)


def _as_exponentials(expression: Expression, X: np.ndarray) -> Iterator[Expression]:
    """A steep power gives way to the exponential of u, or of 1/u, that matches it at a typical value of u."""
    for node in np.flatnonzero(expression.codes == op.POW).tolist():
        base = expression.subtree(node + 1)
        exponent = expression.values[node + 1 + len(base)]  # zero, unless it is a plain number
        if abs(exponent) > STEEP and (typical := np.median(base(X))) > 0:
            for code, sign in (op.MUL, 1), (op.DIV, -1):
                slope = Expression.apply(code, Expression.constant(sign * exponent / typical**sign), base)
                argument = Expression.apply(op.ADD, slope, Expression.constant(exponent * (np.log(typical) - sign)))
                yield expression.replace(node, Expression.apply(op.EXP, argument))


def _into_exponentials(expression: Expression) -> Iterator[Expression]:
    """c*exp(u + b) has one constant too many, and where c would be huge or tiny it is b that has to stay."""
    for node in range(len(expression) - 3):
        factor = expression.values[node + 1]
        if factor and expression.codes[node : node + 3].tolist() == [op.MUL, op.CONSTANT, op.EXP]:
            argument = Expression.apply(op.ADD, expression.subtree(node + 3), Expression.constant(np.log(abs(factor))))
            power = Expression.apply(op.EXP, argument)
            yield expression.replace(node, power if factor > 0 else Expression.apply(op.NEG, power))
