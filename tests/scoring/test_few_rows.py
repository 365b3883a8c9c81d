"""Errors under Student's tails, on a short table."""

import numpy as np
import pytest
from scipy import optimize, stats

from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.tables.table import Table


def test_the_error_of_a_slope_among_outliers_is_hubers():
    rng, x = np.random.default_rng(3), np.linspace(1, 10, 25)
    y = 2 * x + rng.normal(size=25) + 30 * np.isin(np.arange(25), [4, 17])
    best = solve(pose(Table.of(x[:, None], y, "x"), Question(formula="a*x", robust=True)), Effort()).model.best

    dof, residuals, step = best.noise.dof, y - best.values[0] * x, 1e-3
    scale = optimize.minimize_scalar(lambda s: -stats.t.logpdf(residuals, dof, scale=s).sum(), bounds=(0.1, 9)).x
    low, middle, high = (-stats.t.logpdf(residuals / scale + shift, dof) for shift in (-step, 0, step))
    slope, curvature = (high - low) / (2 * step), (high - 2 * middle + low) / step**2
    information = min(curvature.mean() ** 2 / np.mean(slope**2), (dof + 1) / (dof + 3))
    correction = 1 + curvature.var() / curvature.mean() ** 2 / 25
    assert correction > 1.05
    assert best.stderr[0] == pytest.approx(correction * scale / np.sqrt(information * (x @ x) * 24 / 25), rel=0.01)
