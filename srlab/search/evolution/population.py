"""One population on one view of the table, and the way of formulas into its terms and back."""

import math
from collections.abc import Sequence

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.problem.problem import Constraint
from srlab.search.evolution import memory
from srlab.search.evolution.breeding import NICHE, RECORDS, TREE, evolve
from srlab.search.evolution.edits import equip, tickets
from srlab.search.evolution.lanes import WIDTH
from srlab.search.evolution.views import View

PLAIN_SIZES = 0.03, 300.0  # a column of another size is scaled, so that its powers stay within single precision
DISTANT = 1000  # spreads from zero, at which a column or the target is shifted
ROUNDING = 2e-6
MARGIN = 0.05  # of a column's range, by which the probes go past it
FEW_ROWS, LAW_LIBRARY_ROWS, LIBRARY_ROWS = 64, 128, 512


class Population:
    def __init__(self, constraints: Sequence[Constraint]) -> None:
        self.works, self.pool = memory.new_work(), np.zeros(RECORDS, memory.FORMULA)
        self.work = self.works[0]
        self.best = self.pool[memory.RIVALS : memory.MAX_COST * NICHE : NICHE]  # of each cost
        equip(self.work, constraints)

    def start(self, view: View, rng: np.random.Generator) -> None:
        """Anew, from a constant."""
        work, n = self.work, -(-len(view.y) // WIDTH) * WIDTH
        self.view = view
        self._load(n, rng)
        work["rows"], work["few_rows"] = n, n if n < 2 * FEW_ROWS else FEW_ROWS if n <= 8 * FEW_ROWS else 2 * FEW_ROWS
        work["library_rows"] = min(n, LAW_LIBRARY_ROWS if view.for_law else LIBRARY_ROWS)
        work["library_size"] = min(memory.MAX_PARTS, memory.LIBRARY // work["library_rows"] - 1)
        work["max_size"], work["max_cost"] = view.max_size, view.max_cost
        work["max_constants"] = min(memory.MAX_CONSTANTS, max(2, len(view.y) // 2))
        work["costs"][[op.CONSTANT, op.NUMBER]] = view.constant_cost, 2
        work["costs"][[op.ADD, op.SUB]] = 2 if view.for_law else 1
        work["for_law"], work["rate"] = view.for_law, view.rate
        work["column_tickets"], work["random"] = tickets(view.odds), rng.integers(2**63)
        work["front"], self.pool["loss"] = math.inf, math.inf
        for name in ("seen", "highest", "part_sizes", "broods"):
            work[name] = 0
        for name in ("size", "is_new", "kin"):
            self.pool[name] = 0
        self._take_in(Expression.constant(1.0))

    @np.errstate(all="ignore")
    def _load(self, n: int, rng: np.random.Generator) -> None:
        """Puts the table on the tape, with weights under which a constant misses by about 1."""
        view, work, tape = self.view, self.work, self.work["tape"]
        self.shifts, self.scales = _frame(view.X, PLAIN_SIZES)
        self.level, self.scale = map(float, _frame(view.y, (math.inf, 0.0)))
        X, y = (view.X - self.shifts) / self.scales, (view.y - self.level) / self.scale
        rows, power = np.arange(n) % len(y), 0.5 if view.for_law else 2.0
        weights = view.root_weights / view.root_weights.max()
        weights /= _typical((y - np.median(y)) * weights, power) or 1.0
        tape[memory.COLUMNS :][: X.shape[1], : n + memory.PROBES] = np.vstack([X[rows], _probes(X, rng)]).T
        tape[memory.TARGET, :n], tape[memory.PARENT_WEIGHTS + 1, :n] = y[rows], 1.0
        tape[[memory.TABLE_WEIGHTS, memory.PARENT_WEIGHTS], :n] = weights[rows] * (np.arange(n) < len(y))
        work["is_flag"][op.VARIABLE :][: X.shape[1]] = ((view.X == 0) | (view.X == 1)).all(axis=0)
        work["floor"] = ROUNDING * (_typical(y * weights, power) or 1.0)
        work["low"], work["high"] = y.min() - np.ptp(y), y.max() + np.ptp(y)

    def plant(self, formula: Expression) -> None:
        """Unless it is too large, reads a column that the view lacks, or is a formula for another target."""
        leaves, used = {}, formula.variables
        for place, column in enumerate(self.view.columns):
            if column in used:
                leaves[column] = _affine(Expression.variable(place), self.scales[place], self.shifts[place])
        if len(leaves) == len(used) and self.view.link == "u":
            self._take_in(formula.substitute(leaves))

    def _take_in(self, formula: Expression) -> None:
        if len(formula) < memory.ROOM:
            tree, start = self.pool[TREE], memory.ROOM - len(formula)
            with np.errstate(over="ignore"):
                tree["codes"][start:], tree["values"][start:] = formula.codes, formula.values
            evolve(self.works, self.pool, start, 0.0)

    def breed(self, effort: float) -> None:
        if self.work["highest"]:
            evolve(self.works, self.pool, -1, self.work["effort"] + effort)

    def merits(self, rate: float) -> np.ndarray:
        """Of the best member of each cost. Lower is better."""
        return self.best["loss"] + rate * self.best["cost"]

    @property
    def exact_loss(self) -> float:
        """As far as single precision can tell."""
        return float(np.log(5 * self.work["floor"]))

    def written(self, member: memory.Record) -> Expression:
        """In the table's own terms."""
        formula, leaves = _expression(member), {}
        for place in formula.variables:
            shifted = _affine(Expression.variable(self.view.columns[place]), 1.0, -self.shifts[place])
            leaves[place] = _affine(shifted, 1 / self.scales[place], 0.0)
        return self.view.linked(_affine(formula.substitute(leaves), self.scale, self.level))


def _expression(member: memory.Record) -> Expression:
    codes = member["codes"][: member["size"]]
    return Expression(codes, np.where((codes == op.CONSTANT) | (codes == op.NUMBER), member["values"][: len(codes)], 0))


def _frame(values: np.ndarray, plain: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the scale of each column."""
    middles = np.median(values, axis=0)
    shifts = np.where(np.abs(middles) / DISTANT > np.ptp(values, axis=0), middles, 0.0)
    sizes = _typical(values - shifts, 0.25)
    is_flag = (np.min(values, axis=0) == 0) & (np.max(values, axis=0) == 1) & (plain[0] < 1)
    return shifts, np.where((sizes == 0) | is_flag | ((plain[0] < sizes) & (sizes < plain[1])), 1.0, sizes)


def _typical(values: np.ndarray, power: float) -> np.ndarray:
    return np.mean(np.abs(values) ** power, axis=0) ** (1 / power)


def _affine(formula: Expression, scale: float, shift: float) -> Expression:
    formula = formula if scale == 1 else Expression.apply(op.MUL, Expression.constant(scale), formula)
    return Expression.apply(op.ADD, Expression.constant(shift), formula) if shift else formula


def _probes(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of the table with some columns moved to just past an end of their range: at first one or two, then most."""
    low, high, shape = X.min(axis=0), X.max(axis=0), (memory.PROBES, X.shape[1])
    below = np.maximum(low - MARGIN * (high - low), np.where(low >= 0, low / 2, -np.inf))  # and not past zero
    above = np.minimum(high + MARGIN * (high - low), np.where(high <= 0, high / 2, np.inf))
    odds = np.where(np.arange(memory.PROBES) < memory.NEAR_PROBES, 1 / (1 + X.shape[1]), 0.75)
    ends = np.where(rng.random(shape) < 0.5, below, above)
    return np.where(rng.random(shape) < odds[:, None], ends, X[rng.integers(len(X), size=len(ends))])
