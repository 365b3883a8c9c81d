"""Rewards: what a fitted formula is worth to the policy."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from srlab.errors import InputError
from srlab.expr.expression import Expression
from srlab.registry import REWARDS, blaming, register_reward


class Fits(NamedTuple):
    """The new formulas of a batch that are finite on the reward's rows, with their constants fitted."""

    nrmse: np.ndarray  # (formulas,): the root mean squared error over the target's deviation
    lengths: np.ndarray  # (formulas,), in tokens
    X: np.ndarray  # the reward's rows
    y: np.ndarray
    expression: Callable[[int], Expression]  # `expression(i)(X)` are the predictions of formula i


class Reward(Protocol):
    def __call__(self, fits: Fits) -> np.ndarray:
        """A number for each formula, higher for a better one and at least 0, which is an invalid formula's."""


@register_reward("inverse_nrmse")
class InverseNrmse:
    def __call__(self, fits: Fits) -> np.ndarray:
        return 1 / (1 + fits.nrmse)


def checked_reward(spec: Mapping[str, Any]) -> Reward:
    """The component, held to its contract at each call."""
    reward, name = REWARDS.build(spec), f"the reward {spec['name']!r}"

    def checked(fits: Fits) -> np.ndarray:
        with blaming(f"{name} fails"):
            values = np.asarray(reward(fits), float)
        if values.shape != fits.nrmse.shape:
            raise InputError(f"{name} must return one number a formula, {fits.nrmse.shape}, not {values.shape}")
        if not (is_valid := (values >= 0) & (values < np.inf)).all():
            value, error = values[~is_valid][0], fits.nrmse[~is_valid][0]
            raise InputError(f"{name} must be finite and at least 0, not {value:g}, as it is at an NRMSE of {error:g}")
        return values

    return checked
