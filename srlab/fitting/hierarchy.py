"""The compiled algebra of constants that differ by group, about one point: a linear mixed model.

Each such constant is normal about a typical value: in its logarithm if it has one sign in all groups, and otherwise as
it is. A group's rows are summed up in a `gram`, the products of their derivatives and, last, their residuals. Its own
constants are eliminated from that, so the work is linear in the groups.

A constant's `pull` is the variance of the noise over that of its spread: infinite if it is shared, and 0 if no group
borrows from another. Its `offsets` are the groups' distances from the typical value, in units of its `scales`.
"""

import math

import numpy as np

from srlab.expr.jit import compiled, compiled_helper

DEPENDENT = 1e-13  # a pivot with less than this share of its size left is one that the rows do not determine
# Pulls, as multiples of what a group's rows know: to begin with, the most while it varies, and one that shares it.
OPEN, FIRM, TIED = 0.05, 30.0, 1e6
FAINTEST = 1e-10  # the least, if a group has too few rows: doubles would lose a fainter one
SPREAD_COST = 1.5  # nats against each spread, from even odds and a prior that spans a decade or two
TUNINGS = 3
WIDEST = 1e50  # spread, of a constant that does nothing


@compiled
def centred(table: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the constants in each group, (groups, constants): their typical values, scales and offsets."""
    groups, k = table.shape
    typical, scales, offsets = np.empty(k), np.empty((groups, k)), np.zeros((groups, k))
    for j in range(k):
        first = low = high = table[0, j]
        for g in range(groups):
            low, high = min(low, table[g, j]), max(high, table[g, j])
        has_sign, size, mean = low > 0 or high < 0, max(-low, high) if low or high else 1.0, 0.0
        for g in range(groups):
            scales[g, j] = table[g, j] if has_sign else size
            if low < high:
                offsets[g, j] = math.log(table[g, j] / first) if has_sign else (table[g, j] - first) / size
            mean += offsets[g, j] / groups
        for g in range(groups):
            offsets[g, j] -= mean
        typical[j] = first * math.exp(mean) if has_sign else first + mean * size
    return typical, scales, offsets


@compiled
def gathered(system: np.ndarray, places: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The grams, from weighted derivatives and residuals, (constants + 1, rows), and each row's group."""
    k = len(system) - 1
    grams, row = np.zeros((len(scales), k + 1, k + 1)), np.empty(k + 1)
    for r, g in enumerate(places):
        for i in range(k + 1):
            row[i] = system[i, r] * scales[g, i] if i < k else system[i, r]
            for j in range(i + 1):
                grams[g, i, j] += row[i] * row[j]
    for g in range(len(grams)):
        for i in range(k + 1):
            for j in range(i):
                grams[g, j, i] = grams[g, i, j]
    return grams


@compiled
def eliminated(grams: np.ndarray, pulls: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The grams swept on each group's own constants; the gram of the typical ones; and log det(1 + gram/pull)."""
    k = grams.shape[1] - 1
    swept, typical, factors, volume = grams.copy(), np.zeros((k + 1, k + 1)), np.ones(k + 1), 0.0
    for j in range(k):
        factors[j] = pulls[j] if pulls[j] < np.inf else 1.0
    for g in range(len(grams)):
        for j in range(k):
            if pulls[j] < np.inf:
                pulled = pulls[j] * offsets[g, j]
                swept[g, j, j] += pulls[j]
                swept[g, j, k] = swept[g, k, j] = swept[g, j, k] - pulled
                swept[g, k, k] += pulled * offsets[g, j]
                typical[j, j] += pulls[j]
                typical[j, k] = typical[k, j] = typical[j, k] + pulled
        for j in range(k):
            if pulls[j] < np.inf:
                pivot = _sweep(swept, g, j, grams[g, j, j])
                volume += math.log(max(pivot / pulls[j], 1.0)) if pulls[j] else 0.0
        for i in range(k + 1):
            for j in range(k + 1):
                typical[i, j] += factors[i] * swept[g, i, j] * factors[j]
    return swept, typical, volume


@compiled
def solve_steps(
    grams: np.ndarray, pulls: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float]:
    """The best step of each group's constants; both kinds of gram, swept; and the two parts of the log determinant."""
    k = grams.shape[1] - 1
    swept, gram, volume = eliminated(grams, pulls, offsets)
    typical, steps, typical_volume = gram.copy().reshape(1, k + 1, k + 1), np.empty((len(grams), k)), 0.0
    for j in range(k):
        size = gram[j, j] if pulls[j] < np.inf else mean_diagonal(grams, j) * len(grams)
        typical_volume += math.log(max(_sweep(typical, 0, j, size), 1e-300))
    for g in range(len(grams)):
        for i in range(k):
            steps[g, i] = swept[g, i, k] if pulls[i] < np.inf else typical[0, i, k]
            for j in range(k if pulls[i] < np.inf else 0):
                steps[g, i] -= swept[g, i, j] * (pulls[j] if pulls[j] < np.inf else 1.0) * typical[0, j, k]
    return steps, swept, typical[0], volume, typical_volume


@compiled
def mean_diagonal(grams: np.ndarray, j: int) -> float:
    """Entry j of the diagonal, on average."""
    total = 0.0
    for g in range(len(grams)):
        total += grams[g, j, j]
    return total / len(grams)


@compiled
def scatter(offsets: np.ndarray, steps: np.ndarray, j: int) -> float:
    """The sum of a constant's squared offsets after a step."""
    mean = total = 0.0
    for g in range(len(steps)):
        mean += (offsets[g, j] + steps[g, j]) / len(steps)
    for g in range(len(steps)):
        total += (offsets[g, j] + steps[g, j] - mean) ** 2
    return total


@compiled
def spread_cost(groups: int) -> float:
    return SPREAD_COST + math.log(groups) / 2


@compiled
def tune_pulls(
    grams: np.ndarray, pulls: np.ndarray, offsets: np.ndarray, spreads: np.ndarray, rows: int, least: float, turns: int
) -> tuple[float, float, float]:
    """Moves the pulls towards the best evidence, by MacKay's rule, and writes the spreads that go with them.

    A spread of 0 or infinity stays, with its pull.

    Returns the least penalised sum of squares, the nats that the spreads cost, and all the nats of the evidence.
    """
    groups, k = len(grams), grams.shape[1] - 1
    spare, floor = max(rows - k, 1), 1e-14 * groups * mean_diagonal(grams, k) + 1e-300
    for turn in range(turns + 1):
        steps, swept, typical, volume, typical_volume = solve_steps(grams, pulls, offsets)
        squares, nats = max(typical[k, k], floor), volume / 2
        residual, freedom = squares, float(spare)
        for j in range(k):
            if spreads[j] != 0 and spreads[j] != np.inf:
                fitted = max((groups - 1) * (1 + pulls[j] * mean_diagonal(swept, j)), 1e-6)
                total = scatter(offsets, steps, j)
                residual, freedom = residual - pulls[j] * total, freedom - fitted
                spreads[j], nats = math.sqrt(total / fitted) + 1e-50, nats + spread_cost(groups)
        noise = max(residual, floor) / freedom if freedom > 1 else squares / spare
        for j in range(k):
            if spreads[j] != 0 and spreads[j] != np.inf:
                information = mean_diagonal(grams, j) + 1e-300
                spread = max(spreads[j], math.sqrt(noise / (FIRM * information)))
                spreads[j] = spread if spread < WIDEST else WIDEST
                if turn < turns:
                    pulls[j] = max(noise / spreads[j] ** 2, least * information)
    return squares, nats, spare / 2 * math.log(squares) + nats + typical_volume / 2


@compiled
def choose_shared(grams: np.ndarray, pulls: np.ndarray, offsets: np.ndarray, rows: int, least: float) -> np.ndarray:
    """The pulls with the best evidence: all constants vary, and then each is shared in turn, the faintest first."""
    k, best = len(pulls), pulls.copy()
    spreads, strengths = np.ones(k), np.empty(k)
    for j in range(k):
        best[j] = OPEN * (mean_diagonal(grams, j) + 1e-300) if pulls[j] == np.inf else pulls[j]
    evidence = tune_pulls(grams, best, offsets, spreads, rows, least, TUNINGS)[2]
    swept = eliminated(grams, best, offsets)[0]
    for j in range(k):
        strengths[j] = best[j] * mean_diagonal(swept, j)
    for _ in range(k):
        j, trial = 0, best.copy()
        for other in range(k):
            j = other if strengths[other] < strengths[j] else j
        strengths[j], spreads[j], trial[j] = np.inf, 0.0, TIED * (mean_diagonal(grams, j) + 1e-300)
        found = tune_pulls(grams, trial, offsets, spreads, rows, least, TUNINGS - 1)[2]
        if found > evidence:
            spreads[j] = 1.0
        else:
            evidence, best = found, trial
    for j in range(k):
        best[j] = best[j] if spreads[j] else np.inf
    return best


@compiled
def integral(
    sensitivity: np.ndarray, places: np.ndarray, table: np.ndarray, spreads: np.ndarray, has_scale: bool
) -> tuple[float, np.ndarray]:
    """By Laplace's method: the nats of the groups' own constants, and the sensitivity that the typical ones keep.

    Unless the noise `has_scale` beforehand, the residuals set its units, and understate it by what was fitted.
    """
    (k, rows), (typical, scales, offsets) = sensitivity.shape, centred(table)
    system, pulls, fitted, nats = np.zeros((k + 1, rows)), np.empty(k), 0.0, 0.0
    for j in range(k):
        for r in range(rows):
            system[j, r] = sensitivity[j, r]
        for g in range(len(table) if 0 < spreads[j] < np.inf else 0):
            fitted += (offsets[g, j] / spreads[j]) ** 2
        nats += spread_cost(len(table)) if 0 < spreads[j] < np.inf else 0.0
    inflation = 1.0 if has_scale else rows / max(rows - fitted, 0.5)
    for j in range(k):
        pulls[j] = inflation / spreads[j] ** 2
    _, gram, volume = eliminated(gathered(system, places, scales), pulls, offsets)
    nats += (fitted + volume + rows * (math.log(inflation) + 1 / inflation - 1)) / 2
    kept, left = np.zeros((k, max(rows, k))), gram.reshape(1, k + 1, k + 1)
    for j in range(k):  # Cholesky's factor
        for i in range(j, k if left[0, j, j] > 0 else 0):
            size = typical[i] if scales[0, i] == table[0, i] and scales[-1, i] == table[-1, i] else scales[0, i]
            kept[i, j] = left[0, i, j] / math.sqrt(left[0, j, j] * inflation) / size
        _sweep(left, 0, j, 0.0)
    return nats if nats < np.inf else np.inf, kept


@compiled_helper
def _sweep(grams: np.ndarray, g: int, j: int, size: float) -> float:
    """Goodnight's operator, in place. Returns the pivot; if that is lost against `size`, the constant stays put."""
    pivot, n = grams[g, j, j], grams.shape[1]
    inverse = 1 / pivot if pivot > DEPENDENT * size else 0.0
    for i in range(n):
        if i != j:
            share = grams[g, i, j] * inverse
            for other in range(n):
                grams[g, i, other] -= share * grams[g, j, other]
            grams[g, i, j] = share
    for i in range(n):
        grams[g, j, i] = grams[g, i, j]
    grams[g, j, j] = -inverse
    return max(pivot, DEPENDENT * size)
