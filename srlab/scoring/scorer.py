"""The score, in nats: -log likelihood - log prior + the constants' Occam factor. Lower is better."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.constants import Fit, fit, fit_likelihood
from srlab.problem.dataset import RESOLUTION
from srlab.problem.noise import Noise
from srlab.problem.problem import Likelihood, Problem
from srlab.scoring.likelihoods import gaussian_cost

STEPS, TOLERANCE = 30, 1e-5
ROBUST_ROUNDS = 12


class Candidate(NamedTuple):
    score: float
    rss: float
    expression: Expression


def by_score(candidate: Candidate) -> float:
    return candidate.score


class Scorer:
    """Fits and scores formulas under one likelihood, as it looks about one good formula, the `guide`.

    There every likelihood is a weighted sum of squares, which is what makes a search fast.
    """

    def __init__(self, problem: Problem, likelihood: Likelihood, guide: Expression | None = None) -> None:
        self.problem, self.likelihood, self.guide = problem, likelihood, guide
        self.weights = problem.weights(likelihood, guide, capped=True)
        self.root_weights, self.exact_rss = np.sqrt(self.weights), problem.data.exact_rss(self.weights)

    def fit(self, formula: Expression, steps: int | None = STEPS, tolerance: float = TOLERANCE) -> Fit:
        return fit(self.problem.structure, formula, self.problem.data, self.root_weights, steps, tolerance)

    def candidate(self, formula: Expression, steps: int = STEPS) -> Candidate:
        """Its canonical form, fitted. One that is invalid or not allowed scores infinity."""
        formula = canonical(formula)
        if not self.problem.allows(formula):
            return Candidate(math.inf, math.inf, formula)
        fitted = self.fit(formula, steps)
        return Candidate(self.score(fitted), fitted.rss, fitted.expression)

    def score(self, fit: Fit, exactly: bool = False) -> float:
        """Under the weighted squares or, `exactly`, under the likelihood itself."""
        if not math.isfinite(fit.rss):
            return math.inf
        prior, frame, rows = self.problem.prior, self.problem.data.frame, len(fit.jacobian)
        noise = math.sqrt(max(fit.rss, self.exact_rss) / rows)
        signal = math.sqrt(self.exact_rss) / RESOLUTION / noise
        occam = prior.constants(fit.expression, np.divide(fit.jacobian.T, noise, order="C"), signal, frame)
        cost = self.problem.cost(self.likelihood, fit.expression) if exactly else gaussian_cost(noise, rows)
        total = cost + prior.form(fit.expression, len(frame.widths)) + occam
        return float(total) if total < math.inf else math.inf

    def deviance(self, formula: Expression) -> float:
        """Twice the cost, with a scale that is known taken at its word."""
        return 2 * self.problem.cost(self.likelihood, formula)

    def deviations(self, formula: Expression) -> np.ndarray:
        """Of each row of the table."""
        return (
            self.likelihood.information(self.problem.data, self.problem.data.resolved(self.problem.predict(formula)))
            ** -0.5
        )

    def noise(self, formula: Expression) -> Noise:
        """With its level made up for the constants that were fitted."""
        noise = self.likelihood.noise(self.problem.data, self.problem.predict(formula))
        return replace(noise, level=noise.level * math.sqrt(self._inflation(formula)))

    def covariance(self, formula: Expression) -> np.ndarray:
        """Of the constants, in the order of `structure.named`."""
        problem, data = self.problem, self.problem.data
        about = data.resolved(problem.predict(formula), share=0.02)
        root_weights = np.sqrt(self.likelihood.information(data, about))
        covariance = fit(problem.structure, formula, data, root_weights, None, 0.0).covariance(absolute=True)
        inflation = 1.0 if self.likelihood.noise(data, about).is_known else self._inflation(formula)
        return covariance * inflation if inflation > 0 else np.diag(np.full(len(covariance), np.inf))

    def remarks(self, formula: Expression) -> list[str]:
        """Warnings on what the likelihood took for noise."""
        return self.likelihood.remarks(self.problem.data, self.problem.predict(formula))

    def _inflation(self, formula: Expression) -> float:
        """Residuals are smaller than the noise, by what was fitted. NaN if no row is left."""
        rows, constants = len(self.problem.data.y), self.problem.structure.named(formula, self.problem.data)[1]
        return rows / (rows - len(constants)) if rows > len(constants) else math.nan


def likeliest(problem: Problem, witnesses: Iterable[Expression]) -> Scorer:
    """For the likelihood under which one of these formulas scores best, with that formula as its guide."""
    trials: list[tuple[float, int, Scorer]] = []
    for formula in witnesses:
        if (plainest := problem.likelihoods[0]).robust:
            formula = fit_likelihood(formula, problem, plainest, ROBUST_ROUNDS)
        for likelihood in problem.likelihoods:
            scorer = Scorer(problem, likelihood, formula)
            trials.append((scorer.score(scorer.fit(formula), exactly=True), len(trials), scorer))
    return min(trials)[-1]
