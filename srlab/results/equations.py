"""From a fitted formula to an `Equation`: its errors, its name, and the digits that it needs."""

from dataclasses import replace

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.results.diagnostics import Sample
from srlab.results.model import Equation
from srlab.scoring.scorer import Scorer

CHECKED = 8  # rows, whose groups must all have enough digits


def equation(formula: Expression, scorer: Scorer, fitted_on: Scorer | None = None) -> Equation:
    """The formula as it stands, with its errors. `fitted_on` has only some of the rows, if the fit had no more."""
    scorer, fitted_on = settled(scorer, formula), fitted_on and settled(fitted_on, formula)
    data, prediction, noise = scorer.problem.data, scorer.problem.predict(formula), scorer.noise(formula)
    form, values = scorer.problem.structure.named(formula, data)
    dof = round(len(data.y) - scorer.problem.structure.count(formula, data))
    is_chi2 = noise.is_known and dof > 0
    r2 = data.r_squared(prediction)
    rss = noise.level**2 * dof if is_chi2 else float(scorer.weights @ (prediction - data.y) ** 2)
    if isinstance(formula, Varying):
        from srlab.results.by_group import by_group

        own = by_group(formula, scorer)
        return Equation(form, own.values[0], own.covariance[0], r2, rss, dof, noise, by_group=own)
    found = Equation(form, values, (fitted_on or scorer).covariance(formula), r2, rss, dof, noise)
    if not scorer.problem.requirements:
        return found
    from srlab.results.pinned import pinned

    return pinned(found, scorer.problem)


def settled(scorer: Scorer, formula: Expression) -> Scorer:
    """For speed: with the noise's slow parameters, such as Student's degrees of freedom, held where this puts them."""
    if scorer.is_squares:
        return scorer
    return Scorer(scorer.problem, scorer.likelihood.settled(*scorer.problem.seen(formula)), formula)


def with_digits(equation: Equation, sample: Sample) -> Equation:
    """The fewest, from four, that keep the formula within 1% of its error, and each constant within 10%."""
    if equation.by_group and sample.groups is not None:
        some = dict.fromkeys(sample.groups[:CHECKED].tolist())
        return replace(equation, digits=max(with_digits(equation.in_group(g), sample.in_group(g)).digits for g in some))
    exact = equation.expression(sample.X)
    tolerance = max(0.01 * np.abs(exact - sample.y).mean(), 1e-9 * np.abs(sample.y).mean())
    slack = np.maximum(0.1 * equation.stderr, 1e-9 * np.abs(equation.values))
    for digits in range(4, 17):
        rounded = equation.rounded(digits)
        change = np.abs(equation.form.at(rounded)(sample.X) - exact).mean()
        if change <= tolerance and (np.abs(rounded - equation.values) <= slack).all():
            return replace(equation, digits=digits)
    return replace(equation, digits=17)
