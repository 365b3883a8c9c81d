"""Small random changes to a formula's form that no insertion from the library makes."""

from collections.abc import Iterator, Sequence

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.templates import fill, typical

# u is the subtree, v a rate that makes v*u of order one, and w = 1/v. Most start close to u itself.
WRAPS = (
    *("u + 0.01*w", "u*1.01", "u**2", "sqrt(u)", "1/u"),
    *(f"w*(v*u)**{power}" for power in (1.0, 0.5, 2.0, -1.0)),
    *(f"w*(1 + v*u)**{power}" for power in (0.5, -0.5)),
    *(f"u*{factor}" for factor in ("(1 + v*u)", "(1 + v*u)**-1", "exp(v*u)")),
    *(f"w*{function}(v*u)" for function in ("sin", "cos", "tanh", "asin", "atan", "exp", "log")),
    *("w*log(1 + v*u)", "w*(exp(v*u) - 1)"),
    *(f"{function}(u)" for function in ("abs", "sin", "tan", "asin", "acos", "exp", "log")),
)
_UNARY = [code for code in range(op.FIRST_UNARY, op.CONSTANT) if code not in (op.NEG, op.COT, op.ACOT)]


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
        if code >= op.VARIABLE:
            return Expression.variable(columns[int(pick * len(columns))])
        swapped = _UNARY[int(pick * len(_UNARY))] if code >= op.FIRST_UNARY else int(pick * op.POW)
        return Expression([swapped, *old.codes[1:]], old.values)
    if kind < 0.35:  # laws often use one group twice
        twin = parent.subtree(int(pick * len(parent)))
        return fill(("u*v", "u/v", "v", "u + 0.01*v")[rng.integers(4)], old, twin)
    values = old(X)
    rate = rng.choice([-1, 1]) * (
        0.9 / (np.abs(values).max() or 1.0) if kind < 0.7 else rng.lognormal() / typical(values)
    )
    template = WRAPS[int(pick * len(WRAPS))]
    if "(v*u)**" in template or "log(v*u)" in template:
        rate = abs(rate) * (1 if values[0] >= 0 else -1)
    return fill(template, old, float(rate), float(1 / rate))
