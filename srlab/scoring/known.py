"""The prior of a search that knows the catalogue: a mixture of the known laws and of any other prior."""

import math

import numpy as np

from srlab.expr.expression import Expression
from srlab.laws import Catalogue
from srlab.laws.spellings import Spellings
from srlab.problem.dataset import Frame
from srlab.problem.problem import Prior

KNOWN_SHARES = {1: 0.5, 2: 0.25}  # of the formulas in so many columns, those that are known laws
USUAL_COLUMNS = 5  # a formula is as likely to have any number of columns, from none to so many


def with_laws(prior: Prior, catalogue: Catalogue, frame: Frame) -> Prior:
    return WithLaws(prior, catalogue, frame)


class WithLaws(Prior):
    """A law's share goes by its fame, to the one spelling that its proposer writes, and only with the law's signs."""

    def __init__(self, others: Prior, catalogue: Catalogue, frame: Frame) -> None:
        self.others, self.spellings = others, Spellings(catalogue, frame.from_origin)
        self.distant = frame.origins.keys()  # each of these enters a law in two ways
        self.total_fame = {n: sum(law.fame for law in catalogue.with_inputs(n)) for n in KNOWN_SHARES}

    def form(self, formula: Expression, n_columns: int) -> float:
        cost, inputs = self.others.form(formula, n_columns), len(columns := formula.variables)
        if not self.total_fame.get(inputs):
            return cost
        cost -= math.log1p(-KNOWN_SHARES[inputs])
        if not (fame := sum(spelling.law.fame for spelling in self.spellings.of(formula, columns))):
            return cost
        ways = math.perm(max(n_columns, inputs), inputs) * 2 ** len(self.distant & columns)
        share = KNOWN_SHARES[inputs] / (1 + min(n_columns, USUAL_COLUMNS))
        return -math.log(math.exp(-cost) + share * fame / self.total_fame[inputs] / ways)

    def constants(self, formula: Expression, sensitivity: np.ndarray, signal: float, frame: Frame) -> float:
        return self.others.constants(formula, sensitivity, signal, frame)
