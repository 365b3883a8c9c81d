"""The distribution of a standardised residual. All but `scale` take residuals in units of that scale."""

import math
from dataclasses import dataclass

import numpy as np

from srlab import tails
from srlab.problem.dataset import Dataset
from srlab.scoring.likelihoods.parts import Part

DOFS = np.geomspace(64, 1, 5)  # from all but Gaussian to Cauchy's
NODES = 16  # of the midpoint rule for a probability
TINY = 1e-150


@dataclass(frozen=True)
class Normal(Part):
    dof: float = math.inf

    def scale(self, residuals: np.ndarray) -> float:
        """The likeliest."""
        return max(math.sqrt(residuals @ residuals / len(residuals)), TINY)

    def costs(self, z: np.ndarray) -> np.ndarray:
        return (z * z + math.log(2 * math.pi)) / 2

    def weights(self, z: np.ndarray) -> np.ndarray | float:
        """The cost's slope over z."""
        return 1.0

    def information(self, z: np.ndarray) -> float:
        return 1.0

    def optimism(self, z: np.ndarray, count: float) -> float:
        return 1.0

    def mass(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        side = np.where(low > 0, -1.0, 1.0)  # in the lower tail nothing cancels
        return np.abs(tails.cdf(side * high) - tails.cdf(side * low))


@dataclass(frozen=True)
class Student(Normal):
    dof: float = 1.0
    kind, parameters = "student", 1

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        return {"dof": DOFS}

    def scale(self, residuals: np.ndarray) -> float:
        """By Newton's method in the logarithm, from the median."""
        squares = residuals * residuals
        middle = len(squares) // 2
        spread = self.dof * max(1.7 * np.partition(squares, middle)[middle], TINY**2)
        for _ in range(100):
            shares = squares / (squares + spread)
            total = shares.sum()
            step = (total - len(shares) / (self.dof + 1)) / max(total - shares @ shares, 1e-9)
            spread = max(spread * math.exp(min(max(step, -1.5), 1.5)), TINY**2)
            if not abs(step) > 1e-3:
                break
        return max(math.sqrt(spread / self.dof), TINY)

    def costs(self, z: np.ndarray) -> np.ndarray:
        return (self.dof + 1) / 2 * np.log1p(z * z / self.dof) + self._log_area() + math.log(self.dof) / 2

    def weights(self, z: np.ndarray) -> np.ndarray:
        return (self.dof + 1) / (self.dof + z * z)

    def information(self, z: np.ndarray) -> float:
        """Fisher's; but Gaussian rows among a few outliers tell less than that, and Huber's sandwich says how much."""
        weights, fisher = self.weights(z), (self.dof + 1) / (self.dof + 3)
        sandwich = self._curvatures(z).sum() ** 2 / len(z) / max(np.sum((weights * z) ** 2), TINY)
        return float(np.clip(sandwich, fisher / 4, fisher))

    def optimism(self, z: np.ndarray, count: float) -> float:
        """A fit to few rows settles where some of them happen to agree. This is Huber's (1981) correction."""
        curvatures = self._curvatures(z)
        return float(1 + count / len(z) * curvatures.var() / max(curvatures.mean() ** 2, TINY)) ** 2

    def mass(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Over the angle of z / sqrt(dof), the density is a power of the cosine."""
        start, end = (np.arctan(z / math.sqrt(self.dof)) for z in (low, high))
        angles = start + (end - start) * ((np.arange(NODES) + 0.5) / NODES)[:, None]
        return (np.cos(angles) ** (self.dof - 1)).mean(axis=0) * (end - start) / math.exp(self._log_area())

    def _curvatures(self, z: np.ndarray) -> np.ndarray:
        weights = self.weights(z)
        return weights * (2 * self.dof * weights / (self.dof + 1) - 1)

    def _log_area(self) -> float:
        return math.lgamma(self.dof / 2) + math.log(math.pi) / 2 - math.lgamma((self.dof + 1) / 2)
