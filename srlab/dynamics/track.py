"""A series as the fit sees it: a row for each joint of the trajectory, and a column for each state."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from srlab.dynamics.simulation import drive

FAR, MOST_PIECES = 0.35, 8  # of a state's spread: the way that one piece should not exceed
MEDIAN_SQUARE = 0.455  # of a standard normal
WINDOWS = 3
SMOOTH = 0.2  # of a state's spread: the most that it may usually move between the rows that are kept


@dataclass(frozen=True)
class Track:
    t: np.ndarray
    firsts: np.ndarray  # whether a row begins a run
    Y: np.ndarray  # (rows, states), with NaN for gaps and hidden states
    U: np.ndarray  # (rows, inputs)
    starts: np.ndarray  # (rows, states): those that the user gave, at the first row of a run; NaN elsewhere
    drifts: np.ndarray  # for each state, whether its equation may be off; a position's, in second order, is not

    @property
    def runs(self) -> Iterator[slice]:
        return (slice(*ends) for ends in pairwise([*np.flatnonzero(self.firsts), len(self.t)]))

    @cached_property
    def spans(self) -> np.ndarray:
        """Of the piece that leads to each row."""
        return np.where(self.firsts, 0.0, np.diff(self.t, prepend=self.t[0]))

    @cached_property
    def seen(self) -> np.ndarray:
        return np.isfinite(self.Y)

    @cached_property
    def cubics(self) -> np.ndarray:
        """(rows, inputs, 4), along the same pieces."""
        cubics = np.zeros((*self.U.shape, 4))
        for run in self.runs if self.U.size else ():
            cubics[run][1:] = drive(self.t[run], self.U[run]).c.transpose(1, 2, 0)
        return cubics

    @cached_property
    def inputs(self) -> np.ndarray:
        """At the rows, with no gaps."""
        return np.vstack([drive(self.t[run], self.U[run])(self.t[run]) for run in self.runs]) if self.U.size else self.U

    def rss(self, path: np.ndarray) -> float:
        return rss if (rss := float(np.sum((path - self.Y)[self.seen] ** 2))) < math.inf else math.inf

    def r_squared(self, path: np.ndarray) -> float:
        """Of the summed squares. For constant states: 1 if they are matched, and 0 if not."""
        observed = self.Y[:, self.seen.any(axis=0)]
        total, rounding = np.nansum((observed - np.nanmean(observed, axis=0)) ** 2), 1e-20 * np.nansum(observed**2)
        return float(1 - self.rss(path) / total if total > rounding else self.rss(path) <= 1e8 * rounding)

    def interpolated(self) -> np.ndarray:
        """A first path through the cells. A state that a run lacks is NaN."""
        path = np.full(self.Y.shape, np.nan)
        for run in self.runs:
            if (has := self.seen[run].any(axis=0)).any():
                path[run, has] = drive(self.t[run], self.Y[run][:, has])(self.t[run])
        return np.where(np.isnan(self.starts), path, self.starts)

    @cached_property
    def roughness(self) -> np.ndarray:
        """A guess at each state's noise variance, from what no cubic through five cells explains; NaN if too few."""
        guesses = np.full(self.Y.shape[1], np.nan)
        for state in np.flatnonzero(self.seen.sum(axis=0) >= 10):
            fives = np.lib.stride_tricks.sliding_window_view(np.flatnonzero(self.seen[:, state]), 5)
            if len(fives := fives[np.ptp(np.cumsum(self.firsts)[fives], axis=1) == 0]):
                times = self.t[fives] / self.spans.mean()
                weights = 1 / (times[:, :, None] - times[:, None] + np.eye(5)).prod(axis=2)
                squares = (weights * self.Y[fives, state]).sum(axis=1) ** 2 / (weights**2).sum(axis=1)
                guesses[state] = np.median(squares) / MEDIAN_SQUARE
        return guesses

    def refined(self, most: int) -> Track:
        """With empty rows wherever the states move far from one row to the next, up to so many rows in all."""
        path = self.interpolated()
        moves = np.nan_to_num(np.abs(np.diff(path, axis=0, prepend=path[:1])) / path.std(axis=0), posinf=0).max(axis=1)
        speeds = np.pad(np.where(self.firsts, 0, moves / np.where(self.firsts, 1, self.spans)), 1)
        ways = self.spans * np.maximum(speeds[1:-1], (speeds[:-2] + speeds[2:]) / 2) / FAR  # it may turn in a gap
        while (pieces := np.clip(np.ceil(ways), 1, MOST_PIECES).astype(int)).sum() > max(most, len(path)):
            ways *= 0.9
        rows = np.repeat(np.arange(len(path)), pieces)
        early = (np.cumsum(pieces)[rows] - 1 - np.arange(len(rows))) / pieces[rows]
        Y, U, starts = (np.where(early[:, None] > 0, np.nan, table[rows]) for table in (self.Y, self.U, self.starts))
        return Track(self.t[rows] - early * self.spans[rows], self.firsts[rows], Y, U, starts, self.drifts)

    def thinned(self, most: int) -> tuple[Track, np.ndarray]:
        """At most so many rows, and which: every few as far as little moves, and then the liveliest stretches."""
        if len(self.t) <= most:
            return self, np.arange(len(self.t))
        table, ranks = np.hstack([self.interpolated(), self.inputs]), [np.arange(r.stop - r.start) for r in self.runs]
        table = np.nan_to_num((table - np.median(table, axis=0)) / (table.std(axis=0) + 1e-300))

        def moves(stride: int) -> np.ndarray:
            return np.sqrt(np.mean((table[stride:] - table[:-stride]) ** 2, axis=0))

        stride = max(1, min(-(-len(self.t) // most), max(map(len, ranks)) // 4))
        while stride > 1 and (moves(stride) - moves(1) > SMOOTH).any():
            stride = int(0.8 * stride)
        rows = np.flatnonzero(np.concatenate(ranks) % stride == 0)
        firsts = self.firsts[rows]
        if len(rows) > most:
            length = most // WINDOWS
            life = np.convolve((table[rows] ** 2).sum(axis=1), np.hanning(length), "valid")
            begins = [0]  # the user's starts are there
            while len(begins) < WINDOWS:
                life[max(0, begins[-1] - length + 1) : begins[-1] + length] = -1
                begins += [int(life.argmax()) if life.max() >= 0 else 0]
            firsts[begins] = True
            taken = np.unique(np.array(begins)[:, None] + np.arange(length))
            rows, firsts = rows[taken], firsts[taken]
        kept = ~(firsts & np.r_[firsts[1:], True])  # a run of one row has no piece
        rows, firsts = rows[kept], firsts[kept]
        return Track(self.t[rows], firsts, self.Y[rows], self.inputs[rows], self.starts[rows], self.drifts), rows
