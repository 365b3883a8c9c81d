"""The one fitter: compiled Levenberg-Marquardt with variable projection.

Constants in which the formula is linear are never searched for: at every trial point they are solved exactly, and
damped steps move only the others (Kaufman's form of the method). All solves are QR factorisations of columns scaled
to unit length, so the result does not depend on units.

`owners` says for each free leaf in turn which constant stands there, or -1 to fix the leaf. `bounds` has the constants'
lowest values and their highest. `root_weights` may be an upper triangle, which mixes the rows; y is then mixed already.
"""

import numpy as np

from srlab.expr.jit import compiled
from srlab.expr.kernels import differentiate, find_ends, workspace
from srlab.expr.operators import ADD, CONSTANT, DIV, MUL, NEG, SUB
from srlab.fitting.linear import back_substitute, bounded_step, dot, factorise

ROUNDING = 1e-30  # squared error, relative to the target's, below which only rounding is left
MAX_DAMPING = 1e8
FREE = np.arange(10_000), np.repeat([[-np.inf], [np.inf]], 10_000, axis=1)  # more leaves than any formula has


@compiled
def levenberg_marquardt(
    codes: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    bounds: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    root_weights: np.ndarray,
    max_steps: int,
    tolerance: float,
) -> float:
    """Descends from the best row of `starts`, which hold a formula's values, and writes the result to the first.

    It stops when a step gains less than the share `tolerance` of the weighted residual sum of squares, and returns
    that. It returns infinity, and changes nothing, if the formula is not finite at any start.
    """
    nodes, slots, constants, n_linear = order_constants(codes, owners)
    values, k, n, linear, floor = starts[0], len(constants), len(nodes), 0, 0.0
    trial, work = values.copy(), workspace(len(codes))
    system = np.empty((n + 1, len(y)))  # a row for each constant's derivative, and one for the residuals
    step, norms, room, triangle = np.empty(k), np.empty(k), np.empty((2, k)), np.empty((k, k + 1))
    for slot in slots[:n]:
        linear += slot < n_linear
    for r in range(len(y)):
        floor += ROUNDING * (y[r] * root_weights[r] if root_weights.ndim == 1 else y[r]) ** 2

    rss, damping, steps, tried = np.inf, 1e-3, 0, 0
    while damping < MAX_DAMPING:
        for j in range(n):  # from zero, a linear start that is wrong by many decades cannot swamp the target
            node, s, c = nodes[j], slots[j], constants[slots[j]]
            value = starts[tried, node] if tried < len(starts) else values[node] + step[s] / norms[s]
            trial[node] = 0.0 if j < linear else min(max(value, bounds[0, c]), bounds[1, c])
        differentiate(codes, trial, columns, nodes[:linear], system[linear], system, work)
        _weigh(system, slots, linear, n_linear, y, root_weights)
        solution, trial_rss = _solve_linear(system, n_linear, constants, bounds)
        gain, tried = rss - trial_rss, tried + 1
        if trial_rss < rss:
            rss = trial_rss
            for j in range(n):
                values[nodes[j]] = solution[slots[j]] if j < linear else trial[nodes[j]]
        if tried < len(starts):
            continue
        if tried > len(starts):
            damping, steps = (max(damping / 10, 1e-30), steps + 1) if gain > 0 else (damping * 8, steps)
        if gain > 0 or tried == len(starts):  # it stands somewhere new
            has_stalled = gain < tolerance * rss and damping < 1e-6
            if has_stalled or steps >= max_steps or k == n_linear or not floor < rss < np.inf:
                break
            differentiate(codes, values, columns, nodes, system[n], system, work)
            _weigh(system, slots, n, k, y, root_weights)
            (triangle, norms), reachable = factorise(system, k), 0.0
            for j in range(n):
                s, c = slots[j], constants[slots[j]]
                reachable += triangle[s, k] ** 2
                for side in range(2):
                    room[side, s] = (bounds[side, c] - values[nodes[j]]) * norms[s]
            if not reachable > tolerance * rss:
                break
        step = bounded_step(triangle, damping, n_linear, room)
    return rss


@compiled
def order_constants(codes: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Gives each constant a slot, the first ones to those in which the formula is jointly linear.

    Returns the nodes at which they stand, by slot; each one's slot; each slot's constant; and how many are linear.
    """
    n, k, leaves = len(codes), 0, 0
    owner, ends, count = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    find_ends(codes, ends)
    for i in range(n):
        owner[i] = owners[leaves] if codes[i] == CONSTANT else -1
        k, leaves = max(k, owner[i] + 1), leaves + (codes[i] == CONSTANT)
    linear, reached, settled = np.ones(k, np.bool_), np.ones(n, np.bool_), False
    while not settled:
        for i in range(n - 1, -1, -1):  # the most leaves in which each subtree can be linear
            if codes[i] == ADD or codes[i] == SUB:
                count[i] = count[i + 1] + count[ends[i + 1]]
            elif codes[i] == MUL:
                count[i] = max(count[i + 1], count[ends[i + 1]])
            elif codes[i] == DIV or codes[i] == NEG:
                count[i] = count[i + 1]
            else:
                count[i] = owner[i] >= 0 and linear[owner[i]]
            reached[i] = i == 0
        for i in range(n):
            if reached[i] and count[i] and codes[i] != CONSTANT:
                left, right = i + 1, ends[i + 1]
                if codes[i] == ADD or codes[i] == SUB:
                    reached[left] = reached[right] = True
                else:
                    reached[right if codes[i] == MUL and count[right] > count[left] else left] = True
        settled = True
        for i in range(n):  # a constant that is linear in only some of its places gives those up to others
            for j in range(n if owner[i] >= 0 and reached[i] and linear[owner[i]] else 0):
                if owner[j] == owner[i] and not reached[j]:
                    linear[owner[i]] = settled = False
    for i in range(n):
        if owner[i] >= 0 and not reached[i]:
            linear[owner[i]] = False

    nodes, slots, constants = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(k, np.int64)
    found = slot = n_linear = 0
    for wanted in (True, False):
        n_linear = slot
        for constant in range(k):
            if linear[constant] == wanted:
                for i in range(n):
                    if owner[i] == constant:
                        nodes[found], slots[found], found = i, slot, found + 1
                constants[slot], slot = constant, slot + 1
    return nodes[:found], slots, constants, n_linear


@compiled
def _weigh(system: np.ndarray, slots: np.ndarray, n: int, k: int, y: np.ndarray, root_weights: np.ndarray) -> None:
    """From the derivatives at n nodes and the prediction, to the weighted ones of their k slots and the residuals."""
    for j in range(n + 1):
        source, target = system[j], system[slots[j] if j < n else k]
        if root_weights.ndim == 2:
            for r in range(len(y)):
                source[r] = dot(root_weights[r, r:], source[r:])
        for r in range(len(y) if j == n else 0):
            source[r] = y[r] - source[r]
        if root_weights.ndim == 1:
            for r in range(len(y)):
                source[r] *= root_weights[r]
        for r in range(len(y) if (slots[j] if j < n else k) != j else 0):  # only if some constant repeats
            target[r] = source[r] + (target[r] if j < n and slots[j - 1] == slots[j] else 0.0)


@compiled
def _solve_linear(system: np.ndarray, k: int, constants: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, float]:
    """The best values for the first k slots, and the error that is left."""
    lost = 0.1 * ROUNDING * dot(system[k], system[k])  # a huge term can round the target away, and then seem to fit
    triangle, norms = factorise(system, k)
    solution, rss, room = back_substitute(triangle), dot(system[k], system[k]) + lost, np.empty((2, k))
    outside = False
    for j in range(k):
        room[0, j], room[1, j] = bounds[0, constants[j]] * norms[j], bounds[1, constants[j]] * norms[j]
        outside |= solution[j] < room[0, j] or solution[j] > room[1, j]
    if outside:
        solution = bounded_step(triangle, 0.0, k, room)
        for j in range(k):
            rss += (triangle[j, k] - dot(triangle[j, :k], solution)) ** 2
    for j in range(k):
        solution[j] = min(max(solution[j] / norms[j], bounds[0, constants[j]]), bounds[1, constants[j]])
        rss += 0.0 * solution[j]  # NaN, unless it is finite
    return solution, rss if rss < np.inf else np.inf
