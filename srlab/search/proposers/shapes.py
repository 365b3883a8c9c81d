"""Functions of one argument: every elementary function of every simple argument, with a factor or a background."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.text import parse
from srlab.fitting.least_squares import levenberg_marquardt
from srlab.scoring.prior import node_costs
from srlab.search.proposers.views import Curve

# x is the argument, p a place in its range, v makes the whole of order one, w and t are rates, q and r exponents.
_NAMES = ("x", "v", "p", "w", "t", "q", "r")
_LINEAR = ("v*x", "v*(x - p)")
_ARGUMENTS = (
    *(*_LINEAR, "v/x", "v*x**2", "v*(x - p)**2", "v*log(x/p)**2"),
    *(sign + argument for argument in ("(x/p)**q", "exp(w*(x - p))") for sign in "+-"),
)
_OF_ANY_ARGUMENT = (
    *("exp({})", "log(1 + {})"),
    *(power.format("(1 + {})") for power in ("1/{}", "{}**2", "sqrt({})", "1/sqrt({})", "{}**r")),
    *(power.format("(1 - exp({}))") for power in ("{}", "1/{}", "{}**r")),
)
_BENDS = ("tanh({})", "atan({})", "asin({})", "tan({})")
_HYPERBOLIC = tuple(f"(exp({{0}}) {sign} exp(-{{0}})){power}" for sign in "+-" for power in ("", "**-1", "**-2"))
_WAVES = tuple(f"{wave}({{}}){power}" for wave in ("sin", "cos") for power in ("", "**2", "**-2"))
_SETTINGS = (
    *(f"1.0*{{}}{factor}{offset}" for factor in ("", "*x", "/x", "*exp(t*x)") for offset in ("", " + 1.0")),
    *(f"1.0*{{}}*x**{power}" for power in ("2", "-2", "r")),
    *(f"1.0*{{}} + 1.0*{trend}{offset}" for trend in ("x", "exp(t*x)") for offset in ("", " + 1.0")),
)
STARTS, ITERATIONS, PEAKS = 12, 12, 2


class Shape(NamedTuple):
    setting: str
    function: str
    argument: str

    @property
    def text(self) -> str:
        return self.setting.format(self.function.format(self.argument))


def shapes(rng: np.random.Generator) -> list[Shape]:
    """The plainer ones tend to come first."""
    cores = [*product(_OF_ANY_ARGUMENT, _ARGUMENTS), *product(_BENDS + _HYPERBOLIC + _WAVES, _LINEAR)]
    every = [Shape(setting, *core) for setting in _SETTINGS for core in cores]
    lengths = np.array([_length(setting) + _length(function) + _length(of) / 2 for setting, function, of in every])
    return [every[index] for index in np.argsort(lengths + rng.uniform(0, 6, len(every)))]


class ShapeFitter:
    """Fits shapes to a curve, each from the best of several random starts that suit the curve's range."""

    def __init__(self, curve: Curve, rng: np.random.Generator) -> None:
        self.curve, self.rng = curve, rng
        self.data = curve.x[None], curve.y, np.sqrt(curve.weights)
        self.starts: dict[tuple[str, bool], np.ndarray] = {}

    def fit(self, shape: Shape) -> tuple[float, Expression]:
        """Its error on the curve, and the shape as a formula of column 0."""
        kind = shape.argument, shape.function in _WAVES
        if kind not in self.starts:
            self.starts[kind] = self._draw(*kind)
        form, nodes, names = _form(shape.text)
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
    return node_costs(_form(part.format("x"))[0])


@cache
def _parsed(text: str) -> Expression:
    return parse(text, _NAMES)


@cache
def _form(text: str) -> tuple[Expression, np.ndarray, np.ndarray]:
    """With a free constant for each name but x; their nodes; and the name at each."""
    parsed = parse(text, _NAMES)
    nodes = np.flatnonzero(parsed.codes > op.VARIABLE)
    form = Expression(np.where(parsed.codes > op.VARIABLE, op.CONSTANT, parsed.codes), parsed.values)
    return form, nodes, parsed.codes[nodes] - op.VARIABLE
