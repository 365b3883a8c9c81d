"""The formulas that hold a given one as a special case. A search passes them over, but they carry its doubt."""

from collections.abc import Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.fitting.simplify import EXPONENTS, Unsnapped, freed
from srlab.scoring.scorer import Scorer


def neighbours(formula: Expression) -> Iterator[Expression]:
    """With one exact number or exponent set free, or one factor of 1."""
    for node in formula.nodes(op.NUMBER, *EXPONENTS):
        exact = EXPONENTS.get(int(formula.codes[node]), float(formula.values[node]))
        yield freed(formula, Unsnapped(node, exact, exact, 0.0))
    for node in _bare_terms(formula):
        yield _with_factor(formula, node)


def with_factors(formula: Expression, scorer: Scorer) -> tuple[Expression, np.ndarray]:
    """With a free factor wherever one of 1 is taken for granted; and the places of the old constants among the new."""
    is_old = np.ones(len(formula.constants), bool)
    for node in sorted(_bare_terms(formula), reverse=True):  # from the last, so that the others keep their places
        trial = _with_factor(formula, node)
        if np.isfinite(scorer.fit(trial, None).standard_errors()).all():  # or else the others already do its work
            formula, is_old = trial, np.insert(is_old, np.count_nonzero(formula.codes[:node] == op.CONSTANT), False)
    return formula, np.flatnonzero(is_old)


def _with_factor(formula: Expression, node: int) -> Expression:
    return formula.replace(node, Expression.apply(op.MUL, Expression.constant(1.0), formula.subtree(node)))


def _bare_terms(formula: Expression) -> Iterator[int]:
    """The whole, the terms of sums and the arguments of functions, where no number leads them."""
    nodes = [0]
    for node, code in enumerate(formula.codes.tolist()):
        if code in (op.ADD, op.SUB):
            nodes += [node + 1, formula.second(node)]
        elif op.is_function(code):
            nodes.append(node + 1)
    for node in nodes:
        leader = node
        while formula.codes[leader] in (op.MUL, op.DIV, op.NEG):
            leader += 1
        if formula.codes[node] not in (op.ADD, op.SUB) and formula.codes[leader] not in (op.CONSTANT, op.NUMBER):
            yield node
