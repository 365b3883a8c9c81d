"""From outcomes to metrics with 95% intervals."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from srlab.bench.records import Outcome
from srlab.bench.runs import Run

CONDITION = ["method", "noise", "irrelevant"]
METRICS = ("recovery", "een", "eer", "nmse", "r2", "r2_best", "complexity", "seconds")
_Z = 1.959964
_RESAMPLES = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def run_table(runs: Sequence[Run], outcomes: Mapping[str, Outcome]) -> pd.DataFrame:
    """One row for each run that has an outcome."""
    return pd.DataFrame([_row(run, outcomes[run.key]) for run in runs if run.key in outcomes])


def summarise(table: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Each metric, with `_low` and `_high`, for each method and condition, split further by "suite" or "problem"."""
    keys = [*by, *CONDITION]
    rows = []
    for values, group in table.groupby(keys, sort=False):
        row = dict(zip(keys, values), runs=len(group), failed=int(group["failed"].sum()))
        for name, (value, low, high) in _estimates(group).items():
            row |= {name: value, f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    return pd.DataFrame(rows)


def wilson(hits: int, trials: int) -> Estimate:
    """A rate with Wilson's interval, which keeps a width at 0% and 100%."""
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * np.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    rate = hits / trials
    return Estimate(rate, np.clip(centre - half, 0, rate), np.clip(centre + half, rate, 1))


def bootstrap(values: pd.Series, weights: pd.Series | None = None) -> Estimate:
    """The weighted mean of the known values, with a percentile interval. One value alone has no interval."""
    known = values.notna().to_numpy()
    x = values.to_numpy(float)[known]
    w = np.ones(len(x)) if weights is None else weights.to_numpy(float)[known]
    if len(x) < 2:
        return Estimate(x[0] if len(x) else np.nan, np.nan, np.nan)
    picks = np.random.default_rng(0).integers(len(x), size=(_RESAMPLES, len(x)))
    low, high = np.quantile(np.average(x[picks], weights=w[picks], axis=1), [0.025, 0.975])
    return Estimate(np.average(x, weights=w), low, high)


def _row(run: Run, outcome: Outcome) -> dict[str, object]:
    # A miss is charged the whole budget, even if the search stopped early or failed.
    een = outcome.evaluations if outcome.recovered else run.settings.get("max_evaluations", outcome.evaluations)
    distinct = outcome.distinct if outcome.recovered or outcome.error is None else 0
    # Errors are capped at that of guessing the mean, or one pole would decide the average.
    nmse = 1.0 if outcome.nmse is None else min(outcome.nmse, 1.0)
    return {
        "suite": run.benchmark.suite,
        "problem": run.benchmark.name,
        "method": run.label,
        "noise": run.noise,
        "irrelevant": run.irrelevant,
        "seed": run.seed,
        "failed": outcome.error is not None,
        "recovered": outcome.recovered,
        "een": een,
        "eer": distinct * outcome.recovered / een if een and distinct is not None else None,
        "nmse": nmse,
        "r2": 1 - nmse,
        "r2_noisy": max(outcome.r2_noisy or 0.0, 0.0),
        "complexity": outcome.complexity,
        "seconds": outcome.seconds,
    }


def _estimates(group: pd.DataFrame) -> dict[str, Estimate]:
    best = group.groupby(["suite", "problem"])["r2_noisy"].max()
    return {
        "recovery": wilson(int(group["recovered"].sum()), len(group)),
        "eer": bootstrap(group["eer"], weights=group["een"]),  # which makes it mean UEN over mean EEN
        "r2_best": bootstrap(best, weights=1 / best.groupby("suite").transform("size")),  # each suite counts alike
        **{name: bootstrap(group[name]) for name in ("een", "nmse", "r2", "complexity", "seconds")},
    }
