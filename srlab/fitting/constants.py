"""Fitting a formula's free constants under any likelihood, and their standard errors."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.expr.varying import Varying, between
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Dataset, Rows
from srlab.problem.problem import Likelihood, Problem, Structure

UNDETERMINED = 1e-11  # a singular value of the unit-column Jacobian below this is a direction that the data leave free
STEPS, TOLERANCE = 6, 1e-10  # of least squares, under weights that will change again
# Gains, in nats: under one the likelihood's own parameters stay, and under the other the fit ends.
SETTLED, CONVERGED = 1e-3, 1e-9
CREEP = 0.8  # of the gain before
BACKTRACKS = 1 - 0.3 ** np.arange(7)


@dataclass(frozen=True)
class Fit:
    expression: Expression
    rss: float  # weighted residual sum of squares; infinite if the formula is not finite on every row
    jacobian: np.ndarray  # (rows, constants): derivatives of the prediction, each row times the root of its weight
    # Nats that an exact fit owes its structure. Any other has them in its sum of squares.
    surcharge: float = field(default=0.0, kw_only=True)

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
        free = singular < UNDETERMINED * max(singular[0], 1.0)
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
        fitted = Fit(formula, rss if rss < np.inf else np.inf, (derivatives * root_weights).T)
        return _as_plain(fitted, structure, data, root_weights) if isinstance(formula, Varying) else fitted


def _as_plain(fitted: Fit, structure: Structure, data: Dataset, root_weights: np.ndarray) -> Fit:
    """The fit of the typical constants alone that has as much evidence, and leaves as much doubt about them."""
    if fitted.rss == math.inf:
        return fitted
    formula, rows, exact = fitted.expression, len(data.y), data.exact_rss(root_weights**2)
    noise = math.sqrt(max(fitted.rss, exact) / rows)
    nats, sensitivity = structure.integrated(formula, data, fitted.jacobian.T / noise, False)
    if fitted.rss <= exact and structure.count(formula, data) < rows - 1:
        return Fit(formula, fitted.rss, sensitivity.T * noise, surcharge=nats)
    noise *= np.exp(nats / rows)
    return Fit(formula, float(rows * noise**2), sensitivity.T * noise)


def fit_constants(
    formula: Expression, X: Any, y: Any, weights: Any = 1.0, max_iterations: int = 100, tolerance: float = 1e-10
) -> Fit:
    """The same, for plain arrays."""
    rows = Rows(as_columns(X).T, np.array(y, np.float64))
    if rows.y.shape != rows.X.shape[:1]:
        raise ValueError(f"X has {len(rows.X)} rows, and y the shape {rows.y.shape}")
    return fit(Plain(), formula, rows, np.sqrt(np.broadcast_to(weights, rows.y.shape)), max_iterations, tolerance)


def fit_likelihood(formula: Expression, problem: Problem, likelihood: Likelihood, rounds: int) -> Expression:
    """Goes on from a least-squares fit, until the likelihood's steps gain nothing, or only creep."""
    settled, gain = likelihood, math.inf
    for _ in range(0 if likelihood.is_squares and not problem.data.input_sigmas else rounds):
        if not np.isfinite((seen := problem.seen(formula))[1]).all():
            break
        settled, previous = likelihood.settled(*seen) if gain > SETTLED else settled, gain
        formula, gain = reweighted(formula, problem, settled, TOLERANCE)
        if (gain := abs(gain)) < CONVERGED or CREEP * previous < gain < SETTLED:
            break
    return formula


@np.errstate(all="ignore")
def reweighted(
    formula: Expression, problem: Problem, likelihood: Likelihood, tolerance: float
) -> tuple[Expression, float]:
    """One step, and its gain: least squares with the likelihood's weights and aim, shortened if the cost rises."""
    data = problem.about(formula)
    prediction, derivatives = problem.structure.linearised(formula, data)
    weights = np.minimum(np.abs(likelihood.weights(data, prediction := data.resolved(prediction))), 1e300)
    before, structure = problem.cost(likelihood, formula), problem.structure

    def shortened(goal: Expression) -> tuple[float, float, Expression]:
        """The cost, the share by which the step was shortened, and the formula."""
        for back in BACKTRACKS:
            trial = between(goal, formula, back)
            if (after := problem.cost(likelihood, trial)) <= before + likelihood.slack + structure.slack:
                return after, back, trial
        return before, 1.0, formula

    def step(structure: Structure, aim: np.ndarray, weights: np.ndarray, steps: int) -> tuple[float, float, Expression]:
        rows, root_weights = replace(data, y=aim), np.sqrt(weights / weights.max())
        return shortened(structure.descend(formula, rows, root_weights, steps, tolerance)[1])

    if goal := structure.stepped(formula, data, likelihood):
        if (found := shortened(goal))[1]:
            found = shortened(structure.steady().stepped(formula, data, likelihood) or goal)
    elif (found := step(structure, aim := likelihood.aim(data, prediction, derivatives), weights, STEPS))[1]:
        # The squares' own minimum may lie uphill, or past the domain's edge. One step of Fisher's scoring does not.
        information = np.clip(np.abs(likelihood.information(data, prediction)), 1e-300, 1e300)
        scoring = step(structure.steady(), prediction + (aim - prediction) * weights / information, information, 1)
        found = min(found, scoring, key=lambda entry: entry[0])
    return found[2], before - found[0] if before < math.inf else math.inf
