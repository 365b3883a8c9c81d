"""Is a formula the true one? Judged by its values on points that the search never saw."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from srlab.bench.formula import Formula
from srlab.bench.problems import Problem

EXACT = 1e-12  # the NMSE below which two formulas agree, as in the DSR and NRSR experiments
_CHECK_ROWS = 200
_REFIT_STEPS = 100
_MAX_CONSTANTS = 50  # far more than any benchmark formula has


def nmse(predicted: np.ndarray, y: np.ndarray) -> float:
    """Mean squared error over the variance of y, and infinite if any prediction is not finite."""
    with np.errstate(all="ignore"):
        error = np.mean(((predicted - y) / y.std()) ** 2)
    return float(error) if np.isfinite(error) else np.inf


def recovered(found: Formula, problem: Problem, X: np.ndarray) -> bool:
    """Whether `found` is exact on the clean points `X`; under noise, with constants refitted to clean points."""
    y = problem.truth(X)

    def is_exact(constants: np.ndarray) -> bool:
        return nmse(found(X, constants), y) < EXACT

    constants = found.constants
    if problem.noise and 0 < len(constants) <= _MAX_CONSTANTS and not is_exact(constants):
        constants = _refit(found, problem, constants)
        if is_exact(constants) and _has_a_term_to_spare(found, problem, constants, is_exact):
            return False
    return is_exact(constants) and _holds_further_out(lambda X: found(X, constants), problem, y.std())


def _has_a_term_to_spare(
    found: Formula, problem: Problem, constants: np.ndarray, is_exact: Callable[[np.ndarray], bool]
) -> bool:
    """Such a formula holds the truth as a special case, but it is not the truth.

    A constant that others can stand in for, as d in c*exp(x + d), is no fault. It is set to zero, which shows up terms
    that only cancel each other.
    """
    for others in 1 - np.eye(len(constants)):
        if is_exact(constants * others):
            return True
        fewer = _refit(found, problem, constants * others)
        constants = fewer if is_exact(fewer) else constants
    return False


def _refit(found: Formula, problem: Problem, constants: np.ndarray) -> np.ndarray:
    """A constant of zero stays zero."""
    X = problem.points(_CHECK_ROWS, "refit")
    y = problem.truth(X)

    def residuals(factors: np.ndarray) -> np.ndarray:  # Factors let constants of any magnitude refit alike.
        with np.errstate(all="ignore"):
            errors = (found(X, factors * constants) - y) / y.std()
        return np.clip(np.nan_to_num(errors, nan=1e6), -1e6, 1e6)

    start = np.ones(len(constants))
    fit = least_squares(residuals, start, ftol=1e-15, xtol=1e-15, gtol=1e-15, max_nfev=_REFIT_STEPS)
    return fit.x * constants


def _holds_further_out(found: Callable[[np.ndarray], np.ndarray], problem: Problem, spread: float) -> bool:
    """A long enough series matches any smooth truth on its range, but not at up to ten times that range."""
    X = problem.points(_CHECK_ROWS, "far")
    X *= problem.rng("stretch").uniform(2, 10, X.shape)
    y = problem.truth(X)
    with np.errstate(all="ignore"):
        errors = np.abs(found(X) - y) / (np.abs(y) + spread)
    # Equal formulas may differ in where they are defined or overflow, and a quantile forgives rounding at poles.
    errors = errors[np.isfinite(errors)]
    return len(errors) == 0 or bool(np.quantile(errors, 0.75) < 1e-4)
