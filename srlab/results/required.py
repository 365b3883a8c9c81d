"""The gate that each formula passes after its last fit."""

import math
import time
from dataclasses import replace

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.fitting.boundary import hold, meets
from srlab.fitting.constants import fit_likelihood
from srlab.problem.problem import Problem
from srlab.results.answer import Answer
from srlab.results.evidence import WINDOW, Entry, in_all_groups, sharing
from srlab.results.gate import Gate
from srlab.results.verdicts import with_verdicts
from srlab.scoring.scorer import Ranked, Scorer, score
from srlab.search.constrained import ConstrainedSearch

RESTARTS = 8  # of a given form whose free fit breaks a requirement
ROUNDS = 3  # of a rival's fit to all rows


class RequiredGate(Gate):
    def __init__(self, search: ConstrainedSearch) -> None:
        self.search = search

    @property
    def is_forced(self) -> bool:
        return not self.search.is_met

    def passes(self, formula: Expression, scorer: Scorer) -> bool:
        return meets(scorer.problem, formula)

    def held(self, entries: list[Entry], problem: Problem, deadline: float) -> list[Entry]:
        return _held_entries(entries, self.search, problem, deadline)

    def held_instead(self, new: Expression, old: Expression, scorer: Scorer) -> Expression:
        return held_instead(new, old, scorer)

    def judged(self, found: Answer, leader: Entry) -> Answer:
        return _judged(found, leader, self.search)


def _held_entries(entries: list[Entry], search: ConstrainedSearch, problem: Problem, deadline: float) -> list[Entry]:
    """Those that meet the requirements, if need be by a fit at their boundary."""
    kept, least, best = list[Entry](), math.inf, search.best.expression
    for entry in sorted(entries, key=lambda entry: entry.formula.form != best.form):
        is_late = bool(kept) and time.monotonic() > deadline
        is_shown = entry.score < least + (0 if is_late else WINDOW) or entry.on_front or entry.is_start
        if is_shown and (held := _held(entry, search, 0.0 if is_late and not entry.is_start else math.inf)):
            kept, least = [*kept, held], min(least, held.score)
    if search.best.score < math.inf and all(entry.formula.form != best.form for entry in entries):
        # Another spelling stood in for it, whose fit may now have broken a requirement.
        scorer = Scorer(problem, search.scorer.likelihood, formula := in_all_groups(best, problem))
        if (own := Entry(formula, scorer, _score(scorer, formula), on_front=True)).score < least - 1:
            held = _held(own, search, math.inf)
            kept += [held] if held and held.score < least - 1 else []
    if not kept:
        texts = " and ".join(repr(requirement.text) for requirement in problem.requirements)
        raise InputError(f"found no formula that meets {texts}; allow more time, more operators or a larger size")
    return sharing(min(sum(entry.probability for entry in entries), 1.0), kept)


def _held(entry: Entry, search: ConstrainedSearch, allowance: float) -> Entry | None:
    """Where its last fit cannot be mended, it may do with the constants that it had in the search."""
    scorer, found = entry.fitted_on or entry.scorer, search.archive.forms.get(entry.formula.form)
    problem, canonical = scorer.problem, scorer.problem.layout.canonical
    has_all = len(search.y) == len(problem.data.y) or not problem.data.groups
    for start in [entry.formula, *([found.expression] if found and has_all else [])]:
        if (formula := hold(problem, scorer.likelihood, start, True, allowance).formula) is entry.formula:
            return entry
        if formula is None or len(canonical(formula)) < len(canonical(start)):  # then it is a shorter one's twin
            continue
        if (loss := _score(scorer, formula) - _score(scorer, entry.formula)) < math.inf:
            return replace(entry, formula=formula, fitness=entry.fitness + loss, is_twin=False)
    return None


def held_given(problem: Problem, formula: Expression) -> Expression:
    """The best fit of a form that the user gave, from its free one."""
    held, found = hold(problem, problem.likelihoods[0], formula, restarts=RESTARTS)
    if held is None:
        texts, (first, finding) = [repr(requirement.text) for requirement in problem.requirements], found[0]
        which = f", as to {first.text!r}," * (len(texts) > 1)
        raise InputError(
            f"found no constants with which the formula meets {' and '.join(texts)}; "
            f"at its best fit{which or ','} it {finding.fault}"
        )
    return held


def held_instead(new: Expression, old: Expression, scorer: Scorer) -> Expression:
    """A later fit of a formula that has passed the gate, if that can be held too."""
    return old if new is old else hold(scorer.problem, scorer.likelihood, new).formula or old


def _judged(found: Answer, leader: Entry, search: ConstrainedSearch) -> Answer:
    """Against the leader's own form and the free search's best, both fitted freely."""
    own, rivals = leader.fitted_on or leader.scorer, []
    for one in (leader, search.rival) if search.rival else (leader,):
        formula, likelihood = in_all_groups(one.formula, own.problem), one.scorer.likelihood
        if own.problem.cost(likelihood, formula) < math.inf:
            scorer = Scorer(own.problem, likelihood, formula)
            formula = fit_likelihood(scorer.fit(formula).expression, own.problem, likelihood, ROUNDS)
            rivals.append(Ranked(_score(scorer, formula), formula, scorer))
    return with_verdicts(found, Ranked(_score(own, leader.formula), leader.formula, own), rivals)


def _score(scorer: Scorer, formula: Expression) -> float:
    return score(scorer.problem, scorer.likelihood.lenient(), formula)
