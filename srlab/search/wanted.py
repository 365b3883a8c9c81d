"""One function of a template as a problem of its own: the values that it should take, given the rest of the formula."""

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from srlab.expr.expression import Expression
from srlab.expr.patterns import spliced, table_of
from srlab.expr.varying import Varying
from srlab.fitting.tied import Tied, less_a_spare
from srlab.problem.dataset import TARGET_DECADES
from srlab.problem.dimensions import dimensions_of
from srlab.problem.problem import Problem
from srlab.problem.template import Filling, Template
from srlab.problem.units import Unit, Units
from srlab.scoring.constraints import MaxSize
from srlab.scoring.likelihoods import likelihoods_for
from srlab.scoring.parts import ByParts, InParts
from srlab.scoring.scorer import Scorer
from srlab.scoring.search_prior import search_prior
from srlab.scoring.units import StrictUnits, WithUnits
from srlab.search.inner import secants, weighted, with_slope
from srlab.search.state import Search


class Wanted(NamedTuple):
    """The table's rows, once for each call of the function."""

    X: np.ndarray  # its arguments
    y: np.ndarray
    weights: np.ndarray
    slopes: np.ndarray  # of the prediction, along the function's value


def template_of(search: Search) -> Template:
    return cast(Template, search.problem.layout)


def wanted(search: Search, formula: Expression, function: int, invert: bool = False) -> Wanted | None:
    """To first order, which keeps the noise as it is. `invert` suits a poor formula: it solves each row outright."""
    template, problem = template_of(search), search.problem
    if (filling := template.filling(formula)) is None:
        return None
    target = problem.structure.aligned(formula, problem.data).y if isinstance(formula, Varying) else search.y
    skeleton, calls = template.skeleton, template.skeleton.calls_of(function)
    places = {variable: place for place, variable in enumerate(skeleton.form.expression.variables)}
    frame = spliced(skeleton.form.expression, {old: Expression.variable(new) for old, new in places.items()})
    meanings = template.meanings(filling)
    inputs = table_of((meanings.get(variable, Expression.variable(variable)) for variable in places), search.X)
    columns = [places[skeleton.first_call + call] for call in calls]
    misses, now = target - frame(inputs), inputs[:, columns].T.ravel()
    slopes = np.concatenate([with_slope(frame, inputs, column)[1] for column in columns])
    if invert and len(calls) == 1:
        slopes = secants(frame, inputs, columns[0], target)
    y, weights = now + np.tile(misses, len(calls)) / slopes, np.tile(search.weights, len(calls)) * slopes**2
    X, usable = template.table(filling, function, search.X), (np.abs(y) < 10.0**TARGET_DECADES) & (weights > 0)
    usable &= weights < np.inf
    if usable.mean() < 0.5 or not np.isfinite(X).all():
        return None
    y, weights = np.where(usable, y, np.median(y[usable])), np.where(usable, weights, 1e-6 * weights[usable].min())
    return Wanted(X, y, weights / weights.max(), np.where(usable, slopes, 0.0))


def inner_search(search: Search, function: int, table: Wanted) -> Search:
    """A plain search of that table, which draws on the same budget."""
    outer, layout = search.problem, template_of(search).inner
    data = replace(weighted(*table[:3]), units=_units(search, function))
    prior = ByParts(search_prior(data, outer.laws), layout)
    constraints = [replace(one, layout=layout) for one in outer.constraints if isinstance(one, InParts)]
    sizes = [one for one in outer.constraints if isinstance(one, MaxSize)]
    structure, likelihoods = Tied(layout, len(data.columns)), likelihoods_for(data, "constant", False)
    problem = Problem(data, structure, likelihoods, prior, (*constraints, *sizes), laws=outer.laws, layout=layout)
    if data.units:  # the function's own is not known, so they hold only within it
        strict = [StrictUnits(dimensions_of(data.units))] * any(
            isinstance(one, StrictUnits) for one in outer.constraints
        )
        problem = replace(problem, prior=WithUnits(prior, data.units), constraints=(*problem.constraints, *strict))
    return Search(Scorer(problem, likelihoods[0]), search.budget, search.rng)


def _units(search: Search, function: int) -> Units | None:
    """Of those arguments that are columns, and in one unit at every call."""
    if not (units := search.data.units):
        return None
    skeleton, known = template_of(search).skeleton, list[Unit | None]()
    for arguments in zip(*(skeleton.calls[call].arguments for call in skeleton.calls_of(function))):
        own = {units.columns[one.variables[0]] if len(one) == 1 else None for one in arguments}
        known.append(own.pop() if len(own) == 1 else None)
    return Units(tuple(known), None) if any(known) else None


def fitted(search: Search, filling: Filling, steps: int, tolerance: float) -> tuple[float, Expression]:
    """All its constants together."""
    search.budget.fitted += 1
    problem, formula = search.problem, written(search, filling)
    return problem.structure.descend(formula, problem.data, search.scorer.root_weights, steps, tolerance)


def pooled(search: Search, formula: Expression, steps: int, tolerance: float) -> tuple[float, Expression]:
    """With one set of constants, on the table that proposers see: its groups are aligned by the best formula."""
    search.budget.fitted += 1
    return search.problem.structure.base.descend(formula, search.data, search.scorer.root_weights, steps, tolerance)


def written(search: Search, filling: Filling) -> Expression:
    """With groups, spare constants go before any fit, which would let them drift apart by many decades."""
    template = template_of(search)
    formula = template.written(filling)
    while search.data.groups and (leaner := list(less_a_spare(template, formula, search.X))):
        fits = (pooled(search, template.canonical(one), 0, 1.0) for one in leaner)
        rss, best = min(
            fits, key=lambda fit: (round(math.log(fit[0] + search.scorer.exact_rss), 2), search.price(fit[1]))
        )
        if rss == math.inf or len(best.constants) >= len(formula.constants):
            break
        formula = best
    return formula
