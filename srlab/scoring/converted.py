"""The prior of a table in Celsius or degrees: a law is about as probable in kelvin or radians."""

import math

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.problem.conversions import Conversions
from srlab.problem.dataset import Dataset, Frame
from srlab.problem.problem import Prior

CONVERSION = math.log(2)  # nats, which keep it out of a formula that does as well without


def with_conversions(prior: Prior, data: Dataset) -> Prior:
    return WithConversions(prior, conversions) if (conversions := Conversions.of(data.units)) else prior


class WithConversions(Prior):
    def __init__(self, others: Prior, conversions: Conversions) -> None:
        self.others, self.conversions = others, conversions

    def form(self, formula: Expression, n_columns: int) -> float:
        cost = self.others.form(formula, n_columns)
        for used in self.conversions.used_by(formula):
            if (converted := self.others.form(used.in_converted_terms(formula), n_columns) + CONVERSION) < cost:
                cost = converted if self._needs_them(formula) else cost
        return cost

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.others.constants(formula, sensitivity, signal, frame)

    def _needs_them(self, formula: Expression) -> bool:
        """`a*(T + 273.15) + b` does not: it is `a*T + b` in other words, and that has all of its probability."""
        plain = canonical(formula, expand=True)
        return len(plain.constants) > len(formula.constants) or bool(self.conversions.used_by(plain))
