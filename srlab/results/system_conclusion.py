"""A fitted system as the user gets it: with names, errors, its integrated trajectory, and words for its noise."""

import math
from collections.abc import Sequence
from itertools import count, islice

import numpy as np

from srlab import tails
from srlab.dynamics.finalists import FOLLOWS, Finalist
from srlab.dynamics.scatter import LEAST_NOISE, NOISE
from srlab.dynamics.shooting import Shot
from srlab.dynamics.simulation import MAX_STEPS, simulate
from srlab.expr.form import Form
from srlab.results.model import LEVEL
from srlab.results.system import FittedSystem

AS_WELL = 0.05  # the chance, were a system right, of the answer fitting so much better
GAPS = 0.05  # of the squared moves from row to row: what the pieces may miss each other by, and still follow
RIVAL_STEPS = 1000  # of the simulation of one that is not the answer, beside those for its rows


def described(
    one: Finalist, shot: Shot, every: Sequence[Finalist], symbols: Sequence[str], time: str
) -> tuple[FittedSystem, list[str]]:
    """With its warnings. `shot` is its fit to all rows, and the answer is the first of `every`."""
    system, track, best = shot.system, shot.track, every[0]
    given = next((form.names for form in system.known.forms if form), ())
    spare = (name for number in count(1) if (name := f"c{number}") not in (*symbols, *given))
    names = (*given, *islice(spare, len(system.values) - len(given)))
    errors, reach = _errors(shot)
    low, high = np.clip([system.values - reach * errors, system.values + reach * errors], *system.bounds)
    steps = MAX_STEPS if one is best else RIVAL_STEPS
    runs = [simulate(system.sides, shot.path[run.start], track.t[run], track.U[run], steps) for run in track.runs]
    states = np.vstack([run.states for run in runs])
    fitted = FittedSystem(
        tuple(Form(body, system.known.width, names) for body in system.bodies),
        system.values,
        errors,
        low,
        high,
        starts=shot.path[track.firsts],
        rss=track.rss(states),
        r2=track.r_squared(states),
        score=one.score,
        probability=math.exp(best.score - one.score) / sum(math.exp(best.score - other.score) for other in every),
        fits_as_well=_fits_as_well(one, best),
    )

    warnings = []
    if ends := [run.end for run in runs if run.end is not None]:
        warnings.append(f"from the fitted start, the trajectory blows up at {time} = {ends[0]:.6g}")
    elif fitted.r2 < FOLLOWS and _follows_in_pieces(shot):
        warnings.append("the equations follow the series piece by piece, but not from one start, as under chaos")
    elif fitted.r2 < FOLLOWS:
        warnings.append("the equations explain little of the series")
    if loose := [name for name, error in zip(names, errors) if error == math.inf]:
        warnings.append(f"the series does not determine {', '.join(loose)}")
    return fitted, warnings


def _follows_in_pieces(shot: Shot) -> bool:
    later = ~shot.track.firsts[1:]
    moves, gaps = np.diff(shot.path, axis=0)[later], (shot.path - shot.ends[:, :, 0])[1:][later]
    return shot.track.r_squared(shot.path) > FOLLOWS and bool((gaps**2).sum() < GAPS * (moves**2).sum())


def _spare(shot: Shot) -> int:
    """Cells, less the constants and starts that were fitted."""
    track = shot.track
    return int(track.seen.sum() - np.isnan(track.starts[track.firsts]).sum()) - len(shot.system.values)


def _errors(shot: Shot) -> tuple[np.ndarray, float]:
    """Of the constants, and how many of them an interval reaches. The noise has allowed for the starts already."""
    count, spare = len(shot.system.values), _spare(shot)
    if not count or spare <= 0:
        return np.full(count, math.inf), 1.0
    return shot.errors() * math.sqrt(1 + count / spare), tails.reach(LEVEL, spare)


def _fits_as_well(one: Finalist, best: Finalist) -> bool:
    """By the ratio of the likelihoods."""
    excess, more = 2 * (one.shot.cost - best.shot.cost), len(best.shot.system.values) - len(one.shot.system.values)
    return one.is_joined >= best.is_joined and bool(excess <= 0 or tails.chi2_tail(max(1, more), excess) > AS_WELL)


def noise_words(shot: Shot, symbols: Sequence[str]) -> str:
    scatter, seen = shot.scatter, np.flatnonzero(shot.track.seen.any(axis=0))
    if not (spare := _spare(shot)) > 0:
        return "no value is left to estimate the noise"
    parts = np.sqrt(scatter.parts[NOISE] * (1 + len(shot.system.values) / spare))
    if (min if scatter.is_pooled else max)(scatter.levels[NOISE, seen]) < LEAST_NOISE:
        return "no noise beyond the error of integration"
    if scatter.is_pooled:
        return f"noise {parts[0, seen[0]]:.3g} (standard deviation) in every cell"
    words = []
    for state in seen.tolist():
        even, share = parts[:, state].tolist()
        sizes = [f"{even:.2g}"] * (even >= share / 10)
        sizes += [f"{100 * share / scatter.sizes[state]:.2g}%"] * (share > even / 3)
        words.append(f"{' plus '.join(sizes)} in {symbols[state]}")
    return f"noise {', '.join(words)}"
