"""A few rows far off a formula, such as typing errors.

Under Gaussian noise alone, a pole that catches one such row is well worth its nodes. Naming the row is cheaper.
"""

import math

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.fitting.description import description_length
from srlab.fitting.origins import Ranges

STRAY_COST = 6.0  # nats beside its place and value: dearer than a term that bends a curve's end, cheaper than a pole
MAX_STRAYS, ROWS_PER_STRAY = 3, 10
ITERATIONS = 10


def with_strays(
    expression: Expression, X: np.ndarray, y: np.ndarray, weights: np.ndarray, exact_rss: float, ranges: Ranges
) -> tuple[float, list[int]]:
    """The shortest description that sends the worst few rows apart, and those rows. Endless on a short table."""
    shortest, strays = (math.inf, list[int]()), list[int]()
    misses = np.abs(expression(X) - y) * np.sqrt(weights)
    for _ in range(min(MAX_STRAYS, len(y) // ROWS_PER_STRAY)):
        misses[strays] = -1
        strays = [*strays, int(misses.argmax())]
        rest = np.delete(np.arange(len(y)), strays)
        fit = fit_constants(expression, X[rest], y[rest], weights[rest], ITERATIONS)
        misses = np.abs(fit.expression(X) - y) * np.sqrt(weights)
        noise = math.sqrt(max(fit.rss, exact_rss) / len(rest))
        apart = np.log(np.maximum(misses[strays], noise)) + math.log(len(y)) + STRAY_COST
        if (length := description_length(fit, exact_rss, ranges) + float(apart.sum())) < shortest[0]:
            shortest = length, strays
    return shortest


def stray_warning(values: np.ndarray) -> str:
    listed = ", ".join(f"{value:.6g}" for value in values)
    rows = f"the row whose target is {listed} lies" if len(values) == 1 else f"the rows whose targets are {listed} lie"
    return f"{rows} far off the formula; the option robust keeps outliers from pulling on its constants"
