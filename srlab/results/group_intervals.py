"""The intervals of constants that differ by group.

Where no group borrows, the formula is an ordinary one with a flag for each group, and that is profiled. Elsewhere, and
where the groups are too many for it, the intervals are linear.
"""

import math
from dataclasses import replace
from functools import partial, reduce
from typing import cast

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression, as_columns
from srlab.expr.form import Form, Hints
from srlab.fitting.structures import Given, Plain
from srlab.results.equations import equation
from srlab.results.knowledge import ByGroup
from srlab.results.model import LEVEL, Equation
from srlab.results.profile import FEWEST_REFITS, MAX_WORK, Profile, Quantity
from srlab.scoring.scorer import Scorer


class GroupIntervals:
    def __init__(self, fitted: Equation, own: ByGroup, scorer: Scorer, deadline: float) -> None:
        self.fitted, self.own = fitted, own
        keys = np.arange(len(own.varies)) + len(own.varies) * np.outer(range(len(own.values)), own.varies)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        self.places = places.reshape(keys.shape)  # of each group's constants, among those of all
        self.profile, size = None, max(fitted.complexity, len(firsts))
        if own.spread is None and FEWEST_REFITS * len(firsts) ** 2 * size * len(scorer.weights) < 10 * MAX_WORK:
            self.profile = Profile(*self._with_flags(firsts, scorer), deadline, size)

    def applied(self) -> Equation:
        if (profile := self.profile) is None or profile.is_linear or profile.is_spent:
            return self.fitted
        ends = []
        for index in range(len(profile.low)):
            profile.spent = 0.0
            ends.append(profile.of_constant(index))
        profiled = np.array(ends)[self.places]
        return replace(self.fitted, profiled=profiled[0], by_group=self.own._replace(profiled=profiled))

    def of(self, quantity: Quantity, group: int = 0) -> tuple[float, float]:
        """The interval of any smooth function of one group's constants."""

        def among_all(values: np.ndarray) -> tuple[float, np.ndarray]:
            (value, slopes), gradient = quantity(values[self.places[group]]), np.zeros(len(values))
            gradient[self.places[group]] = slopes
            return value, gradient

        if self.profile:
            return self.profile.of(among_all)
        value, gradient = quantity(self.own.values[group])
        used = gradient != 0
        variance = gradient[used] @ self.own.covariance[group][np.ix_(used, used)] @ gradient[used]
        reach = self.fitted.reach(LEVEL) * math.sqrt(max(variance, 0.0))
        return (value - reach, value + reach) if reach < math.inf else (-math.inf, math.inf)

    def _with_flags(self, firsts: np.ndarray, scorer: Scorer) -> tuple[Equation, Scorer]:
        form, data, structure = self.fitted.form, scorer.problem.data, scorer.problem.structure
        flags = np.equal.outer(np.arange(len(self.places)), np.asarray(data.group_index))
        width, leaves = form.width + len(flags), list(map(Expression.variable, range(form.width)))
        for places, varies in zip(self.places.T + width, self.own.varies):
            pairs = (map(Expression.variable, pair) for pair in enumerate(places.tolist(), form.width))
            terms = [Expression.apply(op.MUL, *pair) for pair in pairs] if varies else [Expression.variable(places[0])]
            leaves.append(reduce(partial(Expression.apply, op.ADD), terms))
        whole = Form(form.expression.substitute(leaves), width, ("",) * len(firsts))
        values, constants = self.own.values.ravel()[firsts], firsts % len(form.names)
        bounds = cast(Plain, structure).ties(self.fitted.expression)[1][:, constants]
        data = replace(data, X=as_columns(np.hstack([data.X, flags.T])).T)
        problem = replace(scorer.problem, data=data, structure=Given(whole, Hints(values, *bounds)))
        return equation(whole.at(values), scorer := Scorer(problem, scorer.likelihood, whole.at(values))), scorer
