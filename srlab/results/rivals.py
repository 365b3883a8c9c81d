"""Rival formulas that the user gives, weighed from equal odds by Akaike's criterion."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Rival(NamedTuple):
    formula: str  # at full precision; with its constants' names if it could not be fitted
    aicc: float  # infinite if it could not be fitted, or has too many constants for the rows
    probability: float
    law: str | None = None
    row: int | None = None  # on the front; None if it could not be fitted


def aicc(cost: float, parameters: int, rows: int) -> float:
    """From -log likelihood at its maximum. The parameters are the constants, and those of the noise."""
    spare = rows - parameters - 1
    return 2 * cost + 2 * parameters * rows / spare if spare > 0 else math.inf


def akaike_weights(costs: Sequence[float], parameters: Sequence[int], rows: int) -> np.ndarray:
    """If the rows are too few for any AICc, those with the fewest parameters share all, by their likelihoods."""
    criteria = np.array([aicc(cost, count, rows) for cost, count in zip(costs, parameters)])
    if np.isinf(criteria).all():
        criteria = np.where(np.equal(parameters, min(parameters)), np.multiply(2, costs), np.inf)
    weights = np.exp((criteria.min() - criteria) / 2)
    return weights / weights.sum()
