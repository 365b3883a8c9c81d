"""Polynomials whose coefficients are good to some eight digits, and the short formula that solves one for t.

Exponents may be negative. The first is that of t, and the others are those of the atoms.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from srlab.expr.expression import Expression
from srlab.fitting.terms import Term, product_of, scalar, sum_of
from srlab.search.catalogue import fill

CANCELS = 1e-7  # of the terms that were added
MAX_STEPS = 60  # of a long division, which rounding may keep from ending

Monomial = tuple[int, ...]
Polynomial = dict[Monomial, float]


def solutions(relation: Polynomial, atoms: Sequence[Expression], power: int) -> Iterator[Expression]:
    """For u, where t = u**power. Of the signs and branches, only the data can tell which is right."""
    used = [0, *(place for place in range(1, len(atoms) + 1) if len({m[place] for m in relation}) > 1)]
    relation = {tuple(m[place] for place in used): value for m, value in relation.items()}
    atoms = [atoms[place - 1] for place in used[1:]]
    for factor, _ in _factors(_primitive(relation)):
        match [_slices(factor, 0).get(degree, {}) for degree in range(3)]:
            case [c, b, a] if c and b and not a:
                yield from _roots(_ratio(c, b, atoms, -1), power)
            case [c, b, a] if c and a and not b:
                yield from _roots(_ratio(c, a, atoms, -1), 2 * power)
            case [c, b, a] if c and a and (inside := _plus(_times(b, b), _times(a, c), -4)):
                for root in _roots(_ratio(inside, _times(a, a), atoms, 1 / 4), 2):
                    yield from _roots(Term(1.0, {sum_of([_ratio(b, a, atoms, -1 / 2), root]): 1}), power)


def _roots(term: Term, degree: int) -> Iterator[Expression]:
    """With the whole powers left under the root, or taken out of it, where they keep their signs."""
    if degree == 1:
        yield term.written()
        return
    size, sign = abs(term.coefficient), np.sign(term.coefficient)
    whole = Term(1.0, {atom: own for atom, power in term.powers.items() if (own := int(power / degree))})
    for outside, branch in product([whole, Term(1.0, {})][: 1 + bool(whole.powers)], (1, -1)):
        inside = Term(sign * branch**degree, term.powers).times(outside, -degree)
        root = fill("u**(1/v)", inside.written(), degree)
        yield product_of(Term(branch * size ** (1 / degree), outside.powers).written(), root)


def _ratio(above: Polynomial, below: Polynomial, atoms: Sequence[Expression], factor: float) -> Term:
    """Factored, and with the factors that both have cancelled."""
    total, known = Term(factor, {}), list[Polynomial]()
    for polynomial, sign in (below, -1), (above, 1):
        shared = tuple(map(min, zip(*polynomial)))  # every factor leads with 1, and has no such monomial
        total = total.times(_term(shared, polynomial[max(polynomial)], atoms), sign)
        for part, power in _factors(_primitive(polynomial), known):
            known.append(part)
            unit = _commonest(part)
            bracket = sum_of(_term(m, value / unit, atoms) for m, value in part.items())
            total = total.times(Term(unit, {bracket: 1}), sign * power)
    return total


def _term(monomial: Monomial, value: float, atoms: Sequence[Expression]) -> Term:
    return Term(value, {atom: power for atom, power in zip(atoms, monomial[1:], strict=True) if power})


def _commonest(polynomial: Polynomial) -> float:
    """The coefficient by which to divide, so that most become simple numbers."""
    values = list(polynomial.values())
    return min(values, key=lambda unit: sum(len(scalar(v / unit).constants) + (v / unit < 0) / 100 for v in values))


def _factors(polynomial: Polynomial, known: Sequence[Polynomial] = ()) -> list[tuple[Polynomial, int]]:
    """Of a primitive one, each with its power. It finds those that are known, lack an atom, or are roots."""
    if len(polynomial) < 2:
        return []
    for trial in _likely_factors(polynomial, known):
        power, rest = 0, polynomial
        while quotient := _quotient(rest, trial):
            power, rest = power + 1, quotient
        if power:
            return [(trial, power), *_factors(_primitive(rest), known)]
    return [(polynomial, 1)]


def _likely_factors(polynomial: Polynomial, known: Sequence[Polynomial]) -> Iterator[Polynomial]:
    yield from known
    for place in range(len(max(polynomial))):  # a factor without this atom divides each of its coefficients
        if len(slices := _slices(polynomial, place)) > 1:
            yield from (factor for factor, _ in _factors(_primitive(min(slices.values(), key=len))))
    for degree in (2, 3):
        yield from (factor for factor, _ in _factors(_root(polynomial, degree)))


def _slices(polynomial: Polynomial, place: int) -> dict[int, Polynomial]:
    """The coefficient of each power of one atom."""
    slices: dict[int, Polynomial] = {}
    for monomial, value in polynomial.items():
        slices.setdefault(monomial[place], {})[(*monomial[:place], 0, *monomial[place + 1 :])] = value
    return slices


def _primitive(polynomial: Polynomial) -> Polynomial:
    """Less the monomial that all terms share, and with a leading coefficient of 1."""
    return _times(polynomial, {tuple(-min(own) for own in zip(*polynomial)): 1 / polynomial[max(polynomial)]})


def _root(polynomial: Polynomial, degree: int) -> Polynomial:
    """Of a primitive one; empty if it is no such power."""
    lead = tuple(own // degree for own in max(polynomial))
    root, slope = {lead: 1.0}, {tuple(own * (1 - degree) for own in lead): 1 / degree}
    while len(root) < len(polynomial) and min(map(min, root)) >= 0:
        if not (left := _plus(polynomial, _times(_times(root, root), root) if degree == 3 else _times(root, root), -1)):
            return root
        if max(step := _times({max(left): left[max(left)]}, slope)) >= min(root):
            break
        root |= step
    return {}


def _quotient(polynomial: Polynomial, factor: Polynomial) -> Polynomial:
    """Empty, if there is a remainder."""
    lead, quotient = max(factor), Polynomial()
    while polynomial:
        monomial = tuple(a - b for a, b in zip(max(polynomial), lead, strict=True))
        if len(quotient) > MAX_STEPS or min(monomial) < 0:
            return {}
        quotient[monomial] = polynomial[max(polynomial)] / factor[lead]
        polynomial = _plus(polynomial, _times(factor, {monomial: quotient[monomial]}), -1)
    return quotient


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for first, a in right.items():
        total = _plus(total, {tuple(map(int.__add__, first, second)): b for second, b in left.items()}, a)
    return total


def _plus(left: Polynomial, right: Polynomial, factor: float) -> Polynomial:
    total = dict(left)
    for monomial, value in right.items():
        old = total.pop(monomial, 0.0)
        if abs(new := old + factor * value) > CANCELS * abs(old):
            total[monomial] = new
    return total
