"""The outline of a formula: what is left when each product of columns is just `M`, as in `M/sqrt(1 - M**2)`.

A law whose quantities are all columns is an outline filled with monomials, and the units all but settle those.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from srlab.expr import operators as op
from srlab.expr.expression import Expression

DEGREES = (2.0, 1.0, 0.5)  # of a monomial that is the square of another, a plain one, and a root


class Outline(NamedTuple):
    """A sum, in its place, of terms; a term, with its sign and monomial, of factors; or a function of two sums."""

    head: str
    parts: tuple["Outline", ...] = ()  # sorted

    def __str__(self) -> str:
        return f"{self.head}({', '.join(map(str, self.parts))})" if self.parts else self.head

    def inner(self) -> Iterator[tuple[str, "Outline"]]:
        """The parts, each with its context: a term's is its sum, and factors are alike wherever they stand."""
        return (("factor" if self.head[0] in "+-" else self.head, part) for part in self.parts)


class Monomial(NamedTuple):
    """What the outline leaves out of one term."""

    place: str  # "top", "inside" or "offset"
    coefficient: float  # its size, or NaN if it is free
    powers: dict[int, float]  # by column, over the monomial's degree


class _Term(NamedTuple):
    coefficient: float
    is_free: bool
    powers: dict[int, float]
    factors: tuple[tuple[int | None, tuple[list["_Term"], ...], float], ...]  # a function or bracket, operands, power


def outline(formula: Expression) -> tuple[Outline, list[Monomial]]:
    monomials: list[Monomial] = []
    return Outline("top", _upright(_terms(formula.fold(_leaf, _operation), "top", monomials))[0]), monomials


def _leaf(code: int, value: float) -> list[_Term]:
    return [
        _Term(1.0, False, {code - op.VARIABLE: 1.0}, ()) if op.is_column(code) else _number(value, code == op.CONSTANT)
    ]


def _number(value: float, is_free: bool = False) -> _Term:
    return _Term(math.copysign(1.0, value) if is_free else value, is_free, {}, ())


def _operation(code: int, left: list[_Term], right: list[_Term] | None = None) -> list[_Term]:
    if code in (op.NEG, op.SUB):
        negative = [term._replace(coefficient=-term.coefficient) for term in right or left]
        return left + negative if right else negative
    if right is None:
        exponent = op.OPERATORS[code].exponent
        return [_times(_number(1.0), left, exponent) if exponent else _Term(1.0, False, {}, ((code, (left,), 1.0),))]
    if code == op.ADD:
        return left + right
    if code in (op.MUL, op.DIV):
        return [_times(_as_term(left), right, 1.0 if code == op.MUL else -1.0)]
    if code == op.POW and not any((exponent_term := _as_term(right))[1:]):
        return [_times(_number(1.0), left, exponent_term.coefficient)]
    return [_Term(1.0, False, {}, ((code, (left, right), 1.0),))]


def _as_term(total: list[_Term]) -> _Term:
    return total[0] if len(total) == 1 else _Term(1.0, False, {}, ((None, (total,), 1.0),))


def _times(term: _Term, total: list[_Term], power: float) -> _Term:
    other, powers = _as_term(total), dict(term.powers)
    for column, own in other.powers.items():
        powers[column] = powers.get(column, 0.0) + own * power
    size = math.exp(min(power * math.log(abs(other.coefficient) or 1.0), 50.0))
    coefficient = term.coefficient * (-size if other.coefficient < 0 and power % 2 else size)
    factors = tuple((code, operands, own * power) for code, operands, own in other.factors)
    return _Term(coefficient, term.is_free or other.is_free, powers, term.factors + factors)


def _terms(total: list[_Term], place: str, monomials: list[Monomial]) -> tuple[Outline, ...]:
    found = []
    for coefficient, is_free, every, factors in total:
        is_negative, parts = coefficient < 0, []
        for code, operands, power in factors:
            sums = [_terms(operand, "inside", monomials) for operand in operands]
            parity = ("odd" if power % 1 == 0 else None) if code is None else op.OPERATORS[code].parity
            if parity:
                sums[0], is_turned = _upright(sums[0])
                is_negative ^= is_turned and parity == "odd" and power % 2 == 1
            head = f"{'bracket' if code is None else op.OPERATORS[code].name}^{power:g}"
            sides = tuple(Outline(f"operand {side}", terms) for side, terms in enumerate(sums))
            parts.append(Outline(head, sides if sums[1:] else sums[0]))
        powers = {column: own for column, own in every.items() if own}
        degree = next((degree for degree in DEGREES if not any(own % degree for own in powers.values())), 1.0)
        size = math.nan if is_free else abs(coefficient)
        monomials.append(
            Monomial(place if powers or parts else "offset", size, {c: e / degree for c, e in powers.items()})
        )
        found.append(Outline("+-"[is_negative] + (f"M^{degree:g}" if powers else "1"), tuple(sorted(parts))))
    return tuple(sorted(found))


def _upright(terms: tuple[Outline, ...]) -> tuple[tuple[Outline, ...], bool]:
    """Of a sum and its negative, always the same one; and whether that is the negative."""
    turned = tuple(sorted(Outline("+-"[head[0] == "+"] + head[1:], parts) for head, parts in terms))
    return min(terms, turned), turned < terms
