"""Random laws: products of powers, sums, saturations, decays and oscillations, nested in each other at random.

A law is built from its leaves up, together with its values at some probe points. Each constant is then drawn so that
the part which it scales shows in the data: terms are of like size, and a function's argument spans its bend.
"""

import math
import random
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression

T = TypeVar("T")

INNER_PROBES = 32  # the first so many lie inside the box and give typical sizes; the rest are corners, for extremes
REAL = math.inf  # stands for an exponent that is no simple number
EXPONENTS = {1: 50, -1: 23, 2: 12, -2: 5, 0.5: 2.5, -0.5: 1.5, 3: 2, -3: 1, 4: 1, -4: 0.3, 5: 0.3, 1.5: 0.6, REAL: 3}
PLAIN = 0.5  # the chance that a function's argument is a column itself, or a product with no exponent but 1 and -1
BRACKET_EXPONENTS = {1: 36, -1: 32, 0.5: 10, -0.5: 8, 2: 6, -2: 4, -1.5: 1, REAL: 3}
_ROOTS_AND_POWERS = {1: (), 2: (op.SQUARE,), 3: (op.CUBE,), 0.5: (op.SQRT,), 1.5: (op.CUBE, op.SQRT)}


class Unusable(Exception):
    """The draw is degenerate, and the whole law must be drawn again."""


class Part(NamedTuple):
    codes: tuple[int, ...]
    values: tuple[float, ...]
    probed: np.ndarray

    def size(self) -> float:
        return _nonzero(sorted(map(abs, self.probed[:INNER_PROBES].tolist()))[2 * INNER_PROBES // 3])

    def span(self) -> float:
        inner = self.probed[:INNER_PROBES].tolist()
        return _nonzero(max(inner) - min(inner))


class Composer:
    """Draws one law. `columns` holds each variable's values at the probes."""

    def __init__(self, columns: dict[int, np.ndarray], rng: random.Random) -> None:
        self.columns, self.rng = columns, rng
        self.one = Part((op.NUMBER,), (1.0,), np.ones(len(next(iter(columns.values())))))

    def law(self, n_shapes: int) -> tuple[Expression, np.ndarray]:
        variables = list(self.columns)
        is_sum = n_shapes and self.rng.random() < 0.22
        law = self.sum(variables, n_shapes - 1) if is_sum else self.term(variables, n_shapes)
        return Expression(law.codes, law.values), law.probed

    def term(self, variables: list[int], n_shapes: int) -> Part:
        """A product of powers times one or two shapes. It uses all of `variables`, and `n_shapes` shapes in all."""
        if not n_shapes:
            return self.product(variables)
        n_factors = 2 if n_shapes > 1 and self.rng.random() < 0.35 else 1
        outside, *inside = self._share(variables, n_factors + 1)
        if len(self.columns) == 1 and self.rng.random() < 0.4:  # a curve is mostly its shapes alone
            outside = []
        elif self.rng.random() < 0.1:  # a group often stands both inside and outside
            outside = variables
        shapes = [
            self._pick(SHAPES)(self, own or self._any(), len(depth))
            for own, depth in zip(inside, self._split(range(n_shapes - n_factors), n_factors), strict=True)
        ]
        return _chain(op.MUL, sorted(shapes, key=_form) + ([self.product(outside)] if outside else []))

    def product(self, variables: list[int], exponents: Mapping[float, float] = EXPONENTS) -> Part:
        return _chain(op.MUL, [self._raised(column, self._pick(exponents)) for column in sorted(variables)])

    def argument(self, variables: list[int], n_shapes: int) -> Part:
        if n_shapes or self.rng.random() > PLAIN:
            return self.term(variables, n_shapes)
        return self.product(variables, {1: 1, -1: 0.7 * (len(variables) > 1)})

    def sum(self, variables: list[int], n_shapes: int, positive: bool = False) -> Part:
        """The first term has no coefficient, and what is subtracted comes last."""
        terms = self._terms(variables, n_shapes)
        fixed = [term[:2] for term in terms if op.CONSTANT not in term.codes]
        if len(set(fixed)) < len(fixed) or any(term.codes[0] in (op.ADD, op.SUB) for term in terms):
            raise Unusable
        self.rng.shuffle(terms)
        n_added = len(terms) - sum(self.rng.random() < 0.4 for _ in terms[1:])
        total, *added = sorted(terms[:n_added], key=_form)
        size = total.size()
        for term in added:
            total = _apply(op.ADD, total, self._times(size / term.size() * self._between(0.15, 6), term))
        for term in sorted(terms[n_added:], key=_form):
            if positive or self.rng.random() < 0.4:
                factor = self.rng.uniform(0.4, 0.98) / _nonzero(float((term.probed / total.probed).max()))
            else:
                factor = size / term.size() * self._between(0.25, 2)
            total = _apply(op.SUB, total, self._times(factor, term))
        return total

    def bracket(self, variables: list[int], n_shapes: int) -> Part:
        exponent = self._pick(BRACKET_EXPONENTS)
        return self._power(self.sum(variables, n_shapes, positive=exponent not in (1, 2)), exponent)

    def decay(self, variables: list[int], n_shapes: int) -> Part:
        inner = self.argument(variables, n_shapes)
        if inner.codes[0] in (op.ADD, op.SUB) and inner.codes[1] == op.NUMBER:  # the offset would be a mere factor
            raise Unusable
        argument = self._times(self._between(0.7, 8) / inner.span(), inner)
        return _apply(op.EXP, _apply(op.NEG, argument) if self.rng.random() < 0.75 else argument)

    def wave(self, variables: list[int], n_shapes: int) -> Part:
        inner = self.argument(variables, n_shapes)
        radians = self._between(1.2, 60 if len(inner.codes) == 1 and self.rng.random() < 0.5 else 10)
        argument, function = self._times(radians / inner.span(), inner), self._pick({op.SIN: 1, op.COS: 1})
        if function == op.SIN and self.rng.random() < 0.3:
            argument = _apply(op.ADD, argument, self._times(self.rng.uniform(0.3, 6), self.one))
        wave = _apply(function, argument)
        exponent = self._pick({1: 80, 2: 15, -1: 3, -2: 2})
        return self._power(wave, abs(exponent) if wave.probed.min() <= 0 else exponent)

    def logarithm(self, variables: list[int], n_shapes: int) -> Part:
        inner = self.argument(variables, n_shapes)
        if self.rng.random() < 0.35:
            return _apply(op.LOG, _apply(op.ADD, self.one, self._times(self._between(1, 30) / inner.size(), inner)))
        return _apply(op.LOG, self._times(self._between(0.2, 20) / inner.size(), inner))

    def saturation(self, variables: list[int], n_shapes: int) -> Part:
        """An exponential beside 1: a rise to a plateau, a step, or growth from zero."""
        inner, kind = self.argument(variables, n_shapes), self.rng.random()
        argument = self._times(self._between(0.5, 5) / inner.size(), inner)
        if kind < 0.35:
            rise = _apply(op.SUB, self.one, _apply(op.EXP, _apply(op.NEG, argument)))
            return self._power(rise, self._pick({1: 8, 2: 1, REAL: 1}))
        if kind < 0.7:
            argument = self._centred(inner, 4, 16) if inner.codes[0] != op.SUB else argument
            falling = _apply(op.EXP, argument if self.rng.random() < 0.5 else _apply(op.NEG, argument))
            return _apply(op.INV, _apply(op.ADD, self.one, falling))
        return self._power(_apply(op.SUB, _apply(op.EXP, argument), self.one), self._pick({1: 1, -1: 1}))

    def bend(self, variables: list[int], n_shapes: int) -> Part:
        inner, function = (
            self.argument(variables, n_shapes),
            self._pick({op.TANH: 5, op.ATAN: 2, op.ASIN: 2, op.TAN: 1}),
        )
        if function in (op.TANH, op.ATAN):
            return _apply(function, self._times(self._between(0.7, 4) / inner.size(), inner))
        edge = self.rng.uniform(0.75, 1) * (1 if function == op.ASIN else 1.5)
        return _apply(function, self._times(edge / _nonzero(float(np.abs(inner.probed).max())), inner))

    def peak(self, variables: list[int], n_shapes: int) -> Part:
        distance = _apply(op.SQUARE, self._centred(self.argument(variables, n_shapes), 2.5, 14))
        if self.rng.random() < 0.6:
            return _apply(op.EXP, _apply(op.NEG, distance))
        return _apply(op.INV, _apply(op.ADD, self.one, distance))

    def growth(self, variables: list[int], n_shapes: int) -> Part:
        """A power whose exponent is a column."""
        column = self.rng.choice(variables)
        inner = self.argument([other for other in variables if other != column] or self._any(), n_shapes)
        base = self._times(self._between(0.3, 3) / inner.size(), inner)
        base = _apply(op.ADD, self.one, base) if self.rng.random() < 0.5 else base
        return _apply(op.POW, base, self._times(self._between(1, 5), self._raised(column, 1)))

    def series(self, variables: list[int], n_shapes: int) -> Part:
        """A polynomial in one part, or its reciprocal."""
        inner = self.product(variables) if len(variables) > 1 else self._raised(variables[0], 1)
        if len(inner.codes) > 3:
            raise Unusable
        lowest, exponent = self._pick({0: 2, 1: 1}), self._pick({1: 3, -1: 1})
        total = inner if lowest else self.one
        for degree in range(lowest + 1, lowest + self._pick({2: 5, 3: 3, 4: 2, 5: 1}) + 1):
            term, sign = self._power(inner, degree), op.SUB if self.rng.random() < 0.3 else op.ADD
            total = _apply(sign, total, self._times(self._between(0.4, 4) * total.size() / term.size(), term))
        return self._power(total, exponent if total.probed.min() > 0 else 1)

    def _terms(self, variables: list[int], n_shapes: int) -> list[Part]:
        n_terms = self._pick({2: 76, 3: 20, 4: 4})
        if len(variables) in (2, 3) and not n_shapes and self.rng.random() < 0.35:  # like quantities, as in u**2 + v**2
            exponent = self._pick({1: 6, 2: 3, -1: 1.5, -2: 0.3, 4: 0.3})
            return [self._raised(column, exponent) for column in variables]
        terms = [self.one] if self.rng.random() < 0.55 else []
        n_terms -= len(terms)
        shares, depths = self._share(variables, n_terms), self._split(range(n_shapes), n_terms)
        return terms + [self.argument(own or self._any(), len(depth)) for own, depth in zip(shares, depths)]

    def _centred(self, inner: Part, least: float, most: float) -> Part:
        """Scaled to a span between the bounds, and shifted to cross zero."""
        scaled = self._times(self._between(least, most) / inner.span(), inner)
        middle = np.sort(scaled.probed[:INNER_PROBES])[self.rng.randrange(INNER_PROBES // 4, 3 * INNER_PROBES // 4)]
        return _apply(op.SUB, scaled, self._times(float(middle), self.one))

    def _raised(self, column: int, exponent: float) -> Part:
        lowest = self.columns[column][INNER_PROBES]  # the first corner
        if lowest <= 0 and not (exponent in (1, 2, 3, 4, 5) or lowest == 0 < exponent < REAL):
            exponent = 2 if exponent == -2 else 1
        return self._power(Part((op.VARIABLE + column,), (0.0,), self.columns[column]), exponent)

    def _power(self, base: Part, exponent: float) -> Part:
        if exponent == REAL:
            size = self.rng.uniform(0.2, 0.85) if self.rng.random() < 0.5 else self._between(1.15, 7)
            power = _apply(op.POW, base, self._times(size, self.one))
            return power if self.rng.random() < 0.7 else _apply(op.INV, power)
        if exponent < 0:
            return _apply(op.INV, self._power(base, -exponent))
        if exponent in _ROOTS_AND_POWERS:
            return reduce(lambda part, code: _apply(code, part), _ROOTS_AND_POWERS[exponent], base)
        return _apply(op.POW, base, Part((op.NUMBER,), (float(exponent),), exponent * self.one.probed))

    def _times(self, factor: float, part: Part) -> Part:
        if not 1e-9 < abs(factor) < 1e9:
            raise Unusable
        if part is self.one:
            return Part((op.CONSTANT,), (factor,), factor * part.probed)
        return Part((op.MUL, op.CONSTANT, *part.codes), (0.0, factor, *part.values), factor * part.probed)

    def _share(self, variables: list[int], n_parts: int) -> list[list[int]]:
        """Each variable goes to one part, and now and then a part borrows another."""
        parts = self._split(variables, n_parts)
        return [list({*part, *self._any()}) if self.rng.random() < 0.15 else part for part in parts]

    def _split(self, items: Sequence[int], n_parts: int) -> list[list[int]]:
        parts: list[list[int]] = [[] for _ in range(n_parts)]
        for item in items:
            self.rng.choice(parts).append(item)
        return parts

    def _any(self) -> list[int]:
        return [self.rng.choice(list(self.columns))]

    def _pick(self, weights: Mapping[T, float]) -> T:
        """Several times faster than `random.choices`, with the likeliest first."""
        left = self.rng.random() * sum(weights.values())
        for choice, weight in weights.items():
            if (left := left - weight) < 0:
                return choice
        return choice

    def _between(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()


SHAPES = {
    **{Composer.bracket: 46, Composer.wave: 16, Composer.decay: 14, Composer.saturation: 9, Composer.logarithm: 6},
    **{Composer.bend: 4, Composer.peak: 4, Composer.series: 4, Composer.growth: 1.5},
}


def _apply(code: int, first: Part, second: Part | None = None) -> Part:
    function = op.OPERATORS[code].function
    if second is None:
        return Part((code, *first.codes), (0.0, *first.values), function(first.probed))
    codes, values = (code, *first.codes, *second.codes), (0.0, *first.values, *second.values)
    return Part(codes, values, function(first.probed, second.probed))


def _chain(code: int, parts: list[Part]) -> Part:
    return parts[0] if len(parts) == 1 else _apply(code, parts[0], _chain(code, parts[1:]))


def _form(part: Part) -> tuple[bool, int, tuple[int, ...]]:
    """A fixed order, with 1 first, so that a law has few spellings."""
    return part.codes != (op.NUMBER,), len(part.codes), part.codes


def _nonzero(value: float) -> float:
    if not 1e-9 < abs(value) < 1e9:
        raise Unusable
    return value
