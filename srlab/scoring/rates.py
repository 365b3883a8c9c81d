"""The prior of a rate. It is one law, or more often a sum of processes.

A process is mostly a product of a few states, as in mass action or a Taylor series; and otherwise any law. One that
acts in another equation too, as a reaction does, need only be pointed at.
"""

import math
from collections.abc import Iterable, Iterator
from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior

ONE_LAW, ANOTHER = 0.1, 0.6  # the probabilities of a rate that is no sum of processes, and of a further process
NONE = 0.2  # of a state that does not change
SHARED = 0.3  # of a process that is another equation's, if those have any
PRODUCT = 0.75  # that a new one is a product
DEGREES, HIGHER = (0.15, 0.45, 0.28, 0.08), 0.3  # of a product's degree, and each further one's odds against the last
FREE, UNIT = 0.85, 0.13  # of a coefficient that is fitted, and of 1 or -1


class Process(NamedTuple):
    """A term of the outermost sum."""

    shape: bytes  # its form without the coefficient
    body: Expression  # and itself without it
    coefficient: int | None  # the node of the number that leads it
    constants: list[int]  # the nodes of its free constants


def processes(rate: Expression) -> Iterator[Process]:
    codes, node = rate.codes.tolist(), 0
    while node < len(codes):
        if codes[node] in (op.ADD, op.SUB, op.NEG):
            node += 1
            continue
        term, leader = rate.subtree(node), node + (codes[node] in (op.MUL, op.DIV))
        if codes[leader] not in (op.CONSTANT, op.NUMBER):
            body, coefficient = term, None
        elif leader == node:
            body, coefficient = _ONE, node
        else:
            rest = Expression(term.codes[2:], term.values[2:])
            body, coefficient = rest if codes[node] == op.MUL else Expression.apply(op.INV, rest), leader
        end = node + len(term)
        yield Process(body.form, body, coefficient, [at for at in range(node, end) if codes[at] == op.CONSTANT])
        node = end


_ONE = Expression.number(1)


class Rates(Prior):
    def __init__(self, laws: Prior) -> None:
        self.laws, self.shared = laws, dict[bytes, Expression]()
        self._chances: dict[bytes, float] = {}  # of new processes

    def beside(self, others: Iterable[Expression]) -> "Rates":
        """Given the right sides of other equations."""
        prior = copy(self)
        prior.shared = {one.shape: one.body for side in others for one in processes(side) if one.body is not _ONE}
        return prior

    def form(self, formula: Expression, n_columns: int) -> float:
        if len(formula) == 1 and formula.codes[0] == op.NUMBER and not formula.values[0]:
            return -math.log(NONE)
        nats, count = -math.log((1 - ONE_LAW) * (1 - ANOTHER) / ANOTHER), 0
        for count, process in enumerate(processes(formula), 1):
            nats += _coefficient(formula, process.coefficient) + self.term(process.body, n_columns) - math.log(count)
        return -float(np.logaddexp(-nats, math.log(ONE_LAW) - self.laws.form(formula, n_columns)))

    def term(self, body: Expression, n_columns: int) -> float:
        """The nats of one more process, without its coefficient."""
        if (chance := self._chances.get(shape := body.form)) is None:
            chance = self._chances[shape] = self._chance(body, n_columns)
        if self.shared:
            chance = (1 - SHARED) * chance + SHARED * (shape in self.shared) / len(self.shared)
        return -math.log(ANOTHER * chance + 1e-300)

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.laws.constants(formula, sensitivity, signal, frame)

    def _chance(self, body: Expression, n_columns: int) -> float:
        chance = 0.0
        if body.variables:
            scaled = Expression.apply(op.MUL, Expression.constant(2.0), body)
            chance = 2 * (1 - PRODUCT) * math.exp(-min(self.laws.form(one, n_columns) for one in (body, scaled)))
        if (count := degree(body)) is not None:
            of_degree = DEGREES[min(count, len(DEGREES) - 1)] * HIGHER ** max(0, count + 1 - len(DEGREES))
            chance += PRODUCT * of_degree / math.comb(n_columns + count - 1, count)
        return chance


def _coefficient(rate: Expression, node: int | None) -> float:
    """In nats. A free one has its sign and digits in the Occam factor."""
    if node is not None and rate.codes[node] == op.CONSTANT:
        return -math.log(FREE)
    if node is None or (size := abs(float(rate.values[node]))) in (0, 1):
        return -math.log(UNIT / 2)
    return _other_number(size)


@lru_cache(1024)
def _other_number(size: float) -> float:
    below = next((below for below in range(1, 100) if abs(size * below - round(size * below)) < 1e-9), 100)
    return 2 * math.log(size * below * below) - math.log((1 - FREE - UNIT) / 4)


def degree(body: Expression) -> int | None:
    """Of a product of columns."""
    if (code := int(body.codes[0])) == op.NUMBER or op.is_column(code):
        return int(op.is_column(code))
    if code == op.MUL:
        left, right = map(degree, body.operands(0))
        return left + right if left and right else None
    if op.is_leaf(code) or not op.is_column(body.codes[1]):
        return None
    power = body.values[2] * (body.codes[2] == op.NUMBER) if code == op.POW else op.OPERATORS[code].exponent or 0
    return int(power) if 1 < power < 100 and power % 1 == 0 else None
