"""A formula's derivative as a formula, for interval arithmetic. Fitting takes its slopes from the kernels."""

import math
from functools import cache

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse

LARGEST = 3000  # nodes
_ZERO, _UNKNOWN = Expression.number(0), Expression.constant(math.nan)


def derivative(formula: Expression, column: int) -> Expression:
    """In canonical form. It is NaN if an operator declares no derivative, or if it would be huge."""

    def leaf(code: int, value: float) -> tuple[Expression, Expression]:
        return Expression([code], [value]), Expression.number(1) if code == op.VARIABLE + column else _ZERO

    def chain(code: int, *operands: tuple[Expression, Expression]) -> tuple[Expression, Expression]:
        parts, slopes = zip(*operands)
        whole = Expression.apply(code, *parts)
        if all(slope is _ZERO for slope in slopes):
            return whole, _ZERO
        if (rule := op.OPERATORS[code].derivative) is None or sum(map(len, slopes)) > LARGEST:
            return whole, _UNKNOWN
        return whole, _parsed(rule).substitute([parts[0], parts[-1], slopes[0], slopes[-1]])

    return canonical(formula.fold(leaf, chain)[1])


@cache
def _parsed(rule: str) -> Expression:
    return parse(rule, "xypq")
