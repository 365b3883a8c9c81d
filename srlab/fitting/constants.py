"""Fitting a formula's free constants under any likelihood, and their standard errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srlab.expr.expression import Expression, as_columns
from srlab.expr.operators import CONSTANT
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.problem.problem import FREE, Constants, Likelihood, Problem

_UNDETERMINED = 1e-11  # a singular value of the unit-column Jacobian below this is a direction that the data leave free
SETTLED = 1e-6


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


def fit_constants(
    expression: Expression,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    max_iterations: int = 100,
    tolerance: float = 1e-10,
    constants: Constants = FREE,
) -> Fit:
    """Minimises sum(weights * (expression(X) - y)**2), starting from the constants that the expression holds."""
    columns, target = as_columns(X), np.array(y, np.float64)
    root_weights = np.ones_like(target) if weights is None else np.sqrt(np.asarray(weights, np.float64))
    expression.check_columns(columns)
    if not target.shape == root_weights.shape == columns.shape[1:]:
        raise ValueError(f"X has {columns.shape[1]} rows, y the shape {target.shape}, weights {root_weights.shape}")
    codes, values = expression.codes, expression.values.copy()
    rss = levenberg_marquardt(codes, values[None], *constants, columns, target, root_weights, max_iterations, tolerance)
    # From the formula itself, since huge terms that cancel keep less than the solver's algebra.
    fit = as_it_stands(Expression(codes, values), columns.T, target, root_weights, constants)
    return fit if rss < np.inf else Fit(expression, np.inf, fit.jacobian)


def as_it_stands(
    expression: Expression, X: np.ndarray, y: np.ndarray, root_weights: np.ndarray, constants: Constants = FREE
) -> Fit:
    prediction, derivatives = expression.with_slopes(X, np.flatnonzero(expression.codes == CONSTANT))
    with np.errstate(all="ignore"):
        if constants is not FREE:
            derivatives = (np.arange(constants.bounds.shape[1])[:, None] == constants.owners) @ derivatives
        residuals = (prediction - y) * root_weights
        rss = float(residuals @ residuals)
        return Fit(expression, rss if rss < np.inf else np.inf, (derivatives * root_weights).T)


def fit_likelihood(formula: Expression, problem: Problem, likelihood: Likelihood, rounds: int) -> Expression:
    """Goes on from a least-squares fit, with the weights that the likelihood gives, until those settle."""
    data, constants, weights = problem.data, problem.structure.constants(formula), problem.weights(likelihood)
    for _ in range(rounds):
        previous, weights = weights, problem.weights(likelihood, formula)
        if np.allclose(weights, previous, rtol=SETTLED, atol=0):
            break
        formula = fit_constants(formula, data.X, data.y, weights, 30, SETTLED**2, constants).expression
    return formula
