"""The pieces that explicit steps cannot cross, by SciPy's LSODA, which turns implicit."""

import warnings
from time import monotonic

import numpy as np
from scipy.integrate import odeint

from srlab.dynamics.flow import rates_at
from srlab.dynamics.system import System
from srlab.dynamics.track import Track

PIECE_STEPS = 2000
FINER = 0.05  # than an explicit step's tolerance, since a piece takes many steps


def cross(
    system: System, track: Track, starts: np.ndarray, tolerances: np.ndarray, ends: np.ndarray, deadline: float
) -> int:
    """Fills in the pieces that `flow` gave up on, until one fails. It returns how often it evaluated the rates."""
    d, width = ends.shape[1:]
    program, unit, calls = tuple(system.program), np.eye(d, width - 1), 0

    def rates(flat: np.ndarray, time: float, cubics: np.ndarray) -> np.ndarray:
        return rates_at(flat, time, cubics, system.values, *program)

    def jacobian(flat: np.ndarray, time: float, cubics: np.ndarray) -> np.ndarray:
        """Less its second derivatives, which only slows Newton's iteration a little."""
        slopes = rates(np.column_stack([flat[::width], unit]).ravel(), time, cubics).reshape(d, width)[:, 1 : 1 + d]
        return (slopes[:, None, :, None] * np.eye(width)[:, None]).reshape(d * width, -1)

    least = np.full((d, width), 1e100)  # only the states' error steers the steps
    for row in np.flatnonzero(np.isnan(ends[:, 0, 0])):
        first, least[:, 0] = np.column_stack([starts[row], unit]).ravel(), FINER * tolerances[row]
        piece = first, [0.0, track.spans[row]], (track.cubics[row],), jacobian
        with warnings.catch_warnings(action="ignore"):
            (_, last), info = odeint(
                rates, *piece, rtol=1e-12, atol=least.ravel(), mxstep=PIECE_STEPS, full_output=True
            )
        if info["message"] != "Integration successful." or not np.isfinite(last).all() or monotonic() > deadline:
            return calls + PIECE_STEPS
        ends[row], calls = last.reshape(d, width), calls + int(info["nfe"][0])
    return calls
