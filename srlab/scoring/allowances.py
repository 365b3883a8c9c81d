"""Better scores for a table whose noise is not what the search takes it for: independent and Gaussian.

Under that noise a pole that catches a typing error, or a wave through the errors that replicates share, is well worth
its nodes. Owning up to the flaw is cheaper.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from srlab.expr.expression import Expression, only_columns
from srlab.fitting import constants
from srlab.fitting.constants import Fit, fit_constants
from srlab.fitting.simplify import pruned
from srlab.scoring.likelihoods import Constant, gaussian_cost
from srlab.scoring.scorer import Scorer

STRAY_COST = 6.0  # nats beside its place and value: dearer than a term that bends a curve's end, cheaper than a pole
MAX_STRAYS, ROWS_PER_STRAY = 3, 10
FAR = 3.0  # times the usual miss
SHARED_ERROR_COST = 4.0
MIN_LEVELS, MIN_REPEATS = 6, 3  # with fewer levels, their errors would explain any law away
MAX_ROWS, MAX_CELLS = 10_000, 30_000  # past these rows, or rows x nodes, the refits would break a time limit


class Allowances:
    def __init__(self, scorer: Scorer, columns: tuple[int, ...]) -> None:
        self.scorer, self.columns = scorer, columns  # rows that agree in these columns are replicates
        self.X, self.y, self.weights = scorer.problem.data.X, scorer.problem.data.y, scorer.weights
        self.is_gaussian = isinstance(scorer.likelihood, Constant) and not scorer.likelihood.robust

    def best(self, fit: Fit) -> tuple[float, str]:
        """The nats that owning up to a flaw takes off the fit's score, and the warning for it."""
        plain = self.scorer.score(fit)
        if len(self.y) > MAX_ROWS or plain == math.inf:
            return 0.0, ""
        found = [(plain, ""), *self._with_shared_errors(fit.expression)]
        found += [(score, f"the formula is far off {self._where(at)}") for score, at in self._strays(fit.expression)]
        return plain - min(found)[0], min(found)[1]

    def part_for_strays(self, fit: Fit) -> str:
        """A warning, if a part only serves outliers. One such as -999 bends every simpler formula out of the front."""
        if len(self.y) * len(fit.expression) > MAX_CELLS:
            return ""
        rivals = (found for part in set(pruned(fit.expression, self.X)) for found in self._strays(part))
        score, strays = min(rivals, default=(math.inf, []))
        is_close = score < self.scorer.score(fit) + STRAY_COST
        return f"a part of the formula matters only {self._where(strays)}" if is_close else ""

    def _strays(self, expression: Expression) -> Iterator[tuple[float, list[int]]]:
        """The score when the worst row is sent apart, then the worst two, and so on."""
        problem, y, roots, strays = self.scorer.problem, self.y, self.scorer.root_weights, list[int]()
        misses = np.abs(problem.predict(expression) - y) * roots
        for _ in range(min(MAX_STRAYS, len(y) // ROWS_PER_STRAY) if self.is_gaussian else 0):
            misses[strays] = 0
            if not misses.max() > FAR * np.median(misses):
                return
            strays = [*strays, int(misses.argmax())]
            rest = np.delete(np.arange(len(y)), strays)
            others = problem.data.on_rows(rest, expression.variables)
            fit = constants.fit(problem.structure, expression, others, roots[rest], 10, 1e-4)
            misses = np.abs(problem.predict(fit.expression) - y) * roots
            if misses[strays].min() > FAR * math.sqrt(max(fit.rss, self.scorer.exact_rss) / len(rest)):
                apart = float(np.sum(np.log(misses[strays] * len(y)) + STRAY_COST))
                yield self.scorer.score(fit) + gaussian_cost(1, len(strays)) + apart, strays

    def _where(self, strays: list[int]) -> str:
        values = ", ".join(f"{value:.6g}" for value in self.y[strays])
        return f"where the target is {values}; if that is an error in the data, use the option robust"

    def _with_shared_errors(self, expression: Expression) -> Iterator[tuple[float, str]]:
        """The replicates' means have a noise of their own, so the formula has only them as its evidence."""
        y, weights, (firsts, levels) = self.y, self.weights, self._levels
        repeats = len(y) - len(firsts)
        if len(firsts) < MIN_LEVELS or repeats < MIN_REPEATS or not set(expression.variables) <= set(self.columns):
            return
        totals = np.bincount(levels, weights)
        means = np.bincount(levels, weights * y) / totals
        within = max(weights @ (y - means[levels]) ** 2 / repeats, self.scorer.exact_rss / len(y))
        fit = fit_constants(expression, only_columns(self.X, self.columns, firsts), means, totals, 0)
        if fit.rss / len(means) > 2 * within:
            yield (
                self.scorer.score(fit) + gaussian_cost(math.sqrt(within), repeats) + SHARED_ERROR_COST,
                "rows with the same inputs agree better with each other than with the formula, so the errors are too "
                "small; if they repeat one measurement, give their mean",
            )

    @cached_property
    def _levels(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each set of replicates, and each row's set."""
        return np.unique(self.X[:, self.columns], axis=0, return_index=True, return_inverse=True)[1:]
