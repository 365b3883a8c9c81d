"""How large the noise is in each row: the same everywhere, in proportion to the target, or as the user says."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from srlab.problem.knowledge import Knowledge

NoiseKind = Literal["constant", "proportional", "given"]

PROPORTIONAL_COST = 3.0  # nats that proportional noise must earn, since it brings a floor to choose
FLOORS = (0.3, 0.03, 1e-3, 1e-9)  # as shares of RMS(y); without one, a formula's zeros would get endless weight
CAUCHY_WIDTH = 2.385  # in standard deviations: 95% efficient on Gaussian noise


@dataclass(frozen=True)
class NoiseModel:
    kind: NoiseKind
    # Of each row, with a geometric mean of 1: that makes description lengths comparable between noise models.
    weights: np.ndarray
    option: int = 0  # its place among `noise_models`, by which it carries over to other rows

    @classmethod
    def from_deviations(cls, kind: NoiseKind, deviations: np.ndarray, option: int = 0) -> "NoiseModel":
        logs = np.log(deviations)
        return cls(kind, np.exp(2 * (logs.mean() - logs)), option)

    def on_rows(self, rows: np.ndarray) -> "NoiseModel":
        return NoiseModel.from_deviations(self.kind, self.weights[rows] ** -0.5, self.option)

    @property
    def cost(self) -> float:
        return PROPORTIONAL_COST if self.kind == "proportional" else 0.0


def plain_noise(n_rows: int, knowledge: Knowledge) -> NoiseModel:
    """What can be said before any formula is fitted."""
    if knowledge.sigma is None:
        return NoiseModel("constant", np.ones(n_rows))
    return NoiseModel.from_deviations("given", knowledge.sigma)


def noise_models(y: np.ndarray, prediction: np.ndarray, knowledge: Knowledge) -> list[NoiseModel]:
    """The models worth comparing, given a formula's finite predictions. The plain one comes first."""
    models = [plain_noise(len(y), knowledge)]
    size = np.sqrt(np.mean(y**2))
    if knowledge.sigma is None and size:
        lowest = FLOORS[1] if prediction.min() < 0 < prediction.max() else 0  # no one knows where it crosses zero
        for floor in FLOORS:
            deviations = np.hypot(prediction, max(floor, lowest) * size)
            models.append(NoiseModel.from_deviations("proportional", deviations, len(models)))
    return [_without_outliers(model, y - prediction) for model in models] if knowledge.robust else models


def _without_outliers(model: NoiseModel, residuals: np.ndarray) -> NoiseModel:
    """One round of reweighting for the Cauchy loss."""
    scaled = np.abs(residuals) * np.sqrt(model.weights)
    deviation = max(1.4826 * np.median(scaled), 1e-15 * scaled.max(), 1e-300)  # the median's estimate of sigma
    inflation = np.hypot(1, scaled / (CAUCHY_WIDTH * deviation))
    return NoiseModel.from_deviations(model.kind, inflation / np.sqrt(model.weights), model.option)
