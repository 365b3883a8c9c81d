"""Making a good formula as simple as its score allows."""

import math

from srlab.fitting.rewriting import spellings
from srlab.fitting.simplify import simpler, snapped
from srlab.fitting.tied import in_parts, less_a_spare
from srlab.fitting.waves import lowest_waves
from srlab.scoring.scorer import Candidate, by_score, is_long
from srlab.search.state import Search

SNAP_GAIN = 6.0  # nats that one constant may cost
SPELLING_GAIN = 8.0  # nats from the best, within which a formula is worth writing in other ways
MOST_SNAPPED = 7  # constants; with more, a formula that is not exact only imitates the law
POLISHED = 8
NOISE_ROUNDS = 5  # reweighting against outliers needs several


def polish(search: Search, current: Candidate) -> Candidate:
    """Takes the best simplification, or else the best spelling, for as long as one scores better."""
    layout, X = search.problem.layout, search.X
    if is_long(current.expression) and current.rss > search.scorer.exact_rss:
        return current  # a long model is pruned by the proposer that grew it
    while (
        current.score < math.inf and (visit := (current.expression.form, round(current.score))) not in search.polished
    ):
        search.polished.add(visit)
        if (lowest := lowest_waves(current.expression, search.scorer.fit, X, layout)) is not current.expression:
            current = search.score(lowest)  # an alias would be snapped to a number that means nothing
        trials = dict.fromkeys(in_parts(layout, simpler, search.linearised(current.expression), X))
        best = min([current, *search.score_all(trials, steps=10)], key=by_score)
        if best.expression.form == current.expression.form and best.score < search.best.score + SPELLING_GAIN:
            best = min([best, *search.score_all(layout.edited(best.expression, X, spellings), steps=10)], key=by_score)
        current = best
    return current


def snap(search: Search, current: Candidate) -> Candidate:
    """The cheap part of polishing, for a formula that it could make the best: constants become exact numbers."""
    if len(current.expression.constants) > MOST_SNAPPED and current.rss > search.scorer.exact_rss:
        return current
    while current.score - SNAP_GAIN * len(current.expression.constants) < search.best.score:
        trials = in_parts(
            search.problem.layout, lambda fit, _: snapped(fit), search.linearised(current.expression), search.X
        )
        best = min([current, *search.score_all(trials)], key=by_score)
        if best is current:
            break
        current = best
    return current


def pare(search: Search, current: Candidate) -> None:
    """Whatever the budget: the parts of a template or a call should not end with constants that do each other's job."""
    while current.score < math.inf and not (layout := search.problem.layout).read(current.expression).is_whole:
        trials = less_a_spare(layout, current.expression, search.X)
        best = min([current, *(search.score(trial, 10) for trial in trials)], key=by_score)
        if len(best.expression.constants) >= len(current.expression.constants):
            break
        current = best


def settle(search: Search, polished: int = POLISHED) -> None:
    """The best formula decides the likelihood, and the likelihood which formula is best."""
    for _ in range(NOISE_ROUNDS):
        for candidate in search.archive.ranked()[:polished]:
            polish(search, candidate)
        if not search.reconsider_noise():
            return
