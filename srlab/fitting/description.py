"""Description length: the nats that it takes to send a formula, its constants and its residuals."""

import math
from functools import lru_cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import exact
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit

NODE_COST = 1.5  # a leaf or an arithmetic operator
FUNCTION_COST = 1.5  # on top of that, for one of the many functions
CONSTANT_COST = 1.5  # a free constant's sign and decade; its digits are priced apart
RESOLUTION = 1e-12  # residuals below this share of the target's size are rounding, and earn nothing

_COSTS = [*(NODE_COST + FUNCTION_COST * (code >= op.EXP) for code in range(op.CONSTANT)), NODE_COST + CONSTANT_COST]


def description_length(fit: Fit, exact_rss: float, n_columns: int) -> float:
    """Under Gaussian noise of one unknown scale. Each constant is sent only as precisely as the data fix it."""
    rows, n_constants = fit.jacobian.shape
    if not math.isfinite(fit.rss) or n_constants > max(1, rows - 2):  # with no rows to spare, any formula fits
        return math.inf
    noise = math.sqrt(max(fit.rss, exact_rss) / rows)
    with np.errstate(all="ignore"):
        digits = np.log1p(np.linalg.norm(fit.jacobian * fit.expression.constants, axis=0) / noise).sum()
    total = rows * math.log(noise) + form_length(fit.expression, n_columns) + digits
    return float(total) if total < math.inf else math.inf


def form_length(expression: Expression, n_columns: int) -> float:
    """Everything but the residuals and the constants' digits."""
    variable = NODE_COST + 0.5 * math.log(max(1, n_columns))
    return sum(
        variable if code >= op.VARIABLE else _number_length(value) if code == op.NUMBER else _COSTS[code]
        for code, value in zip(expression.codes.tolist(), expression.values.tolist(), strict=True)
    )


@lru_cache(maxsize=1024)
def _number_length(value: float) -> float:
    number = exact(value)
    return NODE_COST + 0.5 + 1.5 * math.log(max(1, abs(number.numerator)) * number.denominator)


def rounding_error(y: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The weighted residual sum of squares at which a fit counts as exact."""
    return max(RESOLUTION**2 * float(np.sum(weights * y**2)), 1e-300)


def r_squared(prediction: np.ndarray, y: np.ndarray) -> float:
    """Unweighted. For a constant target: 1 if it is matched, and 0 if not."""
    rss, total = float(np.sum((prediction - y) ** 2)), float(np.sum((y - y.mean()) ** 2))
    return 1 - rss / total if total > rounding_error(y) else float(rss <= rounding_error(y))
