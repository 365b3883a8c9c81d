"""Every density that is built in: a deviation's shape, times a tail, times a correlation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from srlab.problem.dataset import Dataset
from srlab.problem.noise import OUTLIER, Noise
from srlab.problem.problem import FINE, Likelihood
from srlab.scoring.likelihoods.correlations import Independent
from srlab.scoring.likelihoods.parts import lowest, price
from srlab.scoring.likelihoods.shapes import Even
from srlab.scoring.likelihoods.tails import Normal
from srlab.tables.checks import name_rows
from srlab.tables.rows import name_some
from srlab.tails import quartile_ratio

PARTS = "shape", "tail", "correlation"
SETTLING_ROWS = 10_000  # more add little to a parameter of the noise
WIDE = 4.0  # a count's deviation, past which its density is its probability
NARROWEST = 0.1  # and under which all deviations are alike


class _Residuals(NamedTuple):
    standardised: np.ndarray  # by the shape alone
    z: np.ndarray  # independent, and in units of the scale
    scale: float
    narrowing: np.ndarray | float  # of each row's deviation, once the earlier rows are known


@dataclass(frozen=True, eq=False)
class Scatter(Likelihood):
    shape: Even = field(default_factory=Even)
    tail: Normal = field(default_factory=Normal)
    correlation: Independent = field(default_factory=Independent)
    given: bool = False  # the user gave standard deviations
    blurred: bool = False  # but only of inputs, so that the target's own is estimated
    at_its_word: bool = True  # or else, they may all be off by one factor
    counts: bool = False  # it competes with a count's probability
    plainer: Likelihood | None = None
    is_settled: bool = False
    reads_weights, slack = True, 0.0

    def __post_init__(self) -> None:
        parts = [getattr(self, name) for name in PARTS]
        is_open = self.blurred or not self.given
        vars(self).update(
            kind=next((part.kind for part in parts if part.kind), "constant") if is_open else "given",
            reads_sigma=not self.shape.kind,
            robust=bool(self.tail.kind),
            columns=self.correlation.columns,
            is_squares=not any(part.kind for part in parts),
            parameters=sum(part.parameters for part in parts) + (self.blurred or not self._has_scale),
        )

    def price(self, rows: int) -> float:
        parts = [getattr(self, name) for name in PARTS]
        assumed = sum(part.assumed for part in parts)
        return price(sum(bool(part.kind) for part in parts), self.parameters + assumed, rows)

    def lenient(self) -> Scatter:
        return replace(self, at_its_word=False) if self.given else self

    def settled(self, data: Dataset, prediction: np.ndarray, tolerance: float = FINE) -> Scatter:
        if self.is_settled or self.is_squares:
            return self
        if len(prediction) > SETTLING_ROWS:
            rows = data.random_rows(SETTLING_ROWS)
            data, prediction = data.on_rows(rows, self.columns), prediction[rows]
        prediction, best = self.shape.inside(data, prediction), replace(self, is_settled=True)
        grids = [(name, key, grid) for name in PARTS for key, grid in getattr(self, name).grids(data).items()]
        for name, key, grid in grids * (2 if len(grids) > 1 else 1):
            varied = partial(best._with, name, key)
            best = varied(found := lowest(lambda value: varied(value).cost(data, prediction), grid, tolerance))  # noqa: B023
            if self.columns and found == grid[0]:  # with no correlation, its other parameter has no meaning
                break
        return best

    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        it = self.settled(data, prediction)
        seen = it._residuals(data, prediction)
        widths = it.shape.widths(data, prediction) * (seen.scale * seen.narrowing)
        costs = it.tail.costs(seen.z) + np.log(widths)
        if it._is_rounded(data, prediction) and (narrow := widths < WIDE).any():
            edges = (it.shape.standardised(data, data.y + half, prediction) - seen.standardised for half in (-0.5, 0.5))
            low, high = ((seen.z + edge / (seen.scale * seen.narrowing))[narrow] for edge in edges)
            costs[narrow] = -np.log(np.maximum(it.tail.mass(low, high), 1e-300))
        return float(costs.sum())

    def first_weights(self, data: Dataset) -> np.ndarray:
        return self.shape.first_deviations(data) ** -2.0

    def weights(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        return it._weights(data, prediction, seen)

    def aim(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        growth, weights = it.shape.growth(data, prediction), it.tail.weights(seen.z)
        slopes = (1 / it.shape.deviations(data, prediction) + seen.standardised * growth) / seen.scale  # of -z
        if not it.columns:
            return prediction + (weights * seen.z * slopes - growth) / it._weights(data, prediction, seen)
        # No weights stand for a correlation. So Gauss and Newton's step is taken here, and least squares follows it.
        basis = _basis(derivatives * slopes) / slopes
        whitened = it.correlation.innovations(data, basis * slopes)[0]
        curvature = (whitened * weights) @ whitened.T + 2 * (basis * growth) @ (basis * growth).T
        pull = whitened @ (weights * seen.z) - (basis * growth).sum(axis=1)
        return prediction + np.linalg.lstsq(curvature, pull)[0] @ basis if np.isfinite(curvature).all() else data.y

    def decorrelated(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        whitened = it.correlation.innovations(data, derivatives / it.shape.deviations(data, prediction) / seen.scale)[0]
        return np.vstack([whitened, seen.z]) * np.sqrt(it.tail.weights(seen.z))

    def information(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        return it._worth(seen) / (it.shape.deviations(data, prediction) * seen.narrowing) ** 2

    def whitened(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        deviations, growth = it.shape.deviations(data, prediction), it.shape.growth(data, prediction)
        whitened = it.correlation.innovations(data, derivatives / deviations)[0] * np.sqrt(it._worth(seen))
        if np.any(growth):
            # The size of the noise tells of the constants too, but for what the scale can take up.
            told, slopes = derivatives * growth, growth * deviations * seen.scale
            whitened += (told - told.mean(axis=1, keepdims=True)) * (2 * slopes / (1 + np.sqrt(1 + 2 * slopes**2)))
        return whitened

    def optimism(self, data: Dataset, prediction: np.ndarray, count: float) -> float:
        if not self.robust or (self.given and self.at_its_word):
            return 1.0
        it, prediction, seen = self._about(data, prediction)
        return it.tail.optimism(seen.z, count)

    def deviations(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        it, prediction, seen = self._about(data, prediction)
        return it.shape.deviations(data, prediction) * (1.0 if self.given else it._level(seen))

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        it, prediction, seen = self._about(data, prediction)
        link = it.correlation
        level = it._level(seen) * (math.sqrt(np.mean(data.own_variance)) if self.blurred else 1.0)
        noise = Noise(it.kind, level, it.shape.floor, it.tail.dof, link.share(data), link.memory)
        if not link.memory:
            return noise
        order = data.in_order(link.columns)
        step = order.step if link.memory > order.span else 0.0
        return replace(noise, along=data.columns[link.columns[0]].name, step=step)

    def remarks(self, data: Dataset, prediction: np.ndarray) -> list[str]:
        found = (it := self.settled(data, prediction)).correlation.remarks(data)
        if (far := it.outliers(data, prediction)).any():
            values = name_some([f"{value:.6g}" for value in data.y[far]])
            found.append(
                f"{far.mean():.1%} of the rows were taken as outliers, and count for little: the formula is far off on "
                f"{name_rows(far, data.lines)}, where the target is {values}; if that is an error, correct it"
            )
        return found

    def outliers(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        if not self.robust:
            return super().outliers(data, prediction)
        it, prediction, seen = self._about(data, prediction)
        return it._are_far(seen) & ~data.matches(prediction)

    @property
    def _has_scale(self) -> bool:
        """Whether the scale is the user's. Which rows are outliers is always judged against the other rows."""
        return self.given and self.at_its_word and not self.tail.kind and not self.correlation.kind

    def _with(self, name: str, key: str, value: float) -> Scatter:
        return replace(self, **{name: replace(getattr(self, name), **{key: value})})

    def _about(self, data: Dataset, prediction: np.ndarray) -> tuple[Scatter, np.ndarray, _Residuals]:
        it, prediction = self.settled(data, prediction), self.shape.inside(data, prediction)
        return it, prediction, it._residuals(data, prediction)

    def _residuals(self, data: Dataset, prediction: np.ndarray) -> _Residuals:
        standardised = self.shape.standardised(data, data.y, prediction)
        (news,), narrowing = self.correlation.innovations(data, standardised[None])
        if self.columns:  # a copy of a row is foretold exactly, but earns no more than an exact fit would
            least = data.rounding / (self.shape.widths(data, prediction) * narrowing)
            news = np.where(np.abs(news) < least, least, news)
        scale = 1.0 if self._has_scale else self.tail.scale(news)
        if self._is_rounded(data, prediction):
            scale = max(scale, NARROWEST / float(np.mean(self.shape.widths(data, prediction) * narrowing)))
        return _Residuals(standardised, news / scale, scale, narrowing)

    def _is_rounded(self, data: Dataset, prediction: np.ndarray) -> bool:
        """Whole numbers that a formula gives exactly were computed, not counted."""
        return self.counts and not data.matches(prediction).all()

    def _weights(self, data: Dataset, prediction: np.ndarray, seen: _Residuals) -> np.ndarray:
        deviations = np.maximum(self.shape.deviations(data, prediction) * seen.scale, 1e-150)
        curvature = self.shape.secants(data, prediction) / deviations**2 + 2 * self.shape.growth(data, prediction) ** 2
        return curvature if self.columns else curvature * self.tail.weights(seen.z)

    def _worth(self, seen: _Residuals) -> np.ndarray | float:
        """Each row's information on its standardised residual. Sigma holds for the rows that are no outliers."""
        if self.given and self.at_its_word and not self.columns:
            return 1.0 - self._are_far(seen) * self.robust
        return self.tail.information(seen.z) / seen.scale**2

    def _level(self, seen: _Residuals) -> float:
        return seen.scale * (self.tail.scale(seen.z) if self._has_scale else quartile_ratio(self.tail.dof))

    def _are_far(self, seen: _Residuals) -> np.ndarray:
        return np.abs(seen.z) > OUTLIER * quartile_ratio(self.tail.dof)


def gaussian_cost(deviation: float, rows: int) -> float:
    """Of residuals whose RMS is their standard deviation."""
    return rows * (math.log(deviation) + math.log(2 * math.pi * math.e) / 2)


def _basis(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span these."""
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    if not (rows := (rows / sizes)[np.isfinite(sizes[:, 0]) & (sizes[:, 0] > 0)]).size:
        return rows
    _, singular, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[singular > 1e-11 * singular[0]]
