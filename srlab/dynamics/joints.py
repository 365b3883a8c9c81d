"""Joining the pieces of a trajectory: Kalman's filter and smoother, one observed cell at a time.

About a path, a correction obeys dx[k + 1] = F[k] dx[k] + push[k] + drift, and a cell reads dx + noise. The filter turns
that into independent rows for least squares, in time and memory that grow with the rows, and it is stable under chaos.
"""

import math
from typing import NamedTuple

import numpy as np

from srlab.expr.jit import compiled, compiled_helper


class Gains(NamedTuple):
    before: np.ndarray  # (rows, states, states): the covariance before a row is read
    gains: np.ndarray  # (rows, cell, states)
    variances: np.ndarray  # (rows, cell), of its surprise; zero for a gap


@compiled
def gains(F: np.ndarray, noise: np.ndarray, drift: np.ndarray) -> Gains:
    """`F` and `drift` lead into each row. At a run's first, F is zero and the drift is the start's. A gap is NaN."""
    n, d = noise.shape
    before, K, S = np.zeros((n, d, d)), np.zeros((n, d, d)), np.zeros((n, d))
    P, half = np.zeros((d, d)), np.empty((d, d))
    for k in range(n):
        _sandwich(F, k, False, P, half)
        for i in range(d):
            P[i, i] = max(P[i, i], 0.0) + drift[k, i]
            for j in range(d):
                before[k, i, j] = P[i, j]
        for i in range(d):
            if math.isnan(noise[k, i]):
                continue
            S[k, i] = max(P[i, i], 0.0) + noise[k, i]
            for a in range(d):
                K[k, i, a] = P[a, i] / S[k, i]
            for a in range(d):
                for b in range(d):
                    P[a, b] -= K[k, i, a] * K[k, i, b] * S[k, i]
            for a in range(d):  # the same, without the cancellation
                P[a, i] = P[i, a] = K[k, i, a] * noise[k, i]
    return Gains(before, K, S)


@compiled
def whiten(F: np.ndarray, filtered: Gains, pushes: np.ndarray, misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What each of the `pushes`, (rows, states, count), does to the cells; for the last, what it leaves of `misses`.

    Also returns the last one's correction of each row, before that is read.
    """
    n, d, count = pushes.shape
    out, expected = np.zeros((count, n * d)), np.empty((n, d))
    mean, old, surprise = np.zeros((d, count)), np.zeros((d, count)), np.empty(count)
    for k in range(n):
        mean, old = old, mean
        for i in range(d):
            for c in range(count):
                mean[i, c] = pushes[k, i, c]
            for j in range(d):
                factor = F[k, i, j]
                for c in range(count):
                    mean[i, c] += factor * old[j, c]
            expected[k, i] = mean[i, count - 1]
        for i in range(d):
            if not filtered.variances[k, i]:
                continue
            scale = 1 / math.sqrt(filtered.variances[k, i])
            for c in range(count):
                surprise[c] = -mean[i, c]
                out[c, k * d + i] = mean[i, c] * scale
            surprise[count - 1] += misses[k, i]
            out[count - 1, k * d + i] = surprise[count - 1] * scale
            for a in range(d):
                factor = filtered.gains[k, i, a]
                for c in range(count):
                    mean[a, c] += factor * surprise[c]
    return out, expected


@compiled
def smooth(F: np.ndarray, filtered: Gains, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From whitened residuals: what later rows add to each correction (Durbin and Koopman 2012, chapter 6).

    And for the noise and the drift of each cell, the squared pull on it, and what that would be by chance.
    """
    n, d = filtered.variances.shape
    moves, pulls, chances = np.zeros((n, d)), np.zeros((2, n, d)), np.zeros((2, n, d))
    r, N, along, half = np.zeros(d), np.zeros((d, d)), np.empty(d), np.empty((d, d))
    for k in range(n - 1, -1, -1):
        for i in range(d - 1, -1, -1):
            variance = filtered.variances[k, i]
            if variance == 0:
                continue
            pull, chance = residuals[k * d + i] / math.sqrt(variance), 1 / variance
            for a in range(d):
                along[a] = 0.0
                for b in range(d):
                    along[a] += N[a, b] * filtered.gains[k, i, b]
                pull -= filtered.gains[k, i, a] * r[a]
                chance += filtered.gains[k, i, a] * along[a]
            for a in range(d):
                N[a, i] -= along[a]
                N[i, a] -= along[a]
            r[i] += pull
            N[i, i] += chance
            pulls[0, k, i], chances[0, k, i] = pull * pull, chance
        for i in range(d):
            along[i] = 0.0
            for j in range(d):
                moves[k, i] += filtered.before[k, i, j] * r[j]
                along[i] += F[k, j, i] * r[j]
            pulls[1, k, i], chances[1, k, i] = r[i] * r[i], max(N[i, i], 0.0)
        for i in range(d):
            r[i] = along[i]
        _sandwich(F, k, True, N, half)
    return moves, pulls, chances


@compiled_helper
def _sandwich(F: np.ndarray, k: int, backwards: bool, P: np.ndarray, half: np.ndarray) -> None:
    """P becomes F P F', or backwards F' P F."""
    d = len(P)
    for i in range(d):
        for j in range(d):
            total = 0.0
            for a in range(d):
                total += (F[k, a, i] if backwards else F[k, i, a]) * P[a, j]
            half[i, j] = total
    for i in range(d):
        for j in range(i + 1):
            total = 0.0
            for a in range(d):
                total += half[i, a] * (F[k, a, j] if backwards else F[k, j, a])
            P[i, j] = P[j, i] = total
