"""What a careful reader would check before believing a fit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from srlab.expr.expression import only_columns
from srlab.fitting.simplify import Unsnapped
from srlab.problem.noise import OUTLIER
from srlab.results.estimates import Estimate, estimates
from srlab.results.exactness import approximations
from srlab.results.model import LEVEL, Equation, Model
from srlab.results.poles import absurdity
from srlab.results.residuals import Sample, chance_of_levels, chance_of_small_values, chances_of_pattern, strays
from srlab.results.subjects import subject_numbers
from srlab.scoring.scorer import is_long
from srlab.tables.rows import quote_some
from srlab.tails import chi2_tail

FALSE_ALARMS = 0.01  # the share of good fits that each statistical warning may blame
EXACT = 1e-9  # Residuals below this share of the target's spread are the arithmetic's, not the data's.
CHECKED_COLUMNS = 250  # in a wider table, residuals are checked only along the formula's own
CHECKED_GROUPS = 50  # for poles and the like
POOR_R2 = 0.5
ALONE = 0.999  # the leverage of a row that the formula would follow anywhere
DISPERSED = 1.2  # times the variance that is known
WIDE, OFF = 100.0, 3.0  # as ratios: a target that spans decades, and a row of it that the formula misses


def relevance(equation: Equation, X: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """For each column, the share of the formula's variance that shuffling it changes: Sobol's total index."""
    shares, values = np.zeros(X.shape[1]), equation.predict(X, groups)
    shuffled = only_columns(X, equation.expression.variables)
    for column in equation.expression.variables:
        changes = []
        for shift in range(1, min(len(X), 20)):  # The rows are in random order.
            shuffled[:, column] = np.roll(X[:, column], shift)
            changes.append(equation.predict(shuffled, groups) - values)
        shuffled[:, column] = X[:, column]
        with np.errstate(all="ignore"):
            squares = np.square(np.concatenate(changes) / values.std(ddof=1))
        shares[column] = min(1.0, squares[np.isfinite(squares)].mean() / 2) if np.isfinite(squares).any() else 0.0
    return shares / min(shares.sum(), 1.0) if shares.any() else shares  # Only sampling can leave the sum below 1.


def doubts(model: Model, sample: Sample, robust: bool, unsnapped: Iterable[Unsnapped] = ()) -> Iterator[str]:
    best = model.best
    listed = estimates(best)
    count = len(listed)
    if not np.ptp(sample.y) and best.r2 == 1:
        yield "the target is constant"
    if best.dof < 5 or model.rows < 3 * len(best.values):
        fitted = f" for {count} constant{'s' * (count > 1)}" if count else ""
        yield f"too few rows: with {model.rows}{fitted}, other formulas may fit as well, and the errors are rough"
    if best.dof > 0 and not (model.is_searched and is_long(best.expression)):  # a model's mean nothing one by one
        yield from _on_constants(model, listed)
    yield from _on_residuals(model, sample, robust or best.noise.dof < math.inf)
    yield from islice(_on_absurdity(model, sample), 1)
    yield from subject_numbers(model, sample)
    yield from approximations(unsnapped, best.reach(LEVEL))


def _on_absurdity(model: Model, sample: Sample) -> Iterator[str]:
    best, parts = model.best, [(model.best, sample, "")]
    if model.groups and best.by_group and sample.groups is not None:
        numbers = np.flatnonzero(np.bincount(sample.groups) > 2)[:CHECKED_GROUPS]
        parts = [(best.in_group(n), sample.in_group(n), f" in the group {model.groups.texts[n]!r}") for n in numbers]
    for equation, rows, where in parts:
        if absurd := absurdity(equation.expression, rows.X, rows.y):
            place = ", ".join(f"{model.symbols[i]} = {absurd.point[i]:.5g}" for i in best.expression.variables)
            yield f"the formula {absurd.what}, near {place}{where}"


def _on_constants(model: Model, listed: Sequence[Estimate]) -> Iterator[str]:
    def named(is_so: np.ndarray) -> str:
        groups = defaultdict[str, list[str]](list)
        for estimate in compress(listed, is_so):
            groups[estimate.name] += (
                [model.groups.texts[estimate.group]] if model.groups and estimate.group is not None else []
            )
        return ", ".join(name + f" (in {quote_some(texts)})" * bool(texts) for name, texts in groups.items())

    is_open = ~np.isfinite([(estimate.low, estimate.high) for estimate in listed]).reshape(-1, 2)
    if (is_free := is_open.all(axis=1) | ~np.isfinite([estimate.stderr for estimate in listed])).any():
        yield f"the data do not determine {named(is_free)}: other values fit as well"
    sides = zip(("lower", "upper"), is_open.T & ~is_free)
    if limits := [f"no {side} limit to {named(is_so)}" for side, is_so in sides if is_so.any()]:
        yield f"the data do not determine every constant: they set {' and '.join(limits)}"


def _on_residuals(model: Model, sample: Sample, allows_outliers: bool) -> Iterator[str]:
    best, y, is_claim = model.best, sample.y, model.best.expression.variables or not model.is_searched
    prediction, residuals = sample.predicted(best), sample.standardised_residuals(best)
    exact = np.abs(y - prediction) <= EXACT * (np.ptp(y) + 1e-3 * np.abs(y).max())
    outliers = (np.abs(residuals) > OUTLIER) & allows_outliers & ~exact
    if outliers.any() and best.noise.dof == math.inf:
        yield f"{outliers.mean():.1%} of the rows were taken as outliers, and count for little"
    dof = int(len(y) * best.dof // model.rows)  # of the sample
    if not allows_outliers and not exact.all():
        order = np.argsort(prediction)
        outliers[order[strays(residuals[order], dof, float(best.noise.is_known), FALSE_ALARMS)]] = True
        if (outliers := outliers & ~exact).any():
            values = ", ".join(f"{value:.6g}" for value in np.sort(y[outliers]))
            yield f"the formula is far off where the target is {values}; if that is an error, use the option robust"
    if best.noise.is_known:
        yield from _on_dispersion(best, sample, residuals, dof)
    elif best.noise.is_even and best.r2 < POOR_R2 and is_claim and not outliers.any():  # R2 suits no other noise
        unexplained = f"leaves {1 - best.r2:.0%} of the target's variance unexplained"
        yield f"poor fit: the formula {unexplained if best.r2 > -0.005 else 'does worse than a constant'}"
    yield from _on_small_values(best, y, prediction)
    if best.dof >= 5 and len(best.values) > 1 and len(y) == model.rows and not exact.all():
        yield from _on_leverage(best, sample)
    if not (exact | outliers).all() and best.dof >= 5 and not best.noise.shared:
        X, others = sample.X[~outliers] if outliers.any() else sample.X, residuals[~outliers]
        if outliers.any() and not allows_outliers:  # their pull on the fit is no pattern
            basis = sample.fitted_directions(best, ~outliers)
            others = others - basis @ (others @ basis)
        yield from (patterns := list(_on_patterns(model, X, others)))
        if model.groups and sample.groups is not None and not patterns:
            yield from _on_groups(model, X, sample.groups[~outliers], others)


def _on_dispersion(best: Equation, sample: Sample, residuals: np.ndarray, dof: int) -> Iterator[str]:
    """Pearson's sum is no chi-square where counts are small, but that of the quantile residuals is."""
    if sample.sigma is not None:
        if best.reduced_chi2 > DISPERSED and chi2_tail(best.dof, best.rss) < FALSE_ALARMS:
            yield f"poor fit: the reduced chi-square is {best.reduced_chi2:.3g}, so the formula or sigma is wrong"
    elif (dispersion := best.noise.level**2) > DISPERSED and chi2_tail(dof, residuals @ residuals) < FALSE_ALARMS:
        yield (
            f"the counts are overdispersed: they vary {dispersion:.3g} times as much as chance allows, so the form "
            f"misses something or the errors are {math.sqrt(dispersion):.2g} times too small"
        )


def _on_small_values(best: Equation, y: np.ndarray, prediction: np.ndarray) -> Iterator[str]:
    """Where the target spans decades, its small values can be missed many times over at no cost to the fit."""
    y, prediction, noise = y[y != 0], prediction[y != 0], replace(best.noise, dof=math.inf)
    if not (len(y) and np.ptp(np.sign(y)) == 0 and np.abs(y).max() > WIDE * np.abs(y).min() and noise.is_foreseeable):
        return
    factors = np.where(prediction != 0, np.maximum(np.abs(y / prediction), np.abs(prediction / y)), 1.0)
    is_off = (factors > OFF) | (prediction * y < 0)
    is_off &= noise.cdf(np.nextafter(0, -1), np.abs(prediction)) > 0  # noise that keeps the sign sees every factor
    level = FALSE_ALARMS * (10 if factors.max() > WIDE else 1)  # so large a factor is seldom chance by itself
    if is_off.any() and chance_of_small_values(y, prediction, noise) < level:
        row = int(np.argmax(factors * is_off))
        miss = f"is {factors[row]:.3g} times off" if prediction[row] * y[row] > 0 else "has the wrong sign"
        yield (
            f"the formula {miss} where the target is {y[row]:.6g} (it gives {prediction[row]:.3g}); "
            "if small values matter as much as large ones, set the option noise to log"
        )


def _on_leverage(best: Equation, sample: Sample) -> Iterator[str]:
    """A gross error at the edge of the data is cheaper to fit than to leave out, and then no residual shows it."""
    leverage = np.sum(sample.fitted_directions(best, np.arange(len(sample.y))) ** 2, axis=1)
    is_bound = np.isin(sample.y, (0, 1)) & best.noise.is_discrete  # a count of none may pin the formula, and rightly
    if (alone := (leverage > ALONE) & ~is_bound).any():
        values = ", ".join(f"{value:.6g}" for value in np.sort(sample.y[alone]))
        yield f"a part of the formula rests on one row alone, where the target is {values}; check that it is no error"


def _on_patterns(model: Model, X: np.ndarray, residuals: np.ndarray) -> Iterator[str]:
    columns = range(len(model.names)) if len(model.names) <= CHECKED_COLUMNS else model.best.expression.variables
    chances = [chances_of_pattern(X[:, column], residuals) for column in columns]
    if chances and min(strongest := min(chances, key=min)) < (level := FALSE_ALARMS / 2 / len(chances)):
        found = f"the residuals have structure along {model.names[columns[chances.index(strongest)]]!r}"
        cause = "they drift, so the form misses something or the noise is correlated"
        yield f"{found}: {cause if strongest[0] < level else 'the form misses something'}, and the errors do not hold"


def _on_groups(model: Model, X: np.ndarray, groups: np.ndarray, residuals: np.ndarray) -> Iterator[str]:
    """What cancels when the groups are pooled: residuals that lie to one side in a group, or that run within it."""
    chances = [chance_of_levels(groups, residuals)]
    for column in model.best.expression.variables:
        chances.append(chances_of_pattern(np.argsort(np.lexsort((X[:, column], groups))), residuals)[0])
    if min(chances) < FALSE_ALARMS / len(chances):
        yield (
            "the residuals have structure within the groups: these differ in a way that the formula misses, or the "
            "noise is correlated, and the errors do not hold"
        )
