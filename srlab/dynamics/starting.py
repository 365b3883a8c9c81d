"""Constants and hidden paths for equations that are given, with no starting values.

Each try draws them, fits the rates to the slopes of the path, and then tightens the drift until the pieces join.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from srlab.dynamics.flow import flow
from srlab.dynamics.scatter import DRIFT, LEAST_NOISE, NOISE, Scatter
from srlab.dynamics.shooting import BLOWN, STIFF_STEPS, Shooting, Shot
from srlab.dynamics.slopes import matched
from srlab.dynamics.system import Known, System
from srlab.dynamics.track import Track
from srlab.expr.expression import Expression

DRAWS = 24  # of constants, for each try
RATE_POWERS, SIZE_POWERS = {1: 0.6, 0: 0.3, 2: 0.05, -1: 0.05}, {0: 0.5, -1: 0.2, 1: 0.25, -2: 0.05}  # with their odds
POSITIVE = 0.9
GUESSES = 0, 1, 3, 7, 9, 13, 15, 19  # turns that fit slopes; the best of them is the first try
AGREEING, HIDDEN, MOST_TRIES = 3, 2, 150  # tries that must reach the lowest cost, and more for each hidden state
SAME = 0.1  # nats within which they agree
TIGHT, DOUBTFUL = 1e-6, 4  # a share of the drift; and times the tries, if the best leaves a constant undetermined
UNSURE = 1e9  # nats, for a fit that could take no step; it still beats none
LAST_TRIES = 0.75  # of the time; the rest is for the last digits of a stiff fit
GRACE = 10.0  # seconds past the limit, rather than no answer
TIGHTENINGS = 0.03 ** np.arange(1, 8)


def first_path(track: Track, positions: dict[int, int]) -> np.ndarray:
    """Through the cells, with a second order's rates as slopes. `positions` has those by rate. The hidden are NaN."""
    path = track.interpolated()
    for rate, position in positions.items():
        for run in track.runs:
            if np.isnan(path[run, rate]).any():
                path[run, rate] = np.gradient(path[run, position], track.t[run])
    return np.where(np.isnan(track.starts), path, track.starts)


def joined(shooting: Shooting, shot: Shot, steps: int = 60) -> tuple[Shot, float]:
    """With no drift, by stages, so that the path keeps near the cells."""
    adapts, loose = not shot.scatter.is_pooled, shot.scatter
    least = 1e-2 * max(loose.levels[NOISE, shot.track.seen.any(axis=0)].min(), LEAST_NOISE)
    for factor in TIGHTENINGS:
        if (loose.with_drift(factor).levels[DRIFT] > least).any():
            shot = shooting.fit(shot.under(loose.with_drift(factor)), 5, 0.3, adapts=False)[0]
    shot = shooting.fit(shot.under(loose.with_drift(0.0)), steps // 4, 0.3, adapts)[0]
    return shooting.fit(shot, steps, 1e-3)


class Tries:
    """`rough` gives the scatter to begin with, for a path."""

    def __init__(
        self,
        known: Known,
        track: Track,
        path: np.ndarray,
        rough: Callable[[np.ndarray], Scatter],
        rng: np.random.Generator,
    ) -> None:
        self.known, self.track, self.path, self.rough, self.rng = known, track, path, rough, rng
        self.hidden = np.isnan(path).any(axis=0)
        self.shooting, self.found = Shooting(track), list[tuple[float, Shot]]()
        self._seen: set[tuple[object, ...]] = set()
        self.blank = System.of(known, known.hints.start, [Expression.number(0)] * len(known.searched))
        cells = np.abs(np.hstack([path, track.inputs, track.starts]))
        self.sizes = [size for column in cells.T if (size := np.nanmax(column, initial=0))] or [1.0]
        self.rates = 1 / track.spans.sum(), 1 / track.spans[~track.firsts].min()

    def run(self, deadline: float, max_work: float) -> None:
        """Implicit steps are far slower. They serve a good guess, the best explicit try, and the last tries."""
        shooting, start = self.shooting, time.monotonic()
        shooting.implicit, shooting.deadline = True, deadline + GRACE
        if not self.hidden.any() or np.isfinite(self.blank.values).all():
            self._try(min(filter(None, map(self._drawn, GUESSES)), key=lambda shot: shot.cost))
        if not (self.found and self._is_stiff(self.found[0][1])):
            shooting.implicit = False
            self._tries(start + (deadline - start) / 2, max_work / 2)
            shooting.implicit = True
            for _, shot in self.found[:1]:
                shooting.deadline = deadline
                self._try(shot.under(self.rough(shot.path)))
        self._tries(start + LAST_TRIES * (deadline - start), max_work)

    @property
    def is_settled(self) -> bool:
        """Whether enough tries have reached the lowest cost."""
        needed = AGREEING + HIDDEN * int(self.hidden.sum()) if len(self.blank.values) or self.hidden.any() else 1
        needed *= DOUBTFUL if self.found and self.found[0][1].undetermined().any() else 1
        return len(self.found) >= needed and self.found[needed - 1][0] < self.found[0][0] + SAME

    def _is_stiff(self, shot: Shot) -> bool:
        return Shooting(self.track).shot(shot.system, shot.path, shot.scatter).cost == math.inf

    def _tries(self, deadline: float, max_work: float) -> None:
        for turn in range(MOST_TRIES):
            is_spent = time.monotonic() > deadline or self.shooting.work > max_work
            if self.is_settled or (is_spent and (self.found or turn > AGREEING)):
                return
            if self.found and self.shooting.implicit:
                self.shooting.deadline = deadline
            if shot := self._drawn(turn):
                self._try(shot, TIGHT if turn % 6 == 2 and not self.known.searched else 1.0)

    def _try(self, shot: Shot, drift: float = 1.0) -> None:
        """Slopes alone may lead a constant astray, so some tries begin with less `drift`."""
        if (shot := self.shooting.fit(shot.under(shot.scatter.with_drift(drift)), 15, 0.3, False)[0]).cost == math.inf:
            return
        shot = shot.under(self.rough(shot.path).with_drift(drift))  # since hidden states now have a size
        shot, doubt = self.shooting.fit(shot, 20, adapts=False) if self.known.searched else joined(self.shooting, shot)
        if (cost := (shot.cost if self.known.searched else shot.cost_of_path) + min(doubt, UNSURE)) < math.inf:
            self.found = sorted([*self.found, (cost, shot)], key=lambda pair: pair[0])

    def _drawn(self, turn: int) -> Shot | None:
        """None, if it has been drawn before: that would agree for nothing."""
        path = self.path.copy()
        for run in self.track.runs:
            for state in np.flatnonzero(np.isnan(path[run]).any(axis=0)):
                drawn, given = self.rng.choice(self.sizes) * 10 ** self.rng.uniform(-1, 1), path[run.start, state]
                path[run, state] = drawn if np.isnan(given) else given
        system = self._matched(path, turn)
        if self.hidden.any() and turn % 2:
            path = self._driven(system, path)
        if (key := (self.shooting.implicit, *(f"{value:.3g}" for value in (*system.values, *path[0])))) in self._seen:
            return None
        self._seen.add(key)
        return self.shooting.shot(system, path, self.rough(path))

    def _matched(self, path: np.ndarray, turn: int) -> System:
        """Every third stays as drawn, since slopes mislead where the rows are few."""
        draws = self._draws(turn)
        places = [place for place, form in enumerate(self.known.forms) if form and not self.hidden[place]]
        if turn % 3 == 2 or not any(len(self.blank.owners(place)) for place in places):
            return self.blank.at(draws[0])
        # The slopes of a fast state are all error, and nothing says which one that is.
        trust = np.where(self.rng.random(len(places)) < 0.5 * (turn > 2), 1e-6, 1.0)
        self.shooting.work += DRAWS
        return matched(self.blank, self.track, path, dict(zip(places, trust)), draws, by_span=turn % 2 == 0)

    def _draws(self, turn: int) -> np.ndarray:
        """Each constant is a power of a rate, times a power of a column's size. The first turns keep the user's."""
        rng, (start, low, high) = self.rng, self.known.hints
        shape = DRAWS, len(start)

        def powers(odds: dict[int, float]) -> np.ndarray:
            return rng.choice([*odds], shape, p=[*odds.values()])

        rates = np.exp(rng.uniform(math.log(self.rates[0]), math.log(self.rates[1]), shape)) ** powers(RATE_POWERS)
        sizes = rates * rng.choice(self.sizes, shape) ** powers(SIZE_POWERS) * rng.lognormal(0, 0.7, shape)
        values = np.where(rng.random(shape) < POSITIVE, sizes, -sizes)
        one_sided = np.where(np.isfinite(low), low + sizes, high - sizes)
        inside = np.where(np.isfinite(low + high), low + (high - low) * rng.random(shape), one_sided)
        values = np.where((low < values) & (values < high), values, inside)
        return np.where(np.isnan(start) | (turn > 2), values, start)

    def _driven(self, system: System, path: np.ndarray) -> np.ndarray:
        """The hidden states as the equations carry them along, while the others keep to the cells."""
        track, moved = self.track, path.copy()
        tolerances, limits = self.rough(path).tolerances(path), np.full(path.shape[1], BLOWN * np.abs(path).max())
        for row in np.flatnonzero(~track.firsts):
            piece = track.cubics[row : row + 1], system.values, track.spans[row : row + 1], tolerances[:1]
            end = flow(system.program, moved[row - 1 : row], *piece, limits, STIFF_STEPS)[0][0, :, 0]
            moved[row] = np.where(self.hidden, end, path[row])
        self.shooting.work += len(path) / 10
        return moved if np.isfinite(moved).all() else path
