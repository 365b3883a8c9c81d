"""`srlab.expr.canonical` for many formulas at once, compiled. It explains the rules; a test holds the two alike.

It serves training formulas, and so has no rules for an exact pi, or for min and max.

Sums and products are both sorted lists of cells, and 0 is the empty one. A sum's cell holds a product and its
coefficient, the largest term first; a product's cell holds an atom and its exponent. So adding sums and multiplying
products are the same merge. Lists never change, and share their tails.
"""

import math

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.nodes import MAX_LENGTH, NODES, Record, Unusable, put, repeat
from srlab.expr import operators as op
from srlab.expr.canonical import MAX_EXPANDED_SIZE, MAX_FIXED
from srlab.expr.jit import compiled, compiled_apart, compiled_into_callers
from srlab.expr.kernels import evaluate

MAX_CELLS, MAX_ATOMS = 2**14, 512
TIDY = -1  # stands for an operator: it joins a term's exponentials and opens its needless brackets

Scalar = tuple[float, float]  # the value and its denominator, which is 0 for a free constant
ZERO, ONE, MINUS_ONE = (0.0, 1.0), (1.0, 1.0), (-1.0, 1.0)

_EXPONENTS = np.array([operator.exponent or 0.0 for operator in op.OPERATORS])
_SIGNS = np.array([{"odd": -1.0, "even": 1.0, None: 0.0}[operator.parity] for operator in op.OPERATORS])
_MEMORY = np.dtype(
    [
        *NODES,
        *((name, np.int64, MAX_CELLS) for name in ("key", "next")),
        *((name, float, MAX_CELLS) for name in ("weight", "denominator")),
        # An atom's nodes, and the sum that it holds in brackets or as a function's argument.
        *((name, np.int64, MAX_ATOMS) for name in ("start", "end", "group", "argument")),
        *((name, np.int64) for name in ("n_cells", "n_atoms", "expand")),
        ("operands", np.int64, MAX_LENGTH),
        ("tape", float, (2, 1)),
        ("folded", float, 1),
        ("ends", np.int64, 2),
    ],
    align=True,
)


def canonical_forms(expressions: Expressions, expand: bool = False) -> Expressions:
    """A formula that is defined nowhere, or is longer than MAX_LENGTH, becomes NaN."""
    codes, values = np.empty(MAX_LENGTH * len(expressions), np.int32), np.empty(MAX_LENGTH * len(expressions))
    lengths = expressions.lengths.copy()
    end = _rewrite_all(np.empty(1, _MEMORY), expressions.codes, expressions.values, expand, codes, values, lengths)
    return Expressions(codes[:end], values[:end], lengths)


@compiled
def _rewrite_all(
    memory: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    expand: bool,
    new_codes: np.ndarray,
    new_values: np.ndarray,
    lengths: np.ndarray,
) -> int:
    s, read, written = memory[0], 0, 0
    s.key[0], s.next[0], s.weight[0], s.denominator[0], s.expand = 0, 0, 0.0, 1.0, expand
    for row in range(len(lengths)):
        s.n_nodes = 0
        for node in range(read, read + min(lengths[row], MAX_LENGTH + 1)):
            put(s, codes[node], values[node])
        read += lengths[row]
        start = _rewrite(s)
        lengths[row] = s.n_nodes - start
        for node in range(start, s.n_nodes):
            new_codes[written], new_values[written] = s.codes[node], s.values[node]
            written += 1
    return written


@compiled_apart
def _rewrite(s: Record) -> int:
    """Appends the canonical form of the nodes, and tells where it starts."""
    try:
        start = _pass(s, 0)
        return _pass(s, start) if s.expand else start
    except Exception:  # Unusable: Numba can catch no narrower class
        s.codes[0], s.values[0], s.n_nodes = op.CONSTANT, math.nan, 1
        return 0


@compiled_apart
def _pass(s: Record, start: int) -> int:
    if s.n_nodes - start > MAX_LENGTH:
        raise Unusable
    s.n_cells, s.n_atoms, depth = 1, 0, 0
    for node in range(s.n_nodes - 1, start - 1, -1):
        code, value = s.codes[node], s.values[node]
        arity = op.arity(code)
        if op.is_column(code):
            repeat(s, node, node + 1)
            terms = _alone(s, _atom(s, s.n_nodes - 1), ONE)
        elif not arity:
            terms = _scalar(s, _exact(value) if code == op.NUMBER else (value, 0.0))
        else:
            terms = _do(s, code, s.operands[depth - 1], s.operands[depth - 2] if arity == 2 else 0)
        depth += 1 - arity
        s.operands[depth - 1] = terms
    start = s.n_nodes
    _write_sum(s, s.operands[0])
    if s.n_nodes - start > MAX_LENGTH:
        raise Unusable
    return start


# Numba can cache a function that calls itself, but not several that call each other, so the rules are inlined into one.
@compiled
def _apply(s: Record, code: int, left: int, right: int) -> int:
    if code == TIDY:
        return _tidy(s, left)
    if code in (op.ADD, op.SUB):
        return _merge(s, left, right if code == op.ADD else _each_times(s, right, MINUS_ONE), True)
    if code == op.NEG:
        return _each_times(s, left, MINUS_ONE)
    if code in (op.MUL, op.DIV):
        return _multiply(s, left, right if code == op.MUL else _do(s, op.INV, right, 0))
    if op.arity(code) == 2 and (code != op.POW or s.key[right]):
        start = s.n_nodes
        put(s, code, 0.0)
        _write_sum(s, left)
        _write_sum(s, right)
        return _alone(s, _atom(s, start), ONE)
    if code == op.POW or _EXPONENTS[code]:
        return _power(s, left, _weight(s, right) if code == op.POW else _exact(_EXPONENTS[code]))
    return _function(s, code, left)


@compiled_into_callers
def _do(s: Record, code: int, left: int, right: int) -> int:
    """With one signature for all calls; Numba would compile `_apply` again for each literal."""
    return _apply(s, np.int64(code), np.int64(left), np.int64(right))  # type: ignore[arg-type]


@compiled_into_callers
def _multiply(s: Record, left: int, right: int) -> int:
    if not s.key[left]:
        return _scale(s, right, _weight(s, left))
    if not s.key[right]:
        return _scale(s, left, _weight(s, right))
    if not (s.expand and _size(s, left) * _count(s, right) + _size(s, right) * _count(s, left) <= MAX_EXPANDED_SIZE):
        left, right = _one_term(s, left), _one_term(s, right)
    total = 0
    while left:
        other = right
        while other:
            term = _cell(s, _merge(s, s.key[left], s.key[other], False), _times(_weight(s, left), _weight(s, other)))
            total, other = _merge(s, total, _do(s, TIDY, term, 0), True), s.next[other]
        left = s.next[left]
    return total


@compiled_into_callers
def _power(s: Record, base: int, exponent: Scalar) -> int:
    if not s.key[base] or not exponent[0]:
        while s.key[base]:
            base = s.next[base]
        return _scalar(s, _scalar_power(_weight(s, base), exponent))
    if s.expand and exponent[1] == 1 and exponent[0] > 1 and s.next[base] and _size(s, base) * exponent[0] <= 40:
        return _do(s, op.MUL, base, _do(s, op.POW, base, _scalar(s, (exponent[0] - 1, 1.0))))
    base = _one_term(s, base)
    product, coefficient = s.key[base], _weight(s, base)
    if exponent[0] % 1 and not (coefficient[0] > 0 and not s.next[product] and s.weight[product] % 2):
        sign = ONE if coefficient[0] > 0 else MINUS_ONE
        product, coefficient = _cell(s, _group(s, _cell(s, product, sign)), ONE), _times(coefficient, sign)
    return _do(s, TIDY, _cell(s, _each_times(s, product, exponent), _scalar_power(coefficient, exponent)), 0)


@compiled_into_callers
def _function(s: Record, code: int, argument: int) -> int:
    if not s.key[argument]:
        return _scalar(s, _fold(s, code, _weight(s, argument)))
    sign = ONE
    if _SIGNS[code] and s.weight[argument] < 0:
        argument, sign = _each_times(s, argument, MINUS_ONE), (_SIGNS[code], 1.0)
    term = argument if code == op.EXP else 0
    while term:
        inside = _argument_of(s, op.LOG, s.key[term])
        if inside:
            power = _do(s, op.POW, inside, _scalar(s, _weight(s, term)))
            return _do(s, op.MUL, power, _do(s, code, _without(s, argument, s.key[term]), 0))
        term = s.next[term]
    inside = _argument_of(s, op.EXP, s.key[argument])
    if inside and code == op.LOG and not s.next[argument] and s.weight[argument] == 1:
        return inside
    start = s.n_nodes
    put(s, code, 0.0)
    _write_sum(s, argument)
    atom = _atom(s, start)
    s.argument[atom] = argument
    return _alone(s, atom, sign)


@compiled_into_callers
def _tidy(s: Record, term: int) -> int:
    product, coefficient = s.key[term], _weight(s, term)
    if not coefficient[0]:
        return 0
    if _has_loose_exponentials(s, product):
        total, rest, factor = 0, product, product
        while factor:
            atom = s.key[factor]
            if s.codes[s.start[atom]] == op.EXP:
                total = _merge(s, total, _scale(s, s.argument[atom], _weight(s, factor)), True)
                rest = _without(s, rest, atom)
            factor = s.next[factor]
        return _do(s, op.MUL, _do(s, TIDY, _cell(s, rest, coefficient), 0), _do(s, op.EXP, total, 0))
    factor = product
    while factor:
        inside = s.group[s.key[factor]]
        if inside and not s.next[inside] and s.weight[factor] % 1 == 0:
            others = _do(s, TIDY, _cell(s, _without(s, product, s.key[factor]), coefficient), 0)
            return _do(s, op.MUL, others, _do(s, op.POW, inside, _scalar(s, _weight(s, factor))))
        if inside and not s.next[product] and s.weight[factor] == 1:
            return _scale(s, inside, coefficient)
        factor = s.next[factor]
    return term


@compiled_apart
def _has_loose_exponentials(s: Record, product: int) -> bool:
    count = 0
    while product:
        if s.codes[s.start[s.key[product]]] == op.EXP:
            count += 1 if s.weight[product] == 1 else 2
        product = s.next[product]
    return count > 1


@compiled_apart
def _argument_of(s: Record, code: int, product: int) -> int:
    is_value = product and not s.next[product] and s.weight[product] == 1 and s.codes[s.start[s.key[product]]] == code
    return s.argument[s.key[product]] if is_value else 0


@compiled_apart
def _scale(s: Record, terms: int, factor: Scalar) -> int:
    n_fixed, unit, term = 0, ZERO, terms if not (factor[1] or s.expand) else 0
    while term:
        if s.denominator[term]:
            n_fixed, unit = n_fixed + 1, unit if unit[0] == 1 else (abs(s.weight[term]), s.denominator[term])
        term = s.next[term]
    if n_fixed > 1:
        return _alone(s, _group(s, _each_times(s, terms, _scalar_power(unit, MINUS_ONE))), _times(factor, unit))
    return _each_times(s, terms, factor)


@compiled_apart
def _one_term(s: Record, terms: int) -> int:
    return _alone(s, _group(s, terms), ONE) if s.next[terms] else terms


@compiled_apart
def _group(s: Record, terms: int) -> int:
    start, product = s.n_nodes, s.key[terms]
    _write_sum(s, terms)
    atom = _atom(s, start)
    if s.next[terms] or s.next[product] or s.key[product] != atom:
        s.group[atom] = terms
    return atom


@compiled_apart
def _atom(s: Record, start: int) -> int:
    """The number of the atom that the last nodes spell."""
    atom = s.n_atoms
    if atom == MAX_ATOMS:
        raise Unusable
    s.start[atom], s.end[atom], s.group[atom], s.argument[atom] = start, s.n_nodes, 0, 0
    for known in range(atom):
        if not _compare_atoms(s, known, atom):
            s.n_nodes = start
            return known
    s.n_atoms += 1
    return atom


# Lists


@compiled_apart
def _cell(s: Record, key: int, weight: Scalar) -> int:
    cell = s.n_cells
    if cell == MAX_CELLS or not math.isfinite(weight[0]):
        raise Unusable
    s.key[cell], s.weight[cell], s.denominator[cell], s.next[cell] = key, weight[0], weight[1], 0
    s.n_cells += 1
    return cell


@compiled_apart
def _weight(s: Record, cell: int) -> Scalar:
    return s.weight[cell], s.denominator[cell]


@compiled_apart
def _scalar(s: Record, value: Scalar) -> int:
    return _cell(s, 0, value) if value[0] != 0 else 0


@compiled_apart
def _alone(s: Record, atom: int, coefficient: Scalar) -> int:
    return _cell(s, _cell(s, atom, ONE), coefficient)


@compiled_apart
def _append(s: Record, last: int, key: int, weight: Scalar) -> int:
    """To the list under construction, which hangs from cell 0. Gives its last cell."""
    if weight[0] == 0:
        return last
    s.next[last] = _cell(s, key, weight)
    return s.next[last]


@compiled_apart
def _finish(s: Record, last: int, tail: int) -> int:
    s.next[last] = tail
    first, s.next[0] = s.next[0], 0
    return first


@compiled_apart
def _merge(s: Record, a: int, b: int, are_sums: bool) -> int:
    last = 0
    while a and b:
        order = _compare_products(s, s.key[b], s.key[a]) if are_sums else _compare_atoms(s, s.key[a], s.key[b])
        if order < 0:
            last, a = _append(s, last, s.key[a], _weight(s, a)), s.next[a]
        elif order > 0:
            last, b = _append(s, last, s.key[b], _weight(s, b)), s.next[b]
        else:
            last, a, b = _append(s, last, s.key[a], _plus(_weight(s, a), _weight(s, b))), s.next[a], s.next[b]
    return _finish(s, last, a or b)


@compiled_apart
def _each_times(s: Record, cells: int, factor: Scalar) -> int:
    last = 0
    while cells:
        last, cells = _append(s, last, s.key[cells], _times(_weight(s, cells), factor)), s.next[cells]
    return _finish(s, last, 0)


@compiled_apart
def _without(s: Record, cells: int, key: int) -> int:
    last = 0
    while s.key[cells] != key:
        last, cells = _append(s, last, s.key[cells], _weight(s, cells)), s.next[cells]
    return _finish(s, last, s.next[cells])


@compiled_apart
def _count(s: Record, cells: int) -> int:
    count = 0
    while cells:
        count, cells = count + 1, s.next[cells]
    return count


@compiled_apart
def _size(s: Record, terms: int) -> int:
    size = 0
    while terms:
        size, terms = size + 1 + _n_nodes(s, s.key[terms]), s.next[terms]
    return size


@compiled_apart
def _n_nodes(s: Record, product: int) -> int:
    count = 0
    while product:
        count, product = count + s.end[s.key[product]] - s.start[s.key[product]], s.next[product]
    return count


@compiled_apart
def _compare_products(s: Record, a: int, b: int) -> float:
    order = float(_n_nodes(s, a) - _n_nodes(s, b))
    while a and b and not order:
        order, a, b = _compare_atoms(s, s.key[a], s.key[b]) or s.weight[a] - s.weight[b], s.next[a], s.next[b]
    return order


@compiled_apart
def _compare_atoms(s: Record, a: int, b: int) -> float:
    """By their codes, and then by their values. No formula is the beginning of another."""
    order = 0.0
    for offset in range(s.end[a] - s.start[a] if a != b else 0):
        first, second = s.start[a] + offset, s.start[b] + offset
        if s.codes[first] != s.codes[second]:
            return float(s.codes[first] - s.codes[second])
        order = order or s.values[first] - s.values[second]
    return order


# Scalars


@compiled_apart
def _rational(value: float, denominator: float) -> Scalar:
    """In lowest terms. One that a double cannot hold exactly becomes free."""
    numerator = np.rint(value * denominator)
    if not (0 < denominator < 2.0**48 and abs(numerator) < 2.0**48):
        return value, 0.0
    return numerator / denominator + 0.0, denominator / math.gcd(int(numerator), int(denominator))


@compiled_apart
def _plus(a: Scalar, b: Scalar) -> Scalar:
    return _rational(a[0] + b[0], a[1] * b[1])


@compiled_apart
def _times(a: Scalar, b: Scalar) -> Scalar:
    return _rational(a[0] * b[0], a[1] * b[1])


@compiled_apart
def _exact(value: float) -> Scalar:
    """The denominator comes from the continued fraction."""
    rest, previous, denominator = value, 0.0, 1.0
    while np.rint(value * denominator) / denominator != value and denominator < MAX_FIXED:
        rest = 1 / (rest - np.floor(rest))
        previous, denominator = denominator, np.floor(rest) * denominator + previous
    return value, denominator


@compiled_apart
def _scalar_power(base: Scalar, exponent: Scalar) -> Scalar:
    if base[0] == 1 and base[1]:
        return ONE
    value = base[0] ** exponent[0]
    if exponent[1] == 1 and abs(exponent[0]) <= 20 and abs(base[0]) <= MAX_FIXED and base[1]:
        below = base[1] if exponent[0] >= 0 else abs(np.rint(base[0] * base[1]))
        return _rational(value, below ** abs(exponent[0]))
    return _result(value, base[1] * exponent[1])


@compiled_apart
def _fold(s: Record, code: int, argument: Scalar) -> Scalar:
    start = s.n_nodes
    put(s, code, 0.0)
    put(s, op.CONSTANT, argument[0])
    tape, s.n_nodes = s.tape[:], start
    evaluate(s.codes[start : start + 2], s.values[start : start + 2], tape, s.folded[:], (tape, tape, s.ends[:]))
    return _result(s.folded[0], argument[1])


@compiled_apart
def _result(value: float, of_fixed: float) -> Scalar:
    """A function's value is fixed if it is a small integer that comes from fixed numbers."""
    return value, 1.0 if of_fixed and value % 1 == 0 and abs(value) <= MAX_FIXED else 0.0


# Writing


@compiled_apart
def _write_sum(s: Record, terms: int) -> None:
    n_subtracted, term = 0, terms
    while term:
        n_subtracted, term = n_subtracted + _is_subtracted(s, term), s.next[term]
    n_added = _count(s, terms) - n_subtracted
    if not terms:
        _write_scalar(s, ZERO)
    if n_subtracted:
        put(s, op.SUB if n_added else op.NEG, 0.0)
    for subtracted, left in ((False, n_added), (True, n_subtracted)):
        term = terms
        while left:
            if _is_subtracted(s, term) == subtracted:
                left -= 1
                if left:
                    put(s, op.ADD, 0.0)
                _write_term(s, s.key[term], ONE if subtracted else _weight(s, term))
            term = s.next[term]


@compiled_apart
def _is_subtracted(s: Record, term: int) -> bool:
    return s.key[term] != 0 and s.weight[term] == -1 and s.denominator[term] != 0


@compiled_apart
def _write_term(s: Record, product: int, coefficient: Scalar) -> None:
    n_below, factor = 0, product
    while factor:
        n_below, factor = n_below + _is_below(s, factor), s.next[factor]
    n_above = _count(s, product) - n_below
    if not (product and coefficient[0] == 1 and coefficient[1]):
        if product:
            put(s, op.MUL if n_above else op.DIV, 0.0)
        _write_scalar(s, coefficient)
    elif not n_above:
        put(s, op.INV, 0.0)
    if n_above and n_below:
        put(s, op.DIV, 0.0)
    for below, left in ((False, n_above), (True, n_below)):
        factor = product
        while left:
            if _is_below(s, factor) == below:
                left -= 1
                if left:
                    put(s, op.MUL, 0.0)
                _write_power(s, s.key[factor], _times(_weight(s, factor), MINUS_ONE) if below else _weight(s, factor))
            factor = s.next[factor]


@compiled_apart
def _is_below(s: Record, factor: int) -> bool:
    return s.weight[factor] < 0 and s.denominator[factor] != 0


@compiled_apart
def _write_power(s: Record, atom: int, exponent: Scalar) -> None:
    fixed = exponent[0] if exponent[1] else 0.0
    code = op.SQRT if fixed == 0.5 else op.SQUARE if fixed == 2 else op.CUBE if fixed == 3 else op.POW
    if fixed != 1:
        put(s, code, 0.0)
    repeat(s, s.start[atom], s.end[atom])
    if fixed != 1 and code == op.POW:
        _write_scalar(s, exponent)


@compiled_apart
def _write_scalar(s: Record, value: Scalar) -> None:
    is_fixed = 0 < value[1] <= MAX_FIXED and abs(np.rint(value[0] * value[1])) <= MAX_FIXED
    put(s, op.NUMBER if is_fixed else op.CONSTANT, value[0])
