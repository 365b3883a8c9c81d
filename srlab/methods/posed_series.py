"""A series with the user's equations: the rows that a search sees, its first fit, and the answer on all rows."""

import math
import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from srlab.dynamics.finalists import Finalist, front_of
from srlab.dynamics.scatter import Scatter
from srlab.dynamics.shooting import Shooting, Shot
from srlab.dynamics.simulation import simulate
from srlab.dynamics.starting import Tries, first_path, joined
from srlab.dynamics.track import Track
from srlab.errors import InputError
from srlab.methods.equations import read_equations
from srlab.results.system import SystemModel, Variable
from srlab.results.system_conclusion import described, noise_words
from srlab.tables.series import Series

SEARCHED_ROWS = 256  # a weak form's cost grows with their square
FINEST, LAST_CELLS = 1e-5, 15_000  # the noise for which the answer is integrated, and its last steps times its cells
SECONDS_PER_CELL, FEW_CELLS = 5e-5, 2500  # of one fit to all rows; with so few, the front is worth being late for
LATE = 0.3  # seconds that those steps may take in any case


class PosedSeries:
    def __init__(self, series: Series, texts: Sequence[str], order: int) -> None:
        self.series, self.equations = series, read_equations(texts, series, order)
        states, known, starts, _ = self.equations
        self.positions = {place: one.rate_of for place, one in enumerate(states) if one.rate_of is not None}
        firsts = np.diff(series.runs, prepend=-1) != 0
        Y = np.pad(series.Y, [(0, 0), (0, len(states) - len(series.states))], constant_values=np.nan)
        drifts = ~np.isin(np.arange(len(states)), list(self.positions.values()))
        track = Track(series.t, firsts, Y, series.U, np.where(firsts[:, None], starts, np.nan), drifts)
        if (unknowns := len(known.hints.start) + firsts.sum() * np.isnan(starts).sum()) > (cells := track.seen.sum()):
            raise InputError(
                f"there are {unknowns} constants and starts to fit, but the series has only {cells} values"
            )
        self.track = track.refined(SEARCHED_ROWS) if known.searched else track
        self.part, self.rows = self.track.thinned(SEARCHED_ROWS)

    def tries(self, noise: str | None, seed: int) -> Tries:
        """At the given equations, with zero for the others."""
        known = self.equations.known
        shape = noise or ("auto" if known.searched else "constant")
        rough = partial(Scatter.rough, self.part, shape=shape, is_pooled=shape == "constant")
        return Tries(known, self.part, first_path(self.part, self.positions), rough, np.random.default_rng(seed))

    def best_of(self, tries: Tries) -> Shot:
        if tries.found:
            return tries.found[0][1]
        run, start, system = next(self.track.runs), tries.path[0], tries.blank
        if not len(system.values) and np.isfinite(start).all():
            end = simulate(system.sides, start, self.track.t[run], self.track.U[run]).end
            if end is not None:
                raise InputError(f"the equations blow up, or leave their domain, at {self.series.time} = {end:.6g}")
        raise InputError(
            "found no constants with which the equations can be integrated from row to row; "
            "check what stands in their logarithms, roots and denominators, or give starting values"
        )

    def model(self, found: list[Finalist], warnings: list[str], deadline: float) -> SystemModel:
        """On a long series, the front holds only as many as there is time to fit to all rows."""
        series, states, best = self.series, self.equations.states, found[0]
        inputs = zip(series.symbols[len(series.states) :], series.inputs)
        driving = tuple(Variable(symbol, name, series.scales.get(name)) for symbol, name in inputs)
        symbols = [one.symbol for one in (*states, *driving)]
        shot = self._to_last_digits(self._on_all_rows(best), deadline)
        answer, remarks = described(best, shot, found, symbols, series.time)
        front, deadline = [(shot.system.size, answer)], deadline - SECONDS_PER_CELL * shot.path.size
        for one in sorted(front_of(found), key=lambda one: one.score)[1:]:
            if shot.path.size > FEW_CELLS and time.monotonic() > deadline:
                remarks.append("the time did not suffice to fit the rest of the front to all rows")
                break
            front.append((one.shot.system.size, described(one, self._on_all_rows(one), found, symbols, series.time)[0]))
        systems = tuple(one for _, one in sorted(front, key=lambda pair: pair[0]))
        clock = Variable("t", series.time, series.scales.get(series.time))
        words = [*map(id, systems)].index(id(answer)), noise_words(shot, symbols), (*warnings, *remarks)
        return SystemModel(clock, states, driving, series.group, series.labels, systems, *words)

    def _on_all_rows(self, one: Finalist) -> Shot:
        if self.part is self.track:
            return one.shot
        path, shooting = first_path(self.track, self.positions), Shooting(self.track, implicit=True)
        for state in np.flatnonzero(np.isnan(path).any(axis=0)):
            path[:, state] = np.interp(np.arange(len(path)), self.rows, one.shot.path[:, state])
        path = np.where(np.isnan(self.track.starts), path, self.track.starts)
        scatter = one.shot.scatter.with_drift_of(Scatter.rough(self.track, path, "auto"))
        shot = shooting.fit(shooting.shot(one.shot.system, path, scatter), 6, 0.3)[0]
        return joined(shooting, shot, 12)[0] if one.is_joined else shot

    def _to_last_digits(self, shot: Shot, deadline: float) -> Shot:
        fineness = float(np.clip(shot.scatter.levels.max() / FINEST, 1, 1e3))
        shooting = Shooting(self.track, True, max(deadline, time.monotonic() + LATE), fineness)
        steps = int(np.clip(LAST_CELLS / shot.path.size, 4, 300))
        last = shooting.fit(
            shooting.shot(shot.system, shot.path, shot.scatter.resized(self.track, shot.path)), steps, 1e-6
        )[0]
        return last if last.cost < math.inf else shot
