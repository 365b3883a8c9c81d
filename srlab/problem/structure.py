"""How a formula becomes a prediction, and which of its numbers the fitter may move."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple, Protocol

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints
from srlab.problem.dataset import Dataset


class Constants(NamedTuple):
    owners: np.ndarray  # for each free leaf of a formula in turn, the constant that stands there; -1 fixes the leaf
    bounds: np.ndarray  # (2, constants): the lowest values, and the highest


# Each leaf is a constant of its own, with no bounds. No formula has more of them.
FREE = Constants(np.arange(10_000), np.repeat([[-np.inf], [np.inf]], 10_000, axis=1))


class Structure(Protocol):
    def constants(self, formula: Expression) -> Constants: ...

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        """The formula with a name for each constant, and their values."""

    def predict(self, formula: Expression, data: Dataset) -> np.ndarray:
        return formula(data.X)


class Plain(Structure):
    """What a search writes."""

    def constants(self, formula: Expression) -> Constants:
        return FREE

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        """From left to right, and none takes a column's symbol."""
        taken, values = set(data.symbols), formula.constants
        names = islice((name for number in count(1) if (name := f"c{number}") not in taken), len(values))
        return Form.naming(formula, len(data.columns), list(names)), values


@dataclass(frozen=True)
class Given(Structure):
    """A form that the user wrote: a name may stand in several places and have bounds, and numbers stay as they are."""

    form: Form
    hints: Hints

    def constants(self, formula: Expression) -> Constants:
        return self._constants

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        values, (nodes, owners) = np.empty(len(self.form.names)), self.form.leaves
        values[owners] = formula.values[nodes]
        return self.form, values

    @cached_property
    def _constants(self) -> Constants:
        by_node, (nodes, owners) = np.full(len(self.form.expression), -1), self.form.leaves
        by_node[nodes] = owners
        free = self.form.at(self.hints.start).codes == op.CONSTANT
        return Constants(by_node[free], np.array([self.hints.low, self.hints.high]))
