"""No search: the forms that the user gives are fitted, and the best of them is the answer."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import cast

import numpy as np
from threadpoolctl import threadpool_limits

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.expr.text import to_text
from srlab.expr.varying import Varying
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.group_starts import GroupStarts
from srlab.fitting.grouped import Grouped, present
from srlab.fitting.hierarchy import spread_cost
from srlab.fitting.laws import GivenLaw
from srlab.fitting.origins import Shift, rescaled
from srlab.fitting.starts import SAME_COST, ManyStarts
from srlab.fitting.structures import Given
from srlab.methods import Effort
from srlab.methods.searching import SECONDS_PER_ROW, warm_up
from srlab.problem.problem import Likelihood, Problem
from srlab.results.answer import LARGE_TABLE, REWEIGHTINGS, Answer, answer
from srlab.results.by_group import unpooled
from srlab.results.derived import check_unchanged
from srlab.results.equations import equation
from srlab.results.model import Equation
from srlab.results.naming import recognise
from srlab.results.required import held_given, held_instead
from srlab.results.rivals import Rival, aicc, akaike_weights
from srlab.results.verdicts import with_verdicts
from srlab.scoring.choice import rank
from srlab.scoring.scorer import Ranked, Scorer

CONVERGED = 1e-10  # nats
RESTARTS = 4  # rounds of them, for the groups that fit badly


@dataclass(frozen=True)
class _Fitted:
    problem: Problem  # of one form and one likelihood
    formula: Expression
    is_settled: bool
    remarks: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()  # the constants that do not mean what they do in the user's form
    free: "_Fitted | None" = None  # the fit that breaks a requirement, if this one is held at its boundary

    @property
    def given(self) -> Given:
        structure = self.problem.structure
        return cast(Given, structure.base if isinstance(structure, Grouped) else structure)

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


def solve(problem: Problem, effort: Effort) -> Answer:
    if effort.method != "auto" or effort.checkpoint is not None:
        name = "checkpoint" if effort.method == "auto" else "method"
        raise InputError(f"a given formula is fitted with no search, so it takes no {name}")
    warm_up()
    forms, plainest = cast(Sequence[Given], problem.rivals or (problem.structure,)), problem.likelihoods[0]
    start, limit = time.monotonic(), effort.time_limit or math.inf
    seconds = max(limit - SECONDS_PER_ROW * len(problem.data.y), 0.4 * limit)
    with threadpool_limits(1, "blas"):
        halfway, deadline = start + seconds / min(2, len(problem.likelihoods)), start + seconds
        fits, failures = _fit_all(problem, forms, plainest, effort.seed, halfway)
        if problem.likelihoods[1:] and (likelihood := _likeliest(problem, fits, deadline)) is not plainest:
            fits, failures = _fit_all(problem, forms, likelihood, effort.seed, deadline)
        return _compare(problem, forms, fits).warning(*failures)


def _fit_all(
    problem: Problem, forms: Sequence[Given], likelihood: Likelihood, seed: int, deadline: float
) -> tuple[dict[int, _Fitted], list[str]]:
    """By place among the forms, and why the rest failed. Each has an equal share of the time that is left."""
    fits, failures = {}, []
    for place, given in enumerate(forms):
        own = replace(problem, likelihoods=(likelihood,)).with_structure(given)
        until = _share(deadline, len(forms) - place)
        try:
            fits[place] = _held(_fit_groups(own, seed, until) if problem.data.groups else _fit_one(own, seed, until))
        except InputError as error:
            if len(forms) == 1:
                raise
            failures.append(f"could not fit {_text(given, problem)}: {error}")
    if not fits:
        raise InputError("; ".join(failures))
    return fits, failures


def _held(free: _Fitted) -> _Fitted:
    formula = held_given(free.problem, free.formula)
    return free if formula is free.formula else replace(free, formula=formula, free=free)


def _likeliest(problem: Problem, fits: dict[int, _Fitted], deadline: float) -> Likelihood:
    """The one under which any of the forms does best. All are then held to it, or their costs would not compare."""
    part = problem.on_rows(problem.data.screening_rows())
    best = (rank(part.with_structure(one.given), [one.formula], deadline)[0] for one in fits.values())
    return min(best, key=lambda ranked: ranked.score).scorer.likelihood


def _fit_one(problem: Problem, seed: int, deadline: float) -> _Fitted:
    return _in_scale(_fit_in_best_frame(problem, seed, deadline))


def _fit_groups(problem: Problem, seed: int, deadline: float) -> _Fitted:
    """From one curve through all rows, or from that of the largest group: unlike groups may blur each other."""
    structure, data, likelihood = cast(Grouped, problem.structure), problem.data, problem.likelihoods[0]
    given, (_, places) = cast(Given, structure.base), present(data)
    parts = [together := replace(problem, structure=given)]
    if not (structure.decides or given.form.bracketed) or not (places.any() and given.form.names):
        return _fit_one(together, seed, deadline)
    if len(largest := np.flatnonzero(places == np.bincount(places).argmax())) > len(given.form.names):
        parts.insert(0, together.on_rows(largest))
    fits, roots = list[_Fitted](), np.sqrt(problem.weights(likelihood))
    for left, part in zip(range(len(parts), 0, -1), parts):
        with suppress(InputError) if fits or part is not together else nullcontext():
            start = _fit_one(part, seed, _share(deadline, 2 * left))
            own = problem.with_structure(start.given)
            starts = GroupStarts(cast(Grouped, own.structure), data, roots, np.random.default_rng(seed))
            formula = starts.fit(start.formula, RESTARTS, _share(deadline, left))
            fits.append(replace(start, problem=own, formula=fit_likelihood(formula, own, likelihood, REWEIGHTINGS)))
    best = min(fits, key=lambda one: one.cost)
    if structure.decides:
        return best
    return replace(best, formula=unpooled(best.formula, Scorer(best.problem, likelihood, best.formula)))


def _fit_in_best_frame(problem: Problem, seed: int, deadline: float) -> _Fitted:
    """In the user's own, unless doubles cannot hold the best constants there."""
    data, likelihood = problem.data, problem.likelihoods[0]
    if not (shift := Shift.of(cast(Given, problem.structure), data)):
        return _fit(problem, seed, deadline)
    try:
        shifted = _fit(replace(problem, structure=shift.shifted), seed, _share(deadline, 2))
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


def _in_scale(fitted: _Fitted) -> _Fitted:
    form, values = fitted.given.named(fitted.formula, fitted.problem.data)
    given, units = rescaled(fitted.given, values)
    if not (scaled := [f"{name} in units of {unit:g}" for name, unit in zip(form.names, units) if unit != 1]):
        return fitted
    remarks = (f"gave {' and '.join(scaled)}, or the numbers get too extreme to compute with", *fitted.remarks)
    problem, changed = replace(fitted.problem, structure=given), (*fitted.changed, *compress(form.names, units != 1))
    return _Fitted(problem, given.form.at(values / units), fitted.is_settled, remarks, changed)


def _fit(problem: Problem, seed: int, deadline: float) -> _Fitted:
    starts = ManyStarts(problem, np.random.default_rng(seed), deadline)
    formula, likelihood, cost = starts.fit(), problem.likelihoods[0], math.inf
    # A few steps at a time: left to itself it gives up where its steps only creep, which suits a search.
    for _ in range(3 if len(problem.data.y) > LARGE_TABLE else 2 * REWEIGHTINGS):
        formula = fit_likelihood(formula, problem, likelihood, 2)
        if not cost - (cost := problem.cost(likelihood, formula)) > CONVERGED or time.monotonic() > deadline:
            break
    swaps = f"swapping {', or '.join(starts.swaps)} fits as well, so the data do not say which term is which"
    return _Fitted(problem, formula, starts.settled, (swaps,) if starts.swaps else ())


def _compare(problem: Problem, forms: Sequence[Given], fits: dict[int, _Fitted]) -> Answer:
    likelihood, rows = next(iter(fits.values())).problem.likelihoods[0], len(problem.data.y)
    costs = [one.fitness for one in fits.values()]
    counts = [one.count + likelihood.parameters for one in fits.values()]
    scorers = {place: Scorer(one.problem, likelihood, one.formula) for place, one in fits.items()}
    front = {
        place: _equation(one.formula, scorers[place], forms[place], float(probability))
        for (place, one), probability in zip(fits.items(), akaike_weights(costs, counts, rows))
    }
    most = max(member.probability for member in front.values())
    best = next(place for place in front if front[place].probability > most * (1 - SAME_COST))  # the first of equals
    for one in fits.values():
        advice = f"give the formula as {_text(one.given, problem)}, and derive it from the constants of that"
        check_unchanged(problem.derivations, one.changed, advice)
    lenders = [(front[place], scorers[place]) for place in front if place != best]
    found = answer(list(front.values()), front[best], scorers[best], "formula", lenders=lenders)

    if problem.requirements:
        chosen, free = fits[best], filter(None, [fits[best].free])
        frees = [Ranked(one.cost, one.formula, scorers[best]) for one in free]
        found = with_verdicts(found, Ranked(chosen.cost, chosen.formula, scorers[best]), frees)

    laws = [given.law.name if isinstance(given, GivenLaw) else None for given in forms]
    rivals = [Rival(_text(given, problem), math.inf, 0.0, law) for given, law in zip(forms, laws)]
    in_front, warnings = sorted(front, key=lambda place: front[place].complexity), []
    for (place, member), cost, count in zip(front.items(), costs, counts):
        text, criterion = to_text(member.expression, problem.data.symbols), aicc(cost, count, rows)
        rivals[place] = Rival(text, criterion, member.probability, member.law, in_front.index(place))
        doubts = list(_doubts(fits[place], member, place == best))
        if criterion == math.inf and len(forms) > 1:
            doubts.append(f"too few rows: its AICc needs {count + 2}, so any rival with fewer constants goes first")
        warnings += [f"{_text(forms[place], problem)}: " * (len(forms) > 1) + doubt for doubt in doubts]
    found = replace(found, model=replace(found.model, rivals=tuple(rivals)))
    return found.warning(*warnings)


def _equation(formula: Expression, scorer: Scorer, given: Given, probability: float) -> Equation:
    """`given` is the form as the user asked for it, which the scorer's may have shifted."""
    result = replace(
        equation(held_instead(unpooled(formula, scorer), formula, scorer), scorer), probability=probability
    )
    law = given.law if isinstance(given, GivenLaw) else (named := recognise(formula, scorer)) and named.law
    return replace(result, law=law.name, aliases=law.aliases) if law else result


def _doubts(fitted: _Fitted, result: Equation, is_chosen: bool) -> Iterator[str]:
    """Of a rival that lost, only what may have cost it the lead."""
    values = result.by_group.values if result.by_group else result.values
    held = np.isclose(values, fitted.given.bounds[:, None], rtol=1e-12, atol=0).any(axis=(0, 1)) & (result.r2 < 1)
    if is_chosen:
        yield from (
            f"{name} ends at a bound, so the standard errors do not hold" for name in compress(result.form.names, held)
        )
        yield from fitted.remarks
    if not fitted.is_settled:
        yield "the fit was stopped before it was sure of the best constants; give it bounds, or more time"


def _text(given: Given, problem: Problem) -> str:
    return to_text(given.form.expression, [*problem.data.symbols, *given.form.names])


def _share(deadline: float, parts: int) -> float:
    return (now := time.monotonic()) + (deadline - now) / parts
