"""The same model in fewer nodes and constants."""

from collections import Counter

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.kernels import find_ends
from srlab.fitting.terms import outermost, product_of, sum_of


def shortened(formula: Expression) -> Expression:
    """Its canonical form, with shared factors taken out of sums, and no coefficient that a bracket makes up for."""
    formula = canonical(formula)
    while (other := _factored(formula) or _absorbed(formula)) and len(other := canonical(other)) < len(formula):
        formula = other
    return formula


def _factored(formula: Expression) -> Expression | None:
    """a*x*f + b*x*g becomes x*(a*f + b*g)."""
    for node, _ in outermost(formula, op.ADD):
        terms = [operands(term, op.MUL) for term in operands(formula.subtree(node), op.ADD)]
        if not (
            shared := [one for one, n in Counter(f for term in terms for f in dict.fromkeys(term)).items() if n > 1]
        ):
            continue
        factor = max(shared, key=len)
        inside = sum_of(_product([f for f in term if f != factor]) for term in terms if factor in term)
        others = (_product(term) for term in terms if factor not in term)
        return formula.replace(node, sum_of([product_of(factor, inside), *others]))
    return None


def _absorbed(formula: Expression) -> Expression | None:
    """c*f*(a*x + b) becomes f*(a*x + b)."""
    for node, _ in outermost(formula, op.MUL):
        if formula.codes[node + 1] != op.CONSTANT or formula.codes[node + 2] not in (op.MUL, op.ADD):
            continue
        coefficient, *factors = operands(formula.subtree(node), op.MUL)
        for place, factor in enumerate(factors):
            if _is_scalable(factor):
                factors[place] = _scaled(factor, coefficient)
                return formula.replace(node, _product(factors))
    return None


def _is_scalable(part: Expression) -> bool:
    if part.codes[0] in (op.ADD, op.MUL):
        return (all if part.codes[0] == op.ADD else any)(map(_is_scalable, part.operands(0)))
    return bool(part.codes[int(part.codes[0] == op.DIV)] == op.CONSTANT)


def _scaled(part: Expression, by: Expression) -> Expression:
    if part.codes[0] == op.ADD:
        return sum_of(_scaled(term, by) for term in part.operands(0))
    if part.codes[0] == op.MUL:
        other, scalable = sorted(part.operands(0), key=_is_scalable)
        return product_of(other, _scaled(scalable, by))
    return product_of(by, part)


def operands(part: Expression, code: int) -> list[Expression]:
    """Of a nest of this operator."""
    find_ends(part.codes, ends := np.empty(len(part), np.int64))
    found, node = [], 0
    while node < len(part):
        if part.codes[node] != code:
            found.append(Expression(part.codes[node : ends[node]], part.values[node : ends[node]]))
        node = node + 1 if part.codes[node] == code else ends[node]
    return found


def _product(factors: list[Expression]) -> Expression:
    return product_of(factors[0], _product(factors[1:])) if len(factors) > 1 else (factors or [Expression.number(1)])[0]
