"""Small compiled linear least squares. Each solve is a QR factorisation of vectors scaled to unit length."""

import numpy as np

from srlab.expr.jit import compiled, compiled_reordering

DEPENDENT = 1e-13  # a unit vector with less than this left, once the earlier ones are removed, adds nothing


@compiled
def bounded_step(triangle: np.ndarray, damping: float, undamped: int, room: np.ndarray) -> np.ndarray:
    """The least-squares solution of a triangle from `factorise`, from room[0] to room[1], by active sets.

    `damping` pulls all but the first `undamped` entries towards zero.
    """
    k = len(triangle)
    step, held = np.empty(k), np.zeros(k, np.bool_)
    for j in range(k):
        step[j] = min(max(0.0, room[0, j]), room[1, j])
    for _ in range(3 * k + 1):
        system = np.zeros((k + 1, 2 * k))
        for j in range(k):
            system[j, k + j] = np.sqrt(damping) * (j >= undamped)
            system[k, j] += triangle[j, k]
            for i in range(j + 1):
                system[j, i] = triangle[i, j]
            for i in range(2 * k if held[j] else 0):
                system[k, i] -= system[j, i] * step[j]
                system[j, i] = 0.0
        damped, norms = factorise(system, k)
        goal, share, changed = back_substitute(damped), 1.0, -1
        for j in range(k):  # as far towards the goal as the first bound allows
            goal[j] = step[j] if held[j] else goal[j] / norms[j]
            inside = min(max(goal[j], room[0, j]), room[1, j])
            if inside != goal[j] and (inside - step[j]) / (goal[j] - step[j]) <= share:
                share, changed = (inside - step[j]) / (goal[j] - step[j]), j
        for j in range(k):
            step[j] = (
                goal[j] if changed < 0 else min(max(step[j] + share * (goal[j] - step[j]), room[0, j]), room[1, j])
            )
        for j in range(k if changed < 0 else 0):  # a held entry that the residuals pull inwards is let go
            pull = 0.0
            for i in range(j + 1 if held[j] else 0):
                pull += triangle[i, j] * system[k, i]
            if pull != 0 and (pull > 0) == (step[j] - room[0, j] < room[1, j] - step[j]):
                changed = j
        if changed < 0:
            break
        held[changed] = not held[changed]
    return step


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
    triangle, norms = factorise(system, k)
    total = 0.0
    for j in range(k):
        total += np.log(max(1.0, triangle[j, j] * norms[j]))  # only rounding can take a length below 1
    return total


@compiled
def factorise(system: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Modified Gram-Schmidt on the first k vectors, scaled to unit length; system[k] ends as its own residual.

    Returns the triangle, with the projections of system[k] as its last column, and the vectors' lengths.
    """
    triangle = np.zeros((k, k + 1))
    norms = np.ones(k)
    n = system.shape[1]
    for j in range(k):
        norm = np.sqrt(dot(system[j], system[j]))
        if not 1e-150 < norm < np.inf:  # its squares have left the range of doubles, as those of exp(b*year) do
            norm = 0.0
            for r in range(n):
                norm = np.hypot(norm, system[j, r])
        usable = 1e-308 < norm < np.inf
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
def back_substitute(triangle: np.ndarray) -> np.ndarray:
    k = len(triangle)
    solution = np.zeros(k)
    for j in range(k - 1, -1, -1):
        if triangle[j, j] > 0:
            total = triangle[j, k]
            for later in range(j + 1, k):
                total -= triangle[j, later] * solution[later]
            solution[j] = total / triangle[j, j]
    return solution


@compiled_reordering
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for r in range(len(a)):
        total += a[r] * b[r]
    return total
