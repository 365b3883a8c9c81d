"""A formula as a sum of products of powers, for rewriting it. Whatever is none of those is an atom."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import NamedTuple

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression

MAX_DENOMINATOR, MAX_NUMERATOR = 5, 20  # of a simple number


class Term(NamedTuple):
    coefficient: float
    powers: Mapping[Expression, float]

    @classmethod
    def of(cls, product: Expression, node: int = 0) -> "Term":
        code = product.codes[node]
        if code in (op.CONSTANT, op.NUMBER) and product.values[node] != math.pi:
            return cls(float(product.values[node]), {})
        if code == op.NEG:
            return cls.of(product, node + 1).times(cls(-1.0, {}))
        if code in (op.MUL, op.DIV):
            return cls.of(product, node + 1).times(cls.of(product, product.second(node)), 1 if code == op.MUL else -1)
        exponent = None if op.is_leaf(code) else op.OPERATORS[code].exponent
        if code == op.POW and product.codes[product.second(node)] == op.NUMBER:
            exponent = product.values[product.second(node)]
        if exponent and exponent % 1 == 0:
            return cls(1.0, {}).times(cls.of(product, node + 1), int(exponent))
        return cls(1.0, {product.subtree(node): 1})

    def times(self, other: "Term", exponent: float = 1) -> "Term":
        """Times the other to this power."""
        powers = dict(self.powers)
        for atom, own in other.powers.items():
            powers[atom] = powers.get(atom, 0) + own * exponent
        return Term(self.coefficient * other.coefficient**exponent, {a: own for a, own in powers.items() if own})

    def part(self, sign: int) -> "Term":
        """What stands above the line, or for -1 below it, without the coefficient."""
        return Term(1.0, {atom: abs(own) for atom, own in self.powers.items() if own * sign > 0})

    def written(self) -> Expression:
        factors = (Expression.apply(op.POW, atom, Expression.number(own)) for atom, own in self.powers.items())
        return reduce(product_of, factors, scalar(self.coefficient))


def scalar(value: float) -> Expression:
    """Exact, if it is a simple number to nine digits."""
    for below in range(1, MAX_DENOMINATOR + 1):
        if abs(value * below) < MAX_NUMERATOR + 1 and math.isclose(value * below, round(value * below), rel_tol=1e-9):
            return Expression.number(round(value * below) / below)
    return Expression.constant(value)


def product_of(left: Expression, right: Expression) -> Expression:
    return Expression.apply(op.MUL, left, right)


def sum_of(parts: Iterable[Expression | Term]) -> Expression:
    written = (part.written() if isinstance(part, Term) else part for part in parts)
    return reduce(lambda left, right: Expression.apply(op.ADD, left, right), written, Expression.number(0))


def summands(total: Expression, node: int = 0, sign: int = 1) -> Iterator[Expression]:
    """Those of the sum at this node, each with its sign."""
    if (code := total.codes[node]) in (op.ADD, op.SUB):
        yield from summands(total, node + 1, sign)
        yield from summands(total, total.second(node), sign if code == op.ADD else -sign)
    else:
        yield total.subtree(node) if sign > 0 else Expression.apply(op.NEG, total.subtree(node))


def expanded(expression: Expression) -> list[Term]:
    return [term for part in summands(canonical(expression, expand=True)) if (term := Term.of(part)).coefficient]


def outermost(expression: Expression, *codes: int) -> Iterator[tuple[int, int | None]]:
    """Each node with one of these codes whose parent has none of them, and that parent."""
    waiting: list[int | None] = [None]
    for node, code in enumerate(expression.codes.tolist()):
        parent = waiting.pop()
        waiting += [node] * op.arity(code)
        if code in codes and (parent is None or expression.codes[parent] not in codes):
            yield node, parent
