"""Constants that fit the slopes of a path. That is rough, but needs no integration."""

from collections.abc import Mapping
from functools import partial, reduce

import numpy as np

from srlab.dynamics.system import System
from srlab.dynamics.track import Track
from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.fitting.least_squares import levenberg_marquardt

STEPS, TOLERANCE = 30, 1e-4


def matched(
    system: System, track: Track, path: np.ndarray, trust: Mapping[int, float], draws: np.ndarray, by_span: bool
) -> System:
    """From the best of the draws. `trust` weighs the equations that take part; other constants stay as first drawn.

    `by_span` lets a long step count for more, which suits noise but not a step that hides what happened.
    """
    places, later, table = list(trust), np.flatnonzero(~track.firsts), np.hstack([path, track.inputs])
    slopes = (path[later] - path[later - 1])[:, places] / track.spans[later, None]
    spans = track.spans[later, None] ** by_span
    weights = spans * np.array([*trust.values()]) / (np.abs(slopes * spans).mean(axis=0) + 1e-100)
    middles = np.tile((table[later] + table[later - 1]) / 2, (len(places), 1))
    X = np.hstack([middles, np.repeat(np.eye(len(places)), len(later), axis=0)])

    form = _stacked(system, places)
    (nodes, owners), formula = form.leaves, form.at(draws[0])
    (used, compact), by_node = np.unique(owners, return_inverse=True), np.full(len(formula), -1)
    by_node[nodes] = compact
    ties = by_node[formula.codes == op.CONSTANT], np.ascontiguousarray(system.bounds[:, used])
    rows = np.ascontiguousarray(X.T), slopes.T.ravel(), weights.T.ravel()
    trials, values = np.array([form.at(draw).values for draw in draws]), draws[0].copy()
    levenberg_marquardt(formula.codes, trials, *ties, *rows, STEPS, TOLERANCE)
    values[owners] = trials[0, nodes]
    return system.at(values)


def _stacked(system: System, places: list[int]) -> Form:
    """These equations as one formula, of a table in which a further column flags the rows of each."""
    width, flags, count = system.known.width, len(places), len(system.values)
    moved = [Expression.variable(column + flags * (column >= width)) for column in range(width + count)]
    flagged = (
        Expression.apply(op.MUL, Expression.variable(width + flag), system.bodies[place].substitute(moved))
        for flag, place in enumerate(places)
    )
    return Form(reduce(partial(Expression.apply, op.ADD), flagged), width + flags, ("",) * count)
