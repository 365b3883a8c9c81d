"""A fitted system as the user gets it: with names, errors, its integrated trajectory, and words for its noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np

from srlab import tails
from srlab.dynamics.finalists import FOLLOWS, Finalist
from srlab.dynamics.scatter import DRIFT, LEAST_NOISE, NOISE
from srlab.dynamics.shooting import Shot
from srlab.dynamics.simulation import MAX_STEPS, simulate
from srlab.dynamics.system import System
from srlab.expr.form import Form
from srlab.results.model import LEVEL, TIE_ODDS
from srlab.results.system import FittedSystem
from srlab.scoring.rates import processes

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

    ends = [run.end for run in runs if run.end is not None]
    blown = [f"from the fitted start, the trajectory blows up at {time} = {end:.6g}" for end in ends[:1]]
    return fitted, [*(blown or _misfits(shot, fitted)), *(_doubts(shot, names, symbols) if one is best else ())]


def _misfits(shot: Shot, fitted: FittedSystem) -> Iterator[str]:
    track, later = shot.track, ~shot.track.firsts[1:]
    moves, gaps = np.diff(shot.path, axis=0)[later], (shot.path - shot.ends[:, :, 0])[1:][later]
    in_pieces = track.r_squared(shot.path)
    if in_pieces > FOLLOWS and (gaps**2).sum() < GAPS * (moves**2).sum() and 1 - fitted.r2 > 2 * (1 - in_pieces) + 1e-3:
        yield (
            f"the equations follow the series piece by piece (R2 = {in_pieces:.4f}), but not from one start; "
            "they may be chaotic, or unstable along this path"
        )
    elif fitted.r2 < FOLLOWS:
        yield "the equations explain little of the series"


def _doubts(shot: Shot, names: Sequence[str], symbols: Sequence[str]) -> Iterator[str]:
    hidden, system = _hidden(shot), shot.system
    unknowns = np.array([*names, *(f"{symbols[state]}(0)" for state in hidden)], object)
    if len(loose := unknowns[shot.undetermined(hidden)]):
        yield f"the series does not determine {', '.join(loose)}"
    if len(held := unknowns[: len(names)][np.isclose(system.values, system.bounds, 1e-9, 0).any(axis=0)]):
        yield f"a bound holds {', '.join(held)}, so the errors are only a guide"


def _hidden(shot: Shot) -> list[int]:
    """The states whose start is neither given nor near a cell."""
    return np.flatnonzero(~shot.track.seen.any(axis=0) & np.isnan(shot.track.starts[0])).tolist()


def _spare(shot: Shot) -> int:
    """Cells, less the constants and starts that were fitted."""
    track = shot.track
    return int(track.seen.sum() - np.isnan(track.starts[track.firsts]).sum()) - len(shot.system.values)


def _unbiased(shot: Shot) -> Shot:
    """With the noise made up for the constants that were fitted. Plain least squares takes it from the squares."""
    scatter, spare = shot.scatter, max(_spare(shot), 1)
    noise = scatter.parts[NOISE] * (1 + len(shot.system.values) / spare)
    if scatter.is_pooled and not scatter.parts[DRIFT].any():
        noise = (noise > 0) * max(shot.track.rss(shot.path) / spare, 1e-300)
    return shot.under(replace(scatter, parts=np.array([noise, scatter.parts[DRIFT]])))


def _errors(shot: Shot) -> tuple[np.ndarray, float]:
    """Of the constants, and how many of them an interval reaches."""
    count, spare = len(shot.system.values), _spare(shot)
    if spare <= 0:
        return np.full(count, math.inf), 1.0
    return _unbiased(shot).errors(_hidden(shot))[:count], tails.reach(LEVEL, spare)


def _fits_as_well(one: Finalist, best: Finalist) -> bool:
    """By the ratio of the likelihoods. It is chi-square for a special case of the answer, and else Vuong's (1989)."""
    system, answer, excess = one.shot.system, best.shot.system, one.shot.cost - best.shot.cost
    # The answer won among thousands, which flatters its fit. Only the score allows for that.
    if one.is_joined < best.is_joined or excess <= 0 or one.score < best.score + math.log(TIE_ODDS):
        return one.is_joined >= best.is_joined
    if all(map(set.issubset, _terms(system), _terms(answer))):
        return bool(tails.chi2_tail(max(1, len(answer.values) - len(system.values)), 2 * excess) > AS_WELL)
    by_row = (_row_costs(one.shot) - _row_costs(best.shot))[one.shot.track.seen.any(axis=1)]
    return bool(excess < tails.reach(1 - 2 * AS_WELL) * by_row.std() * math.sqrt(len(by_row)))


def _terms(system: System) -> list[set[bytes]]:
    return [{one.shape for one in processes(side)} for side in system.freed().sides]


def _row_costs(shot: Shot) -> np.ndarray:
    """Of each row given the earlier ones, but for what the starts take."""
    if shot.scatter.parts[DRIFT].any():
        squares, variances = shot.whitened[-1].reshape(shot.path.shape) ** 2, shot.gains.variances
    else:
        squares = (shot.track.Y - shot.path) ** 2 / (variances := shot.variances[NOISE])
    return np.where(shot.track.seen, squares + np.log(variances), 0).sum(axis=1) / 2


def noise_words(shot: Shot, symbols: Sequence[str]) -> str:
    if _spare(shot) <= 0:
        return "no value is left to estimate the noise"
    scatter, seen = _unbiased(shot).scatter, np.flatnonzero(shot.track.seen.any(axis=0)).tolist()
    deviations, drift = np.sqrt(scatter.parts[NOISE]), float(scatter.levels[DRIFT].max())
    drifting = f"the states stray from the equations by up to {100 * drift:.2g}% a step" if drift > LEAST_NOISE else ""
    if (min if scatter.is_pooled else max)(scatter.levels[NOISE, seen]) < LEAST_NOISE:
        return drifting or "no noise beyond the error of integration"
    if scatter.is_pooled:
        words = [f"{deviations[0, seen[0]]:.3g} (standard deviation) in every cell"]
    else:
        words = [f"{_size(deviations[:, state], scatter.sizes[state])} in {symbols[state]}" for state in seen]
    return f"noise {', '.join(words)}" + (drifting and f"; {drifting}")


def _size(parts: np.ndarray, size: float) -> str:
    even, growing = parts
    share = f"{100 * growing / size:.2g}%"
    return share if even < growing / 10 else f"{even:.2g} plus {share}" if growing > even / 3 else f"{even:.2g}"
