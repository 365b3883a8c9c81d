"""Description length: the nats that it takes to send a formula, its constants and its residuals."""

import math

import numpy as np

from srlab.expr.canonical import exact
from srlab.expr.operators import NUMBER
from srlab.fitting.constants import Fit

NODE_COST = 2.0  # about the entropy of a token in a random formula
CONSTANT_COST = 2.0  # a free constant's sign and decade; its digits are priced apart
RESOLUTION = 1e-13  # residuals below this share of the target's size are rounding, and earn nothing


def description_length(fit: Fit, y: np.ndarray) -> float:
    """Under Gaussian noise of one unknown size. Each constant is sent only as precisely as the data fix it."""
    rows, n_constants = fit.jacobian.shape
    if not math.isfinite(fit.rss) or n_constants > max(1, rows - 2):  # with no rows to spare, any formula fits
        return math.inf
    noise = math.sqrt(max(fit.rss, rounding_error(y)) / rows)
    expression = fit.expression
    with np.errstate(all="ignore"):
        digits = np.log1p(np.linalg.norm(fit.jacobian * expression.constants, axis=0) / noise).sum()
    fractions = map(exact, expression.values[expression.codes == NUMBER].tolist())
    numbers = sum(math.log(max(1, abs(number.numerator)) * number.denominator) for number in fractions)
    total = rows * math.log(noise) + NODE_COST * len(expression) + CONSTANT_COST * n_constants + digits + numbers
    return float(total) if total < math.inf else math.inf


def rounding_error(y: np.ndarray) -> float:
    """The residual sum of squares at which a fit counts as exact."""
    return max(RESOLUTION**2 * float(y @ y), 1e-300)


def r_squared(rss: float, y: np.ndarray) -> float:
    """For a constant target: 1 if it is matched, and 0 if not."""
    total = float(np.sum((y - y.mean()) ** 2))
    return 1 - rss / total if total > rounding_error(y) else float(rss <= rounding_error(y))
