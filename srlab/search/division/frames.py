"""Frames: formulas with one unknown part u, and the values that u should take so that they give the target."""

from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.terms import expanded, sum_of
from srlab.search.catalogue import fill
from srlab.search.division.atoms import LEADERS, rounded, short_leaders
from srlab.search.inner import solved_for
from srlab.search.state import Search

MAX_PEELED = 9  # nodes of a term


class Aim(NamedTuple):
    frame: Expression  # with u as the column after the table's last
    values: np.ndarray  # NaN where no value would do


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


def within(search: Search) -> Aim | None:
    """The argument of a function in a good formula, if no fitted constant outside it would blur its values."""
    found = []
    for formula in map(rounded, short_leaders(search, LEADERS)):
        for node, code in enumerate(formula.codes.tolist()):
            if op.is_function(code) and op.arity(code) == 1:
                frame = formula.replace(node + 1, whole(search).frame)
                found += [(frame, formula.subtree(node + 1))] * (not len(frame.constants))
    if not found:
        return None
    frame, start = found[search.rng.integers(len(found))]
    return Aim(frame, solved_for(frame, search.X, start(search.X), search.y))


def logarithm(aim: Aim) -> Aim | None:
    signs = np.sign(np.nan_to_num(aim.values))
    if signs.min() * signs.max() < 0:
        return None
    return _around(aim, "exp(u)" if signs.max() > 0 else "-exp(u)", np.log(np.abs(aim.values)))


def exponential(aim: Aim) -> Aim | None:
    return _around(aim, "log(u)", np.exp(aim.values)) if 0.1 < np.median(np.abs(aim.values)) < 10 else None


def _around(aim: Aim, template: str, values: np.ndarray) -> Aim:
    [node] = aim.frame.nodes(int(aim.frame.codes.max()))
    return Aim(aim.frame.replace(node, fill(template, aim.frame.subtree(node))), values)
