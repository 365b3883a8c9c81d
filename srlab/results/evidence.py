"""The distinct formulas that a search found, each with its share of the evidence, exp(-score)."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.waves import lowest_waves
from srlab.problem.problem import Problem
from srlab.results.answer import REWEIGHTINGS
from srlab.results.equivalents import Equivalents
from srlab.results.exactness import loosened
from srlab.results.gate import Gate
from srlab.results.model import TIE_ODDS
from srlab.results.neighbours import neighbours
from srlab.results.poles import breakdown_cost
from srlab.scoring.choice import rank
from srlab.scoring.hazards import is_hazardous
from srlab.scoring.scorer import LONG_ROUNDS, Candidate, Scorer, is_long
from srlab.search.state import Search

WINDOW = 9.0  # nats behind the leader, past which a formula's share is too small to show in a band
WEIGHED, LOOKED_AT = 24, 80  # distinct formulas that are scored exactly, and spellings that are tried for them
# A search misses some of the probable formulas, and the prior is an estimate, so plain odds are too sure. All scores
# are divided by this, which changes no order. experiments/solver/calibration.py measures the result.
TEMPERATURE = 1.25
PLAUSIBLE, SHORT = 6, 9  # formulas that are weighed for their prior alone, and their greatest size
WIDENED = 3  # leaders whose neighbours are added


@dataclass(frozen=True)
class Entry:
    formula: Expression
    scorer: Scorer  # for the likelihood that suits it
    fitness: float  # the scorer's exact score
    surcharge: float = 0.0  # for what no scorer sees
    on_front: bool = False
    is_start: bool = False
    is_twin: bool = False  # it differs from the leader only in whether one number is exact
    probability: float = 1.0
    fitted_on: Scorer | None = None  # if there was time for only some of the scorer's rows

    @property
    def score(self) -> float:
        return self.fitness + self.surcharge


def weigh(search: Search, starts: Sequence[Expression], deadline: float, gate: Gate) -> list[Entry]:
    """The leaders, the front and the starts, the best first."""
    scorer, archive, layout = search.scorer, search.archive, search.problem.layout
    is_model = has_a_model(search)
    deadline = -math.inf if is_model else deadline

    def wider(formula: Expression) -> Iterator[Expression]:
        if not is_model:
            yield from layout.edited(formula, search.X, lambda part, _: neighbours(part))

    front = [member.expression for member in archive.front()]
    for leader in archive.ranked()[: 0 if search.is_exact() else WIDENED]:
        for neighbour in wider(leader.expression):
            search.keep(scorer.candidate(neighbour))

    equivalents, ranked = Equivalents(scorer), archive.ranked() or [archive.best]

    def usual(formula: Expression) -> Expression:
        is_plain = is_long(formula) and not search.is_exact()
        return formula if is_plain else equivalents.first(lowest_waves(formula, scorer.fit, search.X, layout))

    def are_twins(leader: Entry, other: Entry) -> bool:
        tight, loose = sorted((leader.formula, other.formula), key=lambda formula: len(formula.constants))
        if other.score > leader.score + math.log(TIE_ODDS) or len(loose.constants) != len(tight.constants) + 1:
            return False
        return any(usual(layout.canonical(neighbour)).form == loose.form for neighbour in wider(tight))

    leaders: dict[Expression, Candidate] = {}
    for taken, candidate in enumerate(ranked[:LOOKED_AT], 1):  # noqa: B007
        leaders.setdefault(usual(candidate.expression), candidate)
        is_late = len(leaders) > WIDENED and time.monotonic() > deadline
        if is_late or len(leaders) == WEIGHED or candidate.score > ranked[0].score + WINDOW:
            break
    front, kept = list(map(usual, front)), [_as_start(start, usual(start)) for start in starts]
    earlier, plausible = map(usual, search.earlier), map(usual, _plausible(search, ranked))
    found = rank(scorer.problem, dict.fromkeys([*leaders, *front, *plausible, *earlier, *kept]), deadline)
    on_front, of_starts = ({formula.form for formula in formulas} for formulas in (front, kept))
    entries = [
        Entry(formula, own, score, 0.0, formula.form in on_front, formula.form in of_starts)
        for score, formula, own in found
    ]
    entries = sorted(_charged(entries, search), key=lambda entry: entry.score)
    entries = _with_leader_loosened(entries, equivalents, gate, is_model)
    entries = [_under_leaders_noise(entry, entries[0]) for entry in entries]
    entries = [replace(entry, is_twin=are_twins(entries[0], entry)) for entry in entries]
    return sharing(1 - _share_of(ranked[taken:], list(leaders.values())), entries)


def has_a_model(search: Search) -> bool:
    """Whether the best formula is no law. Its twins and exact numbers would then take long to find, and say nothing."""
    best = search.best.expression
    return is_long(best, 0.5 if _is_lawless(search) else 1.0) and not search.is_exact()


def _is_lawless(search: Search) -> bool:
    return search.round > 0 and search.misfit and not search.is_exact()


def sharing(probability: float, entries: list[Entry]) -> list[Entry]:
    """With this much shared out by their scores, and the most probable first."""
    entries = sorted(entries, key=lambda entry: entry.score)
    parts = probability * _shares([entry.score for entry in entries])
    return [replace(entry, probability=part) for entry, part in zip(entries, parts.tolist())]


def in_all_groups(formula: Expression, problem: Problem) -> Expression:
    """The search may have seen only some of the groups, and the rest would look like outliers."""
    return Scorer(problem, problem.likelihoods[0]).fit(formula, 4).expression if problem.data.groups else formula


def _shares(scores: Sequence[float]) -> np.ndarray:
    """Of the evidence. If no score is finite, the first has all."""
    if (least := min(scores)) == math.inf:
        return np.eye(len(scores))[0]
    evidence = np.exp((least - np.array(scores)) / TEMPERATURE)
    return evidence / evidence.sum()


def _plausible(search: Search, ranked: list[Candidate]) -> list[Expression]:
    """Short ones that nothing likelier beforehand fits better. Another likelihood may make one the best."""
    short = (one for one in reversed(ranked) if len(one.expression) <= SHORT)
    best_of_kind = {(len(one.expression), len(one.expression.constants)): one for one in short}
    found: list[Candidate] = []
    for candidate in sorted(best_of_kind.values(), key=lambda one: search.price(one.expression)):
        if not found or candidate.rss < found[-1].rss:
            found.append(candidate)
    return [candidate.expression for candidate in found[: 0 if search.is_exact() or has_a_model(search) else PLAUSIBLE]]


def _as_start(start: Expression, spelling: Expression) -> Expression:
    """On exact data a shorter formula may be the same function, but is not the form that the user gave."""
    return spelling if len(spelling.constants) == len(start.constants) else start


def _charged(entries: list[Entry], search: Search) -> list[Entry]:
    """Those that break down in or near the data pay for it. They come with the best first."""
    least, charged, is_lawless = math.inf, [], _is_lawless(search)
    for entry in entries:
        if entry.score < least + WINDOW and not is_long(entry.formula):  # a long one has been charged by its prior
            entry = replace(entry, surcharge=breakdown_cost(entry.formula, entry.scorer.problem.data, is_lawless))
        least = min(least, entry.score)
        charged.append(entry)
    return charged


def _with_leader_loosened(entries: list[Entry], equivalents: Equivalents, gate: Gate, is_model: bool) -> list[Entry]:
    """Fitted to the end. If the data refute a number in it, the freed form takes its place, and its evidence."""

    def finished(formula: Expression) -> Expression:
        steps, rounds = (10, LONG_ROUNDS) if is_model else (100, REWEIGHTINGS)
        fitted = scorer.fit(formula, steps, 1e-10).expression if scorer.is_squares else formula
        fitted = fit_likelihood(fitted, scorer.problem, scorer.likelihood, rounds)
        frame = scorer.problem.data.frame  # the last steps may creep up to a pole
        return formula if is_hazardous(fitted, frame) and not is_hazardous(formula, frame) else fitted

    scorer = entries[0].scorer
    leader = replace(entries[0], formula=finished(entries[0].formula))
    if is_model or (formula := loosened(leader.formula, scorer)) is leader.formula:
        return [leader, *entries[1:]]
    if not gate.passes(formula := finished(formula), scorer):
        return [leader, *entries[1:]]
    fitness, function = scorer.score(scorer.fit(formula, None), exactly=True), equivalents.first(formula).form
    free = replace(leader, formula=formula, fitness=fitness, surcharge=min(leader.score - fitness, 0), is_start=False)
    others = [entry for entry in entries[1:] if entry.formula.form != function or entry.is_start]
    return [free, *others, *[replace(leader, surcharge=math.inf)] * leader.is_start]


def _under_leaders_noise(entry: Entry, leader: Entry) -> Entry:
    """For one that is only shown: its own likelihood may take its misfit for drift, and leave it far off."""
    problem, likelihood = leader.scorer.problem, leader.scorer.likelihood
    if entry.scorer.likelihood is likelihood or entry.score < leader.score + WINDOW:
        return entry
    formula = fit_likelihood(leader.scorer.fit(entry.formula).expression, problem, likelihood, 3)
    if problem.cost(likelihood, formula) == math.inf:
        return entry
    return replace(entry, formula=formula, scorer=Scorer(problem, likelihood, formula))


def _share_of(rest: list[Candidate], leaders: list[Candidate]) -> float:
    """By the search's own scores. Among so many, those of equal error count as one function."""
    seen, scores = {f"{leader.rss:.4e}" for leader in leaders}, [leader.score for leader in leaders]
    for candidate in rest:
        if candidate.score > scores[0] + 2 * WINDOW:
            break
        if (error := f"{candidate.rss:.4e}") not in seen:
            seen.add(error)
            scores.append(candidate.score)
    return float(_shares(scores)[len(leaders) :].sum())
