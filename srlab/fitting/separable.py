"""Least squares for a form whose constants may repeat and may have bounds, which the compiled fitter does not allow.

As there, constants in which the form is linear are solved at every trial point, and damped steps move the others.
"""

import math
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.form import Form, Hints

MAX_DAMPING = 1e10


class Point(NamedTuple):
    rss: float  # infinite where the form is not finite
    values: np.ndarray


class Problem:
    """Call its methods with NumPy's floating-point warnings off: most trial points are bad ones."""

    def __init__(self, form: Form, hints: Hints, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.low, self.high, self.linear = hints.low, hints.high, _linear_constants(form)
        self._linearise, self._y, self._root_weights = form.linearised(X), y, np.sqrt(weights)

    def residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With the prediction's derivatives, both weighted."""
        prediction, jacobian = self._linearise(values)
        return (self._y - prediction) * self._root_weights, jacobian * self._root_weights[:, None]

    def project(self, values: np.ndarray) -> Point:
        """The nearest point within the bounds, with its linear constants at their best."""
        linear = self.linear
        values = np.where(linear, 0.0, np.clip(values, self.low, self.high))
        residuals, jacobian = self.residuals(values)
        basis, norms = _unit_columns(jacobian[:, linear])
        if not math.isfinite(residuals @ residuals + norms.sum()):
            return Point(math.inf, values)
        solution, low, high = np.linalg.lstsq(basis, residuals)[0], self.low[linear] * norms, self.high[linear] * norms
        if ((solution < low) | (solution > high)).any() and (low < high).all():
            from scipy.optimize import lsq_linear  # slow to import, and seldom needed

            size = np.linalg.norm(residuals) or 1.0
            solution = size * lsq_linear(basis, residuals / size, (low / size, high / size), method="bvls").x
        values[linear] = np.clip(solution / norms, self.low[linear], self.high[linear])
        residuals = residuals - basis @ (values[linear] * norms)
        rss = float(residuals @ residuals)
        return Point(rss if rss < math.inf else math.inf, values)

    def descend(self, point: Point, steps: int, tolerance: float) -> Point:
        """Levenberg-Marquardt, until a step promises less than the share `tolerance` of the error."""
        damping = 1e-3
        for _ in range(steps if point.rss < math.inf else 0):
            residuals, jacobian = self.residuals(point.values)
            jacobian, norms = _unit_columns(jacobian)
            if not math.isfinite(residuals @ residuals + norms.sum()):
                break
            free = ~self.held(point.values, residuals @ jacobian)
            basis, moving = jacobian[:, free & self.linear], free & ~self.linear
            if not moving.any():
                break
            reduced = jacobian[:, moving] - basis @ np.linalg.lstsq(basis, jacobian[:, moving])[0]
            left, singular, directions = np.linalg.svd(reduced, full_matrices=False)
            reachable = residuals @ left
            if not reachable @ reachable > tolerance * point.rss:
                break
            trial = point
            while not trial.rss < point.rss:
                if damping > MAX_DAMPING:
                    return point
                values = point.values.copy()
                values[moving] += (reachable * singular / (singular**2 + damping)) @ directions / norms[moving]
                trial = self.project(values)
                damping = max(damping / 10, 1e-30) if trial.rss < point.rss else damping * 10
            point = trial
        return point

    def held(self, values: np.ndarray, pull: np.ndarray) -> np.ndarray:
        """The constants that the data push against a bound."""
        at_low, at_high = (np.isclose(values, bound, rtol=1e-12, atol=0) for bound in (self.low, self.high))
        return (at_low & (pull < 0)) | (at_high & (pull > 0))


def _unit_columns(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    norms[norms == 0] = 1.0
    return matrix / norms, norms


def _linear_constants(form: Form) -> np.ndarray:
    """A mask of constants in which the form is jointly linear."""
    linear = np.zeros(len(form.names), bool)

    def leaf(code: int, _: float) -> int:
        constant = code - op.VARIABLE - form.width
        return int(constant >= 0 and linear[constant])

    def degree(code: int, left: int, right: int = 0) -> int:
        if code in (op.ADD, op.SUB, op.NEG):
            return max(left, right)
        if code in (op.MUL, op.DIV):
            return left + right * (1 if code == op.MUL else 2)
        return 2 * (left + right)

    for constant in range(len(linear)):
        linear[constant] = True
        linear[constant] = form.expression.fold(leaf, degree) <= 1
    return linear
