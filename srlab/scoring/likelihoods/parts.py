"""What the parts of a density have in common: parameters of their own, and one price for them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from srlab.problem.dataset import Dataset
from srlab.problem.problem import ROUGH

DEPARTURE = 3.0  # nats: each departure from plain noise has odds of 1 to 20 beforehand
RISE = 1.0  # nats above the lowest cost, at which a walk along a grid ends
PARABOLAS = 7


def price(departures: float, parameters: float, rows: int) -> float:
    """A parameter's Occam factor is that of a prior which knows as much as one row does."""
    return DEPARTURE * departures + parameters * math.log(rows) / 2


@dataclass(frozen=True)
class Part:
    kind: ClassVar[str] = ""  # as the output names it; the plain ones have no name
    parameters: ClassVar[int] = 0  # that are estimated
    assumed: ClassVar[int] = 0  # that it fixes instead, and that have the same price

    def grids(self, data: Dataset) -> dict[str, np.ndarray]:
        """For each field that is estimated, the values to try first, beginning with those nearest to plain noise."""
        return {}


def lowest(cost: Callable[[float], float], grid: Sequence[float], tolerance: float) -> float:
    """Walks along the grid until the cost rises, and closes in by parabolas in the logarithm."""
    seen: dict[float, float] = {}
    for value in grid:
        seen[math.log(value)] = here = cost(value)
        if not here <= min(seen.values()) + RISE:
            break
    if min(seen, key=seen.__getitem__) == math.log(grid[0]) and tolerance >= ROUGH:
        return grid[0]
    for turn in range(PARABOLAS):
        places = sorted(seen)
        if (best := places.index(min(seen, key=seen.__getitem__))) in (0, len(places) - 1):
            if turn or len(places) == 1:
                break
            place = 0.9 * places[best] + 0.1 * places[best - 1 if best else 1]  # the lowest may lie just inside
        else:
            a, b, c = places[best - 1 : best + 2]
            left, right = (seen[b] - seen[a]) / (b - a), (seen[c] - seen[b]) / (c - b)
            bend = (right - left) / (c - a)
            if not 0 < bend < math.inf or bend * ((place := (a + b - left / bend) / 2) - b) ** 2 < tolerance:
                break
        seen[place] = cost(math.exp(place))
    return math.exp(min(seen, key=seen.__getitem__))
