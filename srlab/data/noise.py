"""Noise on the target."""

import math
from typing import Protocol

import numpy as np

from srlab.errors import InputError
from srlab.registry import register_noise


class Noise(Protocol):
    def __call__(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A noisy copy of y, which is (formulas, points)."""


@register_noise("gaussian")
class GaussianNoise:
    """Deviation `level` x RMS(y), for each formula."""

    def __init__(self, level: float = 0.1) -> None:
        if not 0 <= level < math.inf:
            raise InputError(f"the noise level must be zero or more, but is {level}")
        self.level = level

    def __call__(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return y + self.level * _rms(y) * rng.standard_normal(y.shape)


@register_noise("varied")
class VariedNoise:
    """Gaussian, with a level of its own for each formula: up to `level`, and mostly low.

    For the share `proportional` of the formulas it scales with each value instead of their RMS.
    """

    def __init__(self, level: float = 0.2, proportional: float = 0.15) -> None:
        if not 0 <= proportional <= 1:
            raise InputError(f"the noise's proportional is a share, but is {proportional}")
        self.level, self.proportional = GaussianNoise(level).level, proportional

    def __call__(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        strength, kind = rng.random((2, *y.shape[:-1], 1))
        scale = np.where(kind < self.proportional, np.abs(y), _rms(y))
        return y + self.level * strength**2 * scale * rng.standard_normal(y.shape)


@register_noise("mixed")
class MixedNoise(VariedNoise):
    """As `varied`, but the share `other` of the formulas gets heavy tails, log-normal scatter or that of counts."""

    def __init__(self, level: float = 0.2, proportional: float = 0.15, other: float = 0.2) -> None:
        super().__init__(level, proportional)
        if not 0 <= other <= 1:
            raise InputError(f"the noise's other is a share, but is {other}")
        self.other = other

    def __call__(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        strength, kind = rng.random((2, *y.shape[:-1], 1))
        level, rms = self.level * strength**2 + 1e-6, _rms(y)
        count = level**2 * rms + 1e-300  # what one event adds
        others = [
            y + level * rms * rng.standard_t(2.5, y.shape) / 2,
            y * np.exp(2 * level * rng.standard_normal(y.shape)),
            np.sign(y) * count * rng.poisson(np.abs(y) / count),
        ]
        return np.select([kind < self.other * third / 3 for third in (1, 2, 3)], others, super().__call__(y, rng))


def _rms(y: np.ndarray) -> np.ndarray:
    """Of each formula, with no squares that underflow or overflow: all of a short table may lie far out in a tail."""
    peak = np.abs(y).max(axis=-1, keepdims=True).clip(min=1e-300)
    return peak * np.sqrt(np.mean((y / peak) ** 2, axis=-1, keepdims=True))
