"""Any formula, written as `srlab.data.laws` writes its own, so that a model need not learn two spellings of one law.

There is no leading factor and no division, the first term of a sum has no coefficient, and columns come last in a
product.
"""

import math
from functools import reduce

from srlab.expr import operators as op
from srlab.expr.expression import Expression

Nodes = tuple[tuple[int, float], ...]  # opcodes and values, in prefix order
Product = frozenset[tuple[Nodes, float]]  # bases and their exponents
Sum = dict[Product, float]  # products and their coefficients

_ONE: Nodes = ((op.NUMBER, 1.0),)
_EMPTY: Product = frozenset()


def spelled(expression: Expression) -> Expression | None:
    """Equal to it up to a factor, where columns are positive. None if its numbers are undefined or overflow."""
    try:
        return Expression(*zip(*_product(_as_term(expression.fold(_leaf, _apply))[1]), strict=True))
    except (ArithmeticError, ValueError):
        return None


def _leaf(code: int, value: float) -> Sum:
    return _atom(((code, 0.0),)) if op.is_column(code) else {_EMPTY: value}


def _atom(nodes: Nodes, coefficient: float = 1.0) -> Sum:
    return {frozenset([(nodes, 1.0)]): coefficient}


def _is_number(value: Sum) -> bool:
    return not any(value)


def _apply(code: int, *operands: Sum) -> Sum:
    a, b = operands[0], operands[-1]
    if all(map(_is_number, operands)):
        if not math.isfinite(number := float(op.OPERATORS[code].function(*(sum(one.values()) for one in operands)))):
            raise ArithmeticError
        return {_EMPTY: number}
    if code in (op.ADD, op.SUB):
        sign = 1 if code == op.ADD else -1
        return {key: total for key in a | b if (total := a.get(key, 0) + sign * b.get(key, 0))}
    if code == op.NEG:
        return _times({_EMPTY: -1.0}, a)
    if code in (op.MUL, op.DIV):
        return _times(a, b if code == op.MUL else _raised(b, -1))
    if exponent := op.OPERATORS[code].exponent:
        return _raised(a, exponent)
    if code == op.POW and _is_number(b):
        return _raised(a, sum(b.values()))
    if code == op.POW and _is_number(a):
        return _apply(op.EXP, _times(_apply(op.LOG, a), b))
    if code == op.LOG2:
        return _times({_EMPTY: 1 / math.log(2)}, _apply(op.LOG, a))
    offset, rest = a.get(_EMPTY, 0.0), {key: value for key, value in a.items() if key}
    if code == op.EXP:
        return _atom(_call(code, _whole(rest)), math.exp(offset))
    if code in (op.SIN, op.COS) and offset:
        return _atom(_call(code, _call(op.ADD, _whole(rest), _scaled(offset % math.tau, _ONE))))
    return _atom(_call(code, *map(_whole, operands)))


def _times(a: Sum, b: Sum) -> Sum:
    if _is_number(a) or _is_number(b):
        number, other = (a, b) if _is_number(a) else (b, a)
        return {key: value * sum(number.values()) for key, value in other.items()}
    (left, first), (right, second) = _as_term(a), _as_term(b)
    exponents = dict(first)
    for base, exponent in second:
        exponents[base] = round(exponents.get(base, 0) + exponent, 9)
    return {frozenset(pair for pair in exponents.items() if pair[1]): left * right}


def _raised(value: Sum, power: float) -> Sum:
    coefficient, product = _as_term(value)
    return {frozenset((base, round(own * power, 9)) for base, own in product): math.pow(coefficient, power)}


def _as_term(value: Sum) -> tuple[float, Product]:
    """A sum goes into brackets, with its first coefficient before them. What is subtracted comes last."""
    if len(value) == 1:
        [(product, coefficient)] = value.items()
        return coefficient, product
    terms = [(_product(product), coefficient) for product, coefficient in value.items()]
    (total, first), *others = sorted(terms, key=lambda term: (term[1] < 0, _rank(term[0])))
    for nodes, coefficient in others:
        total = _call(op.ADD if coefficient / first > 0 else op.SUB, total, _scaled(abs(coefficient / first), nodes))
    return first, frozenset([(total, 1.0)])


def _whole(value: Sum) -> Nodes:
    coefficient, product = _as_term(value)
    nodes = _scaled(abs(coefficient), _product(product))
    return nodes if coefficient > 0 else _call(op.NEG, nodes)


def _product(product: Product) -> Nodes:
    shapes = sorted((_power(*pair) for pair in product if len(pair[0]) > 1), key=_rank)
    factors = [*shapes, *(_power(*pair) for pair in sorted(product) if len(pair[0]) == 1)]
    return reduce(lambda rest, factor: _call(op.MUL, factor, rest), reversed(factors)) if factors else _ONE


def _power(base: Nodes, exponent: float) -> Nodes:
    size = abs(exponent)
    if size in (0.5, 1, 1.5, 2, 3):
        base = _call(op.SQUARE if size == 2 else op.CUBE, base) if size > 1 else base
        base = _call(op.SQRT, base) if size % 1 else base
    else:
        base = _call(op.POW, base, ((op.CONSTANT if size % 1 else op.NUMBER, size),))
    return _call(op.INV, base) if exponent < 0 else base


def _scaled(factor: float, nodes: Nodes) -> Nodes:
    if math.isclose(factor, 1):
        return nodes
    return ((op.CONSTANT, factor),) if nodes == _ONE else _call(op.MUL, ((op.CONSTANT, factor),), nodes)


def _call(code: int, *operands: Nodes) -> Nodes:
    return sum(operands, ((code, 0.0),))


def _rank(nodes: Nodes) -> tuple[bool, int, list[int], Nodes]:
    return nodes != _ONE, len(nodes), [code for code, _ in nodes], nodes
