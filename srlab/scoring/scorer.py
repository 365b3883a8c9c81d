"""The score, in nats: -log likelihood - log prior + the constants' Occam factor. Lower is better."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit, reweighted
from srlab.problem.dataset import RESOLUTION
from srlab.problem.noise import Noise
from srlab.problem.problem import ROUGH, Likelihood, Problem
from srlab.scoring.likelihoods import gaussian_cost

STEPS, TOLERANCE = 30, 1e-5
ROBUST_ROUNDS = 12
REACH, MORE_GAINS = 5.0, 3  # a fit stays rough if so many more steps like the last would leave it so many nats behind
FAR = 30.0  # nats
LONG, LONG_ROUNDS = 450, 2  # nodes times constants, past which a formula is a model, with no last digits worth finding
USEFUL = 2.0  # nats that a likelihood must gain on the fit of a plainer one, to be worth a fit of its own


class Candidate(NamedTuple):
    score: float
    rss: float
    expression: Expression


def by_score(candidate: Candidate) -> float:
    return candidate.score


def is_long(formula: Expression, share: float = 1.0) -> bool:
    """Each fit of such a one takes as long as dozens of a law's, and its constants mean nothing by themselves."""
    return len(formula) * len(formula.constants) > share * LONG


class Scorer:
    """Fits and scores formulas under one likelihood.

    About one good formula, the `guide`, every likelihood is a weighted sum of squares. Fitting that is what makes a
    search fast. The score is the likelihood's own.
    """

    def __init__(self, problem: Problem, likelihood: Likelihood, guide: Expression | None = None) -> None:
        self.problem, self.likelihood, self.guide = problem, likelihood, guide
        self.is_squares = likelihood.is_squares and not problem.data.input_sigmas
        self._gap = 0.0  # from the score of the weighted squares to the true one, at the last formula that beat the bar

    @cached_property
    def weights(self) -> np.ndarray:
        return self.problem.weights(self.likelihood if self.is_squares else self._settled, self.guide, capped=True)

    @cached_property
    def root_weights(self) -> np.ndarray:
        return np.sqrt(self.weights)

    @cached_property
    def exact_rss(self) -> float:
        return self.problem.data.exact_rss(self.weights)

    def fit(self, formula: Expression, steps: int | None = STEPS, tolerance: float = TOLERANCE) -> Fit:
        return fit(self.problem.structure, formula, self.problem.data, self.root_weights, steps, tolerance)

    def fit_respelled(self, formula: Expression, steps: int = STEPS) -> Fit:
        """In the spelling that suits the structure best."""
        fitted = self.fit(formula, steps)
        for other in self.problem.structure.respelled(fitted.expression, self.problem.data):
            if fitted.rss < math.inf and self.problem.allows(other):
                fitted = min(fitted, self.fit(other, steps), key=self._by_squares)
        return fitted

    def candidate(self, formula: Expression, steps: int = STEPS, bar: float = math.nan) -> Candidate:
        """Its canonical form, fitted. One that is invalid or not allowed scores infinity.

        `bar` is the score to beat. Far behind it, the weighted squares stand for the likelihood. Near it, the fit takes
        a step under the likelihood's own weights.
        """
        formula = self.problem.layout.canonical(formula)
        if not self.problem.allows(formula):
            return Candidate(math.inf, math.inf, formula)
        fitted = self.fit_respelled(formula, steps)
        rough = self._by_squares(fitted)
        if self.is_squares or rough + self._gap > bar + FAR:
            return Candidate(rough + self._gap, fitted.rss, fitted.expression)
        found = Candidate(self.score(fitted), fitted.rss, fitted.expression)
        if found.score < bar + REACH and fitted.rss > self.exact_rss:
            closer = self.fit(reweighted(fitted.expression, self.problem, self._settled, TOLERANCE)[0], None)
            found = min(found, Candidate(self.score(closer), closer.rss, closer.expression), key=by_score)
        if found.score < bar:
            self._gap = found.score - rough
        return found

    def score(self, fit: Fit, exactly: bool = False) -> float:
        """The likelihood's slow parameters, such as Student's degrees of freedom, are the guide's unless `exactly`."""
        if (self.is_squares and not exactly) or not math.isfinite(fit.rss):
            return self._by_squares(fit)
        return score(self.problem, self.likelihood.lenient() if exactly else self._settled, fit.expression)

    def deviance(self, formula: Expression) -> float:
        """Twice the cost, with a scale that is known taken at its word."""
        return 2 * self.problem.cost(self.likelihood, formula)

    def deviations(self, formula: Expression) -> np.ndarray:
        """Of each row of the table."""
        return self.likelihood.deviations(*self.problem.seen(formula))

    def noise(self, formula: Expression) -> Noise:
        """With its level made up for the constants that were fitted."""
        data = self.problem.about(formula)
        noise = self.likelihood.noise(data, self.problem.structure.predict(formula, data))
        return replace(noise, level=noise.level * math.sqrt(self._inflation(formula)))

    def covariance(self, formula: Expression) -> np.ndarray:
        """Of the constants, in the order of `structure.named`."""
        data = self.problem.about(formula)
        prediction, derivatives = self.problem.structure.linearised(formula, data)
        likelihood = self.likelihood.settled(data, prediction := data.resolved(prediction, share=0.02))
        whitened = likelihood.whitened(data, prediction, derivatives)
        whitened = self.problem.structure.integrated(formula, data, whitened, True)[1]
        covariance = Fit(formula, 0.0, whitened.T).covariance(absolute=True)
        inflation = 1.0 if likelihood.noise(data, prediction).is_known else self._inflation(formula)
        inflation *= self.optimism(formula)
        return covariance * inflation if inflation > 0 else np.diag(np.full(len(covariance), np.inf))

    def optimism(self, formula: Expression) -> float:
        count = self.problem.structure.count(formula, self.problem.data)
        return self.likelihood.optimism(*self.problem.seen(formula), count)

    def remarks(self, formula: Expression) -> list[str]:
        """Warnings on what the likelihood took for noise."""
        return self.likelihood.remarks(*self.problem.seen(formula))

    def _by_squares(self, fit: Fit) -> float:
        if not math.isfinite(fit.rss):
            return math.inf
        rows = len(fit.jacobian)
        noise = math.sqrt(max(fit.rss, self.exact_rss) / rows)
        sensitivity, signal = np.divide(fit.jacobian.T, noise, order="C"), math.sqrt(self.exact_rss) / noise
        cost = gaussian_cost(noise, rows) + self._price + fit.surcharge
        return _total(self.problem, fit.expression, cost, sensitivity, signal)

    def _inflation(self, formula: Expression) -> float:
        """Residuals are smaller than the noise, by what was fitted. NaN if no row is left."""
        rows, count = len(self.problem.data.y), self.problem.structure.count(formula, self.problem.data)
        return rows / (rows - count) if rows > count else math.nan

    @cached_property
    def _settled(self) -> Likelihood:
        likelihood = self.likelihood.lenient()
        return likelihood if self.guide is None else likelihood.settled(*self.problem.seen(self.guide), ROUGH)

    @cached_property
    def _price(self) -> float:
        return self.likelihood.lenient().price(len(self.weights))


def score(problem: Problem, likelihood: Likelihood, formula: Expression) -> float:
    """Of the formula as it stands."""
    data = problem.about(formula)
    prediction, derivatives = problem.structure.linearised(formula, data)
    if not np.isfinite(prediction).all():
        return math.inf
    with np.errstate(all="ignore"):
        likelihood = likelihood.settled(data, prediction := data.resolved(prediction))
        if not (cost := likelihood.cost(data, prediction) + likelihood.price(len(prediction))) < math.inf:
            return math.inf
        whitened = likelihood.whitened(data, prediction, np.vstack([derivatives, data.rounding]))
        nats, sensitivity = problem.structure.integrated(formula, data, whitened[:-1], not likelihood.parameters)
        rounding = math.sqrt(whitened[-1] @ whitened[-1]) * math.exp(-min(nats / len(prediction), 100))
        return _total(problem, formula, cost + nats, sensitivity, rounding)


def _total(problem: Problem, formula: Expression, cost: float, sensitivity: np.ndarray, rounding: float) -> float:
    prior, frame = problem.prior, problem.data.frame
    occam = prior.constants(formula, np.ascontiguousarray(sensitivity), rounding / RESOLUTION, frame)
    total = cost + prior.form(formula, len(frame.widths)) + occam
    return float(total) if total < math.inf else math.inf


class Ranked(NamedTuple):
    score: float
    formula: Expression  # fitted under its likelihood
    scorer: Scorer  # for that likelihood, with the formula as its guide


def trials(
    problem: Problem, formula: Expression, likelihoods: Sequence[Likelihood], bar: float = math.inf
) -> Iterator[Ranked]:
    """The formula under each likelihood that may suit it. Fits that cannot come near the score `bar` stay rough."""
    done: dict[int, tuple[Expression, float]] = {}  # each likelihood's fit, and its cost
    # Values below the rounding of the largest count only under noise that shrinks with them, even in an exact fit.
    data = problem.data
    is_on_one_scale = np.abs(data.y[data.y != 0]).min(initial=math.inf) > data.rounding.max()
    for likelihood in likelihoods:
        start, cost = done.get(id(likelihood.plainer), (formula, math.inf))
        seen = problem.seen(start)
        settled = likelihood.lenient().settled(*seen, ROUGH) if np.isfinite(seen[1]).all() else likelihood.lenient()
        if cost < math.inf and not problem.cost(settled, start) < cost - USEFUL:
            continue
        best, fitted, settled = _fitted(problem, start, likelihood.lenient(), settled, bar)
        if best < math.inf or not done:
            bar, done[id(likelihood)] = min(bar, best), (fitted, problem.cost(settled, fitted))
            yield Ranked(best, fitted, Scorer(problem, likelihood, fitted))
            if is_on_one_scale and data.matches(problem.predict(fitted)).all():  # there is no noise to tell of
                return


def _fitted(
    problem: Problem, formula: Expression, likelihood: Likelihood, settled: Likelihood, bar: float
) -> tuple[float, Expression, Likelihood]:
    if likelihood.is_squares and not problem.data.input_sigmas:
        roots = np.sqrt(likelihood.first_weights(problem.data))
        steps = 2 * LONG_ROUNDS if is_long(formula) else STEPS
        formula = problem.structure.descend(formula, problem.data, roots / roots.max(), steps, TOLERANCE)[1]
        return score(problem, likelihood, formula), formula, settled
    for turn in range(LONG_ROUNDS if is_long(formula) else ROBUST_ROUNDS):
        if turn:
            settled = likelihood.settled(*problem.seen(formula), ROUGH)
        formula, gain = reweighted(formula, problem, settled, TOLERANCE)
        found = score(problem, settled, formula)
        if (found == math.inf and turn > 1) or not gain > ROUGH or found - MORE_GAINS * gain > bar + REACH:
            break
    return found, formula, settled
