"""The way from a search on some of the rows to the answer on all of them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.problem.problem import Problem
from srlab.results.answer import LARGE_TABLE, REWEIGHTINGS, Answer, answer
from srlab.results.equations import equation
from srlab.results.evidence import WEIGHED, Entry, has_a_model, in_all_groups, sharing, weigh
from srlab.results.exactness import exact_numbers
from srlab.results.gate import Gate
from srlab.results.model import Equation
from srlab.results.naming import in_groups, recognise, special_case_of
from srlab.scoring.scorer import Scorer, is_long
from srlab.search.state import Search
from srlab.search.terms import more_rows

HURRIED_ROWS = 100_000  # with no time or memory for more, the constants and their errors come from so many
SECONDS_PER_CELL = 5e-8  # roughly what such a fit takes, for each row and node,
SOME_CONSTANTS = 8  # up to so many; more take longer in proportion
TRIAL_ROWS = 20_000  # on which it is timed first, where a wrong guess would cost seconds
SECONDS_TO_REPORT = 1e-8  # for each row and node of a fitted formula
MOST_SLOPES = 15_000_000  # rows times constants, of which a fit holds some 60 bytes each
SPARE_ROWS = 200_000  # formulas off the front, times the rows to which they are fitted
SLOW_STEPS, SLOW_ROUNDS = 4, 2  # of fitting and of reweighting, for a large table or a long formula
CLOSE = 3.0  # nats; a rival this near the leader is fitted under the likelihood itself as well
NEGLIGIBLE, SHOWN = 1e-3, 0.01  # the probabilities that earn a place among the alternatives, and a name


def conclude(
    search: Search, gate: Gate, problem: Problem, method: str, deadline: float, starts: Sequence[Expression] = ()
) -> Answer:
    """The most probable formula, among its alternatives and on the front. That keeps the forms of the `starts`."""
    data = problem.data
    entries = weigh(search, starts, deadline, gate)
    if len(search.y) < len(data.y):
        models = _from_more_rows(search, entries)
        entries = list(_on_all_rows([entries[0], *models, *entries[1:]], problem, deadline, 1 + len(models)))
        entries = sharing(min(sum(entry.probability for entry in entries), 1.0), entries)
    if not np.ptp(data.y) and problem.allows(Expression.constant(data.y[0])):  # least squares would round it
        entries = [replace(entries[0], formula=Expression.constant(data.y[0]), probability=1.0)]
    entries = gate.held(entries, problem, deadline)
    if not (entries[0].formula.variables or problem.allows(entries[0].formula)):  # the constant that stands in for none
        raise InputError("found no formula that the options allow; give it more time, more operators or a larger size")
    leader, (chosen, scorer) = entries[0], _equation(entries[0], gate, named=True)
    if chosen.law is None and (law := special_case_of(leader.formula, leader.fitted_on or scorer)):
        chosen = replace(chosen, law=law.name, aliases=law.aliases)  # its exact numbers stay exact
    front, others = [(chosen, _error(leader, leader))], list[Equation]()
    lenders = list[tuple[Equation, Scorer]]()
    for entry in entries[1:]:
        is_probable = entry.probability > NEGLIGIBLE and len(others) < WEIGHED
        if not (is_probable or entry.on_front or entry.is_start):
            continue
        is_named = entry.probability >= SHOWN and time.monotonic() < deadline
        member, own = _equation(entry, gate, is_named)
        lenders += [(member, own)] * (member.law is not None)
        member = member if entry.is_twin else member.beside(chosen)  # to a reader, a twin is the same law
        others += [member] * is_probable
        if entry.on_front or entry.is_start:  # along the front, the error falls as the size grows
            error = _error(entry, leader)
            if entry.is_start or all((member.complexity - old.complexity) * (error - rss) < 0 for old, rss in front):
                front.append((member, error))

    warnings = []
    if not leader.formula.variables and chosen.r2 < 1:
        tried = "that the time limit or budget left room for " if search.budget.spent() else ""
        warnings.append(f"no law was found: no formula {tried}is more probable than a constant")
        if (some := sum(entry.probability for entry in entries if entry.formula.variables)) > 0.5:
            warnings[0] += f", but together they have {some:.0%}, so more rows may show one"
    on_sample = Scorer(search.problem, leader.scorer.likelihood, leader.formula)
    is_loose = gate.is_forced or has_a_model(search)  # a free fit would refute any number
    numbers = () if is_loose else exact_numbers(leader.formula, on_sample)
    found = answer([member for member, _ in front], chosen, scorer, method, others, numbers, deadline, lenders)
    found, details = gate.judged(found, leader), {"fitted": search.budget.fitted}
    if leader.fitted_on:
        details["fitted_rows"] = HURRIED_ROWS
    return replace(found.warning(*warnings), evaluations=round(search.budget.evaluations), details=details)


def _equation(entry: Entry, gate: Gate, named: bool) -> tuple[Equation, Scorer]:
    """With its scorer. If `named`, a known law is written in the usual way, where the user's constraints allow that."""
    formula, scorer, part = entry.formula, entry.scorer, entry.fitted_on
    known = recognise(formula, part or scorer) if named else None
    is_allowed = known and scorer.problem.allows(known.formula) and not scorer.problem.layout.template_text
    if known and is_allowed and (law := in_groups(known, formula, scorer)):

        def of_law(old: Scorer) -> Scorer:
            return Scorer(old.problem.with_structure(law.structure), old.likelihood, law.formula)

        formula, scorer, part = law.formula, of_law(scorer), part and of_law(part)
        if len(law.structure.start) < len(entry.formula.constants):  # then it is only a least-squares fit
            formula = fit_likelihood(formula, (part or scorer).problem, scorer.likelihood, 5)
        if not gate.passes(formula, scorer):
            return _equation(entry, gate, named=False)
    if scorer.problem.data.groups:
        from srlab.results.by_group import unpooled

        formula = gate.held_instead(unpooled(formula, scorer), formula, scorer)
    found = replace(equation(formula, scorer, part), probability=entry.probability)
    if scorer.problem.layout.template_text:
        from srlab.results.functions import functions_in

        found = replace(found, functions=functions_in(found.form, found.values, scorer.problem))
    return replace(found, law=known.law.name, aliases=known.law.aliases) if known else found, scorer


def _error(entry: Entry, leader: Entry) -> float:
    """Under the leader's weights, so that all compare."""
    problem = leader.scorer.problem
    return float(leader.scorer.weights @ (problem.predict(entry.formula) - problem.data.y) ** 2)


def _from_more_rows(search: Search, entries: list[Entry]) -> list[Entry]:
    """The model that has seen more rows than the search, unless it is among the entries that stay."""
    model, kept = more_rows.found(search), [entries[0], *(entry for entry in entries if entry.is_start)]
    if not model or search.is_exact() or any(entry.formula.form == model.form for entry in kept):
        return []
    entries[:] = [entry for entry in entries if entry.formula.form != model.form]
    return [Entry(model, entries[0].scorer, np.inf, on_front=True, probability=0.0)]


def _seconds_per_row(formula: Expression) -> float:
    return SECONDS_PER_CELL * len(formula) * max(1, len(formula.constants) / SOME_CONSTANTS)


def _slowness(entry: Entry, problem: Problem) -> float:
    """Measured time over `_seconds_per_row`'s guess, which knows neither the likelihood nor the machine."""
    formula, likelihood = entry.formula, entry.scorer.likelihood
    part, start = problem.on_rows(problem.data.random_rows(TRIAL_ROWS), formula.variables), time.monotonic()
    if not np.isfinite(part.predict(formula)).all():
        return 1.0
    on = Scorer(part, likelihood, formula)
    fitted = on.fit(fit_likelihood(on.fit(formula, SLOW_STEPS).expression, part, likelihood, SLOW_ROUNDS), None)
    on.score(fitted, exactly=True)
    equation(fitted.expression, on)
    return max(1.0, (time.monotonic() - start) / (TRIAL_ROWS * _seconds_per_row(formula)))


def _on_all_rows(entries: list[Entry], problem: Problem, deadline: float, sure: int) -> Iterator[Entry]:
    """Fitted and scored again. Past the deadline, a large table gets only the `sure` first, and the starts."""
    data, is_large, least, spare = problem.data, len(problem.data.y) > LARGE_TABLE, np.inf, SPARE_ROWS
    scorers, late, in_part = dict[int, Scorer](), False, False
    is_timed = len(data.y) > HURRIED_ROWS and deadline < np.inf and not data.groups
    slowness = _slowness(entries[0], problem) if is_timed else 1.0
    for place, entry in enumerate(entries):
        formula, likelihood = entry.formula, entry.scorer.likelihood
        is_sure = place < sure or not scorers  # these are scored on the same rows
        if not (is_sure and scorers):
            formulas = [one.formula for one in entries[:sure]] if is_sure else [formula]
            rows_in_time = (deadline - time.monotonic()) / (slowness * sum(map(_seconds_per_row, formulas)))
            rows_in_memory = MOST_SLOPES / max(1, *(len(one.constants) for one in formulas))
            in_part |= len(data.y) > max(HURRIED_ROWS, min(rows_in_time, rows_in_memory)) and not data.groups
            late |= rows_in_time <= (HURRIED_ROWS if in_part else len(data.y))
        is_spare = not (is_sure or entry.is_start)
        if is_spare and ((late and is_large) if entry.on_front else (late or spare < 0)):
            continue
        formula = in_all_groups(formula, problem)
        if not np.isfinite(problem.predict(formula)).all():
            continue
        is_first, spare = not scorers, spare - len(data.y) * (bool(scorers) and not entry.on_front)
        if id(likelihood) not in scorers:
            scorers[id(likelihood)] = Scorer(problem, likelihood, formula)
        on = whole = scorers[id(likelihood)]
        if in_part:
            on = Scorer(problem.on_rows(data.random_rows(HURRIED_ROWS), formula.variables), likelihood, formula)
        is_slow = is_large or is_long(formula)
        fitted = on.fit(formula, 1 if late else SLOW_STEPS if is_slow else 100, 1e-10)
        fitness = np.inf if is_first else on.score(fitted, exactly=True)
        if is_first or fitness < least + CLOSE:
            rounds = 0 if late and (is_large or not is_first) else SLOW_ROUNDS if is_slow else REWEIGHTINGS
            fitted = on.fit(fit_likelihood(fitted.expression, on.problem, likelihood, rounds), None)
            fitness = on.score(fitted, exactly=True)
        fitness = fitness if on is whole or is_sure else np.inf
        least, deadline = min(least, fitness), deadline - slowness * SECONDS_TO_REPORT * len(data.y) * len(formula)
        yield replace(
            entry, formula=fitted.expression, scorer=whole, fitness=fitness, fitted_on=None if on is whole else on
        )
    if not scorers:
        mean = Expression.constant(float(data.y.mean()))
        yield Entry(mean, Scorer(problem, problem.likelihoods[0], mean), 0.0)
