"""Fitting one form that the user gives, with no need of starting values."""

import math
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.varying import Varying
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.group_starts import GroupStarts
from srlab.fitting.grouped import Grouped, present
from srlab.fitting.hierarchy import spread_cost
from srlab.fitting.origins import Shift, rescaled
from srlab.fitting.starts import SAME_COST, ManyStarts
from srlab.fitting.structures import Given
from srlab.problem.problem import Problem
from srlab.results.answer import LARGE_TABLE, REWEIGHTINGS
from srlab.results.by_group import unpooled
from srlab.scoring.scorer import Scorer

CONVERGED = 1e-10  # nats
RESTARTS = 4  # rounds of them, for the groups that fit badly


@dataclass(frozen=True)
class Fitted:
    problem: Problem  # of one form and one likelihood
    formula: Expression
    is_settled: bool
    remarks: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()  # the constants that do not mean what they do in the user's form
    free: "Fitted | None" = None  # the fit that breaks a requirement, if this one is held at its boundary

    @property
    def given(self) -> Given:
        return cast(Given, self.problem.structure.base)

    @property
    def count(self) -> int:
        """Of its parameters. A constant that groups borrow is a typical value and a spread."""
        structure, count = self.problem.structure, len(self.given.form.names)
        if not (isinstance(structure, Grouped) and isinstance(self.formula, Varying)):
            return count
        spreads = self.formula.spreads[structure.leaves(self.formula)]
        return count + int(np.sum(spreads > 0)) * (len(self.formula.members) - 1 if math.inf in spreads else 1)

    @cached_property
    def cost(self) -> float:
        return self.problem.cost(self.problem.likelihoods[0], self.formula)

    @property
    def fitness(self) -> float:
        """-log likelihood: the cost without the price of the spreads, which AICc counts in its own way."""
        if not isinstance(self.formula, Varying) or math.inf in self.formula.spreads:
            return self.cost
        return self.cost - (self.count - len(self.given.form.names)) * spread_cost(len(self.formula.members))


def fit_form(problem: Problem, seed: int, deadline: float) -> Fitted:
    return (_fit_groups if problem.data.groups else _fit_one)(problem, seed, deadline)


def _fit_one(problem: Problem, seed: int, deadline: float) -> Fitted:
    return _in_scale(_fit_in_best_frame(problem, seed, deadline))


def _fit_groups(problem: Problem, seed: int, deadline: float) -> Fitted:
    """From one curve through all rows, or from that of the largest group: unlike groups may blur each other."""
    structure, data, likelihood = cast(Grouped, problem.structure), problem.data, problem.likelihoods[0]
    given, (_, places) = cast(Given, structure.base), present(data)
    parts = [together := replace(problem, structure=given)]
    if not (structure.decides or given.form.bracketed) or not (places.any() and given.form.names):
        return _fit_one(together, seed, deadline)
    if len(largest := np.flatnonzero(places == np.bincount(places).argmax())) > len(given.form.names):
        parts.insert(0, together.on_rows(largest))
    fits, roots = list[Fitted](), np.sqrt(problem.weights(likelihood))
    for left, part in zip(range(len(parts), 0, -1), parts):
        with suppress(InputError) if fits or part is not together else nullcontext():
            start = _fit_one(part, seed, share_of_time(deadline, 2 * left))
            own = problem.with_structure(start.given)
            starts = GroupStarts(cast(Grouped, own.structure), data, roots, np.random.default_rng(seed))
            formula = starts.fit(start.formula, RESTARTS, share_of_time(deadline, left))
            fits.append(replace(start, problem=own, formula=fit_likelihood(formula, own, likelihood, REWEIGHTINGS)))
    best = min(fits, key=lambda one: one.cost)
    if structure.decides:
        return best
    return replace(best, formula=unpooled(best.formula, Scorer(best.problem, likelihood, best.formula)))


def _fit_in_best_frame(problem: Problem, seed: int, deadline: float) -> Fitted:
    """In the user's own, unless doubles cannot hold the best constants there."""
    data, likelihood = problem.data, problem.likelihoods[0]
    if not (shift := Shift.of(cast(Given, problem.structure), data)):
        return _fit(problem, seed, deadline)
    try:
        shifted = _fit(replace(problem, structure=shift.shifted), seed, share_of_time(deadline, 2))
    except InputError:
        return _fit(problem, seed, deadline)
    values = shift.shifted.named(shifted.formula, data)[1]
    if (drift := shift.drift(values, data)) is None:
        return _fit(problem, seed, deadline)
    part = problem.on_rows(data.screening_rows())
    weights = replace(part, structure=shift.shifted).weights(likelihood, shifted.formula, capped=True)
    literal = replace(shifted, problem=problem, formula=shift.unshifted(values, drift, part.data, weights))
    misses, errors = (problem.predict(literal.formula) - data.y, shifted.problem.predict(shifted.formula) - data.y)
    is_same = literal.cost < shifted.cost + SAME_COST or np.allclose(misses, errors, 0, 1e-9 * np.ptp(data.y))
    if is_same and shift.holds(literal.formula, drift, part.data, weights):
        return literal
    origins = " and ".join(f"{data.symbols[column]} from {origin:.15g}" for column, origin in shift.origins.items())
    changed = tuple(compress(shift.given.form.names, drift))
    cause = "from zero, the numbers get too extreme to compute with"
    remark = f"counted {origins}, which changes only {', '.join(changed)}: {cause}"
    return replace(shifted, remarks=(remark, *shifted.remarks), changed=changed)


def _in_scale(fitted: Fitted) -> Fitted:
    form, values = fitted.given.named(fitted.formula, fitted.problem.data)
    given, units = rescaled(fitted.given, values)
    if not (scaled := [f"{name} in units of {unit:g}" for name, unit in zip(form.names, units) if unit != 1]):
        return fitted
    remarks = (f"gave {' and '.join(scaled)}, or the numbers get too extreme to compute with", *fitted.remarks)
    problem, changed = replace(fitted.problem, structure=given), (*fitted.changed, *compress(form.names, units != 1))
    return Fitted(problem, given.form.at(values / units), fitted.is_settled, remarks, changed)


def _fit(problem: Problem, seed: int, deadline: float) -> Fitted:
    starts = ManyStarts(problem, np.random.default_rng(seed), deadline)
    formula, likelihood, cost = starts.fit(), problem.likelihoods[0], math.inf
    # A few steps at a time: left to itself it gives up where its steps only creep, which suits a search.
    for _ in range(3 if len(problem.data.y) > LARGE_TABLE else 2 * REWEIGHTINGS):
        formula = fit_likelihood(formula, problem, likelihood, 2)
        if not cost - (cost := problem.cost(likelihood, formula)) > CONVERGED or time.monotonic() > deadline:
            break
    swaps = f"swapping {', or '.join(starts.swaps)} fits as well, so the data do not say which term is which"
    return Fitted(problem, formula, starts.settled, (swaps,) if starts.swaps else ())


def share_of_time(deadline: float, parts: int) -> float:
    return (now := time.monotonic()) + (deadline - now) / parts
