"""The question that every method answers: which formula makes these data most probable, given what the user knows?

The protocols are here, below all that uses them. `fitting/` and `scoring/` have their implementations.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.problem.dataset import Dataset, Frame
from srlab.problem.noise import Noise


class Structure(Protocol):
    """How a formula becomes a prediction, and which of its numbers a fit may move."""

    def predict(self, formula: Expression, data: Dataset) -> np.ndarray:
        return formula(data.X)

    def linearised(self, formula: Expression, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """The prediction, and its derivatives: (constants, rows)."""

    def descend(
        self, formula: Expression, data: Dataset, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        """Weighted least squares from the constants that it holds: the sum of squares, and the fitted formula."""

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        """The formula with a name for each constant, and their values."""


@runtime_checkable
class Likelihood(Protocol):
    """How probable `data.y` is, given a finite prediction. What else it needs, such as a scale, it estimates itself."""

    kind: str = ""  # as the output names it; by default, the name under which it is registered
    robust: bool = False  # whether it lets outliers count for little, and so has several minima
    reads_sigma: bool = False
    parameters: int = 1  # how many numbers it estimates itself, its scale among them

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

    def remarks(self, data: Dataset, prediction: np.ndarray) -> list[str]:
        """Warnings on what it took for noise, such as outliers."""
        return []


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
    starts: tuple[Structure, ...] = ()  # forms for a search to begin from
    notes: tuple[str, ...] = ()  # on how the table and the question were read
    laws: Any = None  # the catalogue of known laws, unless it is left out
    rivals: tuple[Structure, ...] = ()  # given forms to compare
    derivations: tuple[Any, ...] = ()  # functions of the constants to report

    def allows(self, formula: Expression) -> bool:
        return all(constraint.allows(formula) for constraint in self.constraints)

    def predict(self, formula: Expression) -> np.ndarray:
        return self.structure.predict(formula, self.data)

    def cost(self, likelihood: Likelihood, formula: Expression) -> float:
        prediction = self.predict(formula)
        cost = likelihood.cost(self.data, self.data.resolved(prediction)) if np.isfinite(prediction).all() else math.inf
        return cost if cost < math.inf else math.inf

    def weights(self, likelihood: Likelihood, formula: Expression | None = None, capped: bool = False) -> np.ndarray:
        """Of the rows, about the formula or before there is one. Their geometric mean is 1, so sums of squares compare.

        `capped` lets a row that the formula happens to hit count for no more than a row is worth.
        """
        if formula is None:
            weights = self.data.deviations**-2.0
        else:
            about = self.data, self.data.resolved(self.predict(formula))
            weights = np.minimum(
                abs(likelihood.weights(*about)), abs(likelihood.information(*about)) if capped else 1e300
            )
        logs = np.log(np.maximum(weights / weights.max(), 1e-300))
        return np.exp(logs - logs.mean())

    def on_rows(self, rows: np.ndarray, columns: Sequence[int] | None = None) -> Problem:
        return replace(self, data=self.data.on_rows(rows, columns))
