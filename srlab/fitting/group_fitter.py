"""The fitter for constants that differ by group: Levenberg-Marquardt on the linear models of `hierarchy`.

It alternates between the spreads and the constants (Lindstrom and Bates 1990), and solves for the linear constants
again at every trial point. The kernels read each row's constants as further columns.
"""

import math

import numpy as np

from srlab.expr.jit import compiled, compiled_apart, compiled_helper
from srlab.expr.kernels import differentiate, workspace
from srlab.expr.operators import CONSTANT, VARIABLE
from srlab.fitting.hierarchy import (
    FAINTEST,
    FIRM,
    OPEN,
    TIED,
    TUNINGS,
    centred,
    choose_shared,
    gathered,
    mean_diagonal,
    scatter,
    solve_steps,
    tune_pulls,
)
from srlab.fitting.least_squares import MAX_DAMPING, ROUNDING, order_constants

ROUGH = 1e-3  # the tolerance of the fit from which the varying constants are chosen
HELD = 1e12  # times a constant's curvature, to keep it at a bound

# The codes and values; the constants' nodes and slots; the columns, the target, the root weights and each row's group.
Model = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@compiled
def fit_groups(
    codes: np.ndarray,
    values: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    root_weights: np.ndarray,
    places: np.ndarray,
    by_leaf: np.ndarray,
    leaf_spreads: np.ndarray,
    chooses: bool,
    max_steps: int,
    tolerance: float,
) -> float:
    """Descends from the table `by_leaf`, (groups, free leaves), and writes the result and its spreads in place.

    A spread of NaN is yet to be found. If it `chooses`, the evidence decides which constants are shared. It returns
    the sum of squares with which a plain fit would have as much evidence, or infinity.
    """
    nodes, slots, constants, n_linear = order_constants(codes, owners)
    groups, k, rows = len(by_leaf), len(constants), len(y)
    table, spreads, limits, leaves = (
        np.empty((groups, k)),
        np.empty(k),
        np.empty((2, k)),
        np.zeros(len(nodes), np.int64),
    )
    own, width = codes.copy(), 0
    inputs = np.empty((k + len(codes) // 2 + 1, rows))
    for i, code in enumerate(codes):
        for r in range(rows if code >= VARIABLE else 0):
            inputs[k + width, r] = columns[code - VARIABLE, r]
        if code >= VARIABLE:
            own[i], width = VARIABLE + k + width, width + 1
    for j, node in enumerate(nodes):
        slot, own[node] = slots[j], VARIABLE + slots[j]
        for i in range(node):
            leaves[j] += codes[i] == CONSTANT
        spreads[slot] = leaf_spreads[leaves[j]]
        limits[0, slot], limits[1, slot] = bounds[0, constants[slot]], bounds[1, constants[slot]]
        for g in range(groups):
            table[g, slot] = min(max(by_leaf[g, leaves[j]], limits[0, slot]), limits[1, slot])
    counts, least = np.zeros(groups, np.int64), 1e-30
    for g in places:
        counts[g] += 1
    for count in counts:
        least = FAINTEST if count < k else least

    model = own, values, nodes, slots, inputs, y, root_weights, places
    goal = max(tolerance, ROUGH) if chooses else tolerance
    evidence, error, grams, pulls = _descend(model, table, spreads, limits, n_linear, least, max_steps, goal)
    if chooses and error < np.inf:
        trial, trial_spreads, (typical, _, offsets) = table.copy(), spreads.copy(), centred(table)
        pulls, is_new = choose_shared(grams, pulls, offsets, rows, least), False
        for j in range(k):
            is_new |= (pulls[j] == np.inf) != (spreads[j] == 0)
            trial_spreads[j] = 0.0 if pulls[j] == np.inf else spreads[j] if spreads[j] else np.nan
            for g in range(groups if pulls[j] == np.inf else 0):
                trial[g, j] = typical[j]
        found = _descend(model, trial, trial_spreads, limits, n_linear, least, max_steps, tolerance)
        if found[0] < evidence or (found[1] < np.inf and not is_new):
            table, spreads, error = trial, trial_spreads, found[1]
        elif tolerance < goal:  # the linear model has misled
            error = _descend(model, table, spreads, limits, n_linear, least, max_steps, tolerance)[1]
    for j in range(len(nodes) if error < np.inf else 0):
        leaf_spreads[leaves[j]] = spreads[slots[j]]
        for g in range(groups):
            by_leaf[g, leaves[j]] = table[g, slots[j]]
    return error


@compiled
def linear_step(
    system: np.ndarray, places: np.ndarray, table: np.ndarray, spreads: np.ndarray, chooses: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The best table and spreads, if the derivatives and residuals in `system` told all."""
    (_, scales, offsets), rows, pulls = centred(table), len(places), np.empty(len(spreads))
    grams, table, spreads = gathered(system, places, scales), table.copy(), spreads.copy()
    _first_pulls(grams, offsets, spreads, rows, FAINTEST, pulls)
    if chooses:
        pulls = choose_shared(grams, pulls, offsets, rows, FAINTEST)
    for j in range(len(pulls)):
        if pulls[j] == np.inf:
            pulls[j], spreads[j] = TIED * (mean_diagonal(grams, j) + 1e-300), 0.0
        elif not spreads[j]:
            spreads[j] = np.nan
    tune_pulls(grams, pulls, offsets, spreads, rows, FAINTEST, TUNINGS)
    steps = solve_steps(grams, pulls, offsets)[0]
    for j in range(len(pulls)):
        mean = 0.0
        for g in range(len(table)):
            table[g, j] += scales[g, j] * steps[g, j]
            mean += table[g, j] / len(table)
        for g in range(0 if spreads[j] else len(table)):
            table[g, j] = mean
    return table, spreads


@compiled_apart
def _descend(
    model: Model,
    table: np.ndarray,
    spreads: np.ndarray,
    limits: np.ndarray,
    n_linear: int,
    least: float,
    max_steps: int,
    tolerance: float,
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """In place. Returns the nats of the evidence, the equivalent sum of squares, and the last grams and pulls."""
    (groups, k), y, root_weights = table.shape, model[5], model[6]
    rows, floor, damping, trial, pulls = len(y), 1e-300, 1e-3, table.copy(), np.empty(k)
    for r in range(rows):
        floor += ROUNDING * (y[r] * root_weights[r]) ** 2
    for turn in range(max_steps + 2):
        _, scales, offsets = centred(table)
        grams, still = _linearised(model, table, scales, k), np.zeros((groups, k))
        left = groups * mean_diagonal(grams, k)
        if not left < np.inf:
            return np.inf, np.inf, grams, pulls
        if turn == 0:
            _first_pulls(grams, offsets, spreads, rows, least, pulls)
        best, nats, evidence = tune_pulls(grams, pulls, offsets, spreads, rows, least, 1)
        squares = left + _penalty(pulls, offsets, still, 0)
        evidence += max(rows - k, 1) / 2 * math.log(max(squares, 1e6 * floor) / best)
        is_done = turn > max_steps or left < floor or not squares - best > tolerance * squares
        while not is_done:
            steps = _step(grams, pulls, offsets, table, scales, limits, n_linear, damping if turn else HELD)
            _move(table, scales, steps, k, limits, trial)
            linear, moved = _linearised(model, trial, scales, n_linear), offsets + steps
            more = _step(linear, pulls, moved, trial, scales, limits, n_linear, 0.0)
            after = _left(linear, more) + _penalty(pulls[:n_linear], moved, more, 0)
            if after + _penalty(pulls, offsets, steps, n_linear) < squares:
                _move(trial, scales, more, n_linear, limits, table)
                damping = max(damping / 10, 1e-20) if turn else damping
                break
            if turn == 0:  # which was for the linear constants alone
                break
            damping *= 8
            is_done = damping > MAX_DAMPING
        if is_done:
            break
    return evidence, max(squares, floor) * math.exp(2 * nats / rows), grams, pulls


@compiled_helper
def _first_pulls(
    grams: np.ndarray, offsets: np.ndarray, spreads: np.ndarray, rows: int, least: float, pulls: np.ndarray
) -> None:
    k, spare = len(pulls), float(rows)
    for j in range(k):
        for g in range(len(grams) if spreads[j] > 0 else 0):
            spare -= (offsets[g, j] / spreads[j]) ** 2
    for j in range(k):
        information, noise = mean_diagonal(grams, j) + 1e-300, len(grams) * mean_diagonal(grams, k) / max(spare, 1.0)
        if spreads[j] == 0 or spreads[j] == np.inf:
            pulls[j] = 1 / spreads[j]
        elif spreads[j] > 0:
            pulls[j] = min(max(noise / spreads[j] ** 2, least * information), FIRM * information)
        else:
            pulls[j] = OPEN * information


@compiled_apart
def _linearised(model: Model, table: np.ndarray, scales: np.ndarray, k: int) -> np.ndarray:
    """The grams of the first k slots."""
    codes, values, nodes, slots, inputs, y, root_weights, places = model
    n = 0
    for j in range(len(nodes)):
        n += slots[j] < k
    for j in range(table.shape[1]):
        for r, g in enumerate(places):
            inputs[j, r] = table[g, j]
    system, slopes = np.zeros((k + 1, len(y))), np.empty((n, len(y)))
    differentiate(codes, values, inputs, nodes[:n], system[k], slopes, workspace(len(codes)))
    for j in range(n):
        slot = slots[j]
        for r in range(len(y)):
            system[slot, r] += slopes[j, r] * root_weights[r]
    for r in range(len(y)):
        system[k, r] = (y[r] - system[k, r]) * root_weights[r]
    return gathered(system, places, scales)


@compiled_apart
def _step(
    grams: np.ndarray,
    pulls: np.ndarray,
    offsets: np.ndarray,
    table: np.ndarray,
    scales: np.ndarray,
    limits: np.ndarray,
    undamped: int,
    damping: float,
) -> np.ndarray:
    """Within the bounds. A constant that would leave from one is held there, and the others are solved again."""
    k, damped = grams.shape[1] - 1, grams.copy()
    for j in range(undamped, k):
        usual = mean_diagonal(grams, j)
        for g in range(len(grams)):
            damped[g, j, j] += damping * (grams[g, j, j] + usual) / 2
    for _ in range(2):
        steps, is_held = solve_steps(damped, pulls, offsets)[0], False
        for g in range(len(grams)):
            for j in range(k):
                goal = table[g, j] + scales[g, j] * steps[g, j]
                inside = min(max(goal, limits[0, j]), limits[1, j])
                if inside != goal:
                    steps[g, j] = (inside - table[g, j]) / scales[g, j]
                    if abs(steps[g, j]) < 1e-9:
                        damped[g, j, j], is_held = HELD * grams[g, j, j], True
        if not is_held:
            break
    return steps


@compiled_helper
def _move(
    table: np.ndarray, scales: np.ndarray, steps: np.ndarray, k: int, limits: np.ndarray, out: np.ndarray
) -> None:
    for g in range(len(table)):
        for j in range(table.shape[1]):
            value = table[g, j] + (scales[g, j] * steps[g, j] if j < k else 0.0)
            out[g, j] = min(max(value, limits[0, j]), limits[1, j])


@compiled_helper
def _left(grams: np.ndarray, steps: np.ndarray) -> float:
    """The sum of squares after a step, and what the algebra may have lost of it."""
    k, total = grams.shape[1] - 1, 0.0
    for g in range(len(grams)):
        total += grams[g, k, k] * (1 + 1e-14)
        for i in range(k):
            total -= 2 * steps[g, i] * grams[g, i, k]
            for j in range(k):
                total += steps[g, i] * grams[g, i, j] * steps[g, j]
    return total


@compiled_helper
def _penalty(pulls: np.ndarray, offsets: np.ndarray, steps: np.ndarray, first: int) -> float:
    total = 0.0
    for j in range(first, len(pulls)):
        total += pulls[j] * scatter(offsets, steps, j) if pulls[j] < np.inf else 0.0
    return total
