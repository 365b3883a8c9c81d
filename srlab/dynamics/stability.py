"""Whether a system can be followed from other starts. Nature's seldom run away in a finite time, or out of a domain."""

import math

import numpy as np

from srlab.dynamics.flow import flow
from srlab.dynamics.shooting import BLOWN, Shot
from srlab.scoring.hazards import HAZARD_COST

STARTS, STAGES, STEPS, ROWS = 8, 6, 300, 200
SPREAD = 0.4  # of a start's logarithm about the path's, so that it keeps its sign
RUNAWAY = 0.03  # the probability of a system that is lost from every such start
ROUGH, SLOWER = 1e-3, 5


def runaway_cost(shot: Shot) -> float:
    """In nats."""
    rows = np.linspace(0, len(shot.path) - 1, STARTS).astype(int)
    starts = shot.path[rows] * np.random.default_rng(0).lognormal(0, SPREAD, (STARTS, shot.path.shape[1]))
    share = np.mean([_is_lost(shot, *pair) for pair in zip(starts, rows)])
    return -math.log(RUNAWAY) * math.sqrt(share) + own_runaway_cost(shot)


def own_runaway_cost(shot: Shot) -> float:
    """One that is lost from its own start pays as a formula does for a pole amid its rows."""
    is_lost = not shot.track.U.size and _is_lost(shot, shot.path[0], 0)
    return HAZARD_COST * int(shot.track.seen.sum()) * is_lost


def _is_lost(shot: Shot, state: np.ndarray, row: int) -> bool:
    """Within the length of the first run, or of so many ROWS. The inputs are held as they are in this row."""
    track, inputs = shot.track, np.zeros_like(shot.track.cubics[:1])
    span = np.array([min(track.spans[next(track.runs)].sum(), ROWS * track.spans.mean()) / STAGES])
    steps = STEPS + int(SLOWER * shot.steps * span[0] / track.spans.sum())  # far more than on its path is a pole
    inputs[0, :, -1] = track.inputs[row]
    for _ in range(STAGES):
        sizes = np.abs(state) + shot.scatter.sizes
        limits = ROUGH * sizes[None], BLOWN * sizes, steps
        state = flow(shot.system.program, state[None].copy(), inputs, shot.system.values, span, *limits)[0][0, :, 0]
        if not np.isfinite(state).all():
            return True
    return False
