"""A given form in a column that lies far from zero, such as years: `a*exp(b*year)` may need an `a` of 1e-400.

Many forms stay the same family of curves when the column is counted from its origin, and only some constants change.
In any other, an extreme constant can give up its power of ten.
"""

from dataclasses import dataclass, replace

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.form import Hints
from srlab.expr.operators import MUL, VARIABLE
from srlab.fitting.constants import fit
from srlab.fitting.structures import Given
from srlab.problem.dataset import SCREENING_ROWS, Dataset

DECADES = 140  # a constant past this has a variance that no double holds


@dataclass
class Shift:
    given: Given
    origins: dict[int, float]  # of the distant columns that it uses
    shifted: Given

    @classmethod
    def of(cls, given: Given, data: Dataset) -> "Shift | None":
        form, frame = given.form, data.frame
        if not (origins := {c: frame.origins[c] for c in form.expression.variables if c in frame.origins}):
            return None
        leaves = map(Expression.variable, range(form.width + len(form.names)))
        expression = form.expression.substitute([frame.from_origin(leaf) for leaf in leaves])
        return cls(given, origins, Given(replace(form, expression=expression), Hints(given.start, *given.bounds)))

    def drift(self, values: np.ndarray, data: Dataset) -> np.ndarray | None:
        """How the shifted form's constants change, to first order, as the origins go back to zero.

        None if no change makes up for that, so that the shifted form is another one, or if a bound would have to move.
        """
        formula, X = self.shifted.form.at(values), data.X[data.random_rows(SCREENING_ROWS)]
        jacobian = self.shifted.form.with_slopes(X, values)[1]
        drift, sizes = np.zeros(len(values)), np.linalg.norm(jacobian, axis=0)
        for column, origin in self.origins.items():
            slope = formula.with_slopes(X, np.array(formula.nodes(VARIABLE + column)))[1].sum(axis=0)
            if not (np.isfinite([*sizes, slope @ slope]).all() and sizes.all()):
                return None
            shares, tolerance = np.linalg.lstsq(jacobian / sizes, slope)[0], 1e-8 * np.linalg.norm(slope)
            if np.linalg.norm(jacobian / sizes @ shares - slope) > tolerance:
                return None
            drift -= origin * np.where(np.abs(shares) > 100 * tolerance, shares, 0) / sizes
        bounds = self.given.bounds[:, drift != 0]
        return None if len(X) <= len(values) or (np.isfinite(bounds) & (bounds != 0)).any() else drift

    def unshifted(self, values: np.ndarray, drift: np.ndarray, data: Dataset, weights: np.ndarray) -> Expression:
        """The same curve in the user's form, if doubles hold it. A place moves by a sum, and a factor by a product."""
        form, root_weights = self.given.form, np.sqrt(weights)
        curve = replace(data, y=self.shifted.form.at(values)(data.X))
        ends = values + drift, values * np.exp(drift / values)
        mixes = np.unique(np.where(np.random.default_rng(0).random((32, len(values))) < 0.5, *ends), axis=0)
        fits = (self.given.descend(form.at(start), curve, root_weights, 10, 1e-14) for start in mixes)
        return min(fits, key=lambda fitted: fitted[0])[1]

    def holds(self, formula: Expression, drift: np.ndarray, data: Dataset, weights: np.ndarray) -> bool:
        """Whether the constants of the user's form have errors that doubles can hold."""
        sizes = np.abs(self.given.named(formula, data)[1][drift != 0])
        covariance = fit(self.given, formula, data, np.sqrt(weights), None, 0.0).covariance(absolute=True)
        return bool((np.abs(np.log10(sizes[sizes > 0])) < DECADES).all() and np.isfinite(covariance).all())


def rescaled(given: Given, values: np.ndarray) -> tuple[Given, np.ndarray]:
    """The form with `a*1e-200` for each such `a`, and those factors."""
    decades = np.floor(np.log10(np.abs(np.where(values == 0, 1, values))))
    units = np.array([float(f"1e{max(decade, -307):.0f}") if abs(decade) >= DECADES else 1.0 for decade in decades])
    leaves = list(map(Expression.variable, range(given.form.width + len(values))))
    for place in given.form.width + np.flatnonzero(units != 1):
        leaves[place] = Expression.apply(MUL, leaves[place], Expression.constant(units[place - given.form.width]))
    form = replace(given.form, expression=given.form.expression.substitute(leaves))
    return Given(form, Hints(given.start / units, *given.bounds / units)), units
