"""A fit under conditions on the constants, by sequential quadratic programming on the likelihood's own cost."""

from __future__ import annotations

import math
from typing import NamedTuple, cast

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.varying import Varying
from srlab.fitting.grouped import varying
from srlab.fitting.structures import Plain
from srlab.problem.dataset import Dataset
from srlab.problem.problem import Likelihood, Problem
from srlab.problem.requirement import Breach, Family

HALVINGS, LEAST_DAMPING = 8, 1e-14


class Care(NamedTuple):
    steps: int
    margin: float  # as a share of the terms that cancel at a limit; with it, rounded constants stay inside
    errors: float  # and at most so many standard errors
    tolerance: float  # nats


def family_of(problem: Problem, formula: Expression) -> Family:
    leaves, owners = np.flatnonzero(formula.codes == op.CONSTANT), _ties(problem, formula)[0]
    codes, is_free, width = formula.codes.copy(), owners >= 0, len(problem.data.columns)
    codes[leaves[is_free]] = op.VARIABLE + width + owners[is_free]
    table = formula.table if isinstance(formula, Varying) else formula.constants[None]
    values = np.zeros((len(table), owners.max(initial=-1) + 1))
    values[:, owners[is_free]] = table[:, is_free]
    form = Form(Expression(codes, np.where(op.is_column(codes), 0.0, formula.values)), width, ("",) * values.shape[1])
    return Family.of(form, values)


def _ties(problem: Problem, formula: Expression) -> tuple[np.ndarray, np.ndarray]:
    """The constant at each free leaf, or -1; and each constant's bounds."""
    owners, bounds = cast(Plain, problem.structure.base).ties(formula)
    owners = owners[: len(formula.constants)]
    return owners, bounds[:, : owners.max(initial=-1) + 1]


class Conditioned:
    """For one formula, as it was fitted freely. Its constants go by `values`: (groups, constants)."""

    def __init__(self, problem: Problem, likelihood: Likelihood, formula: Expression, family: Family) -> None:
        self.data, self.formula, self.family = problem.about(formula), formula, family
        self.likelihood = likelihood.settled(*problem.seen(formula))
        self.owners, self.bounds = _ties(problem, formula)
        spreads, self.groups = np.zeros(family.values.shape[1]), np.zeros(len(self.data.y), int)
        if isinstance(formula, Varying):
            spreads[self.owners[self.owners >= 0]] = formula.spreads[self.owners >= 0]
            self.groups = formula.members.searchsorted(cast(np.ndarray, self.data.group_index))
        # A group borrows from the others: its constants are pulled towards the typical ones.
        self.varies, self.typical = spreads > 0, np.median(family.values, axis=0)
        self.pulls = np.nan_to_num(1 / (spreads * np.abs(family.values).mean(axis=0)), posinf=0)

    def at(self, values: np.ndarray) -> Expression:
        formula = self.formula
        table = np.where(self.owners >= 0, values[:, self.owners], formula.constants)
        if isinstance(formula, Varying):
            return varying(formula, formula.members, table, formula.spreads)
        return formula.with_constants(table[0])

    def descend(
        self, values: np.ndarray, breaches: list[Breach], groups: np.ndarray, shares: bool, care: Care
    ) -> np.ndarray:
        """Moves the constants of these groups and, if it `shares`, those that all have in common."""
        places, count = np.full(values.shape, -1), int(np.sum(~self.varies)) * shares  # among those that move
        places[:, ~self.varies] = np.arange(count) if shares else -1
        own = np.arange(len(groups) * self.varies.sum()).reshape(len(groups), -1)
        places[np.ix_(groups, self.varies)] = count + own
        data, rows = self.data, self.groups
        if not shares:
            data, rows = data.on_rows(some := np.flatnonzero(np.isin(rows, groups))), rows[some]
            breaches = [one._replace(points=one.points.take(np.isin(one.points.owners, groups))) for one in breaches]
        moving = np.unravel_index(np.unique(places, return_index=True)[1][int(places.min() < 0) :], places.shape)
        pulls, typical, X = self.pulls[moving[1]], self.typical[moving[1]], data.X[:, self.family.columns]

        def cost(values: np.ndarray) -> float:
            if not np.isfinite(prediction := self.family.expression(np.hstack([values[rows], X]))).all():
                return math.inf
            borrowed = np.sum((pulls * (typical - values[moving])) ** 2) / 2
            return float(self.likelihood.cost(data, data.resolved(prediction)) + borrowed)

        damping = LEAST_DAMPING
        for _ in range(care.steps):
            system = self._linearised(data, np.hstack([values[rows], X]), places[rows], len(pulls))
            system = np.vstack([system, np.c_[np.diag(pulls), pulls * (typical - values[moving])]])
            slacks, slopes, sizes = self._conditions(values, breaches, places)
            is_used = np.isfinite(slacks) & np.isfinite(slopes).all(axis=1) & slopes.any(axis=1)
            if not (np.isfinite(system).all() and (is_used.any() or not shares)):
                break
            inverse, free = _whitened(system, damping)
            errors = np.linalg.norm(normals := slopes[is_used] @ inverse, axis=1)
            for margins in np.minimum(care.margin * sizes[is_used], care.errors * errors), 0.0:  # if there is room
                if solution := _nearest_above(free, normals, margins - slacks[is_used]):
                    break
            else:
                break
            step, prices = inverse @ solution[0], solution[1]
            before = cost(values) + 2 * prices @ np.maximum(margins - slacks[is_used], 0)
            is_small = np.sum((system[:, :-1] @ step) ** 2) < care.tolerance
            for halving in range(HALVINGS):
                trial = np.clip(values + np.r_[step, 0.0][places] / 2**halving, *self.bounds)
                misses = np.maximum(margins - self._conditions(trial, breaches, places)[0][is_used], 0)
                if cost(trial) + 2 * prices @ misses < (math.inf if is_small else before):
                    # What is left of a constant that a limit takes to zero is only the margin.
                    is_faint = np.r_[np.abs(trial[moving]) * np.linalg.norm(system[:, :-1], axis=0) < 0.1, False]
                    is_gone = is_faint[places] & (np.abs(trial) < 2 * care.margin * np.abs(self.family.values))
                    values = np.where(is_gone, np.clip(0.0, *self.bounds), trial)
                    break
            damping = max(100 * damping, 1e-6) if halving > 1 else max(damping / 100, LEAST_DAMPING)
            if is_small and damping < 1e-3:
                break
        return values

    def _linearised(self, data: Dataset, at: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
        """Fisher's scoring as least squares, in units of the noise. The last column is the right side."""
        likelihood, (prediction, slopes) = self.likelihood, with_slopes(self.family.expression, at, len(self.varies))
        prediction, slopes = data.resolved(prediction), _placed(slopes, places, count).T
        pull = likelihood.aim(data, prediction, slopes) - prediction
        if not likelihood.columns:  # with correlated noise, the aim is already such a step
            pull *= np.abs(likelihood.weights(data, prediction) / likelihood.information(data, prediction))
        return likelihood.whitened(data, prediction, np.vstack([slopes, pull])).T

    def _conditions(self, values: np.ndarray, breaches: list[Breach], places: np.ndarray) -> list[np.ndarray]:
        """For each: by how much it is met, the slopes of that, and the size of its terms."""
        found, count, k = [], places.max() + 1, values.shape[1]
        for quantity, (low, high), (at, owners) in breaches:
            level, slopes = with_slopes(quantity, np.hstack([values[owners], at[:, k:]]), k)
            sizes, slopes = np.abs(slopes * values[owners]).sum(axis=1), _placed(slopes, places[owners], count)
            sides = (level - low, slopes, sizes * (low < high)), (high - level, -slopes, sizes * (low < high))
            found += [side for side, limit in zip(sides, (low, high)) if math.isfinite(limit)]
        for bounds, sign in zip(self.bounds, (1, -1)):
            if (is_bounded := np.isfinite(bounds) & (places >= 0)).any():
                slacks = sign * (values - bounds)[is_bounded]
                found.append((slacks, sign * np.eye(count)[places[is_bounded]], 0 * slacks))
        return [np.concatenate(parts) for parts in zip(*found)]


def with_slopes(quantity: Expression, at: np.ndarray, constants: int) -> tuple[np.ndarray, np.ndarray]:
    """Its values, and their derivatives along its first variables: (points, constants)."""
    nodes = np.flatnonzero(op.is_column(quantity.codes) & (quantity.codes < op.VARIABLE + constants))
    values, slopes = quantity.with_slopes(at, nodes)
    summed = np.zeros((constants, len(at)))
    for node, slope in zip(nodes, slopes):
        summed[quantity.codes[node] - op.VARIABLE] += slope
    return values, summed.T


def _placed(slopes: np.ndarray, places: np.ndarray, count: int) -> np.ndarray:
    """From the slopes along each row's constants to those along all that move."""
    placed = np.zeros((len(slopes), count + 1))
    np.put_along_axis(placed, places, slopes, axis=1)
    return placed[:, :-1]


def _whitened(system: np.ndarray, damping: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that makes a step of coordinates in which errors are round, and the least-squares step in those."""
    norms, k = np.linalg.norm(system[:, :-1], axis=0), system.shape[1] - 1
    norms[norms == 0] = 1.0
    damped = np.vstack([system / np.r_[norms, 1.0], math.sqrt(damping) * np.eye(k, k + 1)])
    triangle = np.asarray(np.linalg.qr(damped, "r"))
    return np.linalg.inv(triangle[:k, :k]) / norms[:, None], triangle[:k, k]


def _nearest_above(goal: np.ndarray, normals: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The point with `normals @ point >= floors`, and Lagrange's multipliers (Lawson and Hanson's least distance)."""
    from scipy.optimize import nnls

    lengths = np.linalg.norm(normals, axis=1)
    if not np.isfinite(gaps := (floors - normals @ goal) / lengths).all():
        return None
    if (unit := gaps.max(initial=0)) <= 0:
        return goal, np.zeros(len(gaps))
    matrix = np.vstack([normals.T / lengths, np.maximum(gaps / unit, -1e6) - 1e-14])
    try:
        weights = nnls(matrix, np.eye(len(matrix))[-1])[0]
    except RuntimeError:
        return None
    if not (left := 1 - matrix[-1] @ weights) > 1e-11:
        return None
    prices = weights * unit / left / lengths
    return goal + prices @ normals, prices
