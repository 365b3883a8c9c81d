"""The probabilities of counts. They have no scale to estimate, and are plain noise for a count, so they are free."""

import math
from typing import NamedTuple

import numpy as np

from srlab.problem.dataset import Dataset
from srlab.problem.noise import Noise
from srlab.problem.problem import Likelihood

FAINT = 0.1  # a mean under this says little more of an empty row than this does
_REMAINDERS = np.array([math.lgamma(n + 1) - n * math.log(n or 1) + n for n in range(64)])


class _Tally(NamedTuple):
    counts: np.ndarray
    means: np.ndarray
    slope: np.ndarray | float  # of the means along the prediction

    def cost(self) -> float:
        counts, means, _ = self
        if means.min() < -1e-100:
            return math.inf
        logs = np.log(np.divide(counts, means, out=np.ones(len(means)), where=counts > 0))
        return float(np.sum(counts * logs + means - counts + _remainders(counts)))

    def weights(self) -> np.ndarray:
        """An empty row's cost has no curvature, so its weight need not grow without end."""
        return self.slope**2 / np.where((self.counts > 0) & (self.means > 0), self.means.clip(1e-150), self._safe())

    def pull(self) -> np.ndarray:
        """Less the cost's slope; where the mean is impossible, back to one that is not."""
        counts, means, slope = self
        back = (np.maximum(counts, self._safe() / 10) - means) / self._safe()
        return slope * np.where(means > -1e-100, counts / means.clip(1e-150) - 1, back)

    def _safe(self) -> np.ndarray:
        return np.maximum(np.maximum(self.means, self.counts), FAINT * min(1.0, self.counts.mean() or 1.0))


class Poisson(Likelihood):
    kind, parameters, slack = "poisson", 0, 0.0

    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        return sum(tally.cost() for tally in self._tallies(data, prediction))

    def first_weights(self, data: Dataset) -> np.ndarray:
        return np.sum([tally.slope**2 / (tally.counts + 1) for tally in self._tallies(data, data.y)], axis=0)

    def weights(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.sum([tally.weights() for tally in self._tallies(data, prediction)], axis=0)

    def aim(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        pull = sum(tally.pull() for tally in self._tallies(data, prediction))
        return prediction + pull / self.weights(data, prediction)

    def information(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.sum([tally.slope**2 / tally.means.clip(1e-9) for tally in self._tallies(data, prediction)], axis=0)

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        return Noise(self.kind, math.sqrt(np.mean((data.y - prediction) ** 2 * self.information(data, prediction))))

    def _tallies(self, data: Dataset, prediction: np.ndarray) -> list[_Tally]:
        return [_Tally(data.y, prediction, 1.0)]


class Binomial(Poisson):
    """Two of Poisson's counts, the successes and the failures, whose sum is known."""

    kind = "binomial"

    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        return super().cost(data, prediction) - float(_remainders(np.asarray(data.trials)).sum())

    def _tallies(self, data: Dataset, prediction: np.ndarray) -> list[_Tally]:
        trials = np.asarray(data.trials, float)
        successes = np.rint(data.y * trials)
        failed = _Tally(trials - successes, trials * (1 - prediction), -trials)
        return [_Tally(successes, trials * prediction, trials), failed]


def _remainders(counts: np.ndarray) -> np.ndarray:
    """log(n!) - n log(n) + n: from a table, and past it by Stirling's series."""
    large = np.maximum(counts, len(_REMAINDERS)).astype(float)
    series = np.log(2 * math.pi * large) / 2 + (1 - 1 / (30 * large**2)) / (12 * large)
    return np.where(counts < large, _REMAINDERS[np.minimum(counts, len(_REMAINDERS) - 1).astype(int)], series)
