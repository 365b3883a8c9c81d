"""What two formulas share when they differ only in coefficients, signs, and the names of their variables."""

import re

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse

Factors = list[tuple[str, float]]  # a product: each factor's text and exponent; empty for a number
Terms = list[Factors]


def skeleton(expression: Expression) -> tuple[str, ...]:
    """Only simple algebra is seen through: x/(1 + x) and 1/(1 + 1/x) have two skeletons."""
    expression = canonical(expression)
    # Marking each variable in turn tells x*y from x*x, and needs no search over their orders.
    return tuple(sorted(_write_sum(_terms(expression, marked)) for marked in expression.variables))


def skeleton_of_text(text: str) -> tuple[str, ...]:
    """Every name that is not called is a variable, but for pi."""
    names = sorted(set(re.findall(r"\b[A-Za-z_]\w*\b(?!\()", text)) - {"pi"})
    return skeleton(parse(text, names))


def _terms(expression: Expression, marked: int) -> Terms:
    code = int(expression.codes[0])
    if op.is_leaf(code):
        return [[("x" if code == op.VARIABLE + marked else "y", 1)] if op.is_column(code) else []]
    first = expression.subtree(1)
    left = _terms(first, marked)
    if code == op.NEG:
        return left
    operator = op.OPERATORS[code]
    if operator.exponent:
        return [_power(left, operator.exponent)]
    if op.arity(code) == 1:
        return [[(f"{operator.name}({_write_sum(left)})", 1)]]
    second = expression.subtree(1 + len(first))
    right = _terms(second, marked)
    if code in (op.ADD, op.SUB):
        return left + right
    if code == op.POW and second.codes[0] == op.NUMBER:
        return [_power(left, second.values[0])]
    if code not in (op.MUL, op.DIV):
        return [[(f"{operator.name}({_write_sum(left)}, {_write_sum(right)})", 1)]]
    if left == [[]] and code == op.MUL:
        return right
    return [_power(left, 1) + _power(right, 1 if code == op.MUL else -1)]


def _power(terms: Terms, exponent: float) -> Factors:
    factors = terms[0] if len(terms) == 1 else [(f"({_write_sum(terms)})", 1)]
    return [(text, own * exponent) for text, own in factors]


def _write_sum(terms: Terms) -> str:
    products = ("*".join(sorted(f"{text}^{exponent:g}" for text, exponent in term)) for term in terms)
    return "+".join(sorted(product or "1" for product in products))
