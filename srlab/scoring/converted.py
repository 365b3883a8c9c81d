"""The prior of a table in Celsius or degrees: a law is about as probable in kelvin or radians."""

import math

import numpy as np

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
        plainer = (used.in_converted_terms(formula) for used in self.conversions.used_by(formula))
        costs = (self.others.form(one, n_columns) + CONVERSION for one in plainer if len(one) < len(formula))
        return min([self.others.form(formula, n_columns), *costs])

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.others.constants(formula, sensitivity, signal, frame)
