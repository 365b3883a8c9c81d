"""Fitting a formula's free constants under any likelihood, and their standard errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Rows
from srlab.problem.problem import Likelihood, Problem, Structure

_UNDETERMINED = 1e-11  # a singular value of the unit-column Jacobian below this is a direction that the data leave free
SETTLED = 1e-6
SLACK = 1.0  # nats by which a step may raise the cost, since weights need not follow its slope exactly
BACKTRACKS = 1 - 0.5 ** np.arange(12)


@dataclass(frozen=True)
class Fit:
    expression: Expression
    rss: float  # weighted residual sum of squares; infinite if the formula is not finite on every row
    jacobian: np.ndarray  # (rows, constants): derivatives of the prediction, each row times the root of its weight

    def covariance(self, absolute: bool = False) -> np.ndarray:
        """Of the constants. `absolute` takes the weights as 1 / variance; otherwise the residuals give their scale.

        A constant that the data do not determine has infinite variance, and so has one whose variance no double holds.
        """
        rows, k = self.jacobian.shape
        sizes = np.abs(self.jacobian).max(axis=0)
        if k == 0 or rows < k + (not absolute) or not np.isfinite([self.rss, *sizes]).all():
            return np.diag(np.full(k, np.inf))
        sizes[sizes == 0] = 1.0
        _, singular, directions = np.linalg.svd(self.jacobian / sizes, full_matrices=False)
        free = singular < _UNDETERMINED * max(singular[0], 1.0)
        noise = 1.0 if absolute else np.sqrt(self.rss / (rows - k))
        with np.errstate(all="ignore"):
            root = directions[~free] / singular[~free, None] * (noise / sizes)
            covariance = root.T @ root
        lost = (np.abs(directions[free]) > 1e-6).any(axis=0) | ((covariance.diagonal() == 0) & root.any(axis=0))
        covariance[lost, lost] = np.inf
        return covariance

    def standard_errors(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance()))


def fit(
    structure: Structure, formula: Expression, data: Any, root_weights: np.ndarray, steps: int | None, tolerance: float
) -> Fit:
    """By weighted least squares, from the constants that the formula holds. With `steps` None, they stay."""
    rss, formula = (0.0, formula) if steps is None else structure.descend(formula, data, root_weights, steps, tolerance)
    prediction, derivatives = structure.linearised(formula, data)
    with np.errstate(all="ignore"):
        if rss < np.inf:  # from the formula itself, since huge terms that cancel keep less than the solver's algebra
            rss = float((residuals := (prediction - data.y) * root_weights) @ residuals)
        return Fit(formula, rss if rss < np.inf else np.inf, (derivatives * root_weights).T)


def fit_constants(
    formula: Expression, X: Any, y: Any, weights: Any = 1.0, max_iterations: int = 100, tolerance: float = 1e-10
) -> Fit:
    """The same, for plain arrays."""
    rows = Rows(as_columns(X).T, np.array(y, np.float64))
    if rows.y.shape != rows.X.shape[:1]:
        raise ValueError(f"X has {len(rows.X)} rows, and y the shape {rows.y.shape}")
    return fit(Plain(), formula, rows, np.sqrt(np.broadcast_to(weights, rows.y.shape)), max_iterations, tolerance)


def fit_likelihood(formula: Expression, problem: Problem, likelihood: Likelihood, rounds: int) -> Expression:
    """Goes on from a least-squares fit, with the weights that the likelihood gives, until those settle."""
    weights = problem.weights(likelihood)
    for _ in range(rounds):
        previous, weights = weights, problem.weights(likelihood, formula)
        if np.allclose(weights, previous, rtol=SETTLED, atol=0):
            break
        goal = problem.structure.descend(formula, problem.data, np.sqrt(weights), 30, SETTLED**2)[1]
        worst = problem.cost(likelihood, formula) + SLACK
        trials = (Expression(goal.codes, goal.values + back * (formula.values - goal.values)) for back in BACKTRACKS)
        formula = next((trial for trial in trials if problem.cost(likelihood, trial) <= worst), formula)
    return formula
