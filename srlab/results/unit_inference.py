"""The unit that each constant of a formula must have, as a product of the columns' own units.

A part's unit is linear in the logarithms of its leaves' units. The claims on those are taken in turn, the surest
first, and one that contradicts the earlier ones is dropped: `log(x + c)` gives c the unit of x.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.problem.units import Unit
from srlab.results.physical import written_as
from srlab.tables.unit_text import merged

MAX_DENOMINATOR = 12  # any other power of a unit is a fitted one

Linear = dict[Hashable, float]  # powers of given units, and of those sought: a leaf's, by its node, or a constant's


class _Unknown(NamedTuple):
    """A given unit that has no name."""

    column: int


def infer(
    form: Form, values: np.ndarray, columns: Sequence[Unit | None], target: Unit | None, numbers: Mapping[float, Unit]
) -> dict[str, Unit | None]:
    """By the constants' names, and "" for the whole. `numbers` are those that have a unit wherever they stand."""
    claims = _Claims(form, values, columns, target, numbers)
    # Where claims of one rank contradict each other, as in c*(x + t), the result depends on their order.
    first, second = (_solved([one for rank in claims.ranks() for one in rank[::step]]) for step in (1, -1))
    found: dict[str, Unit | None] = {}
    for name in (*form.names, ""):
        one, other = (_as_unit(_reduced({name: 1.0}, rows)) for rows in (first, second))
        found[name] = one if one and other and one.equals(other) else None
    return found


class _Claims:
    """Each is a product that has no unit."""

    def __init__(
        self,
        form: Form,
        values: np.ndarray,
        columns: Sequence[Unit | None],
        target: Unit | None,
        numbers: Mapping[float, Unit],
    ) -> None:
        self.form, self.filled, self.units, self.numbers = form, form.at(values), columns, numbers
        self.sums: list[Linear] = []
        self.known: list[Linear] = []
        self.arguments: list[Linear] = []
        self.unknown: list[Linear] = []
        self.factors: list[Linear] = []
        self.terms: list[Linear] = []
        self.bases: list[Linear] = []
        self.sums.append(_over({"": 1.0}, self._unit(0, False)))
        self.target: list[Linear] = [{"": 1.0, target: -1.0}] if target else []
        self.unknown_target: list[Linear] = [] if target else [{"": 1.0, _Unknown(-1): -1.0}]

    def ranks(self) -> Iterator[list[Linear]]:
        yield from (self.sums, self.known, self.target, self.arguments, self.unknown, self.factors)
        yield from (self.unknown_target, self.terms, self.bases)

    def _unit(self, node: int, is_term: bool) -> Linear:
        expression, width = self.form.expression, self.form.width
        code, part = int(expression.codes[node]), expression.subtree(node)
        if not part.variables:
            number = abs(_value(part))
            if unit := self.numbers.get(number) or ((physical := written_as(number)) and physical.unit):
                self.known.append({node: 1.0, unit: -1.0})
            (self.terms if is_term else self.factors).append({node: 1.0})
            return {node: 1.0}
        if op.is_column(code) and (column := code - op.VARIABLE) < width:
            unit = self.units[column]
            (self.known if unit else self.unknown).append({node: 1.0, unit or _Unknown(column): -1.0})
            return {node: 1.0}
        if op.is_column(code):
            return {self.form.names[code - op.VARIABLE - width]: 1.0}
        operator = op.OPERATORS[code]
        places = [node + 1, expression.second(node)] if operator.arity == 2 else [node + 1]
        first, *rest = operands = [self._unit(place, operator.units == "same") for place in places]
        match operator.units:
            case "same":
                self.sums += [_over(first, other) for other in rest]
                return first
            case "product" | "quotient":
                return _over(first, rest[0], 1 if operator.units == "quotient" else -1)
            case "power" if operator.exponent:
                return _over({}, first, -operator.exponent)
            case "power" if not (exponent := self.filled.subtree(places[1])).variables:
                self.arguments += rest
                self.bases.append(first)
                return _over({}, first, -_value(exponent))
        self.arguments += operands
        return {}


def _value(part: Expression) -> float:
    return float(part.values[0] if len(part) == 1 else part(np.zeros((1, 1)))[0])


def _over(above: Linear, below: Linear, power: float = 1.0) -> Linear:
    """above / below**power."""
    total = above | {key: above.get(key, 0.0) - power * own for key, own in below.items()}
    return {key: own for key, own in total.items() if abs(own) > 1e-12}


def _solved(claims: Sequence[Linear]) -> dict[Hashable, Linear]:
    """Gauss's elimination: each row is filed under the leaf or constant that it settles."""
    rows: dict[Hashable, Linear] = {}
    for claim in claims:
        row = _reduced(claim, rows)
        if sought := [key for key in row if isinstance(key, int | str)]:
            rows[sought[0]] = _over({}, row, -1 / row[sought[0]])
    return rows


def _reduced(product: Linear, rows: Mapping[Hashable, Linear]) -> Linear:
    for key, row in rows.items():
        if key in product:
            product = _over(product, row, product[key])
    return product


def _as_unit(product: Linear) -> Unit | None:
    powers: list[tuple[str, Fraction]] = []
    for unit, power in product.items():
        if not isinstance(unit, Unit):
            return None
        simple = Fraction(power).limit_denominator(MAX_DENOMINATOR)
        if unit.powers and abs(simple - power) > 1e-9:
            return None
        powers += [(word, own * simple) for word, own in unit.powers]
    found = Unit.of(merged(powers))
    return Unit("1") if found.equals(Unit("1")) and not found.is_angle else found
