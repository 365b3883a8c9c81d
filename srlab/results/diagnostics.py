"""What a careful reader would check before believing a fit."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.fitting.simplify import Unsnapped
from srlab.results.exactness import LEVEL, approximations
from srlab.results.model import Equation, Model
from srlab.results.poles import absurdity
from srlab.search.columns import POOR_R2
from srlab.tails import chi2_tail, f_tail, normal_tail

FALSE_ALARMS = 0.01  # the share of good fits that each statistical warning may blame
TIE_LEVEL = 0.05
EXACT = 1e-9  # Residuals below this share of the target's spread are the arithmetic's, not the data's.
CHECKED_COLUMNS = 250  # in a wider table, residuals are checked only along the formula's own
OUTLIER = 5.0  # standard deviations


class Sample(NamedTuple):
    """Rows of the fitted table, in random order: enough for checks and plots."""

    X: np.ndarray
    y: np.ndarray
    sigma: np.ndarray | None
    weights: np.ndarray | None = None
    trials: np.ndarray | None = None
    input_sigmas: dict[int, np.ndarray] | None = None

    def standardised_residuals(self, equation: Equation) -> np.ndarray:
        prediction = equation.expression(self.X)
        with np.errstate(all="ignore"):
            return (self.y - prediction) / (equation.noise.deviation(prediction) if self.sigma is None else self.sigma)


def is_tied(one: Equation, other: Equation) -> bool:
    """Whether an F test (chi-square, if the noise was given) finds neither better. Exact only for nested forms."""
    better, worse = sorted((one, other), key=lambda equation: equation.rss)
    gain, extra = worse.rss - better.rss, max(1, abs(one.dof - other.dof))
    if better.noise.kind == "given":
        return bool(chi2_tail(extra, gain) > TIE_LEVEL)
    if better.dof < 1 or not better.rss:
        return better.dof < 1 or not gain
    return bool(f_tail(extra, better.dof, gain / extra / (better.rss / better.dof)) > TIE_LEVEL)


def relevance(equation: Equation, X: np.ndarray) -> np.ndarray:
    """For each column, the share of the formula's variance that shuffling it changes: Sobol's total index."""
    shares, values = np.zeros(X.shape[1]), equation.expression(X)
    for column in equation.expression.variables:
        shuffled, changes = X.copy(), []
        for shift in range(1, min(len(X), 20)):  # The rows are in random order.
            shuffled[:, column] = np.roll(X[:, column], shift)
            changes.append(equation.expression(shuffled) - values)
        with np.errstate(all="ignore"):
            squares = np.square(np.concatenate(changes) / values.std(ddof=1))
        shares[column] = min(1.0, squares[np.isfinite(squares)].mean() / 2) if np.isfinite(squares).any() else 0.0
    return shares / min(shares.sum(), 1.0) if shares.any() else shares  # Only sampling can leave the sum below 1.


def doubts(model: Model, sample: Sample, robust: bool, unsnapped: Iterable[Unsnapped] = ()) -> Iterator[str]:
    best = model.best
    count = len(best.values)
    if not np.ptp(sample.y) and best.r2 == 1:
        yield "the target is constant"
    if best.dof < 5 or model.rows < 3 * count:
        fitted = f" for {count} constant{'s' * (count > 1)}" if count else ""
        yield f"too few rows: with {model.rows}{fitted}, other formulas may fit as well, and the errors are rough"
    elif undetermined := [name for name, error in zip(best.form.names, best.stderr) if not math.isfinite(error)]:
        yield f"the data do not determine {', '.join(undetermined)}: other values fit as well"

    prediction, residuals = best.expression(sample.X), sample.standardised_residuals(best)
    exact = np.abs(sample.y - prediction) <= EXACT * (np.ptp(sample.y) + 1e-3 * np.abs(sample.y).max())
    outliers = (np.abs(residuals) > OUTLIER) & robust & ~exact
    if outliers.any():
        yield f"{outliers.mean():.1%} of the rows were taken as outliers, and count for little"
    if best.reduced_chi2 > 1.2 and chi2_tail(best.dof, best.rss) < FALSE_ALARMS:
        yield f"poor fit: the reduced chi-square is {best.reduced_chi2:.3g}, so the formula or sigma is wrong"
    elif best.r2 < POOR_R2 and (best.expression.variables or model.method == "formula") and not outliers.any():
        unexplained = f"leaves {1 - best.r2:.0%} of the target's variance unexplained"
        yield f"poor fit: the formula {unexplained if best.r2 > -0.005 else 'does worse than a constant'}"

    if not (exact | outliers).all() and best.dof >= 5:
        columns = range(len(model.names)) if len(model.names) <= CHECKED_COLUMNS else best.expression.variables
        chances = [_chance_of_pattern(sample.X[~outliers, column], residuals[~outliers]) for column in columns]
        if chances and min(chances) * len(chances) < FALSE_ALARMS:
            name = model.names[columns[int(np.argmin(chances))]]
            yield f"the residuals have structure along {name!r}: the form misses something, and the errors do not hold"
    if absurd := absurdity(best.expression, sample.X, sample.y):
        place = ", ".join(f"{model.symbols[i]} = {absurd.point[i]:.5g}" for i in best.expression.variables)
        yield f"the formula {absurd.what}, near {place}"
    yield from approximations(unsnapped, best.reach(LEVEL))


def _chance_of_pattern(x: np.ndarray, residuals: np.ndarray) -> float:
    """How often noise would show such runs or such a curve along x. Ranks keep uneven noise from passing for either."""
    n, levels = len(x), np.unique(x, return_inverse=True)[1]
    if not levels.any():
        return 1.0
    ranks = np.argsort(np.argsort(residuals, kind="stable")) - (n - 1) / 2
    along, total = ranks[np.argsort(x, kind="stable")], ranks @ ranks
    runs = normal_tail(float(along[1:] @ along[:-1] / total + 1 / n) * math.sqrt(n))
    degree = min(3, levels.max())
    basis = np.linalg.qr(np.vander(2 * levels / levels.max() - 1, degree + 1))[0]
    explained = min(np.sum((ranks @ basis) ** 2) / total, 1 - 1e-12)
    curve = f_tail(degree, n - degree - 1, explained / degree / (1 - explained) * (n - degree - 1))
    return 2 * float(min(runs, curve if n >= 12 else 1.0))  # A handful of ranks often lie on a curve.
