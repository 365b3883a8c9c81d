"""Small random changes to a formula's form that no insertion from the library makes."""

from collections.abc import Iterator, Sequence

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.catalogue import fill, shapes

# u is the subtree, v a rate that makes v*u of order one, and w = 1/v. Most start close to u itself.
WRAPS = (*shapes("edit"), *shapes("wrap"), *shapes("scaled", "w*{}", "v*u"), *shapes("factor", "u*{}", "v*u"))
_OF_POSITIVE = shapes("positive", "w*{}", "v*u")
_UNARY = [code for code, one in enumerate(op.OPERATORS) if one.arity == 1 and code not in (op.NEG, op.COT, op.ACOT)]
_BINARY = [op.ADD, op.SUB, op.MUL, op.DIV] * 4 + [
    c for c in range(len(op.OPERATORS)) if op.arity(c) == 2 and op.is_function(c)
]


def edited(
    parent: Expression, X: np.ndarray, columns: Sequence[int], rng: np.random.Generator, count: int
) -> Iterator[Expression]:
    for node, kind, pick, other in rng.random((count, 4)).tolist():
        index = int(node * len(parent)) if other > 0.1 else 0
        yield parent.replace(index, _edit(parent, parent.subtree(index), X, columns, kind, pick, rng))


def _edit(
    parent: Expression,
    old: Expression,
    X: np.ndarray,
    columns: Sequence[int],
    kind: float,
    pick: float,
    rng: np.random.Generator,
) -> Expression:
    code = int(old.codes[0])
    if code in (op.CONSTANT, op.NUMBER):
        value = float(old.values[0])
        return Expression.constant(value if code == op.NUMBER else value * rng.choice([-1, 1]) * rng.lognormal(0, 1))
    if kind < 0.2:
        if op.is_column(code):
            return Expression.variable(columns[int(pick * len(columns))])
        kin = _UNARY if op.arity(code) == 1 else _BINARY
        return Expression([kin[int(pick * len(kin))], *old.codes[1:]], old.values)
    if kind < 0.35:  # laws often use one group twice
        twin = parent.subtree(int(pick * len(parent)))
        return fill(("u*v", "u/v", "v", "u + 0.01*v")[rng.integers(4)], old, twin)
    values = old(X)
    sizes = np.abs(values)
    size = sizes.max() / 0.9 if kind < 0.7 else np.partition(sizes, len(sizes) // 2)[len(sizes) // 2] / rng.lognormal()
    rate = (1 if rng.random() < 0.5 else -1) / (size or 1.0)
    template = WRAPS[int(pick * len(WRAPS))]
    if template in _OF_POSITIVE:
        rate = abs(rate) * (1 if values[0] >= 0 else -1)
    return fill(template, old, float(rate), float(1 / rate))
