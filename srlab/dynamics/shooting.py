"""Fitting a system by multiple shooting, with a piece from each row to the next.

No piece is long enough to run away, so poor constants and chaos do no harm. The pieces may miss each other by a drift,
whose size is estimated like the noise's. Without drift they join into one trajectory.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from srlab.dynamics import joints, stiff
from srlab.dynamics.flow import flow
from srlab.dynamics.scatter import DRIFT, NOISE, Scatter
from srlab.dynamics.system import System
from srlab.dynamics.track import Track
from srlab.fitting.constants import Fit
from srlab.fitting.linear import bounded_step, factorise

STIFF_STEPS = 150  # of one piece
BLOWN = 1e3  # a piece that grows to so many times its state's size is lost
LOOSE, MOST_FACTOR = 1e3, 5.0  # an error that dwarfs its constant; the logarithm of the longest step by factors
LEAST_DAMPING, FIRST_DAMPING, MOST_DAMPING = 1e-22, 1e-7, 1e4
SETTLED, SETTLINGS = 0.3, 6  # nats that the scatter may still gain before a step, and the tries at that
PASS_COST, CELL_COST, STEP_COST = 0.5, 2e-4, 2e-5  # in fits of a formula: the filter's, and a sensitivity's step
CALL_COST = 0.1  # of the rates, by SciPy


class Step(NamedTuple):
    values: np.ndarray
    path: np.ndarray
    gain: float  # in nats, as foreseen
    scatter: Scatter  # a likelier one


@dataclass(frozen=True)
class Shot:
    """A system, linearised about a path."""

    system: System
    track: Track
    path: np.ndarray
    ends: np.ndarray  # of the piece that leads to each row, as `flow` gives them
    scatter: Scatter
    variances: np.ndarray
    steps: int  # that the pieces took

    @cached_property
    def F(self) -> np.ndarray:
        return np.ascontiguousarray(self.ends[:, :, 1 : 1 + self.path.shape[1]])

    @cached_property
    def gains(self) -> joints.Gains:
        return joints.gains(self.F, self.variances[NOISE], self.variances[DRIFT])

    @property
    def effects(self) -> np.ndarray:
        """Of the constants on each piece's end."""
        return self.ends[:, :, 1 + self.path.shape[1] :]

    def whiten(self, pushes: np.ndarray, shift: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Their effects on the cells, and last the residuals, in units of independent noise."""
        gaps = self.ends[:, :, 0] - self.path + shift
        gaps[self.track.firsts] = 0.0
        every = np.concatenate([pushes, gaps[:, :, None]], axis=2)
        return joints.whiten(self.F, self.gains, every, self.track.Y - self.path)

    @cached_property
    def whitened(self) -> np.ndarray:
        """For the constants."""
        return self.whiten(self.effects)[0]

    @cached_property
    def squares(self) -> float:
        return total if (total := float(self.whitened[-1] @ self.whitened[-1])) < math.inf else math.inf

    @cached_property
    def cost(self) -> float:
        """-log of the cells' probability. A start that is not given is anywhere within the state's size."""
        surprises = self.gains.variances[self.track.seen]
        starts = np.count_nonzero(self.variances[DRIFT, self.track.firsts]) * math.log(min(self.scatter.vagueness, 1))
        cost = (self.squares + float(np.log(2 * math.pi * surprises).sum())) / 2 - starts
        return cost if cost < math.inf else math.inf

    @property
    def cost_of_path(self) -> float:
        """The same but for a constant, with the path taken as it stands. It is for one whose pieces have joined."""
        noise = self.scatter.variances(self.track, self.path)[NOISE]
        return float(np.nansum((self.track.Y - self.path) ** 2 / noise + np.log(noise))) / 2

    def errors(self, hidden: Sequence[int] = ()) -> np.ndarray:
        """Of the constants, and of these states' first starts; infinite for those that the cells do not determine."""
        pushes, variances = np.zeros((*self.path.shape, len(hidden))), self.variances.copy()
        pushes[0, hidden, range(len(hidden))], variances[DRIFT, 0, hidden] = 1.0, 0.0
        whitened = replace(self, variances=variances).whiten(np.concatenate([self.effects, pushes], axis=2))[0][:-1]
        if not len(whitened):
            return np.empty(0)
        return np.sqrt(Fit(self.system.sides[0], 0.0, whitened.T).covariance(absolute=True).diagonal())

    def undetermined(self, hidden: Sequence[int] = ()) -> np.ndarray:
        """A mask of the same, for those whose error dwarfs them, as a start's does its state's size."""
        return self.errors(hidden) > LOOSE * np.r_[np.abs(self.system.values), self.scatter.sizes[list(hidden)]]

    def under(self, scatter: Scatter) -> Shot:
        return replace(self, scatter=scatter, variances=scatter.variances(self.track, self.path))

    def step(self, damping: float) -> Step:
        values, count = self.system.values, len(self.system.values)
        triangle, norms = factorise(self.whitened.copy(), count)
        change = bounded_step(triangle, damping, 0, (self.system.bounds - values) * norms) / norms
        [residuals], expected = self.whiten(self.effects[:, :, :0], self.effects @ change)
        moves, pulls, chances = joints.smooth(self.F, self.gains, residuals)
        path = self.path + expected + moves
        scatter = self.scatter.updated(self.track, path, pulls, chances)
        gain = (self.squares - residuals @ residuals) / 2
        return Step(np.clip(values + change, *self.system.bounds), path, float(gain), scatter)


def _by_factors(here: Shot, step: Step) -> tuple[np.ndarray, np.ndarray]:
    """The same step to first order, taken in the logarithms. Constants that trade off as powers lie on a line there."""

    def scaled(old: np.ndarray, new: np.ndarray) -> np.ndarray:
        logs = new / old - 1
        return np.where(np.abs(logs) < MOST_FACTOR, old * np.exp(logs), new)

    keeps_sign = np.abs(np.sign(here.path).sum(axis=0)) == len(here.path)
    values = np.clip(scaled(here.system.values, step.values), *here.system.bounds)
    return values, np.where(keeps_sign, scaled(here.path, step.path), step.path)


@dataclass
class Shooting:
    """The fitter of one track."""

    track: Track
    implicit: bool = False  # serves stiff systems, slowly
    deadline: float = math.inf  # on the clock of time.monotonic; past it a fit takes no further step
    fineness: float = 1.0  # of the integration, beyond what the scatter needs
    work: float = 0.0  # in fits of a formula

    def shot(self, system: System, path: np.ndarray, scatter: Scatter, variances: np.ndarray | None = None) -> Shot:
        track, tolerances = self.track, scatter.tolerances(path) / self.fineness
        starts = np.concatenate([path[:1], path[:-1]])
        limits = tolerances, BLOWN * np.maximum(scatter.sizes, np.abs(path).max(axis=0)), STIFF_STEPS
        ends, steps = flow(system.program, starts, track.cubics, system.values, track.spans, *limits)
        ends[track.firsts] = 0.0
        if self.implicit:
            self.work += CALL_COST * stiff.cross(system, track, starts, tolerances, ends, self.deadline)
        self.work += PASS_COST + CELL_COST * path.size + STEP_COST * steps * (ends[0].size + 2 * system.size)
        variances = scatter.variances(track, path) if variances is None else variances
        return Shot(system, track, path, ends, scatter, variances, steps)

    def fit(
        self,
        here: Shot,
        steps: int = 12,
        tolerance: float = 0.02,
        adapts: bool = True,
        goes_on: Callable[[float], bool] = lambda hope: True,
    ) -> tuple[Shot, float]:
        """And the nats by which its cost may still be wrong. `goes_on` is told the cost that it may hope for."""
        damping, doubt, by_factors = LEAST_DAMPING, math.inf, False
        for turn in range(steps):
            if here.cost == math.inf or time.monotonic() > self.deadline:
                break
            here, step, settling = self._settled(here, damping) if adapts else (here, here.step(damping), 0.0)
            if doubt + step.gain + settling < tolerance and damping < FIRST_DAMPING:
                break
            if turn > 1 and not goes_on(here.cost - 2 * (step.gain + settling + doubt)):
                break
            values, path = _by_factors(here, step) if by_factors else step[:2]
            trial = self.shot(here.system.at(values), path, here.scatter, here.variances)
            gain = (here.squares - trial.squares) / 2
            if gain > -min(doubt, 10.0) - tolerance:
                here, doubt = trial, abs(gain - step.gain)
                damping = max(damping / (100 if gain > 0.7 * step.gain else 3), LEAST_DAMPING)
                continue
            if by_factors := not by_factors:
                continue
            if (damping := max(30 * damping, FIRST_DAMPING) * (30 if gain < -1e3 else 1)) > MOST_DAMPING:
                break
            if doubt > tolerance:  # the fault may lie with the path, about which all looked better than it is
                moved = self.shot(here.system, here.step(1 / LEAST_DAMPING).path, here.scatter, here.variances)
                if moved.cost < math.inf:
                    here, doubt = moved, abs(here.squares - moved.squares) / 2
        return here, doubt

    def _settled(self, here: Shot, damping: float) -> tuple[Shot, Step, float]:
        """Under a scatter that suits what a step would leave; with that step, and the scatter's last gain."""
        step, gain, share = here.step(damping), 0.0, 1.0
        for _ in range(SETTLINGS):
            self.work += PASS_COST + CELL_COST * here.path.size
            if (other := here.under(here.scatter.towards(step.scatter, share))).cost == math.inf:
                break
            its = other.step(damping)
            if (gain := (here.cost - step.gain) - (other.cost - its.gain)) > -SETTLED:
                here, step = other, its
            else:
                share /= 2.5
            if abs(gain) < SETTLED:
                break
        return here, step, max(gain, 0.0)
