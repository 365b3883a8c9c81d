"""Columns whose zero is a convention, such as years or Unix times.

In `c*t + d`, most digits of d only undo the distance from that zero to the data. Sending the sum's value in the middle
of the data is cheaper. A line that had to pay for those digits would lose to any curve that passes by luck.
"""

import math
from typing import NamedTuple

import numpy as np

from srlab.expr.jit import compiled
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ADD, CONSTANT, MUL, NUMBER, SUB, VARIABLE

SHIFT_COST = 1.5  # nats for saying that an offset is sent so
DISTANT = 0.06  # a width as a share of the middle: some 120 years


class Ranges(NamedTuple):
    """Of each column."""

    middles: np.ndarray
    widths: np.ndarray
    flags: frozenset[int]  # the columns of only 0 and 1
    distant: frozenset[int]  # those that lie far from zero for their width

    @classmethod
    def of(cls, X: np.ndarray) -> "Ranges":
        low, high = X.min(axis=0), X.max(axis=0)
        flags = np.flatnonzero(((X == 0) | (X == 1)).all(axis=0))
        middles, widths = low / 2 + high / 2, high - low
        distant = np.flatnonzero(widths < DISTANT * np.abs(middles))
        return cls(middles, widths, frozenset(flags.tolist()), frozenset(distant.tolist()))


@compiled
def shift_origins(
    sensitivity: np.ndarray, codes: np.ndarray, values: np.ndarray, middles: np.ndarray, widths: np.ndarray
) -> float:
    """Restates the rows of `sensitivity`, one for each constant's logarithm, where that pays. Returns the cost."""
    ends = np.empty(len(codes), np.int64)
    find_ends(codes, ends)
    sums, signs = np.arange(len(codes)), np.ones(len(codes))  # the sum that a node is a term of, and its sign there
    terms, level, width = np.zeros((3, len(codes)))  # a linear term's value at the middle; each sum's, and its change
    for i, code in enumerate(codes):
        if code in (ADD, SUB):
            sums[i + 1] = sums[ends[i + 1]] = sums[i]
            signs[i + 1], signs[ends[i + 1]] = signs[i], signs[i] if code == ADD else -signs[i]
        elif code >= VARIABLE or (code == MUL and codes[i + 1] in (CONSTANT, NUMBER) and codes[i + 2] >= VARIABLE):
            factor, column = (values[i + 1], codes[i + 2] - VARIABLE) if code == MUL else (1.0, code - VARIABLE)
            terms[i] = signs[i] * factor * middles[column]
            level[sums[i]] += terms[i]
            width[sums[i]] += abs(factor) * widths[column]

    cost, constants = 0.0, np.flatnonzero(codes == CONSTANT)
    for row, node in enumerate(constants):
        total, offset = sums[node], signs[node] * values[node]
        size = max(abs(level[total] + offset), width[total])
        if 0 < size * math.exp(SHIFT_COST) < abs(offset) and width[total]:
            for other, slope in enumerate(constants):
                if slope and codes[slope - 1] == MUL and sums[slope - 1] == total:
                    for i in range(sensitivity.shape[1]):
                        sensitivity[other, i] -= sensitivity[row, i] * terms[slope - 1] / offset
            for i in range(sensitivity.shape[1]):  # an array expression would take Numba seconds to compile
                sensitivity[row, i] *= size / offset
            cost += SHIFT_COST
    return cost
