"""Formulas with holes. The letters u, v and w stand for expressions; decimals are free constants."""

from functools import cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse

_HOLES = ("u", "v", "w", "p", "q")


def fill(template: str, *parts: Expression | float) -> Expression:
    """Puts the parts in place of u, v, w, p and q. A float becomes a free constant, and an int a fixed number."""
    codes: list[int] = []
    values: list[float] = []
    for code, value in _nodes(template):
        part = parts[code - op.VARIABLE] if code >= op.VARIABLE else None
        if isinstance(part, Expression):
            codes += part.codes.tolist()
            values += part.values.tolist()
        else:
            codes.append(code if part is None else op.NUMBER if isinstance(part, int) else op.CONSTANT)
            values.append(value if part is None else part)
    return Expression(codes, values)


def holes(template: str) -> int:
    return max(code for code, _ in _nodes(template)) - op.VARIABLE + 1


def typical(values: np.ndarray) -> float:
    """A size that outliers and units do not upset, and that is safe to divide by."""
    return float(np.sort(np.abs(values))[len(values) // 2]) or 1.0


@cache
def _nodes(template: str) -> list[tuple[int, float]]:
    expression = parse(template, _HOLES)
    return list(zip(expression.codes.tolist(), expression.values.tolist(), strict=True))
