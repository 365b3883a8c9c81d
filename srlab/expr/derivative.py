"""A formula's derivative as a formula, for interval arithmetic. Fitting takes its slopes from the kernels."""

import math
from functools import cache

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse

LARGEST = 3000  # nodes

# The operands are x and y, and their derivatives p and q. A step is written as a very steep tanh, so that a kink
# shows in the second derivative, with its sign.
_RULES = {
    op.ADD: "p + q",
    op.SUB: "p - q",
    op.MUL: "p*y + x*q",
    op.DIV: "(p*y - x*q)/y**2",
    op.POW: "p*y*x**(y - 1) + q*x**y*log(x)",
    op.MIN: "p*(1 + tanh(1e100*(y - x)))/2 + q*(1 - tanh(1e100*(y - x)))/2",
    op.MAX: "p*(1 - tanh(1e100*(y - x)))/2 + q*(1 + tanh(1e100*(y - x)))/2",
    op.ABS: "p*tanh(1e100*x)",
    op.NEG: "-p",
    op.INV: "-p/x**2",
    op.SQRT: "p/(2*sqrt(x))",
    op.SQUARE: "2*p*x",
    op.CUBE: "3*p*x**2",
    op.EXP: "p*exp(x)",
    op.LOG: "p/x",
    op.LOG2: "p/(x*log(2))",
    op.SIN: "p*cos(x)",
    op.COS: "-p*sin(x)",
    op.TAN: "p/cos(x)**2",
    op.COT: "-p/sin(x)**2",
    op.ASIN: "p/sqrt(1 - x**2)",
    op.ACOS: "-p/sqrt(1 - x**2)",
    op.ATAN: "p/(1 + x**2)",
    op.ACOT: "-p/(1 + x**2)",
    op.TANH: "p*(1 - tanh(x)**2)",
    op.ERF: "2*p*exp(-x**2)/sqrt(pi)",
    op.SINH: "p*cosh(x)",
    op.COSH: "p*sinh(x)",
}
_ZERO, _UNKNOWN = Expression.number(0), Expression.constant(math.nan)


def derivative(formula: Expression, column: int) -> Expression:
    """In canonical form. It is NaN if an operator has no rule here, or if it would be huge."""

    def leaf(code: int, value: float) -> tuple[Expression, Expression]:
        return Expression([code], [value]), Expression.number(1) if code == op.VARIABLE + column else _ZERO

    def chain(code: int, *operands: tuple[Expression, Expression]) -> tuple[Expression, Expression]:
        parts, slopes = zip(*operands)
        whole = Expression.apply(code, *parts)
        if all(slope is _ZERO for slope in slopes):
            return whole, _ZERO
        if code not in _RULES or sum(map(len, slopes)) > LARGEST:
            return whole, _UNKNOWN
        return whole, _rule(code).substitute([parts[0], parts[-1], slopes[0], slopes[-1]])

    return canonical(formula.fold(leaf, chain)[1])


@cache
def _rule(code: int) -> Expression:
    return parse(_RULES[code], "xypq")
