"""The priors: one of prices for a search, and none for a form that is given."""

import math

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ADD, CONSTANT, MUL, NUMBER, SUB, VARIABLE, is_column
from srlab.fitting.linear import dot, log_volume
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior
from srlab.scoring.forms import form_length

# On few rows many longer forms fit alike, and their chances add up. So each constant earns this many nats over the
# number of rows, up to a limit past which lucky fits and pure noise begin to win.
REBATE, MAX_REBATE = 24.0, 2.0
FAINT = 0.03  # as a share of the target's spread
SHIFT_COST = 1.5  # for saying that an offset is counted from the middle of the data
DISGUISE_COST, DISTANT_CURVE_COST = 10.0, 4.0
SMALLEST = 1e-154  # below this, a constant's variance is no double


class Flat(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        return 0.0

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return 0.0


class Prices(Prior):
    def form(self, formula: Expression, n_columns: int) -> float:
        return form_length(formula.codes, formula.values, math.log(max(1.0, n_columns / 10)))

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        """Laplace's approximation, with each constant's prior as wide as the constant itself."""
        count, rows = sensitivity.shape
        if count > max(1, rows - 2):  # with no rows to spare, any formula fits
            return math.inf
        digits = _digits(sensitivity, formula.codes, formula.values, frame.middles, frame.widths, signal)
        return digits - count * min(REBATE / rows, MAX_REBATE) + _disguise(formula, frame)


def _disguise(formula: Expression, frame: Frame) -> float:
    """For what may be a line in disguise, and shorter only by luck: a curve in a flag, or in a distant column."""
    cost = 0.0
    if not (frame.flags or frame.origins) or not any(c in frame.flags or c in frame.origins for c in formula.variables):
        return cost
    for node, code in enumerate(formula.codes.tolist()):
        if op.is_leaf(code) or code in (ADD, SUB, MUL, op.NEG) or len((part := formula.subtree(node)).variables) != 1:
            continue
        if part.variables[0] in frame.flags and code != op.DIV:
            return DISGUISE_COST
        if part.variables[0] in frame.origins:
            is_power = code != op.DIV and not any(c in (ADD, SUB) or op.is_function(c) for c in part.codes.tolist())
            cost = max(cost, DISGUISE_COST if is_power else DISTANT_CURVE_COST)
    return cost


@compiled
def _digits(
    sensitivity: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    middles: np.ndarray,
    widths: np.ndarray,
    signal: float,
) -> float:
    """It overwrites `sensitivity`.

    In `c*t + d`, most digits of d may only undo the distance from zero to the data. A line that had to pay for those
    would lose to any curve that passes by luck. So the prior is on the sum's value amid the data, if that is cheaper.
    """
    n, rows = len(codes), sensitivity.shape[1]
    ends, sums, nodes = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    find_ends(codes, ends)
    # A node's sign in the sum that it is a term of; a linear term's value at the middle; each sum's, and its change.
    signs, terms, level, width, k = np.ones(n), np.zeros(n), np.zeros(n), np.zeros(n), 0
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
        elif code == CONSTANT:
            if 0 < abs(values[i]) < SMALLEST:
                return np.inf
            for r in range(rows):  # an array expression would take Numba seconds to compile
                sensitivity[k, r] *= values[i]
            nodes[k], k = i, k + 1

    cost = 0.0
    for j in range(k):
        total, offset = sums[nodes[j]], signs[nodes[j]] * values[nodes[j]]
        size = max(abs(level[total] + offset), width[total])
        if 0 < size * math.exp(SHIFT_COST) < abs(offset) and width[total]:
            for other in range(k):
                product = nodes[other] - 1
                for r in range(rows if product >= 0 and codes[product] == MUL and sums[product] == total else 0):
                    sensitivity[other, r] -= sensitivity[j, r] * terms[product] / offset
            for r in range(rows):
                sensitivity[j, r] *= size / offset
            cost += SHIFT_COST
    for j in range(k):  # one that hardly moves the formula could lie in any of many decades, and pays to say which
        effect = max(dot(sensitivity[j], sensitivity[j]), 1.0) / signal**2
        cost += math.log(max(1.0, math.log(effect) / (2 * math.log(FAINT))))
    return cost + log_volume(sensitivity)
