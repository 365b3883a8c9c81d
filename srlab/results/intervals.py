"""The intervals of an answer's constants, and of what is derived from them."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from srlab.expr.expression import only_columns
from srlab.expr.form import Hints
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.structures import Given
from srlab.problem.conversions import Conversions
from srlab.problem.dataset import SCREENING_ROWS
from srlab.results.equations import equation
from srlab.results.model import Equation
from srlab.results.neighbours import with_factors
from srlab.results.profile import REWEIGHTINGS, Profile, Quantity
from srlab.scoring.scorer import Scorer, is_long

if TYPE_CHECKING:
    from srlab.results.group_intervals import GroupIntervals


class Intervals:
    """After a search they also hold for the form in which each factor of 1 that it dropped is free."""

    def __init__(self, fitted: Equation, scorer: Scorer, searched: bool, deadline: float = math.inf) -> None:
        if searched and is_long(fitted.expression):  # the linear intervals serve, as when no time is left
            deadline, searched = -math.inf, False
        own, data = Profile(fitted, scorer, deadline), scorer.problem.data
        self.fitted, self.count, self.profiles = fitted, len(fitted.values), [own]
        if not (searched and self.count) or own.is_huge or not scorer.problem.layout.read(fitted.expression).is_whole:
            return
        converting = Conversions.of(data.units).nodes(fitted.form.expression)
        X = only_columns(data.X, fitted.expression.variables, data.random_rows(SCREENING_ROWS))
        form = with_factors(fitted.form, fitted.values, X, converting)
        if more := len(form.names) - self.count:
            pairs = (fitted.values, 1.0), (own.low, -np.inf), (own.high, np.inf)
            hints = Hints(*(np.r_[old, [new] * more] for old, new in pairs))
            problem, start = replace(scorer.problem, structure=Given(form, hints)), form.at(hints.start)
            wider = Scorer(problem, own.scorer.likelihood, start)
            start = min(wider.fit(start).expression, start, key=wider.deviance)  # least squares may be impossible
            formula = fit_likelihood(start, problem, wider.likelihood, REWEIGHTINGS)
            self.profiles.append(Profile(equation(formula, wider), wider, deadline))

    def applied(self) -> Equation:
        return replace(self.fitted, profiled=self.of_constants())

    def of_constants(self) -> np.ndarray | None:
        """(constants, 2), or None where the linear intervals serve. An open side is infinite, or ends at a bound."""
        if not self.profiles[1:] and (self.profiles[0].is_linear or self.profiles[0].is_spent):
            return None
        bounds = enumerate(zip(self.profiles[0].low, self.profiles[0].high))
        return np.array([_hull([each.of_constant(index) for each in self.profiles], ends) for index, ends in bounds])

    def of(self, quantity: Quantity, group: int = 0) -> tuple[float, float]:
        """The interval of any smooth function of the constants."""

        def among_more(values: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = quantity(values[: self.count])
            return value, np.pad(gradient, (0, len(values) - self.count))

        return _hull([profile.of(among_more) for profile in self.profiles], (-math.inf, math.inf))


def intervals_of(fitted: Equation, scorer: Scorer, searched: bool, deadline: float) -> "Intervals | GroupIntervals":
    if (structure := scorer.problem.structure).base is not structure:  # a profile fits plain forms
        scorer = Scorer(replace(scorer.problem, structure=structure.base), scorer.likelihood, scorer.guide)
    if fitted.by_group is None:
        return Intervals(fitted, scorer, searched, deadline)
    from srlab.results.group_intervals import GroupIntervals

    return GroupIntervals(fitted, fitted.by_group, scorer, deadline)


def _hull(intervals: list[tuple[float, float]], limits: tuple[float, float]) -> tuple[float, float]:
    """The wider form is left out if it opens a side that the answer closes: its factors can stand in for the rest."""
    own, wider = intervals[0], intervals[-1]
    if any(end != limit == far for end, far, limit in zip(own, wider, limits)) or np.isnan(wider).any():
        return own
    lows, highs = zip(own, wider)
    return min(lows), max(highs)
