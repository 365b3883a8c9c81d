"""One population on one view of the table, and the way of formulas into its terms and back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.search.evolution import memory
from srlab.search.evolution.breeding import NICHE, RECORDS, TREE, evolve
from srlab.search.evolution.edits import tickets
from srlab.search.evolution.lanes import WIDTH

PLAIN_SIZES = 0.03, 300.0  # a column of another size is scaled, so that its powers stay within single precision
DISTANT = 1000  # spreads from zero, at which a column or the target is shifted
ROUNDING = 2e-6
MARGIN = 0.05  # of a column's range, by which the probes go past it
COST, COST2 = [2, 2, 3], [2, 2, 3]
TUNE = [0.1, 0.1, 0.05, 1.0, 4, 15, 35, 25, 65, 35, 0.5, 0.03, 0.3, 3, 15, 10] + [0] * 8


@dataclass(frozen=True)
class View:
    X: np.ndarray  # in random order
    y: np.ndarray
    root_weights: np.ndarray
    columns: Sequence[int]  # the place of each of X's in the whole table
    odds: np.ndarray  # of drawing each
    is_robust: bool  # for an exact law, which may have poles and heavy tails
    rate: float
    max_size: int


class Population:
    def __init__(self) -> None:
        self.works, self.pool = memory.new_work(), np.zeros(RECORDS, memory.FORMULA)
        self.work = self.works[0]
        self.best = self.pool[memory.RIVALS : memory.MAX_COST * NICHE : NICHE]  # of each cost

    def start(self, view: View, rng: np.random.Generator) -> None:
        work, tape, count = self.work, self.work["tape"], len(view.y)
        self.view, n = view, -(-count // WIDTH) * WIDTH
        self.shifts, self.scales = _frame(view.X, PLAIN_SIZES)
        self.level, self.scale = map(float, _frame(view.y, (math.inf, 0.0)))
        X, y, rows = (view.X - self.shifts) / self.scales, (view.y - self.level) / self.scale, np.arange(n) % count
        weights = view.root_weights / (np.mean(np.sqrt(np.abs(y - np.median(y)) * view.root_weights)) ** 2 or 1.0)
        with np.errstate(over="ignore"):
            tape[memory.COLUMNS :][: X.shape[1], : n + memory.PROBES] = np.vstack([X[rows], _probes(X, rng)]).T
            tape[memory.TARGET, :n] = y[rows]
            tape[[memory.TABLE_WEIGHTS, memory.PARENT_WEIGHTS], :n] = weights[rows] * (np.arange(n) < count)
        tape[memory.PARENT_WEIGHTS + 1] = 1.0
        sizes, reach = np.abs(y) * weights, math.inf if view.is_robust else np.ptp(y)
        work["floor"] = ROUNDING * (np.mean(np.sqrt(sizes)) ** 2 if view.is_robust else np.sqrt(np.mean(sizes**2)))
        work["rows"], work["few_rows"], work["steps"] = n, n if n <= 96 else 64 if n <= 512 else 128, 6
        work["max_size"], work["max_constants"] = view.max_size, min(memory.MAX_CONSTANTS, max(2, count // 2))
        work["is_robust"], work["rate"] = view.is_robust, view.rate
        work["low"], work["high"] = y.min() - reach, y.max() + reach
        work["column_tickets"], work["random"], work["tune"] = tickets(view.odds), rng.integers(2**63), TUNE
        work["costs"][[op.CONSTANT, op.NUMBER]], work["term_cost"] = (
            (COST if view.is_robust else COST2)[:2],
            (COST if view.is_robust else COST2)[2],
        )
        work["front"], work["seen"], work["highest"] = math.inf, 0, 0
        self.pool["size"], self.pool["loss"], self.pool["is_new"], self.pool["kin"] = 0, math.inf, 0, 0
        self.plant(Expression.constant(1.0))

    def plant(self, formula: Expression) -> None:
        """Unless it is too large, or reads a column that the view lacks."""
        leaves = {}
        for place, column in enumerate(self.view.columns):
            if column in formula.variables:
                leaves[column] = _affine(Expression.variable(place), self.scales[place], self.shifts[place])
        if len(leaves) == len(formula.variables) and len(formula := formula.substitute(leaves)) < memory.ROOM:
            tree, start = self.pool[TREE], memory.ROOM - len(formula)
            with np.errstate(over="ignore"):
                tree["codes"][start:], tree["values"][start:] = formula.codes, formula.values
            evolve(self.works, self.pool, start, 0.0)

    def breed(self, effort: float) -> None:
        if self.work["highest"]:
            evolve(self.works, self.pool, -1, self.work["effort"] + effort)

    def written(self, member: memory.Record) -> Expression:
        """In the table's own terms."""
        codes = member["codes"][: member["size"]]
        is_number = (codes == op.CONSTANT) | (codes == op.NUMBER)
        formula = Expression(codes, np.where(is_number, member["values"][: len(codes)], 0.0))
        leaves = {}
        for place in formula.variables:
            shifted = _affine(Expression.variable(self.view.columns[place]), 1.0, -self.shifts[place])
            leaves[place] = _affine(shifted, 1 / self.scales[place], 0.0)
        return _affine(formula.substitute(leaves), self.scale, self.level)


def _frame(values: np.ndarray, plain: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the scale of each column."""
    middles = np.median(values, axis=0)
    shifts = np.where(np.abs(middles) / DISTANT > np.ptp(values, axis=0), middles, 0.0)
    sizes = np.mean(np.abs(values - shifts) ** 0.25, axis=0) ** 4
    return shifts, np.where((sizes == 0) | ((plain[0] < sizes) & (sizes < plain[1])), 1.0, sizes)


def _affine(formula: Expression, scale: float, shift: float) -> Expression:
    formula = formula if scale == 1 else Expression.apply(op.MUL, Expression.constant(scale), formula)
    return Expression.apply(op.ADD, Expression.constant(shift), formula) if shift else formula


def _probes(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows that new ones may be like: the table's own, with a column or two moved to just past an end of its range."""
    low, high, shape = X.min(axis=0), X.max(axis=0), (memory.PROBES, X.shape[1])
    below = np.maximum(low - MARGIN * (high - low), np.where(low >= 0, 0.7 * low, -np.inf))  # and not past zero
    above = np.minimum(high + MARGIN * (high - low), np.where(high <= 0, 0.7 * high, np.inf))
    ends = np.where(rng.random(shape) < 0.5, below, above)
    return np.where(rng.random(shape) < 1 / (1 + X.shape[1]), ends, X[rng.integers(len(X), size=len(ends))])
