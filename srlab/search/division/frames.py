"""Frames: formulas with one unknown part u, and the values that u should take so that they give the target."""

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.terms import expanded, sum_of
from srlab.search.catalogue import fill
from srlab.search.division.atoms import rounded, short_leaders
from srlab.search.division.implicit import Aim
from srlab.search.state import Search

MAX_PEELED = 9  # nodes of a term


def whole(search: Search) -> Aim:
    return Aim(Expression.variable(search.X.shape[1]), search.y)


def peeled(search: Search) -> Aim | None:
    """Less the best formula's plain terms. Their coefficients show long before the rest of the law does."""
    terms = [rounded(canonical(term.written())) for term in expanded(rounded(short_leaders(search, 1)[0]))]
    plain = [term for term in terms if term.variables and not len(term.constants) and len(term) <= MAX_PEELED]
    if not plain:
        return None
    part = canonical(sum_of(plain))
    return Aim(fill("u + v", part, whole(search).frame), search.y - part(search.X))


def inside(aim: Aim, template: str, values: np.ndarray, *parts: Expression | float) -> Aim:
    """With the template in the place of u."""
    [hole] = aim.frame.nodes(code := int(aim.frame.codes.max()))
    return Aim(aim.frame.replace(hole, fill(template, Expression.variable(code - op.VARIABLE), *parts)), values)


def logarithm(aim: Aim) -> Aim | None:
    signs = np.sign(aim.values)
    if signs.min() * signs.max() < 0:
        return None
    return inside(aim, "exp(u)" if signs.max() > 0 else "-exp(u)", np.log(np.abs(aim.values)))
