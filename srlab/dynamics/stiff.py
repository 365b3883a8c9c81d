"""The pieces that explicit steps cannot cross, by an implicit solver of SciPy's."""

import warnings

import numpy as np
from scipy.integrate import LSODA

from srlab.dynamics.flow import rates_at
from srlab.dynamics.system import System
from srlab.dynamics.track import Track

MAX_STEPS = 2000


def cross(system: System, track: Track, starts: np.ndarray, tolerances: np.ndarray, ends: np.ndarray) -> int:
    """Fills in the pieces that `flow` gave up on, until one blows up. It returns how often it evaluated the rates."""
    d, width = ends.shape[1:]
    calls = 0
    for row in np.flatnonzero(np.isnan(ends[:, 0, 0])):
        cubics = track.cubics[row]

        def rates(time: float, flat: np.ndarray, cubics: np.ndarray = cubics) -> np.ndarray:
            return rates_at(system.program, flat, cubics @ time ** np.arange(3.0, -1, -1), system.values)

        def jacobian(time: float, flat: np.ndarray) -> np.ndarray:
            """Less its second derivatives, which only slows Newton's iteration a little."""
            unit = np.column_stack([flat[::width], np.eye(d, width - 1)]).ravel()
            return np.kron(rates(time, unit).reshape(d, width)[:, 1 : 1 + d], np.eye(width))

        first, least = np.column_stack([starts[row], np.eye(d, width - 1)]), np.full((d, width), 1e100)
        least[:, 0] = tolerances[row] / 100  # only the states' error steers the steps
        solver = LSODA(rates, 0.0, first.ravel(), track.spans[row], rtol=1e-10, atol=least.ravel(), jac=jacobian)
        with warnings.catch_warnings(action="ignore"):
            for _ in range(MAX_STEPS):
                solver.step()
                if solver.status != "running" or not np.isfinite(solver.y).all():
                    break
        calls += solver.nfev
        if solver.status != "finished" or not np.isfinite(solver.y).all():
            break
        ends[row] = solver.y.reshape(d, width)
    return calls
