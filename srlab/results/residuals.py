"""Residuals on the scale of their noise, and the chance that noise alone would look as they do."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from srlab import tails
from srlab.expr.operators import VARIABLE
from srlab.problem.noise import OUTLIER, Noise
from srlab.results.model import Equation

FAR = 6.0  # standard deviations, past which a double no longer holds the probability well
MAX_OUTLIERS, ROWS_PER_OUTLIER = 3, 10
SMALLEST_ROWS = 10


class Sample(NamedTuple):
    """Rows of the fitted table, in random order: enough for checks and plots."""

    X: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    weights: np.ndarray | None = None
    trials: np.ndarray | None = None
    input_sigmas: dict[int, np.ndarray] | None = None
    groups: np.ndarray | None = None  # the number of each row's

    def predicted(self, equation: Equation) -> np.ndarray:
        return equation.predict(self.X, self.groups)

    def in_group(self, number: int) -> "Sample":
        rows = self.groups == number
        parts = (None if part is None else part[rows] for part in (self.sigma, self.weights, self.trials))
        sigmas = self.input_sigmas and {column: sigmas[rows] for column, sigmas in self.input_sigmas.items()}
        return Sample(self.X[rows], self.y[rows], *parts)._replace(input_sigmas=sigmas)

    def standardised_residuals(self, equation: Equation) -> np.ndarray:
        """Standard normal if formula and noise are right, and far out for an outlier, even where tails are heavy.

        These are Dunn and Smyth's quantile residuals: that of a count is drawn from within its step.
        """
        prediction, noise = self.predicted(equation), replace(equation.noise, dof=math.inf)
        with np.errstate(all="ignore"):
            if self.trials is not None and noise.is_known:
                successes = np.round(self.y * self.trials)
                low, high = (_binomial_cdf(successes - less, self.trials, prediction) for less in (1, 0))
            else:
                low, high = (noise.cdf(y, prediction) for y in (np.nextafter(self.y, -np.inf), self.y))
            scores = tails.quantile(low + np.random.default_rng(1).random(len(low)) * (high - low))
            usual, own = self._deviations(equation)
            plain = (self.y - prediction) / usual
            scores = np.where(np.abs(scores) > FAR, np.copysign(np.fmax(np.abs(plain), FAR), scores), scores)
            return np.where(np.isnan(scores), plain, scores) * np.nan_to_num(usual / own, nan=1.0)

    def fitted_directions(self, equation: Equation, rows: np.ndarray) -> np.ndarray:
        """An orthonormal basis of what the constants can do to the standardised residuals of these rows.

        A constant that differs by group moves in all groups at once.
        """
        with np.errstate(all="ignore"):
            slopes = (equation.with_slopes(self.X, self.groups)[1] / self._deviations(equation)[1][:, None])[rows]
            slopes = np.nan_to_num(slopes / np.abs(slopes).max(axis=0), posinf=0, neginf=0)
        basis, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
        return basis[:, sizes > 1e-11]

    def _deviations(self, equation: Equation) -> tuple[np.ndarray, np.ndarray]:
        """Each row's, without and with its weight and the errors of its inputs."""
        (expression, rows), prediction = equation.on_rows(self.X, self.groups), self.predicted(equation)
        usual = equation.noise.deviation(prediction) if self.sigma is None else self.sigma
        if self.trials is not None and equation.noise.is_known:
            usual = np.sqrt(prediction * (1 - prediction) / self.trials)
        own = usual / np.sqrt(1.0 if self.weights is None else self.weights)
        for column, sigmas in (self.input_sigmas or {}).items():
            if column in expression.variables:
                nodes = np.flatnonzero(expression.codes == VARIABLE + column)
                own = np.hypot(own, expression.with_slopes(rows, nodes)[1].sum(axis=0) * sigmas)
        return usual, own


def _binomial_cdf(successes: np.ndarray, trials: np.ndarray, share: np.ndarray) -> np.ndarray:
    def one(k: float, n: float, odds: float) -> float:
        return tails.f_tail(2 * (k + 1), 2 * (n - k), (n - k) / (k + 1) * odds) if 0 <= k < n else float(k >= n)

    share = np.clip(share, 0, 1)
    return np.vectorize(one, [float])(successes, trials, share / (1 - share))


def chances_of_pattern(x: np.ndarray, residuals: np.ndarray) -> tuple[float, float]:
    """How often noise would show such runs, and such a curve, along x. In ranks, uneven noise passes for neither."""
    n, levels = len(x), np.unique(x, return_inverse=True)[1]
    if not levels.any():
        return 1.0, 1.0
    ranks = np.argsort(np.argsort(residuals, kind="stable")) - (n - 1) / 2
    along, total = ranks[np.argsort(x, kind="stable")], ranks @ ranks
    runs = tails.normal_tail(float(along[1:] @ along[:-1] / total + 1 / n) * math.sqrt(n))
    degree = min(3, levels.max())
    basis = np.linalg.qr(np.vander(2 * levels / levels.max() - 1, degree + 1))[0]
    explained = min(np.sum((ranks @ basis) ** 2) / total, 1 - 1e-12)
    curve = tails.f_tail(degree, n - degree - 1, explained / degree / (1 - explained) * (n - degree - 1))
    return runs, float(curve) if n >= 12 else 1.0  # A handful of ranks often lie on a curve.


def chance_of_levels(levels: np.ndarray, residuals: np.ndarray) -> float:
    """How often noise would differ so much between these sets of rows: the analysis of variance, in ranks."""
    ranks = np.argsort(np.argsort(residuals, kind="stable")) - (len(levels) - 1) / 2
    _, places, sizes = np.unique(levels, return_inverse=True, return_counts=True)
    between, within = len(sizes) - 1, len(levels) - len(sizes)
    if not (between and within):
        return 1.0
    explained = min(float(np.sum(np.bincount(places, ranks) ** 2 / sizes) / (ranks @ ranks)), 1 - 1e-12)
    return float(tails.f_tail(between, within, explained / between / (1 - explained) * within))


def strays(residuals: np.ndarray, dof: int, least_scale: float, level: float) -> np.ndarray:
    """The few rows that are far off by the scatter of the others: Bonferroni's test of Studentised residuals.

    Each must also stand out from its neighbours in this order, lest noise that is only uneven be blamed.
    """
    order = np.argsort(-np.abs(residuals))
    for count in range(min(MAX_OUTLIERS, max(1, len(order) // ROWS_PER_OUTLIER), dof - 2), 0, -1):
        variance = max(np.sum(residuals[order[count:]] ** 2) / (dof - count), least_scale**2, 1e-300)
        square = float(residuals[order[count - 1]] ** 2 / variance)
        near = order[count:][np.argsort(np.abs(order[count:] - order[count - 1]))[: max(5, len(order) // 5)]]
        is_alone = residuals[order[count - 1]] ** 2 > OUTLIER**2 * np.mean(residuals[near] ** 2)
        if is_alone and square > OUTLIER**2 and len(order) * tails.f_tail(1, dof - count, square) < level:
            return order[:count]
    return order[:0]


def chance_of_small_values(y: np.ndarray, prediction: np.ndarray, noise: Noise) -> float:
    """How often this noise would bring so many rows so near to zero, and none of them past it."""
    chances, centres = [], prediction * np.sign(y[0])
    past = noise.cdf(0.0, centres)
    for count, size in enumerate(np.sort(np.abs(y))[:SMALLEST_ROWS].tolist(), 1):
        short, beyond = np.sum(noise.cdf(size, centres) - past), np.sum(past - noise.cdf(-size, centres))
        fewer = sum(math.exp(-short) * short**k / math.factorial(k) for k in range(count))
        chances.append((1 - fewer) * math.exp(-beyond))
    return min(chances)
