"""Description length: the nats that it takes to send a formula, its constants and its residuals."""

import math

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ADD, CONSTANT, DIV, EXP, LOG, MUL, NUMBER, POW, SUB, VARIABLE
from srlab.fitting.constants import Fit
from srlab.fitting.least_squares import log_volume

NODE_COST = 1.2  # a leaf or an arithmetic operator
FUNCTION_COST = 1.5  # on top of that, for one of the many functions
CONSTANT_COST = 1.0  # a free constant's sign and decade; its digits are priced apart
PI_COST = 7.0  # as much as a free constant that is known to 0.25%, so that a rough 3.1 stays a measurement
COINCIDENCE_COST = 4.5  # a place where the formula holds only because the units happen to fit, as in sin(x) or x + y
RESOLUTION = 1e-12  # residuals below this share of the target's size are rounding, and earn nothing


def description_length(fit: Fit, exact_rss: float, n_columns: int) -> float:
    """Under Gaussian noise of one unknown scale. Constants are sent only as precisely as the data fix them."""
    rows, n_constants = fit.jacobian.shape
    if not math.isfinite(fit.rss) or n_constants > max(1, rows - 2):  # with no rows to spare, any formula fits
        return math.inf
    noise = math.sqrt(max(fit.rss, exact_rss) / rows)
    with np.errstate(all="ignore"):
        sensitivity = np.multiply(fit.jacobian.T, fit.expression.constants[:, None] / noise, order="C")
    digits = log_volume(sensitivity)  # Laplace's approximation
    total = rows * math.log(noise) + form_length(fit.expression, n_columns) + digits
    return float(total) if total < math.inf else math.inf


def form_length(expression: Expression, n_columns: int) -> float:
    """Everything but the residuals and the constants' digits."""
    return _form_length(expression.codes, expression.values, 0.5 * math.log(max(1, n_columns)))


@compiled
def _form_length(codes: np.ndarray, values: np.ndarray, column_cost: float) -> float:
    ends = np.empty(len(codes), np.int64)
    find_ends(codes, ends)
    scalable = codes == CONSTANT  # whether a subtree's own constants can absorb a change of its units
    has_pi = np.zeros(len(codes), np.bool_)  # whether pi is a factor of the subtree
    total, coincidences = NODE_COST * len(codes), 0
    for i in range(len(codes) - 1, -1, -1):
        code = codes[i]
        if code >= VARIABLE:
            total += column_cost
        elif code == NUMBER and values[i] == math.pi:
            total += PI_COST
            has_pi[i] = True
            scalable[i] = True  # its price covers the coincidence, so that it is the same in every place
        elif code == NUMBER:
            total += _number_length(values[i])
        elif code == CONSTANT:
            total += CONSTANT_COST
        elif code in (ADD, SUB):
            left, right = scalable[i + 1], scalable[ends[i + 1]]
            scalable[i] = left and right
            coincidences += not (left or right or _is_plain_offset(codes, values, i + 1, ends[i + 1]))
        elif code in (MUL, DIV):
            scalable[i] = scalable[i + 1] or scalable[ends[i + 1]]
            has_pi[i] = has_pi[i + 1] or has_pi[ends[i + 1]]
            if codes[i + 1] == NUMBER and has_pi[ends[i + 1]]:
                total -= 2 * NODE_COST  # 2*pi is one number, though it takes three nodes
        elif code < EXP:  # powers, roots and signs
            scalable[i] = scalable[i + 1]
            coincidences += code == POW and codes[ends[i + 1]] not in (NUMBER, CONSTANT) and not scalable[ends[i + 1]]
        else:
            total += FUNCTION_COST
            coincidences += code != LOG and not scalable[i + 1]
            last_term = i + 1
            while codes[last_term] == ADD:
                last_term = ends[last_term + 1]
            scalable[i] = code == EXP and codes[last_term] == CONSTANT  # exp(u + c) has its factor inside
    return total + COINCIDENCE_COST * (coincidences + (not scalable[0]))


@compiled
def _is_plain_offset(codes: np.ndarray, values: np.ndarray, left: int, right: int) -> bool:
    """As in 1 - exp(u): a function's value has no units."""
    number, other = (left, right) if codes[left] == NUMBER else (right, left)
    return codes[number] == NUMBER and abs(values[number]) == 1 and EXP <= codes[other] < CONSTANT


@compiled
def _number_length(value: float) -> float:
    denominator = 1
    while denominator < 100 and abs(value * denominator - round(value * denominator)) > 1e-9:
        denominator += 1
    return 1.5 * math.log(max(1.0, abs(value) * denominator) * denominator)


def rounding_error(y: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The weighted residual sum of squares at which a fit counts as exact."""
    return max(RESOLUTION**2 * float(np.sum(weights * y**2)), 1e-300)


def r_squared(prediction: np.ndarray, y: np.ndarray) -> float:
    """Unweighted. For a constant target: 1 if it is matched, and 0 if not."""
    rss, total = float(np.sum((prediction - y) ** 2)), float(np.sum((y - y.mean()) ** 2))
    return 1 - rss / total if total > rounding_error(y) else float(rss <= rounding_error(y))
