"""The formulas that hold a given one as a special case. A search passes them over, but they carry its doubt."""

from collections.abc import Collection, Iterator

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.fitting.constants import Fit
from srlab.fitting.simplify import EXPONENTS, Unsnapped, freed


def neighbours(formula: Expression) -> Iterator[Expression]:
    """With one exact number or exponent set free, or one factor of 1."""
    for node in formula.nodes(op.NUMBER, *EXPONENTS):
        exact = EXPONENTS.get(int(formula.codes[node]), float(formula.values[node]))
        yield freed(formula, Unsnapped(node, exact, exact, 0.0))
    for node in _bare_terms(formula):
        yield _times(Expression.constant(1.0), formula, node)


def with_factors(form: Form, values: np.ndarray, X: np.ndarray, converting: Collection[int] = ()) -> Form:
    """With one more constant, after the others, wherever a factor of 1 is taken for granted and no other stands in.

    The T of `T + 273.15` gets none, if that number is among the `converting` nodes.
    """
    terms = (node for node in _bare_terms(form.at(values)) if node + 1 not in converting)
    for node in sorted(terms, reverse=True):  # from the last, so that the rest keep their places
        factor = Expression.variable(form.width + len(values))
        trial, more = Form(_times(factor, form.expression, node), form.width, (*form.names, "")), np.r_[values, 1.0]
        if np.isfinite(Fit(trial.at(more), 0.0, trial.with_slopes(X, more)[1]).standard_errors()).all():
            form, values = trial, more
    return form


def _times(factor: Expression, formula: Expression, node: int) -> Expression:
    return formula.replace(node, Expression.apply(op.MUL, factor, formula.subtree(node)))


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
