"""One trajectory from its start, by a solver of SciPy's that turns implicit where the system is stiff."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.integrate import LSODA
from scipy.interpolate import Akima1DInterpolator, CubicHermiteSpline, PPoly

from srlab.expr.expression import Expression

TOLERANCE = 1e-9
MAX_STEPS, STEPS_PER_ROW = 50_000, 20


class Trajectory(NamedTuple):
    states: np.ndarray  # (times, states), and NaN past the end
    end: float | None  # the time at which it blew up, left its equations' domain or could not be followed


def drive(t: np.ndarray, U: np.ndarray) -> PPoly:
    """The inputs between the rows, as cubics that follow a smooth input and do not ring at a step."""
    values, slopes = np.empty(U.shape), np.zeros(U.shape)
    for place, column in enumerate(U.T):
        known = np.isfinite(column)
        values[:, place] = np.interp(t, t[known], column[known])
        if known.sum() > 1:
            curve, inside = Akima1DInterpolator(t[known], column[known]), (t >= t[known][0]) & (t <= t[known][-1])
            values[inside, place], slopes[inside, place] = curve(t[inside]), curve(t[inside], 1)
    return CubicHermiteSpline(t, values, slopes)


def simulate(
    sides: Sequence[Expression], start: np.ndarray, t: np.ndarray, U: np.ndarray, max_steps: int = MAX_STEPS
) -> Trajectory:
    """The sides read the states and then the inputs, which U has at the rising times t."""
    states = np.full((len(t), len(start)), np.nan)
    states[0], since = start, t - t[0]
    if len(t) == 1:
        return Trajectory(states, None)
    inputs = drive(since, U) if U.shape[1] else lambda _: ()

    def rates(time: float, state: np.ndarray) -> np.ndarray:
        row = np.concatenate([state, inputs(time)])[None]
        return np.concatenate([side(row) for side in sides])

    least = 1e-3 * TOLERANCE * np.where(start != 0, np.abs(start), np.abs(start).max() or 1.0)
    longest = float(np.median(np.diff(t))) if U.shape[1] else np.inf  # or it may step over a pulse
    solver, done, reached = LSODA(rates, 0.0, start, since[-1], rtol=TOLERANCE, atol=least, max_step=longest), 1, 0.0
    for _ in range(max_steps + STEPS_PER_ROW * len(t)):
        solver.step()
        if solver.status == "failed" or not np.isfinite(solver.y).all() or solver.t == reached:
            break
        reached = solver.t
        if (passed := int(since.searchsorted(reached, "right"))) > done:
            states[done:passed], done = solver.dense_output()(since[done:passed]).T, passed
        if solver.status == "finished":
            return Trajectory(states, None)
    return Trajectory(states, float(t[0] + reached))
