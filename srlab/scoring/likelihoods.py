"""Gaussian noise of unknown size: the same everywhere, in proportion to the value, or as the user says."""

import math
from dataclasses import dataclass

import numpy as np

from srlab.errors import InputError
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Likelihood, Noise
from srlab.registry import LIKELIHOODS

PROPORTIONAL_COST = 3.0  # nats that proportional noise must earn, since it brings a floor to choose
FLOORS = (0.3, 0.03, 1e-3, 1e-9)  # as shares of RMS(y); without one, a formula's zeros would get endless weight
MAX_RELATIVE_NOISE = 0.25  # unless the user says so, residuals past this share of the values are a wrong formula
CAUCHY_WIDTH = 2.385  # in standard deviations: 95% efficient on Gaussian noise
MEDIAN_TO_SIGMA = 1.4826


def gaussian_cost(deviation: float, rows: int) -> float:
    """Of residuals whose RMS is their standard deviation."""
    return rows * (math.log(deviation) + math.log(2 * math.pi * math.e) / 2)


@dataclass
class Constant(Likelihood):
    robust: bool = False  # then the deviation of a row that is far off is widened, as Cauchy's loss would have it
    kind = "constant"

    def shape(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """Each row's standard deviation, up to one unknown factor."""
        return np.ones(len(prediction))

    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        shape, level = self._widened(data, prediction)
        return gaussian_cost(level, len(shape)) + float(np.log(shape).sum())

    def weights(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.maximum(np.multiply(*self._widened(data, prediction)), 1e-150) ** -2.0

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        misses = np.abs(data.y - prediction) / self.shape(data, prediction)
        return Noise(self.kind, float(MEDIAN_TO_SIGMA * np.median(misses)) if self.robust else _rms(misses))

    def _widened(self, data: Dataset, prediction: np.ndarray) -> tuple[np.ndarray, float]:
        """The shape with its allowance for outliers, and the factor."""
        shape, misses = self.shape(data, prediction), np.abs(data.y - prediction)
        if self.robust:
            scaled = misses / shape
            deviation = max(MEDIAN_TO_SIGMA * np.median(scaled), 1e-15 * scaled.max(), 1e-300)
            shape = shape * np.hypot(1, scaled / (CAUCHY_WIDTH * deviation))
        return shape, max(_rms(misses / shape), 1e-300)


class GivenSigma(Constant):
    """Formulas are compared as if all sigmas might be off by one factor, but the errors take them at their word."""

    kind, reads_sigma = "given", True

    def shape(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.asarray(data.sigma)

    def information(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return self._widened(data, prediction)[0] ** -2.0


@dataclass
class Proportional(Constant):
    floor: float = FLOORS[0]
    limit: float = math.inf
    kind = "proportional"

    def shape(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.hypot(prediction, self._floor(data, prediction))

    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        shape, level = self._widened(data, prediction)
        surcharge = PROPORTIONAL_COST if level < self.limit * _rms(data.y / shape) else math.inf
        return gaussian_cost(level, len(shape)) + float(np.log(shape).sum()) + surcharge

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        floor = self._floor(data, prediction)
        is_felt = floor > 0.01 * np.abs(prediction).min()  # one that no row feels says nothing
        return Noise(self.kind, super().noise(data, prediction).level, floor if is_felt else 0.0)

    def _floor(self, data: Dataset, prediction: np.ndarray) -> float:
        lowest = FLOORS[1] if prediction.min() < 0 < prediction.max() else 0  # no one knows where it crosses zero
        return max(self.floor, lowest) * _rms(data.y) or 1.0


@LIKELIHOODS.register("auto")
def constant_or_proportional(robust: bool) -> tuple[Likelihood, ...]:
    return Constant(robust), *(Proportional(robust, floor, MAX_RELATIVE_NOISE) for floor in FLOORS)


@LIKELIHOODS.register("proportional")
def proportional(robust: bool) -> tuple[Likelihood, ...]:
    return tuple(Proportional(robust, floor) for floor in FLOORS)


LIKELIHOODS.register("constant")(Constant)


def likelihoods_for(data: Dataset, name: str, robust: bool) -> tuple[Likelihood, ...]:
    """Those that are registered under this name. Each is tried once, so that a plugin's fault is named at once."""
    built = LIKELIHOODS.build({"name": name}, robust=robust)
    likelihoods = built if isinstance(built, tuple) else (built,)
    if data.sigma is not None and name in ("auto", "constant"):
        return (GivenSigma(robust),)
    guess = data.resolved(np.full(len(data.y), data.y.mean()))
    for likelihood in likelihoods:
        if not isinstance(likelihood, Likelihood):
            raise InputError(f"the likelihood {name!r} must be a subclass of srlab.Likelihood")
        if data.sigma is not None and not likelihood.reads_sigma:
            raise InputError(f"sigma gives each row's noise, and the likelihood {name!r} takes no account of it")
        if robust and not likelihood.robust:
            raise InputError(f"the likelihood {name!r} has no robust form")
        likelihood.kind = likelihood.kind or name
        if not isinstance(likelihood, Constant) and np.shape(likelihood.weights(data, guess)) != guess.shape:
            raise InputError(f"the weights of the likelihood {name!r} must be an array with one entry for each row")
    return likelihoods


def _rms(values: np.ndarray) -> float:
    return math.sqrt(values @ values / len(values))
