"""A cheap canonical form: constants folded, like terms and factors collected, operands in a fixed order.

The result equals the original wherever that is defined; as in algebra, x/x becomes 1. A formula is held as a sum of
products of powers of atoms. Fixed numbers are ints and Fractions and free constants are floats, so Python's own
arithmetic tells which results are free. An exact pi is an atom.
"""

import math
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression

MAX_FIXED = 10**6  # a numerator or denominator past this is a measured value, not a part of the form
MAX_EXPANDED_SIZE = 200  # nodes; nested powers would grow without bound

Scalar = Any  # int | Fraction | float
Prefix = tuple[tuple[int, ...], tuple[float, ...]]  # codes and values; sorting these compares the form first
Product = tuple[tuple[Prefix, Scalar], ...]  # (atom, exponent), sorted; empty for a plain number
Sum = dict[Product, Scalar]  # product -> coefficient; empty for zero

_PI: Prefix = (op.NUMBER,), (math.pi,)
_POWERS = {op.INV: -1, op.SQRT: Fraction(1, 2), op.SQUARE: 2, op.CUBE: 3}
_POWER_CODES = {exponent: code for code, exponent in _POWERS.items()}


def canonical(expression: Expression, expand: bool = False) -> Expression:
    """`expand` also multiplies out products and integer powers of sums. A formula defined nowhere becomes NaN."""
    try:
        for _ in range(2 if expand else 1):  # collecting factors makes new powers of sums, as in 1/(x + 1)/(x + 1)
            expression = Expression(*_write_sum(expression.fold(_leaf, _Algebra(expand).apply)))
    except ArithmeticError:
        return Expression.constant(math.nan)
    return expression if np.isfinite(expression.values).all() else Expression.constant(math.nan)


def exact(value: float) -> int | Fraction:
    """The integer or fraction that a fixed number stands for."""
    return int(value) if value.is_integer() else Fraction(value).limit_denominator(MAX_FIXED)


def _leaf(code: int, value: float) -> Sum:
    atom = (code,), (value,)
    if op.is_column(code) or atom == _PI:
        return {((atom, 1),): 1}
    return _scalar(exact(value) if code == op.NUMBER else value)


def _scalar(value: Scalar) -> Sum:
    if not math.isfinite(value):
        raise ArithmeticError
    return {(): value} if value else {}


def _is_scalar(terms: Sum) -> bool:
    return not terms or (len(terms) == 1 and () in terms)


def _fold(code: int, *arguments: Scalar) -> Sum:
    with np.errstate(all="ignore"):
        value = float(op.OPERATORS[code].function(*map(float, arguments)))
    fixed = value.is_integer() and not any(isinstance(argument, float) for argument in arguments)
    return _scalar(int(value) if fixed and abs(value) <= MAX_FIXED else value)


def _scalar_power(base: Scalar, exponent: Scalar) -> Scalar:
    if base == 1 and not isinstance(base, float):
        return 1
    if isinstance(exponent, int) and abs(exponent) <= 20 and abs(base) <= MAX_FIXED:
        return base**exponent if exponent >= 0 or isinstance(base, float) else Fraction(base) ** exponent
    return _fold(op.POW, base, exponent).get((), 0)


class _Algebra:
    """Arithmetic on sums, for one formula. It remembers what its atoms hold, so that it can open them again."""

    def __init__(self, expand: bool) -> None:
        self.expand = expand
        self.groups: dict[Prefix, Sum] = {}  # atoms that are a sum or product in brackets
        self.arguments: dict[Prefix, Sum] = {}  # atoms that are a function's value
        self.choices: dict[Prefix, list[Sum]] = {}  # atoms that are the least or greatest of several

    def apply(self, code: int, left: Sum, right: Sum | None = None) -> Sum:
        if right is None:
            if code in _POWERS:
                return self.power(left, _POWERS[code])
            return self.scale(left, -1) if code == op.NEG else self.function(code, left)
        if code == op.ADD:
            return self.add(left, right)
        if code == op.SUB:
            return self.add(left, self.scale(right, -1))
        if code == op.MUL:
            return self.multiply(left, right)
        if code == op.DIV:
            return self.multiply(left, self.power(right, -1))
        if op.OPERATORS[code].selects:
            return self.select(code, left, right)
        if code == op.POW and _is_scalar(right):
            return self.power(left, right.get((), 0))
        if code != op.POW and _is_scalar(left) and _is_scalar(right):
            return _fold(code, left.get((), 0), right.get((), 0))
        return {((_join(code, _write_sum(left), _write_sum(right)), 1),): 1}

    def add(self, left: Sum, right: Sum) -> Sum:
        total = dict(left)
        for product, coefficient in right.items():
            total[product] = total.get(product, 0) + coefficient
            if not total[product]:
                del total[product]
        return total

    def scale(self, terms: Sum, factor: Scalar) -> Sum:
        if isinstance(factor, float) and not self.expand and len(terms) > 1:
            fixed = [product for product, coefficient in terms.items() if not isinstance(coefficient, float)]
            if len(fixed) > 1:  # multiplying out would turn one free constant into several
                sizes = [abs(terms[product]) for product in sorted(fixed, key=_term_order)]
                unit = 1 if 1 in sizes else sizes[0]
                return {((self.group(self.scale(terms, 1 / Fraction(unit))), 1),): factor * unit}
        total = {product: scaled for product, coefficient in terms.items() if (scaled := coefficient * factor)}
        if isinstance(factor, float) and any(atom == _PI for product in total for atom, _ in product):
            return reduce(self.add, (self.term(scaled, dict(product)) for product, scaled in total.items()))
        return total

    def multiply(self, left: Sum, right: Sum) -> Sum:
        if _is_scalar(left):
            return self.scale(right, left.get((), 0))
        if _is_scalar(right):
            return self.scale(left, right.get((), 0))
        if not (self.expand and _size(left) * len(right) + _size(right) * len(left) <= MAX_EXPANDED_SIZE):
            left, right = self.one_term(left), self.one_term(right)
        total: Sum = {}
        for first, a in left.items():
            for second, b in right.items():
                exponents = dict(first)
                for atom, exponent in second:
                    exponents[atom] = exponents.get(atom, 0) + exponent
                total = self.add(total, self.term(a * b, exponents))
        return total

    def power(self, base: Sum, exponent: Scalar) -> Sum:
        if exponent.__class__ is Fraction and exponent.denominator == 1:
            exponent = int(exponent)
        if _is_scalar(base) or exponent == 0:
            return _scalar(_scalar_power(base.get((), 0), exponent))
        if (
            self.expand
            and isinstance(exponent, int)
            and exponent > 1
            and len(base) > 1
            and _size(base) * exponent <= 40
        ):
            return self.multiply(base, self.power(base, exponent - 1))
        [(product, coefficient)] = self.one_term(base).items()
        # A root splits over a product only where the signs are known: sqrt(x**2) is not x.
        if exponent % 1 and not (coefficient > 0 and len(product) == 1 and product[0][1] % 2):
            sign = 1 if coefficient > 0 else -1
            product, coefficient = ((self.group({product: sign}), 1),), abs(coefficient)
        return self.term(_scalar_power(coefficient, exponent), {atom: own * exponent for atom, own in product})

    def function(self, code: int, argument: Sum) -> Sum:
        if _is_scalar(argument):
            return _fold(code, argument.get((), 0))
        sign = 1
        parity = op.OPERATORS[code].parity
        if parity and argument[max(argument, key=_term_order)] < 0:
            argument, sign = self.scale(argument, -1), -1 if parity == "odd" else 1
        for product, coefficient in argument.items() if code == op.EXP else ():
            if (inside := self.argument_of(op.LOG, product)) is not None:
                rest = {other: own for other, own in argument.items() if other != product}
                return self.multiply(self.power(inside, coefficient), self.function(code, rest))
        if code == op.LOG and list(argument.values()) == [1] and (inside := self.argument_of(op.EXP, *argument)):
            return inside
        atom = _join(code, _write_sum(argument))
        self.arguments[atom] = argument
        return {((atom, 1),): sign}

    def select(self, code: int, *operands: Sum) -> Sum:
        """For min and max: nested ones are opened, and of equal operands and of numbers only one stays."""
        choices: list[Sum] = []
        for operand in operands:
            prefix = _write_sum(operand)
            choices += self.choices.get(prefix, [operand]) if prefix[0][0] == code else [operand]
        distinct = {_write_sum(choice): choice for choice in choices if not _is_scalar(choice)}
        kept = [distinct[prefix] for prefix in sorted(distinct)]
        if numbers := {float(choice.get((), 0)): choice for choice in choices if _is_scalar(choice)}:
            kept.append(numbers[reduce(op.OPERATORS[code].function, numbers)])
        if len(kept) == 1:
            return kept[0]
        atom = _chain(code, list(map(_write_sum, kept)))
        self.choices[atom] = kept
        return {((atom, 1),): 1}

    def argument_of(self, code: int, product: Product) -> Sum | None:
        """What the function `code` is applied to, if the product is just that function's value."""
        if len(product) == 1 and product[0][1] == 1 and product[0][0][0][0] == code:
            return self.arguments.get(product[0][0])
        return None

    def term(self, coefficient: Scalar, exponents: dict[Prefix, Scalar]) -> Sum:
        """coefficient * product of atom**exponent, with exponentials joined and needless brackets opened."""
        if _PI in exponents and isinstance(coefficient * exponents[_PI], float):  # a free constant absorbs pi
            coefficient, exponents = coefficient * math.pi ** exponents[_PI], exponents | {_PI: 0}
        factors = [(atom, exponent) for atom, exponent in exponents.items() if exponent]
        exponentials = [factor for factor in factors if factor[0][0][0] == op.EXP and factor[0] not in self.groups]
        if exponentials and (len(exponentials) > 1 or exponentials[0][1] != 1):
            total: Sum = {}
            for atom, exponent in exponentials:
                total = self.add(total, self.scale(self.arguments[atom], exponent))
            rest = {atom: exponent for atom, exponent in factors if (atom, exponent) not in exponentials}
            return self.multiply(self.term(coefficient, rest), self.function(op.EXP, total))
        for atom, exponent in factors:
            inside = self.groups.get(atom)
            if inside is None:
                continue
            if len(inside) == 1 and exponent % 1 == 0:
                rest = {other: own for other, own in factors if other != atom}
                return self.multiply(self.term(coefficient, rest), self.power(inside, exponent))
            if len(factors) == 1 and exponent == 1:
                return self.scale(inside, coefficient)
        return {tuple(sorted(factors)): coefficient} if coefficient else {}

    def one_term(self, terms: Sum) -> Sum:
        return terms if len(terms) == 1 else {((self.group(terms), 1),): 1}

    def group(self, terms: Sum) -> Prefix:
        atom = _write_sum(terms)
        if len(terms) > 1 or next(iter(terms.items())) != (((atom, 1),), 1):
            self.groups[atom] = terms
        return atom


def _join(code: int, first: Prefix, second: Prefix = ((), ())) -> Prefix:
    return (code, *first[0], *second[0]), (0.0, *first[1], *second[1])


def _term_order(product: Product) -> tuple[int, Product]:
    return sum(len(atom[0]) for atom, _ in product), product


def _size(terms: Sum) -> int:
    return sum(1 + _term_order(product)[0] for product in terms)


def _write_scalar(value: Scalar) -> Prefix:
    fixed = not isinstance(value, float) and abs(value.numerator) <= MAX_FIXED and value.denominator <= MAX_FIXED
    return (op.NUMBER if fixed else op.CONSTANT,), (float(value),)


def _is_fixed(value: Scalar, number: int) -> bool:
    return bool(value == number) and not isinstance(value, float)


def _write_power(atom: Prefix, exponent: Scalar) -> Prefix:
    if not isinstance(exponent, float):
        if exponent == 1:
            return atom
        if exponent in _POWER_CODES:
            return _join(_POWER_CODES[exponent], atom)
    return _join(op.POW, atom, _write_scalar(exponent))


def _chain(code: int, operands: list[Prefix]) -> Prefix:
    return operands[0] if len(operands) == 1 else _join(code, operands[0], _chain(code, operands[1:]))


def _write_term(product: Product, coefficient: Scalar) -> Prefix:
    """The coefficient stands outermost, where a second pass cannot take it into a bracket."""
    above, below = [], []
    for atom, exponent in sorted(product, key=lambda factor: factor[0] != _PI):
        if exponent < 0 and not isinstance(exponent, float):
            below.append(_write_power(atom, -exponent))
        else:
            above.append(_write_power(atom, exponent))
    plain, number = _is_fixed(coefficient, 1), _write_scalar(coefficient)
    if above:
        factors = _join(op.DIV, _chain(op.MUL, above), _chain(op.MUL, below)) if below else _chain(op.MUL, above)
        return factors if plain else _join(op.MUL, number, factors)
    if below:
        return _join(op.INV, _chain(op.MUL, below)) if plain else _join(op.DIV, number, _chain(op.MUL, below))
    return number


def _write_sum(terms: Sum) -> Prefix:
    """Larger terms first and the number last, as polynomials are written."""
    added, subtracted = [], []
    for product in sorted(terms, key=_term_order, reverse=True) if len(terms) > 1 else terms:
        if product and _is_fixed(terms[product], -1):
            subtracted.append(_write_term(product, 1))
        else:
            added.append(_write_term(product, terms[product]))
    if not subtracted:
        return _chain(op.ADD, added) if added else _write_scalar(0)
    if not added:
        return _join(op.NEG, _chain(op.ADD, subtracted))
    return _join(op.SUB, _chain(op.ADD, added), _chain(op.ADD, subtracted))
