"""Celsius as kelvin, and degrees as radians. A formula holds them as exact numbers: `T + 273.15`, `pi*theta/180`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import MAX_FIXED, exact
from srlab.expr.expression import Expression, as_columns
from srlab.expr.patterns import spliced
from srlab.problem.dataset import Dataset, Frame
from srlab.problem.layout import WHOLE, Layout
from srlab.problem.units import Unit, Units

_PI = Expression.number(math.pi)


@dataclass(frozen=True)
class Conversion:
    """It has either a shift or a half turn. Fahrenheit is only shifted, since a constant makes up for the 5/9."""

    shift: float  # from the scale's zero to the absolute one
    half_turn: float  # the angle that is pi
    unit: Unit  # of the result

    @classmethod
    def of(cls, unit: Unit | None) -> Conversion | None:
        if unit and unit.offset:
            return cls(round(unit.offset / unit.factor, 6), 0.0, Unit.of(unit.powers))
        half = math.pi / unit.factor if unit and unit.is_angle else 0.0
        if 1 < half < MAX_FIXED and abs(half - round(half)) < 1e-5:
            return cls(0.0, round(half), Unit("rad", is_angle=True))
        return None

    @property
    def factor(self) -> float:
        return math.pi / self.half_turn if self.half_turn else 1.0

    @property
    def in_si(self) -> float:
        """The size of its unit, as an exact fraction."""
        return float(exact(self.unit.factor))

    def forth(self, part: Expression) -> Expression:
        if self.shift:
            return Expression.apply(op.ADD, part, Expression.number(self.shift))
        return _scaled(part, _PI, Expression.number(self.half_turn))

    def back(self, part: Expression) -> Expression:
        if self.shift:
            return Expression.apply(op.SUB, part, Expression.number(self.shift))
        return _scaled(part, Expression.number(self.half_turn), _PI)

    def to_si(self, part: Expression) -> Expression:
        """As a known law takes it."""
        part = self.forth(part)
        return part if self.in_si == 1 else Expression.apply(op.MUL, Expression.number(self.in_si), part)

    def shows_in(self, numbers: Iterable[float]) -> bool:
        """Among a formula's exact numbers. A shift may have been multiplied out."""
        return any(abs(n) > self.shift / 3 and n % 1 if self.shift else n == math.pi for n in numbers)


def _scaled(part: Expression, above: Expression, below: Expression) -> Expression:
    """Term by term, since the canonical form would keep a sum in brackets."""
    if part.codes[0] in (op.ADD, op.SUB):
        return Expression.apply(int(part.codes[0]), *(_scaled(term, above, below) for term in part.operands(0)))
    return Expression.apply(op.DIV, Expression.apply(op.MUL, above, part), below)


@dataclass(frozen=True)
class Conversions:
    """Those of one table. It is false if there are none."""

    columns: Mapping[int, Conversion]
    target: Conversion | None

    @classmethod
    def of(cls, units: Units | None) -> Conversions:
        columns = enumerate(map(Conversion.of, units.columns if units else ()))
        return cls({place: one for place, one in columns if one}, Conversion.of(units.target if units else None))

    def __bool__(self) -> bool:
        return bool(self.columns or self.target)

    def applied(self, data: Dataset) -> Dataset:
        """The same table in kelvin and radians, whose zeros are no conventions."""
        assert data.units
        X, units, sigmas = as_columns(data.X).copy().T, list(data.units.columns), dict(data.input_sigmas)
        ranges = np.array([data.frame.low, data.frame.high])
        for place, one in self.columns.items():
            X[:, place], ranges[:, place] = (part[:, place] * one.factor + one.shift for part in (X, ranges))
            sigmas |= {place: sigmas[place] * one.factor} if place in sigmas else {}
            units[place] = one.unit
        origins = {place: origin for place, origin in data.frame.origins.items() if place not in self.columns}
        frame = Frame.of(ranges)._replace(origins=origins, flags=data.frame.flags - self.columns.keys())
        known = replace(data.units, columns=tuple(units), target=self.target.unit if self.target else data.units.target)
        data = replace(data, X=X, frame=frame, input_sigmas=sigmas, units=known)
        if self.target is None:
            return data
        sigma = None if data.sigma is None else data.sigma * self.target.factor
        return replace(data, y=data.y * self.target.factor + self.target.shift, sigma=sigma)

    def in_users_terms(self, formula: Expression, layout: Layout = WHOLE) -> Expression:
        """From a formula for the converted table."""
        formula = self.inside(formula, Conversion.forth)
        return layout.canonical(self.target.back(formula) if self.target else formula)

    def in_converted_terms(self, formula: Expression, layout: Layout = WHOLE) -> Expression:
        formula = self.inside(formula, Conversion.back)
        return layout.canonical(self.target.forth(formula) if self.target else formula)

    def used_by(self, formula: Expression) -> list[Conversions]:
        """Those that it may hold: of its columns alone, and with the target's."""
        if not (numbers := formula.values[formula.codes == op.NUMBER].tolist()):
            return []
        columns = {c: one for c in formula.variables if (one := self.columns.get(c)) and one.shows_in(numbers)}
        target = self.target if self.target and self.target.shows_in(numbers) else None
        return [Conversions(columns, None)] * bool(columns) + [Conversions(columns, target)] * bool(target)

    def nodes(self, formula: Expression) -> set[int]:
        """Of the exact numbers that only convert, and so are no claim about the data."""
        every = {*self.columns.values(), *filter(None, [self.target])}
        sizes = {
            n for one in every for n in ([one.shift] if one.shift else [one.half_turn, 1 / one.half_turn, math.pi])
        }
        return {node for node in formula.nodes(op.NUMBER) if abs(formula.values[node]) in sizes}

    def inside(self, formula: Expression, way: Callable[[Conversion, Expression], Expression]) -> Expression:
        """With each of its columns that has a conversion taken that way."""
        used = self.columns.keys() & formula.variables
        return spliced(formula, {column: way(self.columns[column], Expression.variable(column)) for column in used})
