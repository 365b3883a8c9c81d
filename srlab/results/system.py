"""Fitted differential equations: what is saved, and what is shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from srlab.dynamics.simulation import Trajectory, simulate
from srlab.dynamics.system import in_numbers
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.tables.scales import Scale
from srlab.tables.series import Series


class Variable(NamedTuple):
    symbol: str
    name: str | None  # its column's header; a hidden state has none
    scale: Scale | None = None
    rate_of: int | None = None  # under second order, the place of the state whose rate it is


@dataclass(frozen=True)
class FittedSystem:
    forms: tuple[Form, ...]  # each state's right side, over the states and then the inputs; all have the same names
    values: np.ndarray  # of those named constants
    errors: np.ndarray  # standard errors; infinite where the data do not determine a constant
    low: np.ndarray  # the 95% intervals, to first order
    high: np.ndarray
    starts: np.ndarray  # (runs, states)
    rss: float  # of the integrated trajectory, over all observed cells; infinite if it blows up
    r2: float
    score: float  # in nats
    probability: float  # its share of the evidence of the systems found
    fits_as_well: bool  # as the answer, within the noise

    @property
    def names(self) -> tuple[str, ...]:
        return self.forms[0].names

    @property
    def sides(self) -> tuple[Expression, ...]:
        """With the constants' values."""
        return tuple(in_numbers(form, self.values) for form in self.forms)

    @property
    def complexity(self) -> int:
        return sum(map(len, self.sides))

    def simulate(self, start: np.ndarray, t: np.ndarray, U: np.ndarray) -> Trajectory:
        return simulate(self.sides, start, t, U)


@dataclass(frozen=True)
class SystemModel:
    time: Variable
    states: tuple[Variable, ...]  # the series' own in their order, and then the hidden ones
    inputs: tuple[Variable, ...]
    group: str | None
    labels: tuple[str, ...]  # of the runs
    front: tuple[FittedSystem, ...]  # by size
    chosen: int
    noise: str  # in words
    warnings: tuple[str, ...] = ()

    @property
    def best(self) -> FittedSystem:
        return self.front[self.chosen]

    @property
    def symbols(self) -> list[str]:
        return [variable.symbol for variable in (*self.states, *self.inputs)]


@dataclass(frozen=True)
class SystemAnswer:
    model: SystemModel
    series: Series
    searched: bool  # or all equations were given
    details: Mapping[str, Any]  # "systems": how many were fitted
