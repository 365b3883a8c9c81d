"""Description length: the nats that it takes to send a formula, its constants and its residuals."""

import math

import numpy as np

from srlab.expr.jit import compiled
from srlab.fitting.constants import Fit
from srlab.fitting.least_squares import log_volume
from srlab.scoring.origins import Ranges, shift_origins
from srlab.scoring.prior import disguise_length, form_length

# On few rows many longer forms fit alike, and their chances add up. So each constant earns this many nats over the
# number of rows, up to a limit past which lucky fits and pure noise begin to win.
REBATE, MAX_REBATE = 24.0, 2.0
POOR_R2 = 0.8
FAINT = 0.03  # as a share of the target's spread
# Residuals below these shares of the target's spread and of its size are rounding, and earn nothing.
RESOLUTION, PRECISION = 1e-12, 1e-14


def description_length(fit: Fit, exact_rss: float, ranges: Ranges) -> float:
    """Under Gaussian noise of one unknown scale. Constants are sent only as precisely as the data fix them."""
    rows, n_constants = fit.jacobian.shape
    if not math.isfinite(fit.rss) or n_constants > max(1, rows - 2):  # with no rows to spare, any formula fits
        return math.inf
    noise = math.sqrt(max(fit.rss, exact_rss) / rows)
    with np.errstate(all="ignore"):
        sensitivity = np.multiply(fit.jacobian.T, fit.expression.constants[:, None] / noise, order="C")
    digits = shift_origins(sensitivity, fit.expression.codes, fit.expression.values, ranges.middles, ranges.widths)
    digits += _faintness(sensitivity, math.sqrt(exact_rss) / RESOLUTION / noise)
    digits += log_volume(sensitivity)  # Laplace's approximation
    rebate = n_constants * min(REBATE / rows, MAX_REBATE)
    form = form_length(fit.expression, len(ranges.widths)) + disguise_length(fit.expression, ranges)
    total = rows * math.log(noise) + form + digits - rebate
    return float(total) if total < math.inf else math.inf


@compiled
def _faintness(sensitivity: np.ndarray, signal: float) -> float:
    """A constant that hardly moves the formula could lie in any of many decades, and pays to say which."""
    total = 0.0
    for row in sensitivity:
        square = 0.0
        for value in row:
            square += value * value
        total += math.log(max(1.0, math.log(max(square, 1.0) / signal**2) / (2 * math.log(FAINT))))
    return total


def rounding_error(y: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """The weighted residual sum of squares at which a fit counts as exact."""
    spread = np.minimum(np.abs(y), np.ptp(y))
    return max(float(np.sum(weights * np.maximum(RESOLUTION * spread, PRECISION * np.abs(y)) ** 2)), 1e-300)


def r_squared(prediction: np.ndarray, y: np.ndarray) -> float:
    """Unweighted. For a constant target: 1 if it is matched, and 0 if not."""
    rss, total = float(np.sum((prediction - y) ** 2)), float(np.sum((y - y.mean()) ** 2))
    return 1 - rss / total if total > rounding_error(y) else float(rss <= rounding_error(y))
