"""Compiled integration of many short pieces at once, with their sensitivities.

Each piece is a lane with a step size of its own, so one pass of the evaluator serves a whole block of them. The steps
are Cash and Karp's, of fifth order.
"""

from typing import NamedTuple

import numpy as np

from srlab.expr.jit import compiled, compiled_helper
from srlab.expr.kernels import BLOCK, Workspace, differentiate, workspace
from srlab.expr.operators import VARIABLE

_TIMES = np.array([0, 1 / 5, 3 / 10, 3 / 5, 1, 7 / 8])
_WEIGHTS = np.array(  # for each stage, for the step, and for its error
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [3 / 10, -9 / 10, 6 / 5, 0, 0, 0],
        [-11 / 54, 5 / 2, -70 / 27, 35 / 27, 0, 0],
        [1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096, 0],
        [37 / 378, 0, 250 / 621, 125 / 594, 0, 512 / 1771],
        [2825 / 27648, 0, 18575 / 48384, 13525 / 55296, 277 / 14336, 1 / 4],
    ]
)
_WEIGHTS[7] -= _WEIGHTS[6]
_STAGES, _STEP, _ERROR = 6, 6, 7
SHORTEST = 1e-13  # of a piece, for a step


class Program(NamedTuple):
    """The right sides, one after the other. Their variables are the states, the inputs and then the constants."""

    codes: np.ndarray
    values: np.ndarray
    edges: np.ndarray  # where each side begins, and the last ends
    leaves: np.ndarray  # the nodes of states and constants, counted within their side
    leaf_edges: np.ndarray


@compiled
def flow(
    program: Program,
    starts: np.ndarray,
    inputs: np.ndarray,
    constants: np.ndarray,
    spans: np.ndarray,
    tolerances: np.ndarray,
    limits: np.ndarray,
    max_steps: int,
) -> tuple[np.ndarray, int]:
    """For each lane and state: its end, and that end's derivatives by the starts and the constants. And the steps.

    `inputs` are cubics, from the highest power down. A lane that needs more than `max_steps` is stiff, and ends as NaN.
    If one passes a state's limit or leaves the domain, all end as infinity.
    """
    lanes, d = starts.shape
    q, p = inputs.shape[1], len(constants)
    width = 1 + d + p
    ends, done, sizes = np.zeros((lanes, d * width)), np.zeros(lanes), spans.copy()
    for lane in range(lanes):
        for i in range(d):
            ends[lane, i * width], ends[lane, i * width + 1 + i] = starts[lane, i], 1.0
    work, slopes = workspace(len(program.codes)), np.empty((len(program.leaves), BLOCK))
    here, there, rates = np.empty((d * width, BLOCK)), np.empty((d * width, BLOCK)), np.empty((6, d * width, BLOCK))
    columns, h, errors = np.empty((d + q + p, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    waiting, count, steps, has_failed = np.arange(lanes), lanes, 0, False
    for _ in range(max_steps):
        left, steps = 0, steps + count
        for first in range(0, count, BLOCK):
            block = waiting[first : min(first + BLOCK, count)]
            n = len(block)
            for r, lane in enumerate(block):
                h[r], errors[r] = min(sizes[lane], spans[lane] - done[lane]), 0.0
                for j in range(d * width):
                    here[j, r] = ends[lane, j]
                for j in range(p):
                    columns[d + q + j, r] = constants[j]
            for stage in range(_STAGES):
                _advance(here, rates, stage, h, n, there)
                for j in range(q):
                    for r, lane in enumerate(block):
                        columns[d + j, r] = _cubic(inputs[lane, j], done[lane] + _TIMES[stage] * h[r])
                _rates(program, there, columns, q, n, rates[stage], slopes, work)
            _advance(here, rates, _STEP, h, n, there)
            for r in range(n):
                lane = block[r]
                for i in range(d):
                    error = 0.0
                    for stage in range(_STAGES):
                        error += _WEIGHTS[_ERROR, stage] * rates[stage, i * width, r]
                    errors[r] += abs(error * h[r] / tolerances[lane, i])
                if errors[r] <= 1:
                    done[lane] = spans[lane] if h[r] == spans[lane] - done[lane] else done[lane] + h[r]
                    for j in range(d * width):
                        ends[lane, j] = there[j, r]
                    for i in range(d):
                        has_failed |= abs(there[i * width, r]) > limits[i]
                if done[lane] < spans[lane]:
                    sizes[lane] = h[r] * (min(4.0, 0.85 * errors[r] ** -0.2) if errors[r] < 1e5 else 0.08)
                    has_failed |= sizes[lane] < SHORTEST * spans[lane]
                    waiting[left], left = lane, left + 1
        if not (count := left) or has_failed:
            break
    for lane in range(lanes):
        for j in range(d * width if has_failed or done[lane] < spans[lane] else 0):
            ends[lane, j] = np.inf if has_failed else np.nan
    return ends.reshape(lanes, d, width), steps


@compiled
def rates_at(
    flat: np.ndarray, time: float, inputs: np.ndarray, constants: np.ndarray, *parts: np.ndarray
) -> np.ndarray:
    """Of one lane's states and sensitivities, laid out as `flow` gives them. A program is quicker in parts."""
    program = Program(parts[0], parts[1], parts[2], parts[3], parts[4])
    d, q = len(program.edges) - 1, len(inputs)
    columns, rates = np.empty((d + q + len(constants), 1)), np.empty((len(flat), 1))
    for j in range(q):
        columns[d + j, 0] = _cubic(inputs[j], time)
    for j in range(len(constants)):
        columns[d + q + j, 0] = constants[j]
    slopes, one = np.empty((len(program.leaves), 1)), len(columns[0])  # a literal would compile `_rates` again
    _rates(program, flat.reshape(-1, 1), columns, q, one, rates, slopes, workspace(len(program.codes)))
    return rates.reshape(-1)


@compiled_helper
def _cubic(c: np.ndarray, time: float) -> float:
    return ((c[0] * time + c[1]) * time + c[2]) * time + c[3]


@compiled_helper
def _advance(here: np.ndarray, rates: np.ndarray, stage: int, h: np.ndarray, n: int, there: np.ndarray) -> None:
    for j in range(len(here)):
        for r in range(n):
            there[j, r] = here[j, r]
        for earlier in range(stage):
            weight = _WEIGHTS[stage, earlier]
            for r in range(n if weight else 0):
                there[j, r] += weight * h[r] * rates[earlier, j, r]


@compiled_helper
def _rates(
    program: Program,
    at: np.ndarray,
    columns: np.ndarray,
    q: int,
    n: int,
    rates: np.ndarray,
    slopes: np.ndarray,
    work: Workspace,
) -> None:
    """Of the states, and by the chain rule of their sensitivities."""
    d = len(program.edges) - 1
    width = len(at) // d
    for i in range(d):
        for r in range(n):
            columns[i, r] = at[i * width, r]
    for i in range(d):
        a, b, own = program.edges[i], program.edges[i + 1], i * width
        leaves = program.leaves[program.leaf_edges[i] : program.leaf_edges[i + 1]]
        differentiate(program.codes[a:b], program.values[a:b], columns, leaves, rates[own, :n], slopes, work)
        for j in range(1, width):
            for r in range(n):
                rates[own + j, r] = 0.0
        for k, leaf in enumerate(leaves):
            column = program.codes[a + leaf] - VARIABLE
            for r in range(n if column >= d else 0):
                rates[own + 1 + column - q, r] += slopes[k, r]
            for j in range(1, width if column < d else 0):
                for r in range(n):
                    rates[own + j, r] += slopes[k, r] * at[column * width + j, r]
