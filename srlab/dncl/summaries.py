"""The embedding `columns`: a table as one vector for each column, from regressions and spectra of its points.

A small network that reads raw points spends its training on learning least squares. Here that is done for it. The
result does not depend on the rows' order or the target's unit, and its size does not depend on their number.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn import functional

from srlab.training.runtime import full_precision

MAX_DEGREE = 8
DEGREES = {1: MAX_DEGREE, 2: 6}  # of the polynomial in each column, by the number of columns; 4 with more
HALF_CYCLES, HALF_CYCLES_IF_WIDE = 28, 10  # the fastest wave over a column's range; among three or more columns
SLOPE_PLACES = (-0.9, -0.5, 0.0, 0.5, 0.9)
QUANTILES = (0.0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1.0)
TINY = 1e-30


class _Fit(NamedTuple):
    coefficients: torch.Tensor  # (tables, terms)
    errors: torch.Tensor  # as if the terms were orthogonal
    fitted: torch.Tensor  # (tables, points)
    misfit: torch.Tensor  # (tables, 1): the residuals' deviation


def column_features(points: torch.Tensor) -> torch.Tensor:
    """(batch, points, variables + 1) to (batch, variables, features). Constant columns at the end count as absent."""
    n_variables = points.shape[-1] - 1
    places = torch.arange(1, n_variables + 1, device=points.device)
    widths = ((points.amax(1) > points.amin(1))[:, :-1] * places).amax(1).clamp(min=1)
    points = points.float()

    def described(tables: torch.Tensor, width: int) -> torch.Tensor:
        with full_precision(points.device):
            features = _describe(tables[..., :width], tables[..., -1], n_variables)
        return functional.pad(features, (0, 0, 0, n_variables - width))

    if points.device.type == "cpu":
        groups = [described(points[widths == width], width) for width in widths.unique().tolist()]
        features = torch.cat(groups)[widths.argsort(stable=True).argsort()]
    else:  # To sort the tables by width, the host would have to wait. So all are described at every width.
        features = described(points, 1)
        for width in range(2, n_variables + 1):
            features = torch.where((widths == width)[:, None, None], described(points, width), features)
    features = features.nan_to_num(0, 0, 0).clamp(-6, 6)
    return torch.cat([features, 3 * torch.eye(n_variables, device=points.device).expand(len(points), -1, -1)], dim=-1)


def _describe(x: torch.Tensor, y: torch.Tensor, n_variables: int) -> torch.Tensor:
    n_points, width = x.shape[1:]
    reach = x.abs().amax(1, keepdim=True) + TINY
    x, y = (x / reach).mT, y / (y.abs().amax(1, keepdim=True) + TINY)  # x is now (tables, columns, points)
    y = y / (_rms(y) + TINY)
    (even, half_range), (logs, half_decades) = _centred(x), _centred(x.abs().clamp(min=1e-3).log())
    degree = DEGREES.get(width, 4)
    of_x, of_logs = _Design(even, degree), _Design(logs, degree)

    # Logarithms of noisy values are biased, so they are taken about a smooth guide, as in a generalised linear model.
    size = y.abs() + 1e-6
    guide = of_logs.fit(size.log(), size / (size + 0.3)).fitted.clamp(-14, 6).exp()
    log_y, trust = guide.log() + (size / guide - 1).clamp(max=3), guide / (guide + 0.5)
    power_law = _Design(logs, 1, pairs=False).fit(log_y, trust)
    log_log, semi_log = of_logs.fit(log_y, trust), of_x.fit(log_y, trust)
    plain = of_x.fit(_standardised(y), torch.ones_like(y))

    exponents = torch.cat([power_law.coefficients[:, 1:, None], of_logs.slopes(log_log)], dim=-1) / half_decades
    turns = 2 * math.pi * exponents[..., _beside(x, [0, 1, 3, 5])]  # whole and half exponents stand out
    quantiles = y.sort(1).values[:, _beside(x, [round(share * (n_points - 1)) for share in QUANTILES])]
    lower, median, upper = quantiles[:, 3:6].split(1, dim=1)
    tamed = torch.atan((y - median) / (2 * (upper - lower) + 1e-6))  # a pole would drown every wave
    signals = [tamed, tamed.abs(), _standardised(y) - plain.fitted, (log_y - log_log.fitted) * trust]
    of_columns = [
        torch.cat([reach.mT.log(), half_range.log(), half_decades.log(), x.amin(2, True), x.mean(2, True)], dim=-1),
        torch.cat([exponents.clamp(-6, 6) / 1.5, torch.asinh(exponents * 10) / 2, turns.sin(), turns.cos()], dim=-1),
        (power_law.errors[:, 1:, None] / half_decades).log() / 3,
        _group(of_logs.curvatures(log_log) / half_decades / half_decades.mT),
        *(design.read(fit, n_variables) for design, fit in ((of_logs, log_log), (of_x, semi_log), (of_x, plain))),
        _spectra(even, torch.stack([_standardised(signal) for signal in signals], dim=1)),
    ]
    misfits = torch.cat([fit.misfit for fit in (power_law, log_log, semi_log, plain)], dim=1).log()
    of_table = [
        torch.asinh(quantiles),
        torch.asinh(quantiles * 100) / 4,
        misfits / 2 + 1,
        torch.asinh(4 * (misfits[:, :1] - misfits[:, 1:])) / 2,
        torch.full_like(y[:, :1], math.log(n_points / 64)),
    ]
    return torch.cat([*of_columns, torch.cat(of_table, dim=1)[:, None].expand(-1, width, -1)], dim=-1)


class _Design:
    """An offset, Legendre polynomials of each column, and the product of each pair of columns."""

    def __init__(self, columns: torch.Tensor, degree: int, pairs: bool = True) -> None:
        self.width, self.degree = columns.shape[1], degree
        paired = self.width if pairs else 0
        self.first, self.second = torch.triu_indices(paired, paired, 1, device=columns.device)
        products = columns[:, self.first] * columns[:, self.second]
        self.terms = torch.cat([torch.ones_like(columns[:, :1]), *_legendre(columns, degree), products], dim=1)
        degrees = [0, *(own for own in range(1, degree + 1) for _ in range(self.width)), *[2] * len(self.first)]
        n_terms, n_points = self.terms.shape[1:]
        # With few points to a term, high degrees are held back. The floor keeps single precision safe.
        self.ridge = 0.01 * (_beside(columns, degrees).float() * n_terms / n_points) ** 2 + 1e-5 * n_points

    def fit(self, target: torch.Tensor, root_weights: torch.Tensor) -> _Fit:
        root_weights = root_weights / (_rms(root_weights) + TINY)
        weighted, (n_terms, n_points) = self.terms * root_weights[:, None], self.terms.shape[1:]
        gram = weighted @ weighted.mT + self.ridge.diag()
        coefficients = torch.linalg.solve_ex(gram, weighted @ (target * root_weights)[..., None]).result.mT
        fitted = (coefficients @ self.terms)[:, 0]
        misfit = _rms((target - fitted) * root_weights) * math.sqrt(n_points / max(1, n_points - n_terms)) + 1e-3
        return _Fit(coefficients[:, 0], misfit * gram.diagonal(dim1=1, dim2=2).rsqrt(), fitted, misfit)

    def read(self, fit: _Fit, n_variables: int) -> torch.Tensor:
        """For each column, the size and the significance of its own terms and of its pairs."""
        readings = []
        for values in (torch.asinh(fit.coefficients * 50) / 3, torch.asinh(fit.coefficients / fit.errors / 3) / 2):
            readings.append(functional.pad(self._own(values), (0, MAX_DEGREE - self.degree)))
            readings.append(functional.pad(self._pairs(values), (0, n_variables - self.width)))
        return torch.cat(readings, dim=-1)

    def slopes(self, fit: _Fit) -> torch.Tensor:
        places, step = _beside(fit.coefficients, SLOPE_PLACES), 0.05
        above, below = (torch.stack(_legendre(places + shift, self.degree)) for shift in (step, -step))
        return self._own(fit.coefficients) @ (above - below) / (2 * step)

    def curvatures(self, fit: _Fit) -> torch.Tensor:
        """The matrix of second derivatives, roughly, at the centre."""
        return self._pairs(fit.coefficients) + 3 * self._own(fit.coefficients)[..., 1].diag_embed()

    def _own(self, values: torch.Tensor) -> torch.Tensor:
        return values[:, 1 : 1 + self.degree * self.width].unflatten(1, (self.degree, self.width)).mT

    def _pairs(self, values: torch.Tensor) -> torch.Tensor:
        matrix = values.new_zeros(len(values), self.width, self.width)
        matrix[:, self.first, self.second] = values[:, 1 + self.degree * self.width :]
        return matrix + matrix.mT


def _group(curvatures: torch.Tensor) -> torch.Tensor:
    """If log y bends only with one product of powers, each row of the matrix is a multiple of its exponents."""
    diagonal = curvatures.diagonal(dim1=1, dim2=2)
    strongest = diagonal.abs().argmax(1, keepdim=True)
    row = curvatures.gather(2, strongest[:, None].expand(-1, diagonal.shape[1], 1))[..., 0]
    scale = diagonal.gather(1, strongest)
    return torch.stack([2 * (row / scale).clamp(-2, 2), torch.asinh(diagonal * 20) / 2], dim=-1)


def _spectra(even: torch.Tensor, signals: torch.Tensor) -> torch.Tensor:
    """Each signal's overlap with cosines along each column, and its amplitude at their frequencies."""
    fastest = HALF_CYCLES if even.shape[1] in DEGREES else HALF_CYCLES_IF_WIDE
    frequencies = torch.arange(1, fastest + 1, device=even.device, dtype=even.dtype) * (math.pi / 2)
    phases = ((even + 1)[:, :, None] * frequencies[:, None]).flatten(1, 2)
    cosines, sines = (wave @ signals.mT / even.shape[2] for wave in (phases.cos(), phases.sin()))
    spectra = torch.cat([4 * cosines, 8 * (cosines.square() + sines.square())], dim=-1)
    return functional.pad(spectra.unflatten(1, (even.shape[1], -1)), (0, 0, 0, HALF_CYCLES - fastest)).flatten(2)


def _beside(tensor: torch.Tensor, values: Sequence[float]) -> torch.Tensor:
    """`values` on the device of `tensor`. A plain copy, or a list as an index, would wait for all that is queued."""
    dtype = torch.long if isinstance(values[0], int) else tensor.dtype
    return torch.tensor(values, dtype=dtype).to(tensor.device, non_blocking=True)


def _legendre(x: torch.Tensor, degree: int) -> list[torch.Tensor]:
    polynomials = [torch.ones_like(x), x]
    for n in range(1, degree):
        polynomials.append((2 * n + 1) / (n + 1) * x * polynomials[n] - n / (n + 1) * polynomials[n - 1])
    return polynomials[1:]


def _centred(columns: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Mapped onto [-1, 1], and half of their range."""
    low, high = columns.amin(2, keepdim=True), columns.amax(2, keepdim=True)
    half = (high - low) / 2 + 1e-6
    return (columns - (low + high) / 2) / half, half


def _standardised(values: torch.Tensor) -> torch.Tensor:
    values = values - values.mean(1, keepdim=True)
    return values / (_rms(values) + 1e-6)


def _rms(values: torch.Tensor) -> torch.Tensor:
    return values.square().mean(1, keepdim=True).sqrt()
