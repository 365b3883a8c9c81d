"""Whether a system can be followed from other starts. Nature's seldom run away in a finite time, or out of a domain."""

import math

import numpy as np

from srlab.dynamics.flow import flow
from srlab.dynamics.shooting import BLOWN, Shot

STARTS, STAGES, STEPS = 8, 6, 100
SPREAD = 0.4  # of a start's logarithm about the path's, so that it keeps its sign
RUNAWAY = 0.03  # the probability of a system that is lost from every such start
ROUGH = 1e-3


def runaway_cost(shot: Shot) -> float:
    """In nats. Each start is followed for as long as a run lasts, with the inputs held."""
    track, system, rng = shot.track, shot.system, np.random.default_rng(0)
    span, lost = np.array([track.spans.sum() / track.firsts.sum() / STAGES]), 0
    for row in np.linspace(0, len(shot.path) - 1, STARTS).astype(int):
        state, inputs = shot.path[row] * rng.lognormal(0, SPREAD, shot.path.shape[1]), np.zeros_like(track.cubics[:1])
        inputs[0, :, -1] = track.inputs[row]
        for _ in range(STAGES):
            sizes = np.abs(state) + shot.scatter.sizes
            limits = ROUGH * sizes[None], BLOWN * sizes
            state = flow(system.program, state[None].copy(), inputs, system.values, span, *limits, STEPS)[0][0, :, 0]
            if not np.isfinite(state).all():  # NaN says only that it is slow to follow
                lost += bool(np.isinf(state[0]))
                break
    return -math.log(RUNAWAY) * math.sqrt(lost / STARTS)
