"""The price of a formula's free constants: Laplace's approximation, under one prior for all of them.

The logarithm of a constant's size is Cauchy about that of its natural size, at which the constant moves the formula by
as much as the target varies. So a constant pays for its digits, and for being faint or for cancelling another, in any
units. An exponent has no units, and its logarithm is standard normal. A law's form settles each sign.

The prior leaves out values at which a formula turns into a simpler one, as a peak of no width does: that evidence is
the simpler formula's. Without this, a formula would get a constant for nothing if the data do not determine it.
"""

import math

import numpy as np

from srlab.expr.jit import compiled, compiled_helper
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ADD, CONSTANT, MUL, NUMBER, POW, SUB, VARIABLE, is_column
from srlab.fitting.linear import dot, factorise, log_volume

SMALLEST = 1e-154  # below this, a constant's variance is no double
LOST = 0.03  # a direction that is known to less than this share of the prior's precision counts as not known at all
_NORMALISATION = math.log(math.pi / 2) / 2  # of the prior, less that of Laplace's Gaussian


@compiled
def occam_factor(
    sensitivity: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    middles: np.ndarray,
    widths: np.ndarray,
    signal: float,
) -> float:
    """In nats, from the derivatives and the target's spread in units of the noise. It overwrites `sensitivity`."""
    ends, nodes, k = np.empty(len(codes), np.int64), np.empty(len(sensitivity), np.int64), 0
    find_ends(codes, ends)
    is_exponent = np.zeros(len(codes), np.bool_)
    for i, code in enumerate(codes):
        if code == POW:
            is_exponent[ends[i + 1]] = True
        elif code == CONSTANT:
            if 0 < abs(values[i]) < SMALLEST:
                return np.inf
            for r in range(sensitivity.shape[1]):  # an array expression would take Numba seconds to compile
                sensitivity[k, r] *= values[i]
            nodes[k], k = i, k + 1
    _centre_offsets(sensitivity, nodes, codes, values, ends, middles, widths)
    rows = sensitivity.shape[1]
    spare = max(rows - k, 1)  # the noise is integrated out as well, which matters on a few rows
    cost = k * _NORMALISATION - (spare - 1) / 2 * math.log(spare / rows) - k / 2
    for j, node in enumerate(nodes):
        effect = math.sqrt(max(dot(sensitivity[j], sensitivity[j]), 1.0) / max(signal**2, 1.0))
        if is_exponent[node]:
            cost += math.log(max(abs(values[node]), SMALLEST)) ** 2 / 2 - _NORMALISATION
        else:
            cost += math.log1p(math.log(effect) ** 2)
    return cost + _volume(sensitivity)


@compiled_helper
def _volume(effects: np.ndarray) -> float:
    """Over the singular values s, the sum of log(1 + s**2) / 2, and of the same for 1/s where the formula collapses."""
    k, rows = effects.shape
    system, small, magnified = np.zeros((k + 1, rows)), np.zeros((k, k)), np.zeros((k, k))
    for j in range(k):
        for r in range(rows):
            system[j, r] = effects[j, r]
        if not dot(system[j], system[j]) < 1e300:
            return np.inf
    triangle, norms = factorise(system, k)
    for j in range(k):
        for i in range(j + 1):
            small[j, i] = triangle[i, j] * norms[j]
            magnified[j, i] = small[j, i] / LOST
    return 2 * log_volume(small) - log_volume(magnified) - k * math.log(LOST)


@compiled_helper
def _centre_offsets(
    effects: np.ndarray,
    nodes: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    middles: np.ndarray,
    widths: np.ndarray,
) -> None:
    """In `c*t + d`, most digits of d may only undo the distance from zero to the data, which is a convention.

    Then the constant that the prior is on is the sum's value amid the data.
    """
    n, rows = len(codes), effects.shape[1]
    # A node's sum, and its sign there; a linear term's value at the middle; each sum's, and its change.
    sums, signs, terms, level, width = np.empty(n, np.int64), np.ones(n), np.zeros(n), np.zeros(n), np.zeros(n)
    for i in range(n):
        sums[i] = i
    for i, code in enumerate(codes):
        if code in (ADD, SUB):
            sums[i + 1] = sums[ends[i + 1]] = sums[i]
            signs[i + 1], signs[ends[i + 1]] = signs[i], signs[i] if code == ADD else -signs[i]
        elif is_column(code) or (code == MUL and codes[i + 1] in (CONSTANT, NUMBER) and is_column(codes[i + 2])):
            factor, column = (values[i + 1], codes[i + 2] - VARIABLE) if code == MUL else (1.0, code - VARIABLE)
            terms[i] = signs[i] * factor * middles[column]
            level[sums[i]] += terms[i]
            width[sums[i]] += abs(factor) * widths[column]
    for j, node in enumerate(nodes):
        total, offset = sums[node], signs[node] * values[node]
        size = max(abs(level[total] + offset), width[total])
        if width[total] and size < abs(offset):
            for other in range(len(nodes)):
                product = nodes[other] - 1
                for r in range(rows if product >= 0 and codes[product] == MUL and sums[product] == total else 0):
                    effects[other, r] -= effects[j, r] * terms[product] / offset
            for r in range(rows):
                effects[j, r] *= size / offset
