"""The question that every method answers: which formula makes these data most probable, given what the user knows?

The protocols are here, below all that uses them. `fitting/` and `scoring/` have their implementations.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.form import Derivation, Form
from srlab.laws import Catalogue
from srlab.problem.dataset import Dataset, Frame, Rows
from srlab.problem.inputs import effective, log_widening
from srlab.problem.layout import WHOLE, Layout
from srlab.problem.noise import Noise

if TYPE_CHECKING:
    from srlab.problem.requirement import Requirement

CAP = 2.0  # times a row's information
FINE, ROUGH = 1e-6, 0.05  # nats that a likelihood's own parameters may be from their best


class Structure(Protocol):
    """How a formula becomes a prediction, and which of its numbers a fit may move."""

    slack: float = 0.0  # nats by which a fit's step may raise the cost

    def predict(self, formula: Expression, data: Dataset) -> np.ndarray:
        return formula(data.X)

    def linearised(self, formula: Expression, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """The prediction, and its derivatives: (constants, rows)."""

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        """Weighted least squares from the constants that it holds: the sum of squares, and the fitted formula."""

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        """The formula with a name for each constant, and their values."""

    def count(self, formula: Expression, data: Dataset) -> float:
        """The degrees of freedom that its fit has used."""
        return len(self.named(formula, data)[1])

    @property
    def base(self) -> Structure:
        """The form's own structure, without what this one adds."""
        return self

    def steady(self) -> Structure:
        """Itself, with the choices that its fits make held as each formula has them."""
        return self

    def stepped(self, formula: Expression, data: Dataset, likelihood: Likelihood) -> Expression | None:
        """One step of its own, if least squares towards the likelihood's aim would not serve."""
        return None

    def around(self, other: Structure) -> Structure:
        """Another form, under what this structure adds to its own."""
        return other

    def integrated(
        self, formula: Expression, data: Dataset, sensitivity: np.ndarray, has_scale: bool
    ) -> tuple[float, np.ndarray]:
        """The nats of what it fits beside the formula's constants, and the sensitivity that this leaves to those."""
        return 0.0, sensitivity

    def own_cost(self, formula: Expression, data: Dataset, likelihood: Likelihood, prediction: np.ndarray) -> float:
        """The part of those nats that belongs to the likelihood of the formula's constants."""
        return 0.0

    def aligned(self, formula: Expression, data: Dataset) -> Dataset:
        """The table of which the bare formula leaves the same residuals."""
        return data

    def respelled(self, formula: Expression, data: Dataset) -> Iterable[Expression]:
        """Of a fitted canonical form: others that may suit this structure better."""
        return ()


@runtime_checkable
class Likelihood(Protocol):
    """How probable `data.y` is, given a finite prediction. What else it needs, such as a scale, it estimates itself."""

    kind: str = ""  # as the output names it; by default, the name under which it is registered
    robust: bool = False  # whether it lets outliers count for little, and so has several minima
    reads_sigma: bool = False
    reads_weights: bool = False
    parameters: int = 1  # how many numbers it estimates itself, its scale among them
    columns: tuple[int, ...] = ()  # along which its errors are correlated
    is_squares: bool = False  # whether it is Gaussian, with weights that no formula changes
    plainer: Likelihood | None = None  # the one that it extends, from whose fit it starts
    slack: float = 1.0  # nats by which a fit's step may raise the cost, if the weights only roughly follow its slope

    @abstractmethod
    def cost(self, data: Dataset, prediction: np.ndarray) -> float:
        """-log of the probability."""

    @abstractmethod
    def weights(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """For each row, the cost's slope over the residual: 1 / variance, if it is Gaussian."""

    def first_weights(self, data: Dataset) -> np.ndarray:
        """Before there is a prediction."""
        return data.deviations**-2.0

    def aim(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        """The target at which least squares, under those weights, lowers the cost."""
        return data.y

    def decorrelated(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        """The derivatives and, last, the residuals, such that their plain least squares lowers the cost."""
        return np.vstack([derivatives, data.y - prediction]) * np.sqrt(np.abs(self.weights(data, prediction)))

    def information(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """For each row, the cost's expected curvature. It gives the constants their errors."""
        return self.weights(data, prediction)

    def whitened(self, data: Dataset, prediction: np.ndarray, derivatives: np.ndarray) -> np.ndarray:
        """The derivatives, (constants, rows), in units of independent noise."""
        return derivatives * np.sqrt(np.abs(self.information(data, prediction)))

    def optimism(self, data: Dataset, prediction: np.ndarray, count: float) -> float:
        """The factor by which that understates the variances of so many fitted constants, beyond least squares' own."""
        return 1.0

    def deviations(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        return self.information(data, prediction) ** -0.5

    def price(self, rows: int) -> float:
        """In nats: -log of its prior, and its own parameters' Occam factor."""
        return 0.0

    def settled(self, data: Dataset, prediction: np.ndarray, tolerance: float = FINE) -> Likelihood:
        """For speed: itself, with what is slow to estimate held where this prediction puts it."""
        return self

    def lenient(self) -> Likelihood:
        """Itself as it compares forms, for which the user's sigmas may all be off by one factor."""
        return self

    def noise(self, data: Dataset, prediction: np.ndarray) -> Noise:
        return Noise(self.kind, float(np.sqrt(np.mean((data.y - prediction) ** 2))))

    def outliers(self, data: Dataset, prediction: np.ndarray) -> np.ndarray:
        """A mask of the rows that it all but leaves out."""
        return np.zeros(len(prediction), bool)

    def remarks(self, data: Dataset, prediction: np.ndarray) -> list[str]:
        """Warnings on what it took for noise."""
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
    laws: Catalogue | None = None  # unless the known laws are left out
    rivals: tuple[Structure, ...] = ()  # given forms to compare
    derivations: tuple[Derivation, ...] = ()  # functions of the constants to report
    requirements: tuple[Requirement, ...] = ()  # constraints on the fitted formula
    layout: Layout = WHOLE  # which parts of a formula the search may change

    def allows(self, formula: Expression) -> bool:
        return all(constraint.allows(formula) for constraint in self.constraints)

    def with_structure(self, structure: Structure) -> Problem:
        """The same question, in the same groups, of another form."""
        return replace(self, structure=self.structure.around(structure))

    def predict(self, formula: Expression) -> np.ndarray:
        return self.structure.predict(formula, self.data)

    def about(self, formula: Expression) -> Dataset:
        """The data as a likelihood sees them: with the errors of the inputs carried over to the target."""
        return effective(self.data, formula) if self.data.input_sigmas else self.data

    def seen(self, formula: Expression) -> tuple[Dataset, np.ndarray]:
        """A likelihood's two arguments."""
        data = self.about(formula)
        return data, data.resolved(self.structure.predict(formula, data))

    def cost(self, likelihood: Likelihood, formula: Expression) -> float:
        """What a fit minimises."""
        data, prediction = self.seen(formula)
        with np.errstate(all="ignore"):
            cost = likelihood.cost(data, prediction) if np.isfinite(prediction).all() else math.inf
            cost -= 0.0 if data is self.data else log_widening(self.data, data)
            cost += self.structure.own_cost(formula, data, likelihood, prediction) if cost < math.inf else 0.0
        return cost if cost < math.inf else math.inf

    def weights(self, likelihood: Likelihood, formula: Expression | None = None, capped: bool = False) -> np.ndarray:
        """Of the rows, about the formula or before there is one. Their geometric mean is 1, so sums of squares compare.

        `capped` lets a row that the formula happens to hit count for little more than a row is worth.
        """
        if formula is None or (likelihood.is_squares and not self.data.input_sigmas):
            weights = likelihood.first_weights(self.data)
        else:
            settled = likelihood.lenient().settled(*(seen := self.seen(formula)), ROUGH)
            weights = np.minimum(
                abs(settled.weights(*seen)), CAP * abs(settled.information(*seen)) if capped else 1e300
            )
        logs = np.log(np.maximum(weights / weights.max(), 1e-300))
        return np.exp(logs - logs.mean())

    def on_rows(self, rows: np.ndarray, columns: Sequence[int] | None = None) -> Problem:
        if columns is not None:
            columns = [*{*columns, *(column for likelihood in self.likelihoods for column in likelihood.columns)}]
        return replace(self, data=self.data.on_rows(rows, columns))
