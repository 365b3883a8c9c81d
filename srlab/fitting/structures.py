"""The structures in which a formula is its own prediction, and which the compiled fitter therefore serves."""

from itertools import count, islice

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints
from srlab.expr.operators import CONSTANT
from srlab.fitting.least_squares import FREE, levenberg_marquardt
from srlab.problem.dataset import Dataset, Rows
from srlab.problem.problem import Structure


class Plain(Structure):
    """What a search writes: each free leaf is a constant of its own."""

    owners, bounds = FREE

    def ties(self, formula: Expression) -> tuple[np.ndarray, np.ndarray]:
        """The fitter's `owners` and `bounds`."""
        return self.owners, self.bounds

    def linearised(self, formula: Expression, data: Rows) -> tuple[np.ndarray, np.ndarray]:
        return formula.with_slopes(data.X, np.flatnonzero(formula.codes == CONSTANT))

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        formula.check_columns(data.X.T)
        fitted, table = Expression(formula.codes, formula.values), (data.X.T, data.y, root_weights)
        rss = levenberg_marquardt(fitted.codes, fitted.values[None], *self.ties(formula), *table, steps, tolerance)
        return rss, fitted

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        """From left to right, and none takes a column's symbol."""
        taken, values = set(data.symbols), formula.constants
        names = islice((name for number in count(1) if (name := f"c{number}") not in taken), len(values))
        return Form.naming(formula, len(data.columns), list(names)), values


class Given(Plain):
    """A form that the user wrote: a name may stand in several places and have bounds, and numbers stay as they are."""

    def __init__(self, form: Form, hints: Hints) -> None:
        self.form, self.start, self.bounds = form, hints.start, np.array([hints.low, hints.high])
        by_node, (nodes, owners) = np.full(len(form.expression), -1), form.leaves
        by_node[nodes] = owners
        self.owners, self._nodes = by_node[form.at(self.start).codes == CONSTANT], nodes[np.unique(owners, True)[1]]

    def linearised(self, formula: Expression, data: Rows) -> tuple[np.ndarray, np.ndarray]:
        prediction, jacobian = self.form.with_slopes(data.X, formula.values[self._nodes])
        return prediction, jacobian.T

    def named(self, formula: Expression, data: Dataset) -> tuple[Form, np.ndarray]:
        return self.form, formula.values[self._nodes]
