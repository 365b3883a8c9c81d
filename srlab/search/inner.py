"""A part of a formula as a problem of its own: the values that it should take given the rest, and a search for it."""

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.operators import VARIABLE
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Column, Dataset, Frame
from srlab.problem.problem import Problem
from srlab.scoring.constraints import MaxSize, Operators
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.scorer import Scorer
from srlab.scoring.search_prior import search_prior
from srlab.search.state import Search

NEWTON_STEPS = 12


def with_slope(frame: Expression, inputs: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
    values, slopes = frame.with_slopes(inputs, np.flatnonzero(frame.codes == VARIABLE + column))
    return values, slopes.sum(axis=0)


def secants(frame: Expression, inputs: np.ndarray, column: int, y: np.ndarray) -> np.ndarray:
    """The slopes from where each row is to where damped Newton steps take it."""
    start, trial, damping = inputs[:, column], inputs.copy("F"), np.ones(len(y))
    first, tangents = with_slope(frame, inputs, column)
    at, values, slopes = start, first, tangents
    for _ in range(NEWTON_STEPS):
        trial[:, column] = at + damping * (y - values) / slopes
        new = trial[:, column], *with_slope(frame, trial, column)
        is_nearer = np.abs(y - new[1]) < np.abs(y - values)
        at, values, slopes = np.where(is_nearer, new, (at, values, slopes))
        damping = np.where(is_nearer, np.minimum(2 * damping, 1.0), damping / 5)
    return np.where(np.abs(at - start) > 1e-6 * np.abs(start), (values - first) / (at - start), tangents)


def solved_for(frame: Expression, X: np.ndarray, start: np.ndarray, y: np.ndarray) -> np.ndarray:
    """At each row, the value of the column after X's last at which the frame gives y; NaN if none is found."""
    inputs = np.asfortranarray(np.column_stack([X, start]))
    inputs[:, -1] += (y - frame(inputs)) / secants(frame, inputs, X.shape[1], y)
    return np.where(np.isclose(frame(inputs), y, rtol=1e-12, atol=0), inputs[:, -1], np.nan)


def weighted(X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Dataset:
    frame = Frame.of(X)
    columns = tuple(Column(f"x{i}", f"x{i}", i, *ends) for i, ends in enumerate(zip(frame.low, frame.high)))
    return Dataset(X, y, None, frame, columns, "y", np.maximum(weights / weights.mean(), 1e-300))


def plain_search(search: Search, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Search:
    """Of another table, with the same operators, and on the same budget."""
    outer, data = search.problem, weighted(np.asfortranarray(X), y, weights)
    constraints = tuple(one for one in outer.constraints if isinstance(one, MaxSize | Operators))
    likelihoods = likelihoods_for(data, "constant", False)
    problem = Problem(data, Plain(), likelihoods, search_prior(data, None), constraints)
    return Search(Scorer(problem, likelihoods[0]), search.budget, search.rng)
