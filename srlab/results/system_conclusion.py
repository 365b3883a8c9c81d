"""From the systems that were found to the answer: each is joined into one trajectory, integrated and weighed."""

import math
import time
from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from srlab import tails
from srlab.dynamics.judging import Judge, Judged
from srlab.dynamics.scatter import DRIFT, LEAST_NOISE, NOISE
from srlab.dynamics.shooting import Shooting, Shot
from srlab.dynamics.simulation import simulate
from srlab.dynamics.starting import joined
from srlab.dynamics.track import Track
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.fitting.constants import Fit
from srlab.results.model import LEVEL
from srlab.results.system import FittedSystem
from srlab.scoring.likelihoods.parts import price

LEADERS, MOST_SHOWN = 16, 8
AS_WELL = 0.05  # the chance, were the smaller system right, of a larger one fitting so much better
FOLLOWS = 0.5  # R2 under which no single trajectory stands for the series, as under chaos


class Finalist(NamedTuple):
    score: float
    shot: Shot  # that is reported
    cost: float  # under the likelihood that gave its score
    is_joined: bool


def finalists(ranked: Sequence[Judged], judge: Judge, shooting: Shooting, deadline: float) -> list[Finalist]:
    """The best, and the best of each smaller size, as far as the time goes. They come with the best first."""
    smaller, size = [], math.inf
    for one in ranked:
        if one.shot.system.size < size and one.score < math.inf:
            smaller, size = [*smaller, one], one.shot.system.size
    chosen = {id(one): one for one in [*ranked[: LEADERS // 2], *smaller, *ranked[:LEADERS]]}
    found: list[Finalist] = []
    for one in chosen.values():
        if found and time.monotonic() > deadline:
            break
        found.append(_weighed(one, judge, shooting))
    return sorted(found, key=lambda one: one.score)


def _weighed(loose: Judged, judge: Judge, shooting: Shooting) -> Finalist:
    """Drift is a likelihood with parameters of its own, and pays for them."""
    track = loose.shot.track
    drifting = loose.score + price(1, int(track.drifts.sum()), int(track.seen.sum()))
    tight = judge(*joined(shooting, loose.shot, steps=20))
    is_joined = tight.score < math.inf and _r_squared(track, tight.shot.path) > FOLLOWS
    if tight.score < drifting:
        return Finalist(tight.score, tight.shot, tight.shot.cost, True)
    cost = loose.shot.cost + drifting - loose.score
    return Finalist(drifting, tight.shot if is_joined else loose.shot, cost, is_joined)


def front_of(found: Sequence[Finalist]) -> list[Finalist]:
    """By size: the answer, the smaller ones that no yet smaller one beats, and the larger ones that fit better."""
    front = [found[0]]
    for one in found[1:]:
        size = one.shot.system.size
        if all(
            (size < other.shot.system.size) == (one.cost > other.cost) and size != other.shot.system.size
            for other in front
        ):
            front.append(one)
    return sorted(front[:MOST_SHOWN], key=lambda one: one.shot.system.size)


def described(one: Finalist, every: Sequence[Finalist], symbols: Sequence[str]) -> tuple[FittedSystem, float | None]:
    """And when its trajectory blows up, if it does."""
    shot, best = one.shot, every[0]
    system, track = shot.system, shot.track
    given = next((form.names for form in system.known.forms if form), ())
    spare = (name for number in count(1) if (name := f"c{number}") not in (*symbols, *given))
    names = (*given, *islice(spare, len(system.values) - len(given)))
    forms = tuple(Form(body, system.known.width, names) for body in system.bodies)

    cells, fitted = int(track.seen.sum()), len(names) + int(np.isnan(track.starts[track.firsts]).sum())
    errors = (
        np.sqrt(Fit(Expression.number(0), 0.0, shot.whitened[:-1].T).covariance(absolute=True).diagonal())
        if names
        else np.empty(0)
    )
    dof = cells - fitted
    starts = fitted - len(names)  # which the noise's estimate has allowed for
    errors = errors * (math.sqrt((cells - starts) / dof) if dof > 0 else math.inf)
    reach = errors * tails.reach(LEVEL, max(dof, 1))
    low, high = np.clip([system.values - reach, system.values + reach], *system.bounds)

    runs = [simulate(system.sides, shot.path[run.start], track.t[run], track.U[run]) for run in track.runs]
    states = np.vstack([run.states for run in runs])
    total = sum(math.exp(best.score - other.score) for other in every)
    more = max(1, len(best.shot.system.values) - len(names))
    as_well = bool(one.cost <= best.cost or tails.chi2_tail(more, 2 * (one.cost - best.cost)) > AS_WELL)
    fit = _rss(track, states), _r_squared(track, states), one.score, math.exp(best.score - one.score) / total, as_well
    end = next((run.end for run in runs if run.end is not None), None)
    return FittedSystem(forms, system.values, errors, low, high, shot.path[track.firsts], *fit), end


def noise_words(shot: Shot, symbols: Sequence[str]) -> str:
    scatter, seen = shot.scatter, np.flatnonzero(shot.track.seen.any(axis=0))
    if scatter.levels[NOISE, seen].max() < LEAST_NOISE:
        return "no noise beyond the error of integration"
    if scatter.is_pooled:
        return f"noise {math.sqrt(scatter.parts[NOISE, 0, seen[0]]):.3g} (standard deviation) in every cell"
    words = []
    for state in seen:
        even, share = np.sqrt(scatter.parts[NOISE, :, state]).tolist()
        parts = [f"{even:.2g}"] * (even > share / 10) + [f"{100 * share / scatter.sizes[state]:.2g}%"] * (
            share > even / 3
        )
        words.append(f"{' and '.join(parts)} in {symbols[state]}")
    return f"noise {', '.join(words)}"


def _rss(track: Track, states: np.ndarray) -> float:
    return rss if (rss := float(np.sum((states - track.Y)[track.seen] ** 2))) < math.inf else math.inf


def _r_squared(track: Track, states: np.ndarray) -> float:
    observed = track.Y[:, track.seen.any(axis=0)]
    total, rss = float(np.nansum((observed - np.nanmean(observed, axis=0)) ** 2)), _rss(track, states)
    return 1 - rss / total if total else float(rss < 1e-12 * np.nansum(observed**2) + 1e-300)
