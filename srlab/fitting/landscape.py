"""The weighted squared error of a given form, as a function of its constants."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srlab.fitting.guesses import Guesses
from srlab.fitting.structures import Given
from srlab.problem.dataset import Dataset

SAME_FIT = 1e-6  # errors within this share of each other are equal

Point = tuple[float, np.ndarray]  # an error, infinite where the form is not finite, and the constants


@dataclass(frozen=True)
class Landscape:
    given: Given
    data: Dataset
    weights: np.ndarray
    guesses: Guesses
    searched: np.ndarray  # for each constant, whether the form is not linear in it
    deadline: float

    @cached_property
    def root_weights(self) -> np.ndarray:
        return np.sqrt(self.weights)

    @cached_property
    def floor(self) -> float:
        """The error of an exact fit."""
        return self.data.exact_rss(self.weights)

    def descend(self, start: np.ndarray, steps: int = 0, tolerance: float = 0.0) -> Point:
        """With no steps, only the linear constants move."""
        rss, formula = self.given.descend(self.given.form.at(start), self.data, self.root_weights, steps, tolerance)
        return rss, self.given.named(formula, self.data)[1]

    def improves(self, point: Point, other: Point) -> bool:
        return point[0] + self.floor < (other[0] + self.floor) * (1 - SAME_FIT)

    def is_as_good(self, values: np.ndarray, other: np.ndarray, nats: float = 0.0) -> bool:
        """As they stand, give or take so many nats."""
        own, bar = (self.weights @ (self.given.form.at(one)(self.data.X) - self.data.y) ** 2 for one in (values, other))
        return bool(own <= bar * np.exp(SAME_FIT + 2 * nats / len(self.weights)) + self.floor / SAME_FIT)

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline
