"""Other ways to write the same function. A search finds any one of them, and the prior knows which is the usual one."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, product

import numpy as np

from srlab.expr import operators as op
from srlab.expr.canonical import canonical
from srlab.expr.expression import Expression
from srlab.fitting.terms import Term, expanded, outermost, product_of, scalar, sum_of, summands

STEPS, KEPT = 5, 10  # rewritings in a row, and the spellings that are worth a fit
LONGER = 3  # nodes by which the usual spelling may exceed the shortest
MAX_TERMS = 8
CANCELS = 0.01  # coefficients that are this near to each other cancel; the fit then shows whether they do
LEVEL = 0.05  # of the other side's rise
ROWS = 32  # on which a rewriting is worked out


def spellings(expression: Expression, X: np.ndarray) -> list[Expression]:
    """The shortest that a few rewritings lead to, each from the shortest so far."""
    rows, found, done = X[:: -(-len(X) // ROWS)], {expression.form: expression}, set[bytes]()
    for _ in range(STEPS):
        start = min((one for form, one in found.items() if form not in done), key=_size, default=None)
        if start is None or _size(start) > min(map(_size, found.values())) + LONGER:
            break
        done.add(start.form)
        with np.errstate(all="ignore"), suppress(ArithmeticError, np.linalg.LinAlgError):  # constants past all doubles
            for other in map(canonical, _rewritings(start, rows)):
                if other.variables:
                    found.setdefault(other.form, other)
    shortest = sorted(found.values(), key=_size)[:KEPT]
    return [one for one in shortest if one is not expression and _size(one) <= _size(shortest[0]) + LONGER]


def _size(expression: Expression) -> int:
    return len(expression) + 2 * len(expression.constants)


def _rewritings(expression: Expression, X: np.ndarray) -> Iterator[Expression]:
    for node, parent in outermost(expression, op.ADD, op.SUB):
        if len(terms := [Term.of(part) for part in summands(expression, node)]) <= MAX_TERMS:
            sums = *_factored(terms), *_completed_square(terms), *_one_wave(terms, X), *_into_corner(terms, X)
            yield from (expression.replace(node, new) for new in sums)
            if parent is not None:
                outside = _constant_outside(expression.subtree(parent), node - parent, terms, X)
                yield from (expression.replace(parent, new) for new in outside)
    for node, _ in outermost(expression, op.MUL, op.DIV, op.INV):
        yield from (expression.replace(node, new) for new in _opened(Term.of(expression, node)))
    for node in expression.nodes(op.SQRT):
        if (inside := Term.of(expression, node + 1)).coefficient > 0 and max(inside.powers.values(), default=0) > 1:
            yield expression.replace(node, Term(1.0, {}).times(inside, 0.5).written())
    for node in expression.nodes(op.MAX, op.MIN):
        yield from (expression.replace(node, new) for new in _out_of_corner(expression.subtree(node)))


def _factored(terms: list[Term]) -> Iterator[Expression]:
    """Over one denominator with the common factor taken out; and with a factor that only some terms share."""
    atoms = dict.fromkeys(atom for term in terms for atom in term.powers)
    least = Term(1.0, {atom: own for atom in atoms if (own := min(term.powers.get(atom, 0) for term in terms))})
    if least.powers:
        rest = sum_of(term.times(least, -1) for term in terms)
        yield product_of(least.written(), canonical(rest, expand=True) if least.part(-1).powers else rest)
    for atom, sign in product(atoms, (1, -1)):
        factor, sharing = Term(1.0, {atom: sign}), [term for term in terms if term.powers.get(atom, 0) * sign > 0]
        if 1 < len(sharing) < len(terms):
            bracket = product_of(factor.written(), sum_of(term.times(factor, -1) for term in sharing))
            yield sum_of([bracket, *(term for term in terms if term not in sharing)])


def _constant_outside(whole: Expression, node: int, terms: list[Term], X: np.ndarray) -> Iterator[Expression]:
    """x/(2*x + 6) as 0.5*x/(x + 3) and x/(x/3 + 1)/6; exp(x + 2) as 7.4*exp(x); sin(x + 1.6) as cos(x).

    The rows say whether the bracket at this node lets a factor out, and which.
    """
    brackets = [sum_of(term for term in terms if term.powers)] if not all(term.powers for term in terms) else []
    for pivot in dict.fromkeys(size for term in terms for size in (term.coefficient, abs(term.coefficient))):
        if pivot != 1:
            brackets.append(sum_of(term.times(Term(pivot, {}), -1) for term in terms))
    trials, old, slack = [whole.replace(node, bracket) for bracket in brackets], whole(X), 1e-9
    if brackets and whole.codes[0] in (op.SIN, op.COS):
        trials, slack = [Expression.apply(op.COS if whole.codes[0] == op.SIN else op.SIN, brackets[0])], 0.2
    for trial in trials:
        factor = float(old @ (new := trial(X)) / (new @ new))
        if np.abs(old - factor * new).max() <= slack * np.abs(old).max():
            yield product_of(scalar(factor), trial)


def _opened(term: Term) -> Iterator[Expression]:
    """A product multiplied out, and a ratio as a sum."""
    if all(atom.codes[0] not in (op.ADD, op.SUB) for atom in term.powers):
        return
    above, below = expanded(term.part(1).written()), expanded(term.part(-1).written())
    if not (0 < len(above) <= MAX_TERMS and 0 < len(below) <= MAX_TERMS):
        return
    above = [part.times(Term(term.coefficient, {})) for part in above]
    if len(below) == 1:
        yield sum_of(part.times(below[0], -1) for part in above)
    else:
        yield from _divided(above, below, term.part(-1))
        yield from _partial_fractions(above, below)
    if len(above) == 1 and (numerator := Term(1.0, above[0].powers)).powers:  # x/(x + 2) as 1/(1 + 2/x)
        yield Expression.apply(op.DIV, scalar(above[0].coefficient), sum_of(t.times(numerator, -1) for t in below))


def _divided(rest: list[Term], below: list[Term], denominator: Term) -> Iterator[Expression]:
    """Long division, in any columns. Each step is the one that leaves the least, and any may be the last."""

    def remainder(step: Term) -> list[Term]:
        left = {frozenset(term.powers.items()): term for term in rest}
        for taken in (step.times(term) for term in below):
            old = left.pop(key := frozenset(taken.powers.items()), Term(0.0, {})).coefficient
            if abs(old - taken.coefficient) > CANCELS * abs(old):
                left[key] = Term(old - taken.coefficient, taken.powers)
        return list(left.values())

    def weight(terms: list[Term]) -> float:
        return sum(1 + sum(map(abs, term.powers.values())) for term in terms)

    whole: list[Term] = []
    while steps := [step for a, b in product(rest, below) if not (step := a.times(b, -1)).part(-1).powers]:
        step = min(steps, key=lambda step: weight(remainder(step)))
        if weight(left := remainder(step)) >= weight(rest):
            return
        whole, rest = [*whole, step], left
        yield sum_of([*whole, Expression.apply(op.DIV, sum_of(rest), denominator.written())])


def _partial_fractions(above: list[Term], below: list[Term]) -> Iterator[Expression]:
    """A root that both have cancels, and a pair of complex roots stays a quadratic."""
    atom = next(atom for term in below for atom in term.powers)
    top, bottom = _coefficients(above, atom), _coefficients(below, atom)
    if top is None or bottom is None or len(bottom) < 3:
        return
    roots, (whole, rest) = np.roots(bottom), np.polydiv(top, bottom)
    residues, parts = np.polyval(rest, roots) / np.polyval(np.polyder(bottom), roots), [_polynomial(whole, atom)]
    for root, residue in zip(roots.astype(complex), residues.astype(complex), strict=True):
        if root.imag >= 0 and abs(residue) > 1e-9 * np.abs(residues).max():
            lower = np.poly([root, root.conjugate()][: 2 if root.imag else 1]).real
            upper = [2 * residue.real, -2 * (residue * root.conjugate()).real] if root.imag else [residue.real]
            parts.append(Expression.apply(op.DIV, _polynomial(np.array(upper), atom), _polynomial(lower, atom)))
    yield sum_of(parts)


def _completed_square(terms: list[Term]) -> Iterator[Expression]:
    """A polynomial as a power of a line, with what is left over if that is only a number."""
    atom = next((atom for term in terms for atom in term.powers), None)
    if atom is None or len(terms) < 3 or (own := _coefficients(terms, atom)) is None or (degree := len(own) - 1) < 2:
        return
    root = -own[1] / own[0] / degree
    left = own - own[0] * np.poly([root] * degree)
    if not (left := np.where(np.abs(left) > CANCELS * np.abs(own), left, 0))[:-1].any():
        yield sum_of([Term(own[0], {_polynomial(np.array([1, -root]), atom): degree}), scalar(left[-1])])


def _coefficients(terms: list[Term], atom: Expression) -> np.ndarray | None:
    """From the highest power down, if the terms are a polynomial in this atom."""
    degrees = [int(term.powers.get(atom, 0)) for term in terms]
    if any(set(term.powers) - {atom} for term in terms) or not 0 <= min(degrees) <= max(degrees) <= MAX_TERMS:
        return None
    return np.bincount(degrees, [term.coefficient for term in terms])[::-1]


def _polynomial(coefficients: np.ndarray, atom: Expression) -> Expression:
    return sum_of(Term(own, {atom: degree}) for degree, own in enumerate(coefficients[::-1].tolist()))


def _one_wave(terms: list[Term], X: np.ndarray) -> Iterator[Expression]:
    """a*sin(u) + b*cos(u) as c*sin(u + d), with any factors that the two have."""
    factors = ((term, atom) for term in terms for atom, own in term.powers.items() if own == 1)
    waves = [(term, atom) for term, atom in factors if atom.codes[0] in (op.SIN, op.COS)]
    for (one, wave), (other, partner) in combinations(waves, 2):
        if one is not other and np.ptp((angle := wave.subtree(1)(X)) - partner.subtree(1)(X)) < 1:
            envelope = Term(1.0, one.powers).times(Term(1.0, {wave: -1}))
            basis = np.column_stack([np.sin(angle), np.cos(angle)]) * envelope.written()(X)[:, None]
            sine, cosine = np.linalg.solve(basis.T @ basis, sum_of([one, other])(X) @ basis).tolist()
            shifted = sum_of([wave.subtree(1), Expression.constant(math.atan2(cosine, sine))])
            merged = envelope.times(Term(math.hypot(sine, cosine), {Expression.apply(op.SIN, shifted): 1}))
            yield sum_of([merged, *(term for term in terms if term is not one and term is not other)])


def _into_corner(terms: list[Term], X: np.ndarray) -> Iterator[Expression]:
    """x - max(x - 2, 0) as min(x, 2). A side that comes out nearly level is taken as level."""
    for term in terms:
        corner = next(iter(term.powers), scalar(0))
        if list(term.powers.values()) == [1] and corner.codes[0] in (op.MAX, op.MIN, op.ABS):
            rest, sides = [other for other in terms if other is not term], corner.operands(0)
            sides += [Expression.apply(op.NEG, sides[0])] * (len(sides) == 1)
            sides = [canonical(sum_of([Term(term.coefficient, {side: 1}), *rest]), expand=True) for side in sides]
            flat, steep = sorted(sides, key=lambda side: np.ptp(side(X)))
            if flat.variables and np.ptp(flat(X)) < LEVEL * np.ptp(steep(X)):
                flat = Expression.constant(float(flat(X).mean()))
            yield _corner((corner.codes[0] == op.MIN) == (term.coefficient < 0), steep, flat)


def _out_of_corner(corner: Expression) -> Iterator[Expression]:
    """max(2*x, 6) as 2*max(x, 3), and as 6 + 2*max(x - 3, 0)."""
    (left, right), is_max = corner.operands(0), corner.codes[0] == op.MAX
    for side, other in (left, right), (right, left):
        for base in dict.fromkeys([scalar(0), other]) if side.variables else ():
            excess = expanded(Expression.apply(op.SUB, side, base))
            pivot, level = (
                next((t.coefficient for t in excess if t.powers), 1.0),
                [] if base == other else expanded(other),
            )
            for factor in (Term(pivot, {}), Term(-pivot, {})):
                sides = (sum_of(term.times(factor, -1) for term in terms) for terms in (excess, level))
                yield sum_of([base, product_of(factor.written(), _corner(is_max == (factor.coefficient > 0), *sides))])


def _corner(is_max: bool, *sides: Expression) -> Expression:
    return Expression.apply(op.MAX if is_max else op.MIN, *sides)
