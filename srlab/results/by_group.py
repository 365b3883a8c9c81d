"""The constants of each group, with their errors."""

import math
from typing import cast

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.operators import CONSTANT
from srlab.expr.varying import Varying
from srlab.fitting import hierarchy
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.grouped import Grouped, present
from srlab.results.knowledge import ByGroup
from srlab.results.model import Equation
from srlab.scoring.scorer import Scorer

SLIGHT = 0.1  # the share of a constant that a group may borrow, and still do as well by itself
ROUNDS = 50


class _Linear:
    """The linear mixed model about a fitted formula, in units of the noise."""

    def __init__(self, formula: Expression, scorer: Scorer) -> None:
        structure, data = cast(Grouped, scorer.problem.structure), scorer.problem.about(formula)
        members, places = present(data)
        self.table, self.spreads = structure.by_constant(formula, members)
        _, self.scales, self.offsets = hierarchy.centred(self.table)
        prediction, derivatives = structure.linearised(formula, data)
        likelihood = scorer.likelihood.settled(data, prediction := data.resolved(prediction, share=0.02))
        spare = len(places) - structure.count(formula, data)
        self.inflation = 1.0 if likelihood.noise(data, prediction).is_known else len(places) / max(spare, 1e-300)
        system = np.vstack([likelihood.whitened(data, prediction, derivatives), np.zeros(len(places))])
        self.grams, self.varies = hierarchy.gathered(system, places, self.scales), self.spreads > 0
        self.pulls = min(self.inflation, len(places)) / self.spreads**2

    def own_variances(self, pulls: np.ndarray) -> np.ndarray:
        """Of the constants that differ, were the others known: (groups, those). 0 where nothing determines one."""
        return -np.einsum("gjj->gj", hierarchy.eliminated(self.grams, pulls, self.offsets)[0])[:, :-1][:, self.varies]

    def shared_variances(self, pulls: np.ndarray) -> np.ndarray:
        """0 where nothing determines one, as when its column only tells the groups apart."""
        return -hierarchy.solve_steps(self.grams, pulls, self.offsets)[2].diagonal()[:-1][~self.varies]

    def covariances(self) -> np.ndarray:
        """A group's constants follow the typical ones, and have a doubt of their own on top."""
        _, swept, typical, *_ = hierarchy.solve_steps(self.grams, self.pulls, self.offsets)
        own, typical, varies = -swept[:, :-1, :-1], -typical[:-1, :-1], self.varies
        follows = np.where(varies[:, None], own * np.where(varies, self.pulls, 1.0), np.eye(len(varies)))
        relative = own * np.outer(varies, varies) + follows @ typical @ follows.transpose(0, 2, 1)
        covariances = relative * self.scales[:, None] * self.scales[:, :, None] * self.inflation
        lost = (typical.diagonal() == 0) & (self.pulls > 0)
        groups, constants = np.nonzero((np.abs(follows[:, :, lost]) > 1e-6).any(axis=2) | (self.inflation > 1e299))
        covariances[groups, constants, constants] = np.inf
        return covariances


@np.errstate(all="ignore")
def unpooled(formula: Expression, scorer: Scorer) -> Expression:
    """Fitted again with no borrowing, unless some group needs that.

    If the user said which constants differ, a group needs it only if its rows cannot determine them.
    """
    if not isinstance(formula, Varying) or math.inf in formula.spreads:
        return formula
    linear, problem = _Linear(formula, scorer), scorer.problem
    alone = linear.own_variances(none := np.where(linear.varies, 0.0, np.inf))
    shared, helped = linear.shared_variances(none), linear.shared_variances(linear.pulls)
    curvatures = np.einsum("gjj->gj", linear.grams)[:, :-1][:, linear.varies]
    is_slight = (alone * linear.pulls[linear.varies] < SLIGHT).all() and (helped >= (1 - SLIGHT) * shared).all()
    spare = len(problem.data.y) - alone.size - np.count_nonzero(~linear.varies)
    is_determined = spare > 0 and ((alone > 0) & (alone * curvatures < 1e11)).all() and shared[helped > 0].all()
    if not is_determined or (cast(Grouped, problem.structure).decides and not is_slight):
        return formula
    start = Varying(formula, formula.members, formula.table, np.where(formula.spreads > 0, np.inf, 0.0))
    fitted = scorer.fit(start, 200, 1e-15).expression if scorer.is_squares else start
    return fit_likelihood(fitted, problem, scorer.likelihood, ROUNDS)


@np.errstate(all="ignore")
def by_group(formula: Varying, scorer: Scorer) -> ByGroup:
    linear = _Linear(formula, scorer)
    spread = None if math.inf in linear.spreads else linear.spreads
    return ByGroup(linear.table, linear.varies, linear.covariances(), spread=spread)


def as_fitted(equation: Equation) -> Expression:
    """The formula as the scorer knows it."""
    if (own := equation.by_group) is None:
        return equation.expression
    (nodes, owners), free = equation.form.leaves, equation.expression.codes == CONSTANT
    table, spreads = np.tile(equation.expression.values, (len(own.values), 1)), np.zeros(len(free))
    table[:, nodes] = own.values[:, owners]
    spreads[nodes] = (np.where(own.varies, np.inf, 0.0) if own.spread is None else own.spread)[owners]
    return Varying(equation.expression, np.arange(len(table)), table.compress(free, axis=1), spreads[free])
