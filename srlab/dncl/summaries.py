"""The embedding `columns`: a table as one vector for each column, from regressions and spectra of its points.

A small network that reads raw points spends its training on learning least squares. Here that is done for it. The
result does not depend on the rows' order or the target's unit, and its size does not depend on their number.

ONNX has no linear solver, so this stays outside an exported graph, and runs on NumPy's arrays as well as torch's.
"""

import math
from itertools import combinations
from typing import NamedTuple

from srlab.dncl.arrays import Array, beside, eye, library, on_cpu, padded, solve, sorted_rows, zeros

MAX_DEGREE = 8
DEGREES = {1: MAX_DEGREE, 2: 6}  # of the polynomial in each column, by the number of columns; 4 with more
HALF_CYCLES, HALF_CYCLES_IF_WIDE = 28, 10  # the fastest wave over a column's range; among three or more columns
SLOPE_PLACES = (-0.9, -0.5, 0.0, 0.5, 0.9)
QUANTILES = (0.0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0)
CURVE_PLACES = 40
CURVE_FEATURES = 2 * (CURVE_PLACES + 2 * HALF_CYCLES)
TINY = 1e-30


class _Fit(NamedTuple):
    coefficients: Array  # (tables, terms)
    errors: Array  # as if the terms were orthogonal
    fitted: Array  # (tables, points)
    misfit: Array  # (tables, 1): the residuals' deviation


def column_features(points: Array, curves: bool = False) -> Array:
    """(batch, points, variables + 1) to (batch, variables, features). Constant columns at the end count as absent."""
    xp, n_variables = library(points), points.shape[-1] - 1
    places = xp.arange(1, n_variables + 1, device=points.device)
    widths = xp.amax((xp.amax(points, 1) > xp.amin(points, 1))[:, :-1] * places, 1).clip(min=1)

    def described(tables: Array, width: int) -> Array:
        x, y = tables[..., :width], tables[..., -1]
        names = xp.tile(3 * eye(points, n_variables), (len(tables), 1, 1))
        parts = [padded(_describe(x, y, n_variables), n_variables, axis=1), names]
        if curves:  # last, so that a network which was trained without them keeps its weights
            drawn = _curves(x.mT, y) if width in DEGREES else zeros(y, len(y), width, CURVE_FEATURES)
            parts.append(padded(drawn, n_variables, axis=1))
        return xp.concat(parts, -1)

    if on_cpu(points):
        groups = [described(points[widths == width], width) for width in sorted(set(widths.tolist()))]
        features = xp.concat(groups)[xp.argsort(widths, stable=True).argsort()]
    else:  # To sort the tables by width, the host would have to wait. So all are described at every width.
        features = described(points, 1)
        for width in range(2, n_variables + 1):
            features = xp.where((widths == width)[:, None, None], described(points, width), features)
    return xp.nan_to_num(features, nan=0, posinf=0, neginf=0).clip(-6, 6)


def _curves(x: Array, y: Array) -> Array:
    """The points themselves along one or two columns, and spectra along their squares, in which a chirp has a peak.

    Both are of the target, and of what a quartic leaves of it.
    """
    xp = library(x)
    x, y = x / (xp.amax(abs(x), 2)[..., None] + TINY), _standardised(y / (xp.amax(abs(y), 1)[:, None] + TINY))
    even = _centred(x)[0]
    left = y - _Design(even, 4).fit(y, xp.ones_like(y)).fitted
    signals = xp.stack([xp.asinh(y), xp.asinh(left / (_rms(left) + 1e-2))], 1)
    places = beside(x, [(2 * place + 1) / CURVE_PLACES - 1 for place in range(CURVE_PLACES)])
    nearness = 1 / (1 + ((even[:, :, None] - places[:, None]) * CURVE_PLACES) ** 2) ** 2
    means = (nearness @ signals.mT[:, None]) / nearness.sum(-1)[..., None]
    return xp.concat([means.reshape(*x.shape[:2], -1), _spectra(_centred(x**2)[0], signals)], -1)


def _describe(x: Array, y: Array, n_variables: int) -> Array:
    xp, (n_points, width) = library(x), x.shape[1:]
    reach = xp.amax(abs(x), 1)[:, None] + TINY
    x, y = (x / reach).mT, y / (xp.amax(abs(y), 1)[:, None] + TINY)  # x is now (tables, columns, points)
    y = y / (_rms(y) + TINY)
    (even, half_range), (logs, half_decades) = _centred(x), _centred(xp.log(abs(x).clip(min=1e-3)))
    degree = DEGREES.get(width, 4)
    of_x, of_logs = _Design(even, degree), _Design(logs, degree)

    # Logarithms of noisy values are biased, so they are taken about a smooth guide, as in a generalised linear model.
    size = abs(y) + 1e-6
    guide = xp.exp(of_logs.fit(xp.log(size), size / (size + 0.3)).fitted.clip(-14, 6))
    log_y, trust = xp.log(guide) + (size / guide - 1).clip(max=3), guide / (guide + 0.5)
    power_law = _Design(logs, 1, pairs=False).fit(log_y, trust)
    log_log, semi_log = of_logs.fit(log_y, trust), of_x.fit(log_y, trust)
    plain = of_x.fit(_standardised(y), xp.ones_like(y))

    exponents = xp.concat([power_law.coefficients[:, 1:, None], of_logs.slopes(log_log)], -1) / half_decades
    turns = 2 * math.pi * exponents[..., beside(x, [0, 1, 3, 5])]  # whole and half exponents stand out
    quantiles = sorted_rows(y)[:, beside(x, [round(share * (n_points - 1)) for share in QUANTILES])]
    lower, median, upper = (quantiles[:, place, None] for place in (3, 4, 5))
    tamed = xp.atan((y - median) / (2 * (upper - lower) + 1e-6))  # a pole would drown every wave
    signals = [tamed, abs(tamed), _standardised(y) - plain.fitted, (log_y - log_log.fitted) * trust]
    of_columns = [
        *map(xp.log, (reach.mT, half_range, half_decades)),
        xp.stack([xp.amin(x, 2), x.mean(2)], -1),
        *(exponents.clip(-6, 6) / 1.5, xp.asinh(exponents * 10) / 2, xp.sin(turns), xp.cos(turns)),
        xp.log(power_law.errors[:, 1:, None] / half_decades) / 3,
        _group(of_logs.curvatures(log_log) / half_decades / half_decades.mT),
        *(design.read(fit, n_variables) for design, fit in ((of_logs, log_log), (of_x, semi_log), (of_x, plain))),
        _spectra(even, xp.stack([_standardised(signal) for signal in signals], 1)),
    ]
    misfits = xp.log(xp.concat([fit.misfit for fit in (power_law, log_log, semi_log, plain)], 1))
    of_table = [
        xp.asinh(quantiles),
        xp.asinh(quantiles * 100) / 4,
        misfits / 2 + 1,
        xp.asinh(4 * (misfits[:, :1] - misfits[:, 1:])) / 2,
        xp.full_like(y[:, :1], math.log(n_points / 64)),
    ]
    return xp.concat([*of_columns, xp.tile(xp.concat(of_table, 1)[:, None], (1, width, 1))], -1)


class _Design:
    """An offset, Legendre polynomials of each column, and the product of each pair of columns."""

    def __init__(self, columns: Array, degree: int, pairs: bool = True) -> None:
        self.xp, self.width, self.degree = library(columns), columns.shape[1], degree
        paired = list(combinations(range(self.width if pairs else 0), 2))
        self.first, self.second = (beside(columns, [pair[side] for pair in paired]) for side in (0, 1))
        products = columns[:, self.first] * columns[:, self.second]
        self.terms = self.xp.concat([self.xp.ones_like(columns[:, :1]), *_legendre(columns, degree), products], 1)
        degrees = [0.0, *(own for own in range(1, degree + 1) for _ in range(self.width)), *[2] * len(paired)]
        n_terms, n_points = self.terms.shape[1:]
        # With few points to a term, high degrees are held back. The floor keeps single precision safe.
        self.ridge = self.xp.diag(0.01 * (beside(columns, degrees) * n_terms / n_points) ** 2 + 1e-5 * n_points)

    def fit(self, target: Array, root_weights: Array) -> _Fit:
        root_weights = root_weights / (_rms(root_weights) + TINY)
        weighted, (n_terms, n_points) = self.terms * root_weights[:, None], self.terms.shape[1:]
        gram = weighted @ weighted.mT + self.ridge
        coefficients = solve(gram, weighted @ (target * root_weights)[..., None]).mT
        fitted = (coefficients @ self.terms)[:, 0]
        misfit = _rms((target - fitted) * root_weights) * math.sqrt(n_points / max(1, n_points - n_terms)) + 1e-3
        return _Fit(coefficients[:, 0], misfit * gram.diagonal(0, 1, 2) ** -0.5, fitted, misfit)

    def read(self, fit: _Fit, n_variables: int) -> Array:
        """For each column, the size and the significance of its own terms and of its pairs."""
        xp, readings = self.xp, []
        for values in (xp.asinh(fit.coefficients * 50) / 3, xp.asinh(fit.coefficients / fit.errors / 3) / 2):
            readings += [padded(self._own(values), MAX_DEGREE), padded(self._pairs(values), n_variables)]
        return xp.concat(readings, -1)

    def slopes(self, fit: _Fit) -> Array:
        places, step = beside(fit.coefficients, SLOPE_PLACES), 0.05
        above, below = (self.xp.stack(_legendre(places + shift, self.degree)) for shift in (step, -step))
        return self._own(fit.coefficients) @ (above - below) / (2 * step)

    def curvatures(self, fit: _Fit) -> Array:
        """The matrix of second derivatives, roughly, at the centre."""
        return self._pairs(fit.coefficients) + 3 * self._own(fit.coefficients)[..., 1:2] * eye(self.terms, self.width)

    def _own(self, values: Array) -> Array:
        return values[:, 1 : 1 + self.degree * self.width].reshape(-1, self.degree, self.width).mT

    def _pairs(self, values: Array) -> Array:
        matrix = zeros(values, len(values), self.width, self.width)
        matrix[:, self.first, self.second] = values[:, 1 + self.degree * self.width :]
        return matrix + matrix.mT


def _group(curvatures: Array) -> Array:
    """If log y bends only with one product of powers, each row of the matrix is a multiple of its exponents."""
    xp, diagonal = library(curvatures), curvatures.diagonal(0, 1, 2)
    tables, strongest = xp.arange(len(diagonal), device=diagonal.device), abs(diagonal).argmax(1)
    row = curvatures.mT[tables, strongest] / diagonal[tables, strongest][:, None]
    return xp.stack([2 * row.clip(-2, 2), xp.asinh(diagonal * 20) / 2], -1)


def _spectra(even: Array, signals: Array) -> Array:
    """Each signal's overlap with cosines along each column, and its amplitude at their frequencies."""
    xp, (n_tables, width, n_points) = library(even), even.shape
    fastest = HALF_CYCLES if width in DEGREES else HALF_CYCLES_IF_WIDE
    frequencies = xp.arange(1, fastest + 1, device=even.device, dtype=even.dtype) * (math.pi / 2)
    phases = ((even + 1)[:, :, None] * frequencies[:, None]).reshape(n_tables, -1, n_points)
    cosines, sines = (wave(phases) @ signals.mT / n_points for wave in (xp.cos, xp.sin))
    spectra = xp.concat([4 * cosines, 8 * (cosines**2 + sines**2)], -1).reshape(n_tables, width, fastest, -1)
    return padded(spectra, HALF_CYCLES, axis=2).reshape(n_tables, width, -1)


def _legendre(x: Array, degree: int) -> list[Array]:
    polynomials = [library(x).ones_like(x), x]
    for n in range(1, degree):
        polynomials.append((2 * n + 1) / (n + 1) * x * polynomials[n] - n / (n + 1) * polynomials[n - 1])
    return polynomials[1:]


def _centred(columns: Array) -> tuple[Array, Array]:
    """Mapped onto [-1, 1], and half of their range."""
    xp = library(columns)
    low, high = xp.amin(columns, 2)[..., None], xp.amax(columns, 2)[..., None]
    half = (high - low) / 2 + 1e-6
    return (columns - (low + high) / 2) / half, half


def _standardised(values: Array) -> Array:
    values = values - values.mean(1)[:, None]
    return values / (_rms(values) + 1e-6)


def _rms(values: Array) -> Array:
    return (values**2).mean(1)[:, None] ** 0.5
