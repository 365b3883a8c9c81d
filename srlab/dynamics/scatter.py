"""How cells stray from a path, which is noise; and how a path strays from its equations, which is drift."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from srlab.dynamics.track import Track
from srlab.scoring.likelihoods.parts import price

# Of a state's size. Computed series are seldom integrated more finely, and less than this is no evidence.
LEAST_NOISE, LEAST_DRIFT = 5e-7, 1e-7
ROUGHEST, FINER = 1e-3, 0.3  # a step's error, at most: of the state's size; and of what the data can tell
VAGUE = 300.0  # a start's deviation before any row is read, in those of a cell
FAINT = 0.02  # of a state's variance
NOISE, DRIFT = 0, 1
SHAPES = {"auto": (1, 1), "constant": (1, 0), "proportional": (0, 1)}


def _sizes(track: Track, path: np.ndarray) -> np.ndarray:
    """Of the cells where there are any, since a poor fit's path may be far from them."""
    cells = np.where(track.seen.any(axis=0), track.Y, path)
    sizes = np.sqrt(np.nanmean(cells**2, axis=0))
    return np.where(sizes > 0, sizes, sizes.max() or 1.0)


@dataclass(frozen=True)
class Scatter:
    """Each variance is an even part, plus one in proportion to the state's square. A part that is zero stays zero."""

    parts: np.ndarray  # (noise and drift, even and proportional, states); drift is that over a mean step
    sizes: np.ndarray  # of the states
    is_pooled: bool = False  # one noise for all states, as in plain least squares

    @classmethod
    def rough(cls, track: Track, path: np.ndarray, shape: str, is_pooled: bool = False) -> Scatter:
        sizes = _sizes(track, path)
        moves = np.mean(np.diff(path, axis=0)[~track.firsts[1:]] ** 2, axis=0) + (1e-3 * sizes) ** 2
        noise = (np.fmin(track.roughness, moves) + (LEAST_NOISE * sizes) ** 2) * track.seen.any(axis=0)
        noise = np.full(len(sizes), noise.mean()) if is_pooled else noise
        return cls(
            np.array([np.outer(SHAPES[shape], noise) / sum(SHAPES[shape]), [moves * track.drifts / 4] * 2]),
            sizes,
            is_pooled,
        )

    def resized(self, track: Track, path: np.ndarray) -> Scatter:
        """The same variances, after a fit that may have changed the size of a hidden state."""
        sizes = _sizes(track, path)
        return replace(self, parts=self.parts * [np.ones(len(sizes)), (sizes / self.sizes) ** 2], sizes=sizes)

    def with_drift(self, factor: float | np.ndarray) -> Scatter:
        return replace(self, parts=np.array([self.parts[NOISE], self.parts[DRIFT] * factor]))

    def with_drift_of(self, other: Scatter) -> Scatter:
        return replace(self, parts=np.array([self.parts[NOISE], other.parts[DRIFT]]))

    def towards(self, other: Scatter, share: float) -> Scatter:
        return replace(self, parts=self.parts ** (1 - share) * other.parts**share)

    def opened(self) -> Scatter:
        """With no part of the noise so faint that a fit would take long to bring it back."""
        least = FAINT * self.parts.sum(axis=(0, 1))
        noise = np.maximum(self.parts[NOISE], least.min() if self.is_pooled else least) * (self.parts[NOISE] > 0)
        return replace(self, parts=np.array([noise, self.parts[DRIFT]]))

    def shared_out(self, odds: float) -> Scatter:
        """With these odds that a part of it is drift and not noise."""
        noise, drift = self.parts.sum(axis=1)
        total = np.where(noise > 0, noise + drift, (self.levels.max() * self.sizes) ** 2)
        kinds = self.parts > 0
        shapes = np.where(noise > drift, self.parts[NOISE] / np.maximum(noise, 1e-300), 0.5) * kinds[NOISE]
        return replace(self, parts=np.array([shapes, kinds[DRIFT] * odds / 2]) * total / (1 + odds))

    @property
    def levels(self) -> np.ndarray:
        """(noise and drift, states): typical deviations, as shares of the sizes."""
        return np.sqrt(self.parts.sum(axis=1)) / self.sizes

    def price(self, track: Track) -> float:
        """In nats. Drift is a likelihood with parameters of its own, and pays for those that add up to anything."""
        noise, drift = self.levels
        noise = np.maximum(np.where(noise > 0, noise, noise.max()), LEAST_NOISE)
        counts = np.clip(len(track.t) * (drift - LEAST_DRIFT) / noise / 4, 0, 1)
        return float(price(counts.max(), counts.sum(), int(track.seen.sum())))

    def variances(self, track: Track, path: np.ndarray) -> np.ndarray:
        """(noise and drift, rows, states). A gap's noise is NaN, and a run's first drift is the doubt of its start."""
        variances = self.parts[:, :1] + self.parts[:, 1:] * (path / self.sizes) ** 2
        variances[DRIFT] *= (track.spans / track.spans.mean())[:, None]
        variances[NOISE] += (LEAST_NOISE * (self.sizes.max() if self.is_pooled else self.sizes)) ** 2
        variances[DRIFT] += LEAST_DRIFT**2 * np.minimum(self.sizes**2, np.mean(path**2, axis=0))  # it may have shrunk
        variances[NOISE, ~track.seen] = np.nan
        variances[DRIFT, track.firsts] = np.isnan(track.starts[track.firsts]) * (self.vagueness * self.sizes) ** 2
        return variances

    @property
    def vagueness(self) -> float:
        """Each step centres the start's prior anew, so it only has to be wide. Far wider, it would cost digits."""
        return min(VAGUE * max(self.levels.max(), LEAST_NOISE), 3.0)

    def tolerances(self, path: np.ndarray) -> np.ndarray:
        noise, drift = self.parts[:, :1] + self.parts[:, 1:] * (path / self.sizes) ** 2
        told = np.sqrt(noise / len(path) + drift + (LEAST_DRIFT * self.sizes) ** 2)
        told[:, ~self.parts.any(axis=(0, 1))] *= max(self.levels.max() / LEAST_DRIFT / len(path), 1.0)
        return np.minimum(FINER * told, ROUGHEST * (self.sizes + np.abs(path)))

    def updated(self, track: Track, path: np.ndarray, pulls: np.ndarray, chances: np.ndarray) -> Scatter:
        """A step to the likeliest parts: each grows by how far the pull on it exceeds chance (MacKay 1992)."""
        sums = np.array([pulls, chances])
        sums[:, DRIFT] *= track.spans[:, None]
        sums = np.stack([sums.sum(axis=2), (sums * (path / self.sizes) ** 2).sum(axis=2)], axis=2)
        if self.is_pooled:
            sums[:, NOISE] = sums[:, NOISE].sum(axis=-1, keepdims=True)
        ratios = np.nan_to_num(sums[0] / sums[1], nan=0.0, posinf=1.0)
        ratios *= np.clip(ratios, 0.3, 1.0)  # a part on its way to zero would only creep there
        least = (1e-2 * LEAST_DRIFT * (self.sizes.max() if self.is_pooled else self.sizes)) ** 2
        return replace(self, parts=np.maximum(self.parts * ratios, least) * (self.parts > 0))
