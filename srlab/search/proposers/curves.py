"""Takes a promising view of the best formula as one curve, and tries functions of one argument in its place."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.fitting.least_squares import FREE, levenberg_marquardt
from srlab.scoring.frequencies import node_costs
from srlab.scoring.scorer import Scorer, by_score
from srlab.search.catalogue import fill, shapes
from srlab.search.polish import snap
from srlab.search.proposers import Proposer
from srlab.search.proposers.views import Curve, View, views
from srlab.search.seen import Seen
from srlab.search.state import Search

_NAMES = ("x", "v", "m", "w", "t", "q", "p")  # as in shapes.toml
_CONSTANTS = [op.VARIABLE + place for place in range(1, len(_NAMES))]
STARTS, ITERATIONS, PEAKS = 12, 12, 2
BATCH = 150  # shapes in one step
SCORED, SNAPPED, RIVALS = 8, 4, 10
EVIDENCE = 3, 40  # nats for a floor that is e times lower; each step draws its own
SMOOTH = 1e-6  # floors under this share of the target's squares are all alike
VISIT_COST = 2.0
KEPT_OPTIONS = 300  # so that a long search stays level in memory and speed
CARRIED_OVER = 20  # views, when the weights change
MAX_FRAME, MAX_START = 36, 45  # nodes; a longer start has many views, and hardly one with so short a frame


class Shape(NamedTuple):
    setting: str
    function: str
    argument: str


def curve_shapes(rng: np.random.Generator, without: str = "") -> list[Shape]:
    """The plainer ones tend to come first. `without` are the letters of constants that they may not have."""
    cores = [*product(shapes("curve"), shapes("argument")), *product(shapes("bend") + shapes("wave"), shapes("linear"))]
    every = [Shape(setting, *core) for setting in shapes("setting") for core in cores]
    if barred := {_NAMES.index(name) for name in without}:
        every = [shape for shape in every if all(barred.isdisjoint(_parsed(part).variables) for part in shape)]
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
        return levenberg_marquardt(form.codes, trials, *self.data, ITERATIONS, 1e-4), Expression(form.codes, trials[0])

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
    return node_costs(_parsed(part)) + 1.5 * len(_parsed(part).nodes(*_CONSTANTS))


@cache
def _parsed(text: str) -> Expression:
    return parse(text, (*_NAMES, "u"))


@cache
def _form(shape: Shape) -> tuple[Expression, np.ndarray, np.ndarray]:
    """With a free constant for each name but x; their nodes; and the name at each."""
    whole = _parsed(shape.setting)
    for part in shape[1:]:
        whole = whole.replace(whole.nodes(op.VARIABLE + len(_NAMES))[0], _parsed(part))
    nodes = whole.nodes(*_CONSTANTS)
    names, whole.codes[nodes] = whole.codes[nodes] - op.VARIABLE, op.CONSTANT
    return whole, np.array(nodes), names


def _in_column(shape: Expression, column: int) -> Expression:
    return Expression(shape.codes + column * (shape.codes == op.VARIABLE), shape.values)


class Option(NamedTuple):
    error: float  # the logarithm of the curve's floor
    length: float  # of the frame and the argument
    view: View
    curve: Curve

    def guess(self, evidence: float) -> float:
        """At the score that the right shape would give."""
        return evidence * self.error + self.length


class Curves(Proposer):
    """It works on all rows, since it averages them."""

    without = ""

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.visits: Counter[tuple] = Counter()
        self.scorer: Scorer | None = None
        self.viewed = Seen()
        self.options: dict[tuple[bytes, bytes], Option] = {}

    def share(self, search: Search) -> float:
        return 0.8 if len(search.columns) == 1 else 0.4

    def propose(self, search: Search) -> Iterable[Expression]:
        rng, self.shapes = search.rng, self.shapes or curve_shapes(search.rng, self.without)
        if self.scorer is not search.scorer:
            earlier, self.scorer, self.viewed, self.options = self.options, search.scorer, Seen(), {}
            for option in sorted(earlier.values(), key=lambda option: option.guess(EVIDENCE[0]))[:CARRIED_OVER]:
                self._consider(search, option.view)
        if search.first_time(type(self), search.round):  # a spare part can hide what a plainer rival shows
            for formula in self.starts(search):
                if (formula.form, search.columns) not in self.viewed and not search.budget.spent():
                    self.viewed.add((formula.form, search.columns))
                    for view in self.views(formula, search):
                        self._consider(search, view)
            if len(self.options) > 2 * KEPT_OPTIONS:
                kept = sorted(self.options, key=lambda key: self.options[key].guess(EVIDENCE[0]))[:KEPT_OPTIONS]
                self.options = {key: self.options[key] for key in kept}
                self.visits = Counter({key: self.visits[key] for key in kept})
        if self.options:
            evidence = math.exp(rng.uniform(*np.log(EVIDENCE)))
            key = min(self.options, key=lambda key: self.options[key].guess(evidence) + VISIT_COST * self.visits[key])
            self._step(search, self.options[key].view, self.options[key].curve, first=BATCH * self.visits[key])
            self.visits[key] += 1
        return ()

    def starts(self, search: Search) -> list[Expression]:
        leaders = search.archive.leaders(RIVALS) or [search.best.expression]
        rivals = [one for one in leaders if len(one) <= MAX_START] or leaders
        return [rivals[0], rivals[search.rng.integers(len(rivals))]]

    def views(self, formula: Expression, search: Search) -> Iterable[View]:
        return views(formula, search, search.columns)

    def _consider(self, search: Search, view: View) -> None:
        search.budget.screened += 1
        hole = Expression.variable(search.X.shape[1])
        frame = canonical(fill("1.0*u", view.filled(hole)))
        view = view._replace(argument=search.data.frame.from_origin(view.argument))
        if len(frame) <= MAX_FRAME and (curve := view.curve(search)):
            error = math.log(curve.floor + SMOOTH * (search.weights @ search.y**2))
            key = frame.form, view.argument.form
            if key not in self.options or error < self.options[key].error:
                self.options[key] = Option(error, search.price(frame) + len(view.argument), view, curve)

    def _step(self, search: Search, view: View, curve: Curve, first: int) -> None:
        fitter, n = ShapeFitter(curve, search.rng), len(search.y)
        within_bins = min(curve.floor, search.best.rss) * (1 - len(curve.x) / n)
        fits = [fitter.fit(self.shapes[index % len(self.shapes)]) for index in range(first, first + BATCH)]
        search.budget.fitted += BATCH
        x = search.X.shape[1] if search.data.units else 0  # past the columns, it has none of their units
        moved = ((rss + within_bins, _in_column(shape, x) if x else shape) for rss, shape in fits)
        best = search.shortlist(moved, n / 2, SCORED)
        found = search.score_all((view.filled(one.substitute([view.argument] * (x + 1))) for one in best), steps=15)
        for candidate in sorted(found, key=by_score)[:SNAPPED]:
            snap(search, candidate)
