"""Functions of one argument: every elementary function of every simple argument, with a factor or a background."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.problem.structure import FREE
from srlab.scoring.forms import CONSTANT_COST, node_costs
from srlab.search.catalogue import shapes
from srlab.search.proposers.views import Curve

_NAMES = ("x", "v", "m", "w", "t", "q", "p")  # as in shapes.toml
STARTS, ITERATIONS, PEAKS = 12, 12, 2


class Shape(NamedTuple):
    setting: str
    function: str
    argument: str


def curve_shapes(rng: np.random.Generator) -> list[Shape]:
    """The plainer ones tend to come first."""
    cores = [*product(shapes("curve"), shapes("argument")), *product(shapes("bend") + shapes("wave"), shapes("linear"))]
    every = [Shape(setting, *core) for setting in shapes("setting") for core in cores]
    lengths = np.array([_length(setting) + _length(function) + _length(of) / 2 for setting, function, of in every])
    return [every[index] for index in np.argsort(lengths + rng.uniform(0, 6, len(every)))]


class ShapeFitter:
    """Fits shapes to a curve, each from the best of several random starts that suit the curve's range."""

    def __init__(self, curve: Curve, rng: np.random.Generator) -> None:
        self.curve, self.rng = curve, rng
        self.data = *FREE, curve.x[None], curve.y, np.sqrt(curve.weights)
        self.starts: dict[tuple[str, bool], np.ndarray] = {}

    def fit(self, shape: Shape) -> tuple[float, Expression]:
        """Its error on the curve, and the shape as a formula of column 0."""
        kind = shape.argument, shape.function in shapes("wave")
        if kind not in self.starts:
            self.starts[kind] = self._draw(*kind)
        form, nodes, names = _form(shape)
        trials = np.tile(form.values, (STARTS, 1))
        trials[:, nodes] = self.starts[kind][:, names]
        best = trials[np.argmin([levenberg_marquardt(form.codes, trial, *self.data, 0, 0.0) for trial in trials])]
        return levenberg_marquardt(form.codes, best, *self.data, ITERATIONS, 1e-4), Expression(form.codes, best)

    def _draw(self, argument: str, is_wave: bool) -> np.ndarray:
        """A row for each start, and a column for each name."""
        rng, (x, y, *_) = self.rng, self.curve
        places = np.where(rng.random(STARTS) < 0.4, x[np.abs(y - np.median(y)).argmax()], rng.choice(x, STARTS))
        size, w, t, q = rng.choice([-1.0, 1.0], (4, STARTS)) * rng.lognormal(0.7, 1.0, (4, STARTS))
        r = rng.choice([-2.0, -1.0, -0.5, 0.5, 1.0, 2.0], STARTS)
        somewhere = rng.uniform(x[0], x[-1], STARTS)
        starts = np.column_stack([somewhere, np.ones(STARTS), places, 2 * w / np.ptp(x), t / np.ptp(x), q, r])
        starts[:, 1] = size * rng.choice([0.1, 1.0, 1.0], STARTS) / np.abs(_parsed(argument)(starts))
        if is_wave:  # a wave's square has twice its frequency
            starts[:-2, 1] = np.resize(np.outer(_frequencies(self.curve), [1, 0.5]), STARTS - 2)
        return starts


def _frequencies(curve: Curve) -> np.ndarray:
    """The highest peaks of the periodogram."""
    x, y, weights, _ = curve
    grid = 2 * np.pi / np.ptp(x) * np.arange(0.2, len(x) / 2, 0.1)
    power = np.abs(np.exp(1j * np.outer(grid, x - x[0])) @ (weights * (y - np.average(y, weights=weights))))
    is_peak = (power >= np.roll(power, 1)) & (power >= np.roll(power, -1))
    return grid[np.argsort(-power * is_peak)[:PEAKS]]


@cache
def _length(part: str) -> float:
    names = _parsed(part).codes - op.VARIABLE  # each but x and u becomes a free constant
    return node_costs(_parsed(part)) + CONSTANT_COST * np.isin(names, range(1, len(_NAMES))).sum()


@cache
def _parsed(text: str) -> Expression:
    return parse(text, (*_NAMES, "u"))


@cache
def _form(shape: Shape) -> tuple[Expression, np.ndarray, np.ndarray]:
    """With a free constant for each name but x; their nodes; and the name at each."""
    whole = _parsed(shape.setting)
    for part in shape[1:]:
        whole = whole.replace(whole.codes.tolist().index(op.VARIABLE + len(_NAMES)), _parsed(part))
    is_name = np.array([op.is_column(code) and code != op.VARIABLE for code in whole.codes.tolist()])
    return (
        Expression(np.where(is_name, op.CONSTANT, whole.codes), whole.values),
        np.flatnonzero(is_name),
        whole.codes[is_name] - op.VARIABLE,
    )
