"""An equation with its numbers filled in, as one would write it by hand. It is for reading, and never for computing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.results.model import Equation

SLACK = 5  # A part that is worked out may be this many times as far off as its rounded constants would put it.


def legible(equation: Equation, digits: int | None = None) -> Equation:
    """`2 + (7 - 2)*exp(-(-3)*x)` as `2 + 5*exp(3*x)`. It has no named constant left."""
    equation = replace(equation, digits=digits or equation.digits)
    filled = _worked_out(equation.form.expression, equation)
    form = Form(_joined(*filled.fold(_signed_leaf, _signed)), equation.form.width, ())
    return replace(equation, form=form, values=np.empty(0))


def in_numbers(equation: Equation, symbols: Sequence[str], names: Sequence[str], digits: int | None = None) -> str:
    """The legible text, in which only the constants that differ by group go by their `names`."""
    return legible(equation.by_group_as_columns(), digits).text([*symbols, *compress(names, equation.varies)], digits)


def _worked_out(part: Expression, equation: Equation) -> Expression:
    """With one number for each part that has constants and no column. The form's own numbers, as in sqrt(2), stay."""
    form = replace(equation.form, expression=part)
    if not len(form.leaves[0]):
        return part
    rounded = form.at(equation.rounded(equation.digits))
    if len(part) == 1:
        return rounded
    if not rounded.variables:
        exact, rough = (float(filled(np.zeros((1, 1)))[0]) for filled in (form.at(equation.values), rounded))
        if math.isfinite(exact - rough):  # 1 + rate needs more digits than the rate does.
            numbers = (float(f"{exact:.{count}g}") for count in range(equation.digits, 18))
            slack = max(SLACK * abs(rough - exact), 1e-12 * abs(exact))
            return Expression.constant(next(number for number in numbers if abs(number - exact) <= slack))
    return Expression.apply(int(part.codes[0]), *(_worked_out(operand, equation) for operand in part.operands(0)))


def _signed_leaf(code: int, value: float) -> tuple[bool, Expression]:
    return value < 0, Expression([code], [abs(value)])


def _signed(code: int, *operands: tuple[bool, Expression]) -> tuple[bool, Expression]:
    """Whether it is negated, and the rest: minus signs rise through products, until a sum takes them in."""
    signs, sizes = zip(*operands)
    if code == op.NEG:
        return not signs[0], sizes[0]
    if code in (op.MUL, op.DIV):
        return signs[0] != signs[1], Expression.apply(code, *sizes)
    if code in (op.ADD, op.SUB):
        subtracts = (code == op.SUB) != signs[1]
        return False, Expression.apply(op.SUB if subtracts else op.ADD, _joined(*operands[0]), sizes[1])
    return False, Expression.apply(code, *(_joined(*operand) for operand in operands))


def _joined(is_negated: bool, size: Expression) -> Expression:
    return Expression.apply(op.NEG, size) if is_negated else size
