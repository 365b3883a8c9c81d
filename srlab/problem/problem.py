"""The question that every method answers: which formula makes these data most probable, given what the user knows?

The protocols are here, below all that uses them. `scoring/` has their implementations.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from srlab.expr.expression import Expression
from srlab.problem.dataset import Dataset
from srlab.problem.frame import Frame
from srlab.problem.structure import Given, Structure


@dataclass(frozen=True)
class Noise:
    """The standard deviation of a measurement: `level * hypot(value, floor)` if proportional, and otherwise `level`.

    If the user gave each row's, the kind is "given", and `level` is the residuals' size in units of those.
    """

    kind: str
    level: float  # NaN if no row is left to estimate it
    floor: float = 0.0

    def deviation(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "proportional":
            return self.level * np.hypot(values, self.floor)
        return np.full_like(values, math.nan if self.kind == "given" else self.level)


@runtime_checkable
class Likelihood(Protocol):
    """How probable `data.y` is, given a finite prediction. What else it needs, such as a scale, it estimates itself."""

    kind: str = ""  # as the output names it; by default, the name under which it is registered
    robust: bool = False  # whether it lets outliers count for little, and so has several minima

    @abstractmethod
    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        """-log of the probability."""

    @abstractmethod
    def weights(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """For each row, the cost's slope over the residual: 1 / variance, if it is Gaussian."""

    def information(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """For each row, the cost's expected curvature. It gives the constants their errors."""
        return self.weights(data, prediction)

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        return Noise(self.kind, float(np.sqrt(np.mean((data.y - prediction) ** 2))))


class Prior(Protocol):
    """How improbable a formula is beforehand, in nats."""

    def form(self, formula: Expression, n_columns: int) -> float: ...

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        """Their Occam factor, from the derivatives (constants, rows) and the target's spread, in units of the noise."""


class Constraint(Protocol):
    def allows(self, formula: Expression) -> bool: ...


@dataclass(frozen=True)
class Problem:
    data: Dataset
    structure: Structure
    likelihoods: tuple[Likelihood, ...]  # the score chooses among them, and the plainest comes first
    prior: Prior
    constraints: tuple[Constraint, ...] = ()
    starts: tuple[Given, ...] = ()  # forms for a search to begin from
    notes: tuple[str, ...] = ()  # on how the table and the question were read

    def allows(self, formula: Expression) -> bool:
        return all(constraint.allows(formula) for constraint in self.constraints)

    def predict(self, formula: Expression) -> np.ndarray:
        return self.structure.predict(formula, self.data)

    def on_rows(self, rows: np.ndarray, columns: Sequence[int] | None = None) -> Problem:
        return replace(self, data=self.data.on_rows(rows, columns))
