"""Errors in the inputs, as errors of the target: the effective variance, at the points that were likeliest measured."""

import math
from dataclasses import replace

import numpy as np

from srlab.expr.expression import Expression, as_columns
from srlab.expr.operators import VARIABLE
from srlab.expr.varying import by_row
from srlab.problem.dataset import Dataset

MOVES = 4  # of each point towards the curve; a line needs one


def effective(data: Dataset, formula: Expression) -> Dataset:
    """A table with exact inputs, whose chi-square, and its slope, are those of orthogonal distance regression.

    Each point moves to where the curve is nearest, and its target moves with it along the tangent.
    """
    columns = [column for column in formula.variables if column in data.input_sigmas]
    nodes = np.flatnonzero(np.isin(formula.codes - VARIABLE, columns))
    owners = (np.array(columns, int)[:, None] == formula.codes[nodes] - VARIABLE).astype(float)
    variances = np.array([data.input_sigmas[column] ** 2 for column in columns]).reshape(len(columns), len(data.y))

    def seen_from(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        X = as_columns(data.X).copy().T
        X[:, columns] += shifts.T
        expression, rows = by_row(formula, X, data.group_index)
        prediction, by_node = expression.with_slopes(rows, nodes)
        slopes = np.where(np.isfinite(slopes := owners @ by_node), slopes, 0.0)
        return X, prediction, slopes, data.y + (slopes * shifts).sum(axis=0)

    shifts = np.zeros_like(variances)
    X, prediction, slopes, y = seen_from(shifts)
    for move in range(MOVES + 1):
        blur = (slopes**2 * variances).sum(axis=0)
        own = _own_variance(y - prediction, blur, data) if data.sigma is None else data.sigma**2
        if move == MOVES or not columns:
            break
        goal = variances * slopes * (y - prediction) / (own + blur)
        distance = _distances(data.y - prediction, own, shifts, variances)
        for _ in range(2):  # a point that would leave the domain, or get farther from the curve, stays
            X, prediction, slopes, y = seen_from(goal)
            if (is_nearer := _distances(data.y - prediction, own, goal, variances) <= distance * (1 + 1e-9)).all():
                break
            goal = np.where(is_nearer, goal, shifts)
        shifts = goal
    return replace(data, X=X, y=y, sigma=np.sqrt(own + blur), input_sigmas={}, own_variance=own)


def log_widening(data: Dataset, moved: Dataset) -> float:
    """What the formula's slopes add to a cost through the widths alone, beyond what the table's usual slopes do.

    Between forms it counts, or a steep one would fit anything. In a fit it would flatten every slope.
    """
    spreads = {column: data.X[:, column].std() or math.inf for column in data.input_sigmas}
    usual = sum((sigma / spreads[c]) ** 2 for c, sigma in data.input_sigmas.items()) * data.y.var() / len(data.columns)
    return float(np.sum(np.log(moved.deviations**2 / (moved.own_variance + usual)))) / 2


def _distances(misses: np.ndarray, own: np.ndarray | float, shifts: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return misses**2 / own + (shifts**2 / np.maximum(variances, 1e-300)).sum(axis=0)


def _own_variance(misses: np.ndarray, blur: np.ndarray, data: Dataset) -> float:
    """The target's, where none is given: that at which chi-square equals the number of rows (Paule and Mandel)."""
    squares = misses**2
    variance = max(1e-9 * squares.mean(), data.exact_rss() / len(misses))
    for _ in range(50):
        shares = squares / (variance + blur)
        total = shares.sum()
        if not total > len(misses) * (1 + 1e-12):
            break
        variance += total * (total / len(misses) - 1) / np.sum(shares / (variance + blur))  # Newton's, on 1/total
    return float(variance)
