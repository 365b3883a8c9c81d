"""What the monomials of a relation are made of: the columns, and functions of a few of them."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, shapes
from srlab.search.state import Search

LEADERS, MAX_SIZE, FEW_CONSTANTS = 6, 12, 7
ONE = Expression.number(1)
NEAR = 0.03  # a constant of a wrong formula is this far from its value in the right one


def listed(use: str, columns: Sequence[int]) -> list[Expression]:
    """The family of shapes.toml that has this use. One at a time, since spare atoms only help to imitate the law."""
    alone = list(map(Expression.variable, columns))
    if use == "bracket":
        brackets = (fill(shape, *pair) for shape in shapes(use) for pair in combinations([*alone, ONE], 2))
        return [*(fill(shape, column) for shape in shapes("angle") for column in alone), *brackets]
    pairs = [fill(template, *pair) for pair in combinations(alone, 2) for template in ("u - v", "u*v", "u + v")]
    arguments = {
        "angle": alone + pairs,
        "paired_atom": pairs
        + [fill(template, *pair) for pair in permutations(alone, 2) for template in ("u/v", "-u*v", "v - u")],
        "nested_atom": [fill(shape, column) for shape in ("u**2", *shapes("nested_atom")) for column in alone],
    }
    return [fill(shape, argument) for argument in arguments.get(use, alone) for shape in shapes(use)]


def short_leaders(search: Search, count: int) -> list[Expression]:
    """Long models have pieces that no law has."""
    short = (one.expression for one in search.archive.ranked() if len(one.expression.constants) <= FEW_CONSTANTS)
    return list(islice(short, count)) or [Expression.constant(1.0)]


def borrowed(search: Search) -> list[Expression]:
    """A wrong formula often has the right function or argument in it."""
    found = (atom for formula in short_leaders(search, LEADERS) for atom in _functions(formula))
    return list(dict.fromkeys(canonical(atom) for atom in found if len(atom) <= MAX_SIZE))


def _functions(formula: Expression) -> Iterator[Expression]:
    for node, code in enumerate(formula.codes.tolist()):
        if op.is_function(code) or code == op.SQRT:
            yield (atom := rounded(formula.subtree(node)))
            if code in (op.SIN, op.COS):
                yield Expression.apply(op.COS if code == op.SIN else op.SIN, atom.subtree(1))


def rounded(formula: Expression) -> Expression:
    """Constants that are near a small multiple of a half become that."""
    halves = np.round(2 * formula.values) / 2
    is_near = (formula.codes == op.CONSTANT) & (np.abs(formula.values - halves) < NEAR * np.minimum(np.abs(halves), 2))
    is_near &= np.abs(halves) < 10
    return Expression(np.where(is_near, op.NUMBER, formula.codes), np.where(is_near, halves, formula.values))
