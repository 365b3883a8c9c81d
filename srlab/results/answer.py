"""What every method returns: the model that is saved, and what else there is to read and draw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import as_it_stands
from srlab.fitting.snapping import Unsnapped
from srlab.results.diagnostics import Sample, doubts, is_tied, relevance
from srlab.results.model import Equation, Model
from srlab.scoring.scorer import Scorer

SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Answer:
    model: Model
    sample: Sample
    relevance: np.ndarray  # of each column, to the chosen formula
    notes: tuple[str, ...]  # on how the table and the question were read
    unsnapped: tuple[Unsnapped, ...] = ()
    evaluations: int = 0
    details: dict[str, Any] = field(default_factory=dict)  # plain values that are particular to the method

    def warning(self, *warnings: str) -> "Answer":
        """With these before its own."""
        return replace(
            self, model=replace(self.model, warnings=tuple(dict.fromkeys([*warnings, *self.model.warnings])))
        )


def equation(formula: Expression, scorer: Scorer, fitted_on: Scorer | None = None) -> Equation:
    """The formula as it stands, with its errors. `fitted_on` has only some of the rows, if the fit had no more."""
    problem, likelihood, weights = scorer.problem, scorer.likelihood, scorer.weights
    data, prediction, part = problem.data, problem.predict(formula), (fitted_on or scorer).problem
    form, values = problem.structure.named(formula, data)
    noise, dof = likelihood.noise(data, prediction), len(data.y) - len(values)
    inflation = len(data.y) / dof if dof > 0 else math.nan  # residuals are smaller than the noise, by what was fitted

    about = part.data.resolved(part.predict(formula), share=0.02)
    root_weights = np.sqrt(likelihood.information(part.data, about))
    fit = as_it_stands(formula, part.data.X, part.data.y, root_weights, problem.structure.constants(formula))
    covariance = fit.covariance(absolute=True)
    if noise.kind != "given":
        covariance = covariance * inflation if dof > 0 else np.diag(np.full(len(values), np.inf))
    if data.sigma is not None:  # back to 1 / sigma**2, or less for an outlier
        weights = weights / (weights * data.sigma**2).max()
    r2, rss = data.r_squared(prediction), float(weights @ (prediction - data.y) ** 2)
    return Equation(form, values, covariance, r2, rss, dof, replace(noise, level=noise.level * math.sqrt(inflation)))


def answer(front: Sequence[Equation], chosen: Equation, scorer: Scorer, method: str, **extras: Any) -> Answer:
    data = scorer.problem.data
    part = data.on_rows(data.random_rows(SAMPLE_ROWS))
    sample, front = Sample(part.X, part.y, part.sigma), sorted(front, key=lambda member: member.complexity)
    shown = (
        replace(one, digits=_digits(one, sample), tied=one is not chosen and is_tied(one, chosen)) for one in front
    )
    model = Model(
        data.target, data.columns, tuple(shown), [one is chosen for one in front].index(True), len(data.y), method
    )
    model = replace(model, warnings=tuple(doubts(model, sample, scorer.likelihood.robust)))
    return Answer(model, sample, relevance(model.best, sample.X), scorer.problem.notes, **extras)


def _digits(equation: Equation, sample: Sample) -> int:
    """The fewest digits, from four, that keep the formula within 1% of its error, and each constant within 10%."""
    exact = equation.expression(sample.X)
    tolerance = max(0.01 * np.abs(exact - sample.y).mean(), 1e-9 * np.abs(sample.y).mean())
    slack = np.maximum(0.1 * equation.stderr, 1e-9 * np.abs(equation.values))
    for digits in range(4, 17):
        rounded = equation.rounded(digits)
        change = np.abs(equation.form.at(rounded)(sample.X) - exact).mean()
        if change <= tolerance and (np.abs(rounded - equation.values) <= slack).all():
            return digits
    return 17
