"""Shorter descriptions of a table whose noise is not what the search takes it for: independent and Gaussian.

Under that noise a pole that catches a typing error, or a wave through the errors that replicates share, is well worth
its nodes. Owning up to the flaw is cheaper.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_constants
from srlab.fitting.description import description_length, rounding_error
from srlab.fitting.origins import Ranges
from srlab.fitting.simplify import pruned

STRAY_COST = 6.0  # nats beside its place and value: dearer than a term that bends a curve's end, cheaper than a pole
MAX_STRAYS, ROWS_PER_STRAY = 3, 10
FAR = 3.0  # times the usual miss
SHARED_ERROR_COST = 4.0
MIN_LEVELS, MIN_REPEATS = 6, 3  # with fewer levels, their errors would explain any law away
ITERATIONS = 10


class Description(NamedTuple):
    length: float
    warning: str = ""


class Allowances:
    """Rows that agree in `columns` are replicates."""

    def __init__(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, ranges: Ranges, columns: tuple[int, ...]):
        self.X, self.y, self.weights, self.ranges, self.columns = X, y, weights, ranges, columns
        self.exact_rss = rounding_error(y, weights)
        _, self.firsts, self.levels = np.unique(X[:, columns], axis=0, return_index=True, return_inverse=True)

    def with_strays(self, expression: Expression) -> Iterator[Description]:
        for length, strays in self._strays(expression):
            yield Description(length, f"the formula is far off {self._where(strays)}")

    def part_for_strays(self, expression: Expression, length: float) -> str:
        """A warning, if a part only serves outliers. One such as -999 bends every simpler formula out of the front."""
        rivals = (found for part in set(pruned(expression, self.X)) for found in self._strays(part))
        shorter, strays = min(rivals, default=(math.inf, []))
        return f"a part of the formula matters only {self._where(strays)}" if shorter < length + STRAY_COST else ""

    def _strays(self, expression: Expression) -> Iterator[tuple[float, list[int]]]:
        """The length when the worst row is sent apart, then the worst two, and so on."""
        X, y, weights, strays = self.X, self.y, self.weights, list[int]()
        misses = np.abs(expression(X) - y) * np.sqrt(weights)
        for _ in range(min(MAX_STRAYS, len(y) // ROWS_PER_STRAY)):
            misses[strays] = 0
            if not misses.max() > FAR * np.median(misses):
                return
            strays = [*strays, int(misses.argmax())]
            rest = np.delete(np.arange(len(y)), strays)
            fit = fit_constants(expression, X[rest], y[rest], weights[rest], ITERATIONS, 1e-4)
            misses = np.abs(fit.expression(X) - y) * np.sqrt(weights)
            if misses[strays].min() > FAR * math.sqrt(max(fit.rss, self.exact_rss) / len(rest)):
                apart = float(np.sum(np.log(misses[strays] * len(y)) + STRAY_COST))
                yield description_length(fit, self.exact_rss, self.ranges) + apart, strays

    def _where(self, strays: list[int]) -> str:
        values = ", ".join(f"{value:.6g}" for value in self.y[strays])
        return f"where the target is {values}; if that is an error in the data, use the option robust"

    def with_shared_errors(self, expression: Expression) -> Iterator[Description]:
        """The replicates' means have a noise of their own, so the formula has only them as its evidence."""
        y, weights, levels, repeats = self.y, self.weights, self.levels, len(self.y) - len(self.firsts)
        if len(self.firsts) < MIN_LEVELS or repeats < MIN_REPEATS or not set(expression.variables) <= set(self.columns):
            return
        totals = np.bincount(levels, weights)
        means = np.bincount(levels, weights * y) / totals
        within = max(weights @ (y - means[levels]) ** 2 / repeats, self.exact_rss / len(y))
        fit = fit_constants(expression, self.X[self.firsts], means, totals, 0)
        if fit.rss / len(means) > 2 * within:
            yield Description(
                description_length(fit, self.exact_rss, self.ranges)
                + repeats / 2 * math.log(within)
                + SHARED_ERROR_COST,
                "rows with the same inputs agree better with each other than with the formula, so the errors are too "
                "small; if they repeat one measurement, give their mean",
            )
