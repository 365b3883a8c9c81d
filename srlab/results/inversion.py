"""Calibration: the input at which a model gives a measured value, and the inputs whose bands hold that value."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression, only_columns
from srlab.expr.operators import VARIABLE
from srlab.expr.roots import find_roots, grid_for, is_near
from srlab.problem.dataset import Column
from srlab.results.model import Model
from srlab.tables.names import find_column
from srlab.tables.scales import UNITS, Scale

STRIDE = 8  # grid cells that one step along a band may pass, lest it leap a pole
REFINEMENTS = 60
MANY_ROWS = 5_000
PRECISION = 1e-4  # of an interval's end, as a share of its distance from the estimate, before a last secant step

Excess = Callable[[np.ndarray, np.ndarray], np.ndarray]  # for these rows at these inputs, how far y is outside a band


class Inversion(NamedTuple):
    table: dict[str, np.ndarray]  # with the keys of `Model.predict`, but in the input's units
    warnings: list[str]


def place_of(model: Model, column: str | int | None, index: int | None = None) -> int:
    """Of the input to solve for, which goes by its name, symbol or place. None will do if the formula has only one."""
    used = model.pick(index).expression.variables
    choices = ", ".join(repr(model.names[place]) for place in used) or "none"
    if column is None and len(used) != 1:
        raise InputError(f"name the input to solve for; the formula has {choices}")
    if column == model.target:
        raise InputError(f"{column!r} is the target; name the input to solve for, of which the formula has {choices}")
    if isinstance(column, str):
        by_symbol = column in model.symbols and column not in model.names
        place = model.symbols.index(column) if by_symbol else model.names.index(find_column(column, model.names))
    else:
        place = used[0] if column is None else column
    if place not in used:
        raise InputError(f"the formula does not use {column!r}, so it cannot be solved for it; it has {choices}")
    return place


def invert(
    model: Model,
    X: np.ndarray | None,
    y: np.ndarray,
    column: str | int | None = None,
    index: int | None = None,
    level: float | None = None,
    groups: np.ndarray | None = None,
) -> Inversion:
    """X has all the model's columns, and may be None if the formula has one input. A row with a gap gives NaN."""
    place, formula, y = place_of(model, column, index), model.pick(index).expression, np.asarray(y, float).ravel()
    sought, others = model.columns[place], [other for other in formula.variables if other != place]
    if X is None and others:
        raise InputError(f"the other inputs are needed too: {', '.join(repr(model.names[p]) for p in others)}")
    X = np.full((len(y), len(model.columns)), np.nan, order="F") if X is None else np.array(X, float, order="F")
    if X.shape != (len(y), len(model.columns)):
        raise InputError(f"X must have {len(y):,} rows, as y has, and {len(model.columns)} columns, not {X.shape}")
    _check_shares(model, y)
    groups = np.zeros(len(y), int) if groups is None else groups
    X[:, place], second, poles = np.nan, np.full(len(y), np.nan), np.full((2, len(y)), np.nan)
    asked = np.flatnonzero(np.isfinite(y) & np.isfinite(X[:, others]).all(axis=1))
    with np.errstate(all="ignore"):
        if len(asked):
            roots = find_roots(
                *model.pick(index).on_rows(X[asked], groups[asked]), y[asked], place, sought.low, sought.high
            )
            X[asked, place], second[asked], poles[:, asked] = roots
        table, limits = {"prediction": X[:, place].copy()}, list[str]()
        if level is not None:
            ends = _intervals(model, X, groups, y, poles, place, index, level)
            table, limits = table | ends, list(_limits(model, X, groups, y, poles, place, index, level, ends))

    warnings, rows = model.extrapolations(X, index), f"of {len(y):,} rows"
    if unsolved := np.count_nonzero(np.isnan(X[asked, place])):
        warnings.append(f"no solution in {unsolved:,} {rows}: the fitted curve never reaches that value of the target")
    if (several := np.flatnonzero(~np.isnan(second))).size:
        both = f"{X[several[0], place]:.6g} and {second[several[0]]:.6g} in row {several[0] + 1:,}"
        taken = "took the lowest within the fitted range, or else the nearest to it"
        warnings.append(f"several solutions in {len(several):,} {rows}, such as {both}; {taken}")
    return Inversion(table, warnings + limits)


def _check_shares(model: Model, y: np.ndarray) -> None:
    """The formula for successes in trials is their probability, while the table that it was fitted to counts them."""
    most = float(model.best.noise.quantile(1.0, 0.5))
    if model.best.noise.is_discrete and (y > most).any():
        row = int(np.argmax(y > most))
        raise InputError(
            f"the model gives the probability of success, so {model.target!r} must be a share from 0 to 1, "
            f"and row {row + 1:,} has {y[row]:g}; divide the counts by their trials"
        )


def _limits(
    model: Model,
    X: np.ndarray,
    groups: np.ndarray,
    y: np.ndarray,
    poles: np.ndarray,
    place: int,
    index: int | None,
    level: float,
    table: dict[str, np.ndarray],
) -> Iterator[str]:
    """A warning for each thing that ended an interval, or left it open, before the band let go."""
    equation, ends, rows = model.pick(index), np.array(list(table.values())), f"of {len(y):,} rows"
    at_pole, at_edge = np.isfinite(ends) & ((ends == poles[0]) | (ends == poles[1])), np.zeros(ends.shape, bool)
    for end, is_edge in zip(ends, at_edge):
        past = only_columns(X, equation.expression.variables, np.arange(len(X)))
        past[:, place] = end + 10 * PRECISION * (end - X[:, place])
        is_edge[:] = np.isfinite(end) & np.isnan(equation.predict(past, groups))
    for where, cut in {
        "at a pole of the formula": at_pole,
        "where the formula's domain does": at_edge & ~at_pole,
    }.items():
        if count := np.count_nonzero(cut.any(axis=0)):
            yield f"an interval ends {where} in {count:,} {rows}, so the data set no limit on that side"

    endless = np.flatnonzero(np.isinf(ends).any(axis=0))
    flat = len(endless)
    if flat and model.averaged(index)[1:]:
        own = _intervals(model, X[endless], groups[endless], y[endless], poles[:, endless], place, model.chosen, level)
        flat = int(np.isinf(list(own.values())).any(axis=0).sum())
    if flat:
        yield f"an interval has no end in {flat:,} {rows}, since the curve is too flat there"
    if others := len(endless) - flat:
        yield (
            f"an interval has no end in {others:,} {rows}, since other formulas that fit the data turn or level off "
            f"outside their range; for the chosen formula's own intervals, pick row {model.chosen}"
        )


def as_times(scale: Scale, values: np.ndarray) -> np.ndarray:
    """Dates as datetime64, and clock times and durations as timedelta64. NaT for what no calendar holds."""
    with np.errstate(all="ignore"):
        ticks = np.round(values * (1e3 * UNITS[scale.unit]))
    spans = np.where(np.abs(ticks) < 1e16, ticks, np.nan).astype("timedelta64[ms]")
    moments = np.datetime64(scale.start.replace(tzinfo=None), "ms") + spans
    return moments if scale.kind == "date" else moments - np.datetime64(0, "ms")


def as_text(scale: Scale, values: np.ndarray) -> np.ndarray:
    """Dates or clock times in ISO 8601, to the second and in the origin's time zone."""
    times = np.datetime64(0, "ms") + np.timedelta64(500, "ms") + (as_times(scale, values).view("timedelta64[ms]"))
    zone, cut = scale.start.isoformat()[19:], 0 if scale.kind == "date" else len("1970-01-01T")
    return np.array(["nan" if text == "NaT" else text[cut:] + zone for text in np.datetime_as_string(times, "s")], str)


def _intervals(
    model: Model,
    X: np.ndarray,
    groups: np.ndarray,
    y: np.ndarray,
    poles: np.ndarray,
    place: int,
    index: int | None,
    level: float,
) -> dict[str, np.ndarray]:
    """For each kind of band, the stretch about the estimate over which it holds y. It ends at a pole."""
    solved = np.flatnonzero(~np.isnan(X[:, place]))
    X, groups, targets = X[solved], groups[solved], y[solved]
    bands_at = _bands_along(model, X, groups, place, index, level)
    bands, slope = bands_at(np.arange(len(X)), X[:, place]), _slope(*model.pick(index).on_rows(X, groups), place)
    # On the way up a pole, y is soon lost in the rounding of the band's edges.
    sizes = np.abs(list(bands.values())).max(axis=0)
    table, lost = {}, np.where(np.isfinite(poles[:, solved]).any(axis=0), sizes / np.finfo(float).eps, np.inf)
    for kind in (key.removesuffix("_low") for key in bands if key.endswith("_low")):

        def excess(rows: np.ndarray, x: np.ndarray, kind: str = kind) -> np.ndarray:
            band = bands_at(rows, x)
            miss = np.maximum(band[f"{kind}_low"] - targets[rows], targets[rows] - band[f"{kind}_high"])
            return np.where(np.abs(band["prediction"]) > lost[rows], -np.inf, miss)

        reach = (bands[f"{kind}_high"] - bands[f"{kind}_low"]) / (2 * np.abs(slope))
        for end, side, pole in zip(("low", "high"), (-1, 1), poles[:, solved]):
            table[f"{kind}_{end}"] = np.full(len(y), np.nan)
            table[f"{kind}_{end}"][solved] = _edge(excess, X[:, place], reach, side, pole, model.columns[place])
    return table


def _bands_along(
    model: Model, X: np.ndarray, groups: np.ndarray, place: int, index: int | None, level: float
) -> Callable[[np.ndarray, np.ndarray], dict[str, np.ndarray]]:
    """For some of these rows, with other values of the input. Many rows on one curve share a table of its bands."""
    used = model.used(index, level)

    def exactly(rows: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
        points = only_columns(X, used, rows)
        points[:, place] = x
        return model.predict(points, index, level, groups[rows])

    if (
        len(X) <= MANY_ROWS
        or np.ptp(groups)
        or any(len(np.unique(X[:, other])) > 1 for other in used if other != place)
    ):
        return exactly
    grid = grid_for(model.columns[place].low, model.columns[place].high)
    knots = np.union1d(np.linspace(grid[:-1], grid[1:], 64), np.sort(X[:, place])[:: len(X) // MANY_ROWS])
    table = exactly(np.zeros(len(knots), int), knots)

    def from_table(rows: np.ndarray, x: np.ndarray) -> dict[str, np.ndarray]:
        at = np.clip(np.searchsorted(knots, x), 1, len(knots) - 1)
        share = (x - knots[at - 1]) / (knots[at] - knots[at - 1])
        return {key: edge[at - 1] + share * (edge[at] - edge[at - 1]) for key, edge in table.items()}

    return from_table


def _slope(formula: Expression, X: np.ndarray, place: int) -> np.ndarray:
    return formula.with_slopes(X, np.array(formula.nodes(VARIABLE + place)))[1].sum(axis=0)


def _edge(
    excess: Excess, start: np.ndarray, reach: np.ndarray, side: int, pole: np.ndarray, column: Column
) -> np.ndarray:
    """Walks from `start` to where the band lets go of y, or the formula's branch ends. Infinite if it never does."""
    grid, inner, outer = grid_for(column.low, column.high), start.copy(), np.full(len(start), side * np.inf)
    within, beyond = excess(np.arange(len(start)), start), np.full(len(start), np.nan)
    outer[~(within <= 0)] = np.where(np.isnan(within), np.nan, start)[~(within <= 0)]
    rows, step = np.flatnonzero(within <= 0), 1.1 * np.fmax(reach, np.spacing(np.abs(start)))
    while len(rows):
        limit = grid[np.clip(np.searchsorted(grid, inner[rows]) + side * STRIDE, 0, len(grid) - 1)]
        halfway = inner[rows] / 2 + pole[rows] / 2  # near a pole, any band is wide enough to hold y again
        trial = side * np.min([side * inner[rows] + step[rows], side * limit, side * halfway], axis=0)
        miss = excess(rows, trial)
        holds = (miss <= 0) | ~np.isfinite(miss) & ~is_near(trial, column.low, column.high)
        outer[rows[~holds]], beyond[rows[~holds]] = trial[~holds], miss[~holds]
        inner[rows[holds]], within[rows[holds]] = trial[holds], miss[holds]
        step[rows] *= np.fmax(2, step[rows] / reach[rows])
        arrives = holds & (np.abs(pole[rows] - trial) <= PRECISION * np.abs(trial - start[rows]))
        rows = rows[holds & ~arrives & (trial != grid[0]) & (trial != grid[-1])]

    rows = np.flatnonzero(np.isfinite(outer) & (outer != inner))
    outer[rows] = _narrow(
        lambda some, x: excess(rows[some], x), start[rows], *(part[rows] for part in (inner, outer, within, beyond))
    )
    return np.where(np.isinf(outer), pole, outer)


def _narrow(
    excess: Excess, start: np.ndarray, inner: np.ndarray, outer: np.ndarray, within: np.ndarray, beyond: np.ndarray
) -> np.ndarray:
    """Where the excess passes zero: by secants through the last two points, or by halving if those go astray."""
    rows, before, last = np.arange(len(start)), np.array([inner, within]), np.array([outer, beyond])
    found = outer.copy()
    for count in range(REFINEMENTS):
        secant = last[0] - last[1] * (last[0] - before[0]) / (last[1] - before[1])
        is_sound = ((secant - inner) * (outer - secant) > 0) & (count < REFINEMENTS // 8)
        found[rows] = trial = np.where(is_sound, secant, inner / 2 + outer / 2)
        goes_on = np.abs(np.where(is_sound, trial - last[0], outer - inner)) > PRECISION * np.abs(trial - start[rows])
        if not goes_on.any():
            break
        rows, trial, inner, outer, before = (part[..., goes_on] for part in (rows, trial, inner, outer, last))
        last = np.array([trial, miss := excess(rows, trial)])
        inner, outer = np.where(miss <= 0, trial, inner), np.where(miss <= 0, outer, trial)
    return found
