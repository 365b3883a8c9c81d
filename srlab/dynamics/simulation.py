"""One trajectory from its start, by a solver of SciPy's that turns implicit where the system is stiff."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.integrate import LSODA
from scipy.interpolate import Akima1DInterpolator, CubicHermiteSpline, PPoly

from srlab.expr.expression import Expression

TOLERANCE = 1e-9
MAX_STEPS, STEPS_PER_ROW = 50_000, 100
UNEVEN = 8.0  # the ratio of spans past which the solver starts anew


class Trajectory(NamedTuple):
    states: np.ndarray  # (times, states), and NaN past the end
    end: float | None  # the time at which it blew up, left its equations' domain or could not be followed


def drive(t: np.ndarray, U: np.ndarray) -> PPoly:
    """The inputs between the rows: Akima's cubics, with Hyman's limit on their slopes so that a jump does not ring."""
    values, slopes = np.empty(U.shape), np.zeros(U.shape)
    for place, column in enumerate(U.T):
        times, known = t[np.isfinite(column)], column[np.isfinite(column)]
        values[:, place] = np.interp(t, times, known)
        if len(known) > 1:
            secants = np.pad(np.abs(np.diff(known) / np.diff(times)), 1, "edge")
            most = 3 * np.minimum(secants[1:], secants[:-1])
            curve = CubicHermiteSpline(times, known, Akima1DInterpolator(times, known)(times, 1).clip(-most, most))
            inside = (t >= times[0]) & (t <= times[-1])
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

    least = 1e-3 * TOLERANCE * np.where(start != 0, np.abs(start), 1e-6 * np.abs(start).max() or 1e-18)
    left, done = max_steps + STEPS_PER_ROW * len(t), 1
    for last, longest in _stretches(np.diff(since)) if U.shape[1] else [(len(t) - 1, np.inf)]:
        reached = since[done - 1]
        solver = LSODA(rates, reached, states[done - 1], since[last], rtol=TOLERANCE, atol=least, max_step=longest)
        while solver.status == "running":
            solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all() or solver.t == reached or not left:
                return Trajectory(states, float(t[0] + reached))
            reached, left = solver.t, left - 1
            if (passed := int(since.searchsorted(reached, "right"))) > done:
                states[done:passed], done = solver.dense_output()(since[done:passed]).T, passed
    return Trajectory(states, None)


def _stretches(spans: np.ndarray) -> Iterator[tuple[int, float]]:
    """Of rows about evenly apart: the last, and the shortest span. A longer step could pass over a pulse."""
    shortest = longest = float(spans[0])
    for row, span in enumerate(spans.tolist()):
        if max(longest, span) > UNEVEN * min(shortest, span):
            yield row, shortest
            shortest = longest = span
        shortest, longest = min(shortest, span), max(longest, span)
    yield len(spans), shortest
