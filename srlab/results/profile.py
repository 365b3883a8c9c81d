"""Profile intervals (Bates and Watts 1988): how far a quantity can go before no fit of the rest keeps up."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from srlab import tails
from srlab.expr.expression import Expression
from srlab.expr.form import Form, Hints
from srlab.fitting.constants import fit_likelihood
from srlab.fitting.structures import Given, Plain
from srlab.problem.dataset import Rows
from srlab.results.equations import settled
from srlab.results.model import LEVEL, Equation
from srlab.scoring.scorer import Scorer

Quantity = Callable[[np.ndarray], tuple[float, np.ndarray]]  # from the constants, its value and its gradient

# A refit's work is rows x constants x nodes. Where the refits would take seconds, the linear interval serves.
MAX_WORK, LATE_WORK = 4e7, 2e6  # for all the constants; the second, past the deadline
FEWEST_REFITS, LEAST_WORK, REWEIGHTED = 12, 5e3, 6  # the last: how much dearer any refit is than least squares
ROUNDING = 1e8  # times the squared error of an exact fit: below it the profile is straight, and its refits are noise
TOLERANCE, MAX_POINTS, GROWTH = 2e-4, 50, 4.0
OPEN = 1e6  # a side that is not closed within so many standard errors is open
BEYOND = 0.01  # of the way to a pole: how far past it to look
STEPS, REWEIGHTINGS = 50, 10


class _Point(NamedTuple):
    distance: float  # of the quantity from its estimate
    height: float  # the profile t: what the distance would be in standard errors, if all were linear
    values: np.ndarray


class _Held(Given):
    """A form with one quantity held at a value. For a constant, its bounds do that."""

    def nearest(self, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return np.clip(values, *self.bounds)


class Profile:
    """Of a fitted equation, under the likelihood and on the rows of the scorer that it came from."""

    def __init__(self, equation: Equation, scorer: Scorer, deadline: float = math.inf, nodes: int = 0) -> None:
        self.equation, self.scorer, self.deadline = equation, scorer, deadline
        count, structure, self.rows = len(equation.values), scorer.problem.structure, len(scorer.problem.data.y)
        self.low, self.high = cast(Plain, structure.base).ties(equation.expression)[1][:, :count]
        self.reach, is_known = equation.reach(LEVEL), equation.noise.is_known
        nodes = nodes or equation.complexity
        self.work = max(self.rows * count * nodes, LEAST_WORK) * (1 if scorer.is_squares else REWEIGHTED)
        self.spent, self.is_huge = 0.0, FEWEST_REFITS * self.work > MAX_WORK
        self.is_linear = self.is_huge or not count or equation.dof > self.rows - count  # refits know of no equality
        if not self.is_linear:
            self.scorer = settled(scorer, equation.expression)
            self.least = self.scorer.deviance(equation.expression)
            self.optimism = self.scorer.optimism(equation.expression)
            self.is_linear = not is_known and scorer.fit(equation.expression, None).rss <= ROUNDING * scorer.exact_rss

    @property
    def is_spent(self) -> bool:
        return self.spent + self.work > (MAX_WORK if time.monotonic() < self.deadline else LATE_WORK)

    def of(self, quantity: Quantity) -> tuple[float, float]:
        """The interval of any smooth function of the constants."""
        hints, self.spent = Hints(self.equation.values, self.low, self.high), 0.0
        return self._interval(quantity, lambda at: _Tethered(self.equation.form, hints, quantity, at))

    def of_constant(self, index: int) -> tuple[float, float]:
        values, is_it = self.equation.values, np.arange(len(self.low)) == index

        def pinned(at: float) -> _Held:
            low, high = np.where(is_it, at, [self.low, self.high])
            return _Held(self.equation.form, Hints(values, low, high))

        return self._interval(lambda at: (at[index], 1.0 * is_it), pinned, (self.low[index], self.high[index]))

    @np.errstate(all="ignore")
    def _interval(
        self,
        quantity: Quantity,
        held: Callable[[float], _Held],
        limits: tuple[float, float] = (-math.inf, math.inf),
    ) -> tuple[float, float]:
        value, gradient = quantity(self.equation.values)
        used = gradient != 0
        drift = self.equation.covariance[:, used] @ gradient[used]
        error = np.sqrt(gradient[used] @ drift[used])
        if not self.reach * error < math.inf:
            return limits
        linear = max(value - self.reach * error, limits[0]), min(value + self.reach * error, limits[1])
        if self.is_linear or not error or not self.least < math.inf:
            return linear
        trend = np.nan_to_num(drift / error / error, posinf=0, neginf=0)  # of the constants, as the quantity moves
        ends = []
        for sign, limit in zip((-1, 1), limits):
            room = abs(limit - value)
            distance, last = self._walk(held, value, sign, sign * trend, error, room)
            beyond = np.clip(last + BEYOND * (last - self.equation.values), self.low, self.high)
            if distance == math.inf and -math.inf < sign * (quantity(beyond)[0] - value) < 0:
                return limits  # past a pole it comes back from the other side, as a ratio does (Fieller 1954)
            ends.append(value + sign * distance if distance < room * (1 - TOLERANCE**2) else limit)
        return (ends[0], ends[1]) if ends[0] < ends[1] else linear  # at a jump, as of 0**n at 0, there is no profile

    def _walk(
        self, held: Callable[[float], _Held], value: float, sign: int, trend: np.ndarray, error: float, room: float
    ) -> tuple[float, np.ndarray]:
        """The distance at which the profile meets the cut, and the last constants inside. Each fit starts there."""
        inside, step = _Point(0.0, 0.0, self.equation.values), self.reach * error
        for _ in range(MAX_POINTS):
            step = min(step, room - inside.distance)
            if step <= TOLERANCE**2 * inside.distance:  # a bound, or the edge of the formula's domain
                break
            if self.is_spent:
                return inside.distance + step, inside.values
            distance = inside.distance + step
            there = held(value + sign * distance)
            point = self._refit(there, distance, inside.values + step * trend)
            if point.height > 2 * self.reach:  # where the valley bends, going straight on leaves it
                point = min(point, self._refit(there, distance, inside.values), key=lambda p: p.height)
            rise, left = point.height - inside.height, self.reach - point.height
            if abs(left) < TOLERANCE * self.reach and rise > 0:
                return distance + step * left / rise, inside.values
            if left < 0:
                step *= max(1 + left / rise if rise < math.inf else 0.0, 0.25)
            elif distance > OPEN * error:
                return room, point.values
            else:
                inside, trend = point, (point.values - inside.values) / step
                step *= min(left / rise, GROWTH) if rise > 0 else GROWTH
        return inside.distance, inside.values

    def _refit(self, held: _Held, distance: float, start: np.ndarray) -> _Point:
        self.spent += self.work
        problem, likelihood = replace(self.scorer.problem, structure=held), self.scorer.likelihood
        rss, formula = held.descend(self.equation.form.at(start), problem.data, self.scorer.root_weights, STEPS, 1e-9)
        if not rss < math.inf:
            return _Point(distance, math.inf, start)
        formula = fit_likelihood(formula, problem, likelihood, REWEIGHTINGS)
        if not (deviance := self.scorer.deviance(formula)) < math.inf:  # least squares led to what is impossible
            formula = self.equation.form.at(held.nearest(start, 1 / self.equation.stderr))
            deviance = self.scorer.deviance(formula := fit_likelihood(formula, problem, likelihood, REWEIGHTINGS))
        height = tails.profile_t((deviance - self.least) / self.optimism, self.rows, self.equation.freedom)
        return _Point(distance, height, held.named(formula, problem.data)[1])


class _Tethered(_Held):
    """A form whose fits keep a function of its constants at one value: Gauss-Newton steps along that surface."""

    def __init__(self, form: Form, hints: Hints, quantity: Quantity, target: float) -> None:
        super().__init__(form, hints)
        self.quantity, self.target = quantity, target

    def descend(
        self, formula: Expression, data: Rows, root_weights: np.ndarray, steps: int, tolerance: float
    ) -> tuple[float, Expression]:
        def misses(values: np.ndarray) -> np.ndarray:
            return (data.y - self.form.at(values)(data.X)) * root_weights

        values, rss = formula.values[self._nodes], math.inf
        for _ in range(steps):
            jacobian = self.form.with_slopes(data.X, values)[1] * root_weights[:, None]
            sizes = np.linalg.norm(jacobian, axis=0)
            sizes[sizes == 0] = 1.0
            normal, left = self.quantity(values)[1] / sizes, misses(values)
            if not np.isfinite([*sizes, *normal, left @ left]).all():
                break
            along = np.linalg.svd(normal[None])[2][1:].T / sizes[:, None]
            step = along @ np.linalg.lstsq(jacobian @ along, left)[0] * (rss < math.inf)
            for trial in (self.nearest(values + step / 2**halving, sizes) for halving in range(12)):
                if (gain := rss - (trial_rss := float(np.sum(misses(trial) ** 2)))) > 0:
                    values, rss = trial, trial_rss
                    break
            if not gain > tolerance * rss:
                break
        return rss, self.form.at(values)

    def nearest(self, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """By Newton's method, moving most the constants that matter least to the fit. NaN if it does not get there."""
        value, gradient = self.quantity(values := np.clip(values, *self.bounds))
        for _ in range(30):
            if abs(value - self.target) <= 1e-12 * (np.abs(gradient) @ np.abs(values) + abs(self.target)):
                return values
            normal, miss = gradient / sizes, self.target - value
            step = miss * normal / (normal @ normal) / sizes
            for trial in (np.clip(values + step / 2**halving, *self.bounds) for halving in range(12)):
                value, gradient = self.quantity(trial)
                if abs(self.target - value) < abs(miss):  # a whole step may leap over a pole
                    break
            else:
                break
            values = trial
        return values * math.nan
