"""Compiled Levenberg-Marquardt with variable projection.

Constants in which the formula is linear are never searched for: at every trial point they are solved exactly, and
damped steps move only the others (Kaufman's form of the method). All solves are QR factorisations of columns scaled
to unit length, so the result does not depend on units.
"""

import numpy as np

from srlab.expr.jit import compiled, compiled_into_callers, compiled_reordering
from srlab.expr.kernels import Workspace, differentiate, find_ends, workspace
from srlab.expr.operators import ADD, CONSTANT, DIV, MUL, NEG, SUB

DEPENDENT = 1e-13  # a unit column with less than this left, once the earlier ones are removed, adds nothing
ROUNDING = 1e-30  # squared error, relative to the target's, below which only rounding is left
MAX_DAMPING = 1e8


@compiled
def levenberg_marquardt(
    codes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    root_weights: np.ndarray,
    max_iterations: int,
    tolerance: float,
) -> float:
    """Fits the free constants in `values`, in place, and returns the weighted residual sum of squares.

    It stops when a step gains less than the share `tolerance` of that sum. It returns infinity, and changes nothing,
    if the formula is not finite at the start.
    """
    work = workspace(len(codes))
    nodes, n_linear = order_constants(codes)
    k = len(nodes)
    system = np.empty((k + 1, len(y)))  # a row for each constant's derivative, and one for the residuals
    trial = values.copy()
    rss = _solve_linear(codes, trial, columns, y, root_weights, nodes[:n_linear], system, work)
    if rss == np.inf:
        return rss
    _copy(trial, values)
    weighted = y * root_weights
    floor = ROUNDING * dot(weighted, weighted)
    damping = 1e-3
    for _ in range(max_iterations if k > n_linear else 0):
        if rss <= floor:
            break
        _linearise(codes, values, columns, y, root_weights, nodes, system, work)
        triangle, norms = _factorise(system, k)
        reduced = triangle[n_linear:, n_linear:]  # what is left once the linear constants have done their part
        reachable = reduced[:, -1].copy()
        if not dot(reachable, reachable) > tolerance * rss:
            break
        trial_rss = np.inf
        while not trial_rss < rss and damping < MAX_DAMPING:
            step = _damped_step(reduced, damping)
            for j in range(n_linear, k):
                trial[nodes[j]] = values[nodes[j]] + step[j - n_linear] / norms[j]
            trial_rss = _solve_linear(codes, trial, columns, y, root_weights, nodes[:n_linear], system, work)
            damping *= 0.1 if trial_rss < rss else 8.0
        if not trial_rss < rss:
            break
        _copy(trial, values)
        gain, rss = rss - trial_rss, trial_rss
        if gain < tolerance * rss and damping < 1e-6:
            break
    return rss


@compiled
def order_constants(codes: np.ndarray) -> tuple[np.ndarray, int]:
    """The nodes of the free constants, first those in which the formula is jointly linear, and how many those are."""
    n = len(codes)
    ends = np.empty(n, np.int64)
    find_ends(codes, ends)
    count = np.zeros(n, np.int64)  # the most constants in which each subtree can be linear
    for i in range(n - 1, -1, -1):
        if codes[i] == CONSTANT:
            count[i] = 1
        elif codes[i] == ADD or codes[i] == SUB:
            count[i] = count[i + 1] + count[ends[i + 1]]
        elif codes[i] == MUL:
            count[i] = max(count[i + 1], count[ends[i + 1]])
        elif codes[i] == DIV or codes[i] == NEG:
            count[i] = count[i + 1]
    linear = np.zeros(n, np.bool_)
    linear[0] = True
    for i in range(n):
        if linear[i] and count[i] and codes[i] != CONSTANT:
            left, right = i + 1, ends[i + 1]
            if codes[i] == ADD or codes[i] == SUB:
                linear[left] = linear[right] = True
            else:
                linear[right if codes[i] == MUL and count[right] > count[left] else left] = True
    nodes, found = np.empty(n, np.int64), 0
    for wanted in (True, False):
        for i in range(n):
            if codes[i] == CONSTANT and linear[i] == wanted:
                nodes[found] = i
                found += 1
    return nodes[:found], count[0]


@compiled
def log_volume(vectors: np.ndarray) -> float:
    """log det(I + vectors @ vectors.T) / 2, without forming the product, which would lose half of the digits."""
    k, n = vectors.shape
    system = np.zeros((k + 1, n + k))
    for j in range(k):
        for r in range(n):
            system[j, r] = vectors[j, r]
        system[j, n + j] = 1.0
        if not dot(system[j], system[j]) < np.inf:
            return np.inf
    triangle, norms = _factorise(system, k)
    total = 0.0
    for j in range(k):
        total += np.log(max(1.0, triangle[j, j] * norms[j]))  # only rounding can take a length below 1
    return total


@compiled_into_callers
def _linearise(
    codes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    root_weights: np.ndarray,
    nodes: np.ndarray,
    system: np.ndarray,
    work: Workspace,
) -> None:
    k = len(nodes)
    differentiate(codes, values, columns, nodes, system[k], system, work)
    for r in range(len(y)):
        system[k, r] = y[r] - system[k, r]
    for j in range(k + 1):
        for r in range(len(y)):
            system[j, r] *= root_weights[r]


@compiled_into_callers
def _solve_linear(
    codes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    root_weights: np.ndarray,
    nodes: np.ndarray,
    system: np.ndarray,
    work: Workspace,
) -> float:
    """Sets the linear constants at `nodes` to their best values, and returns the error that is left."""
    k = len(nodes)
    for node in nodes:
        values[node] = 0.0  # from zero, a start that is wrong by many decades cannot swamp the target
    _linearise(codes, values, columns, y, root_weights, nodes, system, work)
    lost = 0.1 * ROUNDING * dot(system[k], system[k])  # a huge term can round the target away, and then seem to fit
    triangle, norms = _factorise(system, k)
    solution = _back_substitute(triangle)
    rss = dot(system[k], system[k]) + lost
    for j in range(k):
        values[nodes[j]] = solution[j] / norms[j]
        if not np.isfinite(values[nodes[j]]):
            return np.inf
    return rss if np.isfinite(rss) else np.inf


@compiled
def _damped_step(triangle: np.ndarray, damping: float) -> np.ndarray:
    k = len(triangle)
    system = np.zeros((k + 1, 2 * k))
    for j in range(k + 1):
        for i in range(k):
            system[j, i] = triangle[i, j]
    for j in range(k):
        system[j, k + j] = np.sqrt(damping)
    damped, norms = _factorise(system, k)
    step = _back_substitute(damped)
    for j in range(k):
        step[j] /= norms[j]
    return step


@compiled
def _factorise(system: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Modified Gram-Schmidt on the first k vectors, scaled to unit length; system[k] ends as its own residual.

    Returns the triangle, with the projections of system[k] as its last column, and the vectors' lengths.
    """
    triangle = np.zeros((k, k + 1))
    norms = np.ones(k)
    n = system.shape[1]
    for j in range(k):
        norm = np.sqrt(dot(system[j], system[j]))
        usable = 0 < norm < np.inf
        norms[j] = norm if usable else 1.0
        scale = 1 / norm if usable else 0.0
        for r in range(n):
            system[j, r] *= scale
    for j in range(k):
        length = np.sqrt(dot(system[j], system[j]))
        if not length > DEPENDENT:
            continue
        triangle[j, j] = length
        for later in range(j + 1, k + 1):
            triangle[j, later] = dot(system[j], system[later]) / length
            share = triangle[j, later] / length
            for r in range(n):
                system[later, r] -= share * system[j, r]
    return triangle, norms


@compiled
def _back_substitute(triangle: np.ndarray) -> np.ndarray:
    k = len(triangle)
    solution = np.zeros(k)
    for j in range(k - 1, -1, -1):
        if triangle[j, j] > 0:
            total = triangle[j, k]
            for later in range(j + 1, k):
                total -= triangle[j, later] * solution[later]
            solution[j] = total / triangle[j, j]
    return solution


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """`target[:] = source` takes Numba seconds to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@compiled_reordering
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total
