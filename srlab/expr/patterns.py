"""Putting subtrees in the places of a pattern's variables, and finding them there again."""

from collections.abc import Iterable, Mapping

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns

Node = tuple[int, float]  # a code and its value


def nodes_of(expression: Expression) -> list[Node]:
    return list(zip(expression.codes.tolist(), expression.values.tolist()))


def from_nodes(nodes: Iterable[Node]) -> Expression:
    return Expression(*zip(*nodes))


def spliced(pattern: Expression, parts: Mapping[int, Expression]) -> Expression:
    """With parts[i] wherever variable i stands. Other variables stay."""
    codes: list[int] = []
    values: list[float] = []
    for code, value in nodes_of(pattern):
        if (part := parts.get(code - op.VARIABLE)) is None:
            codes.append(code)
            values.append(value)
        else:
            codes += part.codes.tolist()
            values += part.values.tolist()
    return Expression(codes, values)


def captured(
    pattern: list[Node], nodes: list[Node], start: int, first: int = 0
) -> tuple[dict[int, list[Node]], int] | None:
    """What stands for each of the pattern's variables from `first` on, if the subtree at `start` is of that pattern.

    With it comes the subtree's end. A variable that repeats must stand for the same subtree, to the last digit.
    """
    found: dict[int, list[Node]] = {}
    for code, value in pattern:
        end = start + 1
        if code >= op.VARIABLE + first:
            open_slots = op.arity(nodes[start][0])
            while open_slots:
                open_slots, end = open_slots + op.arity(nodes[end][0]) - 1, end + 1
            if found.setdefault(code - op.VARIABLE, nodes[start:end]) != nodes[start:end]:
                return None
        elif nodes[start] != (code, value):
            return None
        start = end
    return found, start


def table_of(columns: Iterable[Expression], X: np.ndarray) -> np.ndarray:
    """Their values side by side, laid out as the kernels read them."""
    return as_columns(np.array([column(X) for column in columns]).reshape(-1, len(X)).T).T
