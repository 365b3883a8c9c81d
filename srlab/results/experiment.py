"""Where to measure next, to tell formulas apart that the data cannot."""

import math
from collections.abc import Sequence

import numpy as np

from srlab.problem.dataset import Frame
from srlab.results.diagnostics import Sample
from srlab.results.model import Equation

BEYOND = 0.25  # as a share of a column's range
POINTS = 400


@np.errstate(all="ignore")
def most_telling(equations: Sequence[Equation], sample: Sample, frame: Frame) -> dict[int, float]:
    """The inputs, by column, at which these disagree most against the noise and their own errors.

    With groups, that is in the first.
    """
    columns = sorted({column for equation in equations for column in equation.expression.variables})
    if len(equations) < 2 or not columns:
        return {}
    rng, X = np.random.default_rng(0), np.zeros((POINTS, len(frame.low)), order="F")
    for column in columns:
        settings = _settings(sample.X[:, column], frame, column)
        X[:, column] = rng.choice(settings, POINTS) if columns[1:] else np.resize(settings, POINTS)
    values, errors = np.transpose([equation.with_error(X) for equation in equations], (1, 0, 2))
    weights = np.array([equation.probability for equation in equations])
    weights, best = weights / weights.sum(), equations[0]
    mean = weights @ values
    noise = best.noise.deviation(mean)
    if not best.noise.is_foreseeable:  # a new row is taken to be as good as the usual one
        noise = np.std(sample.y - sample.predicted(best))
    gains = weights @ (values - mean) ** 2 / (noise**2 + weights @ np.where(np.isfinite(errors), errors, 0) ** 2)
    gains[~np.isfinite(gains)] = 0
    return {column: float(X[gains.argmax(), column]) for column in columns} if gains.any() else {}


def _settings(x: np.ndarray, frame: Frame, column: int) -> np.ndarray:
    """Round values in the column's range and a little beyond; but none crosses zero, nor a fraction's 1."""
    low, high, width = frame.low[column], frame.high[column], frame.widths[column]
    if column in frame.flags or not width:
        return np.array([low, high])
    start, end = low - BEYOND * width, high + BEYOND * width
    if low >= 0:
        start, end = max(start, low / 2), min(end, (1 + high) / 2) if high <= 1 else end
    elif high <= 0:
        end = min(end, high / 2)
    values = np.hstack([np.linspace(start, end, 25), np.sort(x)[:: -(-len(x) // 12)], [start, end] * 6])
    if not (x % 1).any():
        return np.clip(np.round(values), math.ceil(start), math.floor(end))
    return np.array([round(v, 2 - math.floor(math.log10(min(abs(v) or width, width)))) for v in values.tolist()])
