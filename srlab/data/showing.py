"""Sizes for a law's quantities at which each of its parts shows in a table. The corpus gives no values or ranges."""

import math

import numpy as np

from srlab.data.laws import INNER_PROBES, MAX_VALUE
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled, compiled_helper
from srlab.expr.kernels import evaluate

TRIALS = 80
TOLERANCE = 0.4  # of the penalty: the logarithms of the factors by which the parts miss their bounds
UNDEFINED = 20.0


def showing_sizes(law: Expression, probes: np.ndarray, n_columns: int, rng: np.random.Generator) -> np.ndarray | None:
    """A factor for each row of `probes`, found by a random descent. The rows after the columns' are constants."""
    steps = rng.standard_normal((TRIALS, len(probes))) * (rng.random((TRIALS, len(probes))) < 0.2 + 1 / len(probes))
    logs = 0.7 * rng.standard_normal(len(probes))
    imbalance = 4 * 5 ** rng.random() ** 2  # between two terms; now and then one is a mere correction
    radians = 50.0 if n_columns == 1 else 10.0
    penalty = _descend(law.codes, law.values, probes, logs, steps, imbalance, radians)
    return np.exp(logs) if penalty < TOLERANCE else None


@compiled
def _descend(
    codes: np.ndarray,
    values: np.ndarray,
    probes: np.ndarray,
    logs: np.ndarray,
    steps: np.ndarray,
    imbalance: float,
    radians: float,
) -> float:
    """Moves `logs`, and gives their penalty."""
    columns, tape = np.empty(probes.shape), np.empty((len(codes), probes.shape[1]))
    out, ends, least = np.empty(probes.shape[1]), np.empty(len(codes), np.int64), math.inf
    for step in steps:
        for row in range(len(logs)):
            size = math.exp(logs[row] + step[row])
            for probe in range(len(out)):
                columns[row, probe] = size * probes[row, probe]
        evaluate(codes, values, columns, out, (tape, tape, ends))
        penalty = 0.0
        for node in range(len(codes)):
            if not op.is_leaf(codes[node]):
                second = ends[node + 1] if op.arity(codes[node]) == 2 else node + 1
                penalty += _penalty(codes[node], tape[node], tape[node + 1], tape[second], imbalance, radians)
        low, high, size = _measured(out)
        penalty += _outside((high - low) / size, 0.3, 200.0)  # neither flat nor one spike
        if penalty <= least:
            least = penalty
            for row in range(len(logs)):
                logs[row] += step[row]
        if least == 0:
            break
    return least


@compiled_helper
def _penalty(code: int, own: np.ndarray, a: np.ndarray, b: np.ndarray, imbalance: float, radians: float) -> float:
    """Of one operator, from its values and its operands'. Those of a function are the same."""
    least, most, _ = _measured(own)
    if not max(most, -least) < MAX_VALUE:
        return UNDEFINED
    if least == most:  # it holds no column; or it is saturated, which the test for flatness or its parent's finds
        return 0.0 if _measured(a)[0] == _measured(a)[1] and _measured(b)[0] == _measured(b)[1] else UNDEFINED / 4
    low, high, size = _measured(b)
    if code in (op.ADD, op.SUB):
        return _outside(_measured(a)[2] / size, 1 / imbalance, imbalance)
    if code in (op.MIN, op.MAX):
        return _outside(_measured(a)[2] / size, 0.7, 1.4)
    if code in (op.DIV, op.INV):
        return UNDEFINED / 4 if low <= 0 <= high else 0.0
    if low == high:
        return _outside(size, 0.1, 8.0) if code == op.POW else 0.0
    if code in (op.SIN, op.COS):
        return _outside(high - low, 1.0, radians)
    if code in (op.EXP, op.POW, op.SINH, op.COSH):
        return _outside(high - low, 0.7, 10.0)
    if code in (op.TANH, op.ATAN, op.ERF):
        return _outside(size, 0.6, 3.0)
    if code in (op.ASIN, op.ACOS, op.TAN):
        return _outside(max(high, -low), 0.75, 1.45)
    return UNDEFINED / 4 if code == op.ABS and low * high >= 0 else 0.0


@compiled_helper
def _measured(values: np.ndarray) -> tuple[float, float, float]:
    """The extremes, which are infinite if a value is undefined, and the mean size inside the box."""
    low, high, total = math.inf, -math.inf, 1e-300
    for probe in range(len(values)):
        if math.isnan(values[probe]):
            return -math.inf, math.inf, math.inf
        low, high = min(low, values[probe]), max(high, values[probe])
        total += abs(values[probe]) if probe < INNER_PROBES else 0.0
    return low, high, total / INNER_PROBES


@compiled_helper
def _outside(value: float, least: float, most: float) -> float:
    return max(0.0, math.log(least / value), math.log(value / most)) if 0 < value < math.inf else UNDEFINED
