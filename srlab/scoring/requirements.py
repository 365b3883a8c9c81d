"""What the user requires of a fitted formula: a shape all over a box, and columns that matter."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from srlab.expr import operators as op
from srlab.expr.boxes import Boxes, Limits, Points, unproved, worst_near
from srlab.expr.canonical import canonical
from srlab.expr.derivative import derivative
from srlab.expr.expression import Expression
from srlab.expr.patterns import spliced
from srlab.expr.text import parse
from srlab.fitting.terms import summands
from srlab.problem.requirement import Breach, Family, Finding, Requirement

FINITE = Limits(-sys.float_info.max, sys.float_info.max)
ROUNDING, EQUAL = 1e-12, 1e-9  # shares of the target's size: by which a shape may miss, and an equality
FELT = 1e-6  # share of the target's spread by which a column must move the formula
COARSE, FINE = 200, 20_000  # points of a grid in each group, and in all
FEW_BOXES, BOXES, BOXES_A_GROUP = 1_500, 12_000, 100
REMEMBERED = 100_000  # constants
REPORTED = 6  # points of a breach in each group
# Between the values u and w at two points, and v at their middle.
_CHORDS = {1: parse("w - u", "uvw"), 2: parse("u + w - 2*v", "uvw")}


@dataclass(frozen=True, eq=False)
class Bounded(Requirement):
    """The formula is finite all over a box, and it or one of its derivatives stays within limits there."""

    text: str
    box: Boxes  # one, over all columns
    limits: Limits
    symbols: tuple[str, ...]
    sizes: tuple[float, float]  # the target's least, other than zero, and its greatest
    order: int = 0  # of the derivative
    columns: tuple[int, ...] = ()  # along which that is taken; or that an equality holds at one value
    _findings: dict[Hashable, Finding] = field(default_factory=dict, repr=False)  # the thorough ones

    def boxes(self, family: Family) -> Boxes:
        """One for each group, in the family's variables."""
        ends = (np.tile(end[list(family.columns)], (len(family.values), 1)) for end in self.box)
        return Boxes(*(np.hstack([family.values, end]) for end in ends))

    def check(self, family: Family, thorough: bool) -> Finding:
        if not thorough:
            return self._check(family, thorough)
        if (key := (family.expression, family.columns, family.values.tobytes())) not in self._findings:
            if len(self._findings) * (family.values.size + 50) > REMEMBERED:
                self._findings.clear()
            self._findings[key] = self._check(family, thorough)
        return self._findings[key]

    def _check(self, family: Family, thorough: bool) -> Finding:
        boxes, formula = self.boxes(family), family.expression
        grid, most = boxes.grid(COARSE), (BOXES if thorough else FEW_BOXES) + BOXES_A_GROUP * len(family.values)
        if (is_bad := ~np.isfinite(formula(grid.at))).any():
            return Finding(f"is not finite{self._at(family, grid.take(is_bad), 'at')}")
        is_flat = self.order > 0 and not (self.columns[0] in family.columns and self._width)
        if is_flat:
            finding = Finding(is_proved=True)
        elif thorough:
            finding = self._proof(family, boxes, grid, most)
        else:
            finding = self._on_chords(family, boxes, grid, 1e-3) if self.order else self._on(family, formula, grid)
        # A pole hides between the points of any grid, so only a proof will do.
        if not finding.fault and len((poles := unproved([formula], boxes, FINITE, most)).owners):
            poles = worst_near(Expression.apply(op.ABS, formula), boxes, Limits(0.0, 0.0), poles)
            poles = poles.take(np.argsort(-np.nan_to_num(np.abs(formula(poles.at)), nan=np.inf)))
            return Finding(f"has a pole or a gap, or comes too close to one to tell,{self._at(family, poles, 'near')}")
        return finding

    def variants(self, formula: Expression) -> list[Expression]:
        if self.order:
            return []
        return self._anchored(formula) if self.is_equality else self._confined(formula)

    def _confined(self, formula: Expression) -> list[Expression]:
        """Cut off at the limits, or squeezed between them."""
        (low, high), ends = self.limits, [_number(end) for end in self.limits]
        cuts = [_parsed(text, formula, *ends) for text in ("max(a, b)", "min(a, c)", "min(max(a, b), c)")]
        if not np.isfinite(high - low):
            return [cuts[0] if np.isfinite(low) else cuts[1]]
        rate, middle = Expression.constant(4 / (high - low)), Expression.constant(low / 2 + high / 2)
        return [*cuts, _parsed("b + (c - b)/(1 + exp(d*(e - a)))", formula, *ends, rate, middle)]

    def _anchored(self, formula: Expression) -> list[Expression]:
        """Shifted or scaled to the value, or times a factor that vanishes there."""
        point = {column: _number(self.box.low[column]) for column in self.columns}
        found, level = list[Expression](), _number(self.limits.low)
        offsets = {c: Expression.apply(op.SUB, Expression.variable(c), at) for c, at in point.items()}
        for start in dict.fromkeys([formula, spliced(formula, offsets)]):
            terms = [_less_its_value(term, point) for term in summands(start)]
            found += [_parsed("+".join("abcdefghijklm"[: len(terms) + 1]), level, *terms)] if len(terms) < 13 else []
            found += [_parsed("a*b/c", level, start, spliced(start, point))] if self.limits.low else []
        return found + [_parsed("a + b*(c - a)", level, offset, formula) for offset in offsets.values()]

    def _proof(self, family: Family, boxes: Boxes, grid: Points, most: int) -> Finding:
        variable = family.variable(self.columns[0]) if self.order else 0
        spellings, limits = _spellings(family.expression, variable, self.order), self._lenient(self._width**-self.order)
        quantity = spellings[0]
        if not (is_broken := (limits.excess(quantity(grid.at)) > 0).any()):
            if not len((doubts := unproved(spellings, boxes, limits, most)).owners):
                return Finding(is_proved=True)
            sharper = unproved(spellings, boxes, limits, most // 4, sharp=True)
            grid = doubts.join(sharper).join(boxes.grid(max(COARSE, FINE // len(family.values))))
        grid = worst_near(quantity, boxes, limits, grid).join(grid)
        finding = self._on(family, quantity, grid, self._width**-self.order)
        if is_broken or finding.fault or not self.order:
            return finding
        # No derivative shows a kink that points the wrong way.
        doubts = doubts.take(np.resize(np.arange(0, len(doubts.owners), len(doubts.owners) // FINE + 1), FINE // 4))
        return self._on_chords(family, boxes, doubts.join(grid), 1e-8)

    def _on_chords(self, family: Family, boxes: Boxes, middles: Points, shortest: float) -> Finding:
        """By differences, which need no derivative. Their ends are further variables."""
        variable, count = family.variable(self.columns[0]), middles.at.shape[1]
        reach = self._width * shortest ** (np.arange(len(middles.owners)) * 0.618034 % 1)
        low, high = boxes.low[0, variable], boxes.high[0, variable]
        left, right = (np.clip(middles.at[:, variable] + side * reach, low, high) for side in (-1, 1))
        codes, values = family.expression.codes, family.expression.values
        moved = (np.where(codes == op.VARIABLE + variable, op.VARIABLE + count + end, codes) for end in range(3))
        quantity = _CHORDS[self.order].substitute([Expression(own, values) for own in moved])
        chords = Points(np.column_stack([middles.at, left, left / 2 + right / 2, right]), middles.owners)
        return self._on(family, quantity, chords)

    def _on(self, family: Family, quantity: Expression, points: Points, unit: float = 1.0) -> Finding:
        excess = self._lenient(unit).excess(quantity(points.at))
        if not (outside := np.flatnonzero(excess > 0)).size:
            return Finding()
        outside = outside[np.argsort(-excess[outside])]
        by_group = np.argsort(owners := points.owners[outside], kind="stable")
        firsts, counts = np.unique(owners[by_group], return_index=True, return_counts=True)[1:]
        spread = firsts[:, None] + (counts[:, None] ** np.linspace(0, 0.9, REPORTED)).astype(int) - 1
        points = points.take(outside[np.sort(by_group[np.unique(spread)])])
        return Finding(f"breaks it{self._at(family, points, 'near')}", breach=Breach(quantity, self.limits, points))

    def _lenient(self, unit: float) -> Limits:
        """Wider by what rounding may do."""
        if self.order or self.is_equality:
            slacks = [(EQUAL if self.is_equality else ROUNDING) * self.sizes[1] * unit] * 2
        else:
            slacks = [ROUNDING * max(self.sizes[0], abs(limit)) for limit in self.limits]
        return Limits(self.limits.low - slacks[0], self.limits.high + slacks[1])

    def _at(self, family: Family, points: Points, word: str) -> str:
        places = (f"{self.symbols[c]} = {points.at[0, family.variable(c)]:.4g}" for c in family.columns)
        return f" {word} {', '.join(places)}" * bool(family.columns)

    @property
    def is_equality(self) -> bool:
        return self.limits.low == self.limits.high

    @property
    def _width(self) -> float:
        return float(self.box.high[self.columns[0]] - self.box.low[self.columns[0]]) if self.order else 1.0


@dataclass(frozen=True, eq=False)
class Uses(Requirement):
    """The formula changes with a column, by more than rounding could explain."""

    text: str
    columns: tuple[int]
    rows: np.ndarray  # some of the table's, with the column's least and greatest values among them
    spread: float  # of the target

    def check(self, family: Family, thorough: bool) -> Finding:
        if (column := self.columns[0]) not in family.columns:
            return Finding("does not use it")
        owners, count = np.arange(len(family.values)).repeat(len(self.rows)), len(family.values)
        rows, others = np.tile(self.rows[:, family.columns], (count, 1)), np.tile(self.rows[::-1, column], count)
        points, formula = Points(np.column_stack([family.values[owners], rows, others]), owners), family.expression
        moved = spliced(formula, {family.variable(column): Expression.variable(points.at.shape[1] - 1)})
        changes = np.nan_to_num((change := Expression.apply(op.SUB, formula, moved))(points.at), posinf=0, neginf=0)
        if abs(changes[largest := np.abs(changes).argmax(keepdims=True)]) >= FELT * self.spread:
            return Finding(is_proved=True)
        goal = 1.001 * FELT * self.spread
        limits = Limits(goal, np.inf) if changes[largest] >= 0 else Limits(-np.inf, -goal)
        return Finding("does not change with it", breach=Breach(change, limits, points.take(largest)))

    def variants(self, formula: Expression) -> list[Expression]:
        if self.columns[0] in formula.variables:
            return []
        column, values = Expression.variable(self.columns[0]), self.rows[:, self.columns[0]]
        small, faint = (Expression.constant(0.01 * size / np.abs(values).max()) for size in (self.spread, 1.0))
        forms = ["a + c*b", "a*(1 + d*b)", "a*exp(d*b)", "a*b", "a + b"] + ["a*b**0.01"] * bool(values.min() > 0)
        return [_parsed(text, formula, column, small, faint) for text in forms]


@lru_cache(64)
def _spellings(formula: Expression, variable: int, order: int) -> tuple[Expression, ...]:
    """Of the derivative. Multiplied out, terms may cancel, which interval arithmetic cannot see for itself."""
    for _ in range(order):
        formula = derivative(formula, variable)
    return tuple(dict.fromkeys([formula, canonical(formula, expand=True)]))


def _parsed(text: str, *parts: Expression) -> Expression:
    return parse(text, "abcdefghijklm").substitute(parts)


def _number(value: float) -> Expression:
    return Expression.number(float(value))


def _less_its_value(term: Expression, point: dict[int, Expression]) -> Expression:
    """c*g(x) as c*(g(x) - g(point)), so that c stays one constant."""
    if len(term) > 1 and term.codes[1] == op.CONSTANT and term.codes[0] in (op.MUL, op.DIV):
        factor, rest = term.operands(0)
        rest = rest if term.codes[0] == op.MUL else Expression.apply(op.INV, rest)
        return _parsed("a*(b - c)", factor, rest, spliced(rest, point))
    return Expression.apply(op.SUB, term, spliced(term, point))
