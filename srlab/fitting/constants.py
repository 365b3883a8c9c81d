"""Fitting a formula's free constants, and their standard errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srlab.expr.expression import Expression, as_columns
from srlab.expr.kernels import differentiate, workspace
from srlab.expr.operators import CONSTANT
from srlab.fitting.least_squares import levenberg_marquardt

_UNDETERMINED = 1e-11  # a singular value of the unit-column Jacobian below this is a direction that the data leave free


@dataclass(frozen=True)
class Fit:
    expression: Expression
    rss: float  # weighted residual sum of squares; infinite if the formula is not finite on every row
    jacobian: np.ndarray  # (rows, constants): derivatives of the prediction, each row times the root of its weight

    def covariance(self, absolute: bool = False) -> np.ndarray:
        """Of the constants. `absolute` takes the weights as 1 / variance; otherwise the residuals give their scale.

        A constant that the data do not determine has infinite variance.
        """
        rows, k = self.jacobian.shape
        with np.errstate(over="ignore"):
            norms = np.linalg.norm(self.jacobian, axis=0)
        if k == 0 or rows < k + (not absolute) or not np.isfinite([self.rss, *norms]).all():
            return np.diag(np.full(k, np.inf))
        norms[norms == 0] = 1.0
        _, singular, directions = np.linalg.svd(self.jacobian / norms, full_matrices=False)
        free = singular < _UNDETERMINED
        noise = 1.0 if absolute else np.sqrt(self.rss / (rows - k))
        with np.errstate(all="ignore"):
            root = directions[~free] / singular[~free, None] * (noise / norms)
            covariance = root.T @ root
        undetermined = np.flatnonzero((np.abs(directions[free]) > 1e-6).any(axis=0))
        covariance[undetermined, undetermined] = np.inf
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
) -> Fit:
    """Minimises sum(weights * (expression(X) - y)**2), starting from the constants that the expression holds."""
    columns, target = as_columns(X), np.array(y, np.float64)
    root_weights = np.ones_like(target) if weights is None else np.sqrt(np.asarray(weights, np.float64))
    expression.check_columns(columns)
    if not target.shape == root_weights.shape == columns.shape[1:]:
        raise ValueError(f"X has {columns.shape[1]} rows, y the shape {target.shape}, weights {root_weights.shape}")
    codes, values = expression.codes, expression.values.copy()
    rss = levenberg_marquardt(codes, values, columns, target, root_weights, max_iterations, tolerance)

    nodes = np.flatnonzero(codes == CONSTANT)
    prediction, derivatives = np.empty_like(target), np.empty((len(nodes), len(target)))
    differentiate(codes, values, columns, nodes, prediction, derivatives, workspace(len(codes)))
    with np.errstate(all="ignore"):
        if rss < np.inf:  # from the formula itself, since huge terms that cancel keep less than the solver's algebra
            rss = float(np.sum(((prediction - target) * root_weights) ** 2))
        return Fit(Expression(codes, values), rss if rss < np.inf else np.inf, (derivatives * root_weights).T)
