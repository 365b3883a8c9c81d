"""How a row's deviation follows the prediction. Each shape is on top of the user's sigma or weights."""

import math
from dataclasses import dataclass

import numpy as np

from srlab.problem.dataset import Dataset
from srlab.scoring.likelihoods.parts import Part

MAX_DECADES = 12  # by which a floor may lie below the target's usual size


@dataclass(frozen=True)
class Even(Part):
    floor: float = 0.0

    def deviations(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """Up to one factor."""
        return data.deviations

    def standardised(self, data: Dataset, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return (y - prediction) / self.deviations(data, prediction)

    def widths(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """The Jacobian: how far y moves for a unit of the standardised residual."""
        return self.deviations(data, prediction)

    def growth(self, data: Dataset, prediction: np.ndarray) -> np.ndarray | float:
        """The slope of the widths' logarithm along the prediction."""
        return 0.0

    def secants(self, data: Dataset, prediction: np.ndarray) -> np.ndarray | float:
        """The standardised residual, over its value to first order."""
        return 1.0

    def inside(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """With a stand-in where the prediction is impossible, so that a fit can find its way back."""
        return prediction

    def first_deviations(self, data: Dataset) -> np.ndarray:
        """Before there is a prediction."""
        return data.deviations


@dataclass(frozen=True)
class Proportional(Even):
    kind = "proportional"

    def deviations(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.sqrt(self._squares(data, prediction)) * data.deviations

    def growth(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return prediction / self._squares(data, prediction)

    def _squares(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.minimum(prediction**2, 1e300) + max(self.floor, data.least) ** 2


@dataclass(frozen=True)
class Floored(Proportional):
    """In proportion to the value, but never below a floor."""

    parameters = 1

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        size = max(math.sqrt(np.mean(data.y**2)), data.least)
        decades = min(max(1, math.ceil(math.log10(size / data.least))), MAX_DECADES)
        return {"floor": 2 * size * 0.1 ** np.arange(decades + 1.0)}


@dataclass(frozen=True)
class Logarithmic(Even):
    """The formula is the median. It assumes a skew, which is all that tells it from proportional noise."""

    kind, assumed = "log", 1

    def deviations(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return prediction * data.deviations

    def standardised(self, data: Dataset, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.log(y / prediction) / data.deviations

    def widths(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return data.y * data.deviations

    def secants(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        logs = np.log(data.y / prediction)
        return np.divide(logs, np.expm1(logs), out=np.ones(len(logs)), where=logs != 0)

    def inside(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return np.where(prediction > 0, prediction, data.y / 2)

    def first_deviations(self, data: Dataset) -> np.ndarray:
        return data.y * data.deviations
