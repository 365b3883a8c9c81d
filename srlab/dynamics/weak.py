"""One equation of a system as a table, with no derivative taken of the data.

A rate is integrated from row to row along the best path so far, carried on by the system's linearised flow, and held
against the cells. That is linear in the rate's values: a weak form, whose test functions are the best that the noise
admits. To first order, its sum of squares is the trajectory's own.
"""

import math
from dataclasses import replace

import numpy as np

from srlab.dynamics.shooting import Shot
from srlab.expr.expression import Expression
from srlab.fitting.least_squares import FREE, levenberg_marquardt
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Dataset, Rows

TRUSTED = 1e-4  # of the squares; what is left below this share is the error of the linearisation
RIDGE = 0.02  # of the strongest direction's information


class Weak(Plain):
    def __init__(self, shot: Shot, place: int) -> None:
        self.X = np.asfortranarray(np.hstack([shot.path, shot.track.inputs]))
        rates, rows = shot.system.sides[place](self.X), len(self.X)
        self.tests, misses = _tested(shot, place)
        # Residuals under the noise's floor earn nothing, so one row makes up for them.
        misses[-1] = math.sqrt(max(TRUSTED * (squares := misses @ misses), rows - squares - 3 * math.sqrt(rows)))
        self.target = misses + self.tests @ rates

        sizes = np.linalg.norm(self.tests, axis=0)
        sizes = np.maximum(sizes, 1e-6 * sizes.max() or 1.0)
        unit = np.exp(np.log(sizes).mean())  # which gives the residuals the rate's own units, as a table's have
        self.tests, self.target, sizes = self.tests / unit, self.target / unit, sizes / unit
        self.roots = sizes
        gram = (even := self.tests / sizes) @ even.T
        gram[np.diag_indices(rows)] += RIDGE * np.abs(gram).sum(axis=0).max() or 1.0
        self._back = np.linalg.solve(gram, even).T / sizes[:, None]
        self.y = self.wanted(rates)

    def wanted(self, rates: np.ndarray) -> np.ndarray:
        """These values of the rate, moved to where the cells would have them."""
        return rates + self._back @ (self.target - self.tests @ rates)

    def predict(self, formula: Expression, data: Rows) -> np.ndarray:
        return data.y + (self.tests @ formula(data.X) - self.target) / self.roots

    def linearised(self, formula: Expression, data: Rows) -> tuple[np.ndarray, np.ndarray]:
        rates, slopes = super().linearised(formula, data)
        return data.y + (self.tests @ rates - self.target) / self.roots, slopes @ self.tests.T / self.roots

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        formula.check_columns(data.X.T)
        fitted, table = Expression(formula.codes, formula.values), (data.X.T, self.target, self.tests)
        return levenberg_marquardt(fitted.codes, fitted.values[None], *FREE, *table, steps, tolerance), fitted

    def aligned(self, formula: Expression, data: Dataset) -> Dataset:
        return replace(data, y=y) if np.isfinite(y := self.wanted(formula(data.X))).all() else data


def _tested(shot: Shot, place: int) -> tuple[np.ndarray, np.ndarray]:
    """An upper triangle from the rate's values to the residuals, and those. The other constants are projected out."""
    rows, halves = np.arange(len(shot.path)), shot.track.spans / 2
    pushes = np.zeros((*shot.path.shape, len(rows)))
    pushes[rows, :, rows - 1] = halves[:, None] * shot.F[:, :, place]
    pushes[rows, place, rows] += halves
    others = np.delete(shot.effects, shot.system.owners(place), axis=2)
    whitened, skipped = shot.whiten(np.concatenate([others, pushes], axis=2))[0], others.shape[2]
    triangle = np.asarray(np.linalg.qr(whitened.T, "r"))[skipped:, skipped:][: len(rows) - 1]
    triangle = np.pad(triangle, [(0, len(rows) - len(triangle)), (0, 0)])
    return np.ascontiguousarray(triangle[:, :-1]), triangle[:, -1].copy()
