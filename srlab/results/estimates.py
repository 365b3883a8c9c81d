"""A formula's constants as one list, with an entry for each group where they differ."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from srlab.results.model import Equation


class Estimate(NamedTuple):
    name: str
    value: float
    stderr: float
    low: float
    high: float
    group: int | None = None  # its number, or None if shared
    unit: str | None = None
    match: str | None = None  # the physical constant that it agrees with


def estimates(equation: Equation) -> list[Estimate]:
    """In the order of the form, and then of the groups."""
    every = equation
    if own := equation.by_group:  # with a first axis for the groups
        every = replace(equation, values=own.values, covariance=own.covariance, profiled=own.profiled)
    numbers = np.concatenate([np.stack([every.values, every.stderr], axis=-1), every.intervals], axis=-1)
    tables = (numbers if own else numbers[None]).tolist()
    units, matches = (part or [None] * len(equation.values) for part in (equation.units, equation.matches))
    return [
        Estimate._make([name, *tables[group or 0][place], group, units[place], matches[place]])
        for place, (name, varies) in enumerate(zip(equation.form.names, equation.varies))
        for group in (range(len(tables)) if varies else [None])
    ]
