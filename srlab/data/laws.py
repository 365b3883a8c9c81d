"""Random laws: products of powers, sums, saturations, decays and oscillations, nested in each other at random.

A law is built from its leaves up. Each constant is drawn, from the values at some probe points, so that the part which
it scales shows in the data: terms are of like size, and a function's argument spans its bend.

A part is the place of its first node. A set of variables is an integer, with a bit for each.
"""

import math

import numpy as np

from srlab.data.expressions import Expressions
from srlab.data.nodes import MAX_LENGTH, MAX_NODES, NODES, Record, Unusable, put, repeat
from srlab.expr import operators as op
from srlab.expr.jit import compiled, compiled_apart, compiled_into_callers
from srlab.expr.kernels import evaluate


def _table(weights: dict[float, float]) -> np.ndarray:
    """Each row holds a choice and its upper bound in [0, 1]."""
    bounds = np.cumsum(list(weights.values()))
    return np.column_stack([list(weights), bounds / bounds[-1]])


INNER_PROBES, PROBES = 32, 96  # the first lie inside the box and give typical sizes; the rest are corners, for extremes
MAX_VARIABLES, MAX_SHAPES, MAX_TERMS = 62, 4, 4
MAX_VALUE = 1e12
REAL = math.inf  # stands for an exponent that is no simple number
PLAIN = 0.5  # the chance that a function's argument is a column itself, or a product with no exponent but 1 and -1

TERM, ARGUMENT, SUM, POSITIVE_SUM = range(4)
BRACKET, WAVE, DECAY, SATURATION, LOGARITHM, BEND, PEAK, SERIES, GROWTH = range(9)
SHAPES = _table(
    {BRACKET: 46, WAVE: 16, DECAY: 14, SATURATION: 9, LOGARITHM: 6, BEND: 4, PEAK: 4, SERIES: 4, GROWTH: 1.5}
)
BENDS = _table({op.TANH: 5, op.ATAN: 2, op.ASIN: 2, op.TAN: 1})
TERM_COUNTS = _table({2: 76, 3: 20, MAX_TERMS: 4})
SERIES_LENGTHS = _table({2: 5, 3: 3, 4: 2, 5: 1})
EXPONENTS = _table(
    {1: 50, -1: 23, 2: 12, -2: 5, 0.5: 2.5, -0.5: 1.5, 3: 2, -3: 1, 4: 1, -4: 0.3, 5: 0.3, 1.5: 0.6, REAL: 3}
)
PLAIN_EXPONENTS = _table({1: 1, -1: 0.7})
BRACKET_EXPONENTS = _table({1: 36, -1: 32, 0.5: 10, -0.5: 8, 2: 6, -2: 4, -1.5: 1, REAL: 3})
LIKE_EXPONENTS = _table({1: 6, 2: 3, -1: 1.5, -2: 0.3, 4: 0.3})
WAVE_EXPONENTS = _table({1: 80, 2: 15, -1: 3, -2: 2})
RISE_EXPONENTS = _table({1: 8, 2: 1, REAL: 1})

ONE = 0  # the part that is the number 1
_MEMORY = np.dtype(
    [
        *NODES,
        ("end", np.int64, MAX_NODES),  # of each part
        ("random", np.uint64),
        ("n_variables", np.int64),
        ("columns", float, (MAX_VARIABLES, PROBES)),
        ("probed", float, PROBES),
        ("tape", float, (MAX_LENGTH, PROBES)),
        ("ends", np.int64, MAX_LENGTH),
        # Of the sum that is being drawn with so many shapes. One inside it has fewer.
        ("terms", np.int64, (MAX_SHAPES, MAX_TERMS)),
    ],
    align=True,
)


def compose(probes: np.ndarray, n_variables: np.ndarray, n_shapes: np.ndarray, rng: np.random.Generator) -> Expressions:
    """Law i has n_shapes[i] shapes, and uses the first n_variables[i] of probes[i], which is (variables, PROBES)."""
    count = len(probes)
    memory, lengths = np.empty(1, _MEMORY), np.empty(count, np.int64)
    memory["random"] = rng.integers(2**63)
    codes, values = np.empty(MAX_LENGTH * count, np.int32), np.empty(MAX_LENGTH * count)
    end = _compose_all(memory, probes, n_variables, n_shapes, codes, values, lengths)
    return Expressions(codes[:end], values[:end], lengths)


@compiled
def _compose_all(
    memory: np.ndarray,
    probes: np.ndarray,
    n_variables: np.ndarray,
    n_shapes: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
) -> int:
    s, written = memory[0], 0
    for row in range(len(probes)):
        s.n_variables = n_variables[row]
        for column in range(s.n_variables):
            for probe in range(PROBES):
                s.columns[column, probe] = probes[row, column, probe]
        law = ONE
        while law == ONE:
            law = _attempt(s, n_shapes[row])
        lengths[row] = s.end[law] - law
        for node in range(law, s.end[law]):
            codes[written], values[written] = s.codes[node], s.values[node]
            written += 1
    return written


@compiled_apart
def _attempt(s: Record, n_shapes: int) -> int:
    """A law, or ONE."""
    s.n_nodes = 0
    _leaf(s, op.NUMBER, 1.0)
    is_sum = n_shapes > 0 and _uniform(s) < 0.22
    try:
        return _telling(s, _draw(s, SUM if is_sum else TERM, _everything(s), n_shapes - is_sum))
    except Exception:  # Unusable: Numba can catch no narrower class
        return ONE


# Numba can cache a function that calls itself, but not several that call each other, so these are inlined into one.
@compiled
def _part(s: Record, kind: int, variables: int, n_shapes: int) -> int:
    """It uses all of `variables`, and `n_shapes` shapes in all."""
    if kind in (SUM, POSITIVE_SUM):
        return _sum(s, n_shapes, _draw_terms(s, variables, n_shapes), kind == POSITIVE_SUM)
    if n_shapes:
        return _term(s, variables, n_shapes)
    if kind == TERM or _uniform(s) > PLAIN:
        return _product(s, variables, False)
    return _product(s, variables, True) if _count(variables) > 1 else _raised(s, _member(s, variables), 1.0)


@compiled_into_callers
def _draw(s: Record, kind: int, variables: int, n_shapes: int) -> int:
    """With one signature for all calls; Numba would compile `_part` again for each literal."""
    return _part(s, np.int64(kind), np.int64(variables), np.int64(n_shapes))  # type: ignore[arg-type]


@compiled_into_callers
def _term(s: Record, variables: int, n_shapes: int) -> int:
    """A product of powers times one or two shapes."""
    n_factors = 2 if n_shapes > 1 and _uniform(s) < 0.35 else 1
    left, depth_left = variables, n_shapes - n_factors
    outside = _take(s, left, n_factors + 1)
    left, outside = left & ~outside, _borrowing(s, outside)
    if s.n_variables == 1 and _uniform(s) < 0.4:  # a curve is mostly its shapes alone
        outside = 0
    elif _uniform(s) < 0.1:  # a group often stands both inside and outside
        outside = variables
    first = second = ONE
    for n_left in range(n_factors, 0, -1):
        own, depth = _take(s, left, n_left), _count(_take(s, (1 << depth_left) - 1, n_left))
        left, depth_left = left & ~own, depth_left - depth
        first, second = _shape(s, _or_any(s, _borrowing(s, own)), depth), first
    if second != ONE and not _precedes(s, first, second):
        first, second = second, first
    return _joined(s, first, _joined(s, second, _product(s, outside, False)))


@compiled_into_callers
def _shape(s: Record, variables: int, n_shapes: int) -> int:
    shape = _pick(s, SHAPES)
    if shape == BRACKET:
        exponent = _pick(s, BRACKET_EXPONENTS)
        return _power(s, _draw(s, SUM if exponent in (1.0, 2.0) else POSITIVE_SUM, variables, n_shapes), exponent)
    if shape == SERIES:
        return _series(s, variables)
    if shape == GROWTH:
        column = _member(s, variables)
        return _growth(s, _draw(s, ARGUMENT, _or_any(s, variables & ~(1 << column)), n_shapes), column)
    return _curve(s, shape, _draw(s, ARGUMENT, variables, n_shapes))


@compiled_into_callers
def _draw_terms(s: Record, variables: int, n_shapes: int) -> int:
    """Fills s.terms[n_shapes], and tells with how many."""
    n_terms = 0
    if 2 <= _count(variables) <= 3 and not n_shapes and _uniform(s) < 0.35:  # like quantities, as in u**2 + v**2
        exponent = _pick(s, LIKE_EXPONENTS)
        for column in range(s.n_variables):
            if variables >> column & 1:
                s.terms[n_shapes, n_terms] = _raised(s, column, exponent)
                n_terms += 1
        return n_terms
    n_terms, depth_left = int(_pick(s, TERM_COUNTS)), n_shapes
    s.terms[n_shapes, n_terms - 1] = ONE
    for n_left in range(n_terms - (_uniform(s) < 0.55), 0, -1):
        own, depth = _take(s, variables, n_left), _count(_take(s, (1 << depth_left) - 1, n_left))
        variables, depth_left = variables & ~own, depth_left - depth
        s.terms[n_shapes, n_left - 1] = _draw(s, ARGUMENT, _or_any(s, _borrowing(s, own)), depth)
    return n_terms


@compiled_apart
def _sum(s: Record, level: int, n_terms: int, positive: bool) -> int:
    """Of s.terms[level]. The first term has no coefficient, and what is subtracted comes last."""
    terms, n_added = s.terms[level], 1
    for i in range(n_terms):
        if s.codes[terms[i]] == op.ADD or s.codes[terms[i]] == op.SUB:
            raise Unusable
        for j in range(i):
            if _are_the_same_fixed(s, terms[i], terms[j]):
                raise Unusable
        other = int(_uniform(s) * (i + 1))  # shuffles
        terms[i], terms[other] = terms[other], terms[i]
        n_added += i > 0 and _uniform(s) >= 0.4
    for i in range(n_terms):  # sorts the added and the subtracted, each among themselves
        for j in range(i, 0 if i < n_added else n_added, -1):
            if _precedes(s, terms[j], terms[j - 1]):
                terms[j], terms[j - 1] = terms[j - 1], terms[j]
    total, size = terms[0], _size(s, terms[0])
    for i in range(1, n_terms):
        if i < n_added:
            factor = size / _size(s, terms[i]) * _between(s, 0.15, 6.0)
        elif positive or _uniform(s) < 0.4:
            factor = _within(s, 0.4, 0.98) / _nonzero(_extremes(s, _binary(s, op.DIV, terms[i], total), PROBES)[1])
        else:
            factor = size / _size(s, terms[i]) * _between(s, 0.25, 2.0)
        total = _binary(s, op.ADD if i < n_added else op.SUB, total, _times(s, factor, terms[i]))
    return total


@compiled_apart
def _product(s: Record, variables: int, plain: bool) -> int:
    product = ONE
    for column in range(s.n_variables - 1, -1, -1):
        if variables >> column & 1:
            product = _joined(s, _raised(s, column, _pick(s, PLAIN_EXPONENTS if plain else EXPONENTS)), product)
    return product


# Shapes


@compiled_apart
def _curve(s: Record, shape: float, inner: int) -> int:
    if shape == WAVE:
        return _wave(s, inner)
    if shape == DECAY:
        return _decay(s, inner)
    if shape == SATURATION:
        return _saturation(s, inner)
    if shape == LOGARITHM:
        return _logarithm(s, inner)
    return _bend(s, inner) if shape == BEND else _peak(s, inner)


@compiled_apart
def _decay(s: Record, inner: int) -> int:
    is_sum = s.codes[inner] == op.ADD or s.codes[inner] == op.SUB
    if is_sum and s.codes[inner + 1] == op.NUMBER:  # the offset would be a mere factor
        raise Unusable
    argument = _spanning(s, inner, 0.7, 8.0)
    return _unary(s, op.EXP, _unary(s, op.NEG, argument) if _uniform(s) < 0.75 else argument)


@compiled_apart
def _wave(s: Record, inner: int) -> int:
    argument = _spanning(s, inner, 1.2, 60.0 if s.end[inner] == inner + 1 and _uniform(s) < 0.5 else 10.0)
    function = op.SIN if _uniform(s) < 0.5 else op.COS
    if function == op.SIN and _uniform(s) < 0.3:
        argument = _binary(s, op.ADD, argument, _times(s, _within(s, 0.3, 6.0), ONE))
    wave, exponent = _unary(s, function, argument), _pick(s, WAVE_EXPONENTS)
    return _power(s, wave, -exponent if exponent < 0 and _extremes(s, wave, PROBES)[0] <= 0 else exponent)


@compiled_apart
def _logarithm(s: Record, inner: int) -> int:
    if _uniform(s) < 0.35:
        return _unary(s, op.LOG, _binary(s, op.ADD, ONE, _sized(s, inner, 1.0, 30.0)))
    return _unary(s, op.LOG, _sized(s, inner, 0.2, 20.0))


@compiled_apart
def _saturation(s: Record, inner: int) -> int:
    """An exponential beside 1: a rise to a plateau, a step, or growth from zero."""
    argument, kind = _sized(s, inner, 0.5, 5.0), _uniform(s)
    if kind < 0.35:
        rise = _binary(s, op.SUB, ONE, _unary(s, op.EXP, _unary(s, op.NEG, argument)))
        return _power(s, rise, _pick(s, RISE_EXPONENTS))
    if kind < 0.7:
        argument = _centred(s, inner, 4.0, 16.0) if s.codes[inner] != op.SUB else argument
        falling = _unary(s, op.EXP, argument if _uniform(s) < 0.5 else _unary(s, op.NEG, argument))
        return _unary(s, op.INV, _binary(s, op.ADD, ONE, falling))
    return _power(s, _binary(s, op.SUB, _unary(s, op.EXP, argument), ONE), 1.0 if _uniform(s) < 0.5 else -1.0)


@compiled_apart
def _bend(s: Record, inner: int) -> int:
    function = int(_pick(s, BENDS))
    if function in (op.TANH, op.ATAN):
        return _unary(s, function, _sized(s, inner, 0.7, 4.0))
    edge, (low, high) = _within(s, 0.75, 1.0) * (1 if function == op.ASIN else 1.5), _extremes(s, inner, PROBES)
    return _unary(s, function, _times(s, edge / _nonzero(max(high, -low)), inner))


@compiled_apart
def _peak(s: Record, inner: int) -> int:
    distance = _unary(s, op.SQUARE, _centred(s, inner, 2.5, 14.0))
    if _uniform(s) < 0.6:
        return _unary(s, op.EXP, _unary(s, op.NEG, distance))
    return _unary(s, op.INV, _binary(s, op.ADD, ONE, distance))


@compiled_apart
def _growth(s: Record, inner: int, column: int) -> int:
    """A power whose exponent is a column."""
    base = _sized(s, inner, 0.3, 3.0)
    base = _binary(s, op.ADD, ONE, base) if _uniform(s) < 0.5 else base
    return _binary(s, op.POW, base, _times(s, _between(s, 1.0, 5.0), _raised(s, column, 1.0)))


@compiled_apart
def _series(s: Record, variables: int) -> int:
    """A polynomial in one part, or its reciprocal."""
    inner = _product(s, variables, False) if _count(variables) > 1 else _raised(s, _member(s, variables), 1.0)
    if s.end[inner] - inner > 3:
        raise Unusable
    lowest = 1 if _uniform(s) < 1 / 3 else 0
    total = inner if lowest else ONE
    for degree in range(lowest + 1, lowest + int(_pick(s, SERIES_LENGTHS)) + 1):
        term, sign = _power(s, inner, float(degree)), op.SUB if _uniform(s) < 0.3 else op.ADD
        total = _binary(s, sign, total, _times(s, _between(s, 0.4, 4.0) * _size(s, total) / _size(s, term), term))
    return _unary(s, op.INV, total) if _uniform(s) < 0.25 and _extremes(s, total, PROBES)[0] > 0 else total


# Scaling and powers


@compiled_apart
def _sized(s: Record, part: int, least: float, most: float) -> int:
    return _times(s, _between(s, least, most) / _size(s, part), part)


@compiled_apart
def _spanning(s: Record, part: int, least: float, most: float) -> int:
    low, high = _extremes(s, part, INNER_PROBES)
    return _times(s, _between(s, least, most) / _nonzero(high - low), part)


@compiled_apart
def _centred(s: Record, part: int, least: float, most: float) -> int:
    """Scaled to a span between the bounds, and shifted to cross zero."""
    scaled = _spanning(s, part, least, most)
    _probe(s, scaled, INNER_PROBES)
    middle = _ranked(s, int(_within(s, INNER_PROBES / 4, 3 * INNER_PROBES / 4)))
    return _binary(s, op.SUB, scaled, _times(s, middle, ONE))


@compiled_apart
def _raised(s: Record, column: int, exponent: float) -> int:
    lowest = s.columns[column, INNER_PROBES]  # the first corner
    if lowest <= 0 and not (0 < exponent < REAL and (lowest == 0 or exponent % 1 == 0)):
        exponent = 2.0 if exponent == -2 else 1.0
    return _power(s, _leaf(s, op.VARIABLE + column, 0.0), exponent)


@compiled_apart
def _power(s: Record, base: int, exponent: float) -> int:
    size, inverted = abs(exponent), exponent < 0
    if exponent == REAL:
        size = _within(s, 0.2, 0.85) if _uniform(s) < 0.5 else _between(s, 1.15, 7.0)
        base, inverted = _binary(s, op.POW, base, _times(s, size, ONE)), _uniform(s) >= 0.7
    elif size > 3:
        base = _binary(s, op.POW, base, _leaf(s, op.NUMBER, size))
    else:
        base = _unary(s, op.SQUARE if size == 2 else op.CUBE, base) if size > 1 else base
        base = _unary(s, op.SQRT, base) if size % 1 else base
    return _unary(s, op.INV, base) if inverted else base


@compiled_apart
def _times(s: Record, factor: float, part: int) -> int:
    return _joined(s, _leaf(s, op.CONSTANT, _nonzero(factor)), part)


# Building


@compiled_apart
def _leaf(s: Record, code: int, value: float) -> int:
    part = s.n_nodes
    put(s, code, value)
    s.end[part] = s.n_nodes
    return part


@compiled_apart
def _unary(s: Record, code: int, operand: int) -> int:
    part = _leaf(s, code, 0.0)
    repeat(s, operand, s.end[operand])
    s.end[part] = s.n_nodes
    return part


@compiled_apart
def _binary(s: Record, code: int, first: int, second: int) -> int:
    part = _unary(s, code, first)
    repeat(s, second, s.end[second])
    s.end[part] = s.n_nodes
    return part


@compiled_apart
def _joined(s: Record, first: int, second: int) -> int:
    """Their product, in which ONE is left out."""
    return first if second == ONE else second if first == ONE else _binary(s, op.MUL, first, second)


@compiled_apart
def _precedes(s: Record, a: int, b: int) -> bool:
    """A fixed order, with 1 first, so that a law has few spellings."""
    order = (s.end[a] - a) - (s.end[b] - b)
    if a == ONE or b == ONE or order:
        return b != ONE and (a == ONE or order < 0)
    for offset in range(s.end[a] - a):
        order = order or s.codes[a + offset] - s.codes[b + offset]
    return order < 0


@compiled_apart
def _are_the_same_fixed(s: Record, a: int, b: int) -> bool:
    for offset in range(s.end[a] - a):  # No formula is the beginning of another.
        code = s.codes[a + offset]
        if code == op.CONSTANT or code != s.codes[b + offset] or s.values[a + offset] != s.values[b + offset]:
            return False
    return True


# Probing


@compiled_apart
def _probe(s: Record, part: int, n_probes: int) -> None:
    end, tape = s.end[part], s.tape[:]
    if end - part > MAX_LENGTH:
        raise Unusable
    evaluate(s.codes[part:end], s.values[part:end], s.columns[:], s.probed[:n_probes], (tape, tape, s.ends[:]))


@compiled_apart
def _extremes(s: Record, part: int, n_probes: int) -> tuple[float, float]:
    _probe(s, part, n_probes)
    low, high = math.inf, -math.inf
    for probe in range(n_probes):
        if math.isnan(s.probed[probe]):
            return math.nan, math.nan
        low, high = min(low, s.probed[probe]), max(high, s.probed[probe])
    return low, high


@compiled_apart
def _ranked(s: Record, rank: int) -> float:
    """Of the inner values that were last probed, the one with so many below it. Counting beats sorting so few."""
    found = -math.inf
    for probe in range(INNER_PROBES):
        value, n_below = s.probed[probe], 0
        for other in range(INNER_PROBES):
            n_below += s.probed[other] < value
        found = max(found, value if n_below <= rank else -math.inf)
    return found


@compiled_apart
def _size(s: Record, part: int) -> float:
    _probe(s, _unary(s, op.ABS, part), INNER_PROBES)
    return _nonzero(_ranked(s, 2 * INNER_PROBES // 3))


@compiled_apart
def _telling(s: Record, law: int) -> int:
    """The law, if it is finite, not flat, and not one spike beside which noise would hide all else."""
    is_bounded = _extremes(s, _unary(s, op.ABS, law), PROBES)[1] < MAX_VALUE
    least, usual, most = _ranked(s, 0), _ranked(s, 3 * INNER_PROBES // 4), _ranked(s, INNER_PROBES - 1)
    return law if is_bounded and most > 1 / MAX_VALUE and least < 0.85 * most and most < 300 * usual else ONE


@compiled_apart
def _nonzero(value: float) -> float:
    if not 1e-9 < abs(value) < 1e9:
        raise Unusable
    return value


# Sets of variables


@compiled_apart
def _everything(s: Record) -> int:
    return (1 << s.n_variables) - 1


@compiled_apart
def _count(members: int) -> int:
    count = 0
    while members:
        count, members = count + 1, members & members - 1
    return count


@compiled_apart
def _take(s: Record, members: int, n_takers: int) -> int:
    """The first taker's share, when each member goes to one at random."""
    share = 0
    while members:
        share |= members & -members if _uniform(s) * n_takers < 1 else 0
        members &= members - 1
    return share


@compiled_apart
def _member(s: Record, variables: int) -> int:
    for _ in range(int(_uniform(s) * _count(variables))):
        variables &= variables - 1
    return _count((variables & -variables) - 1)


@compiled_apart
def _borrowing(s: Record, variables: int) -> int:
    """Now and then a part borrows a further variable."""
    return variables | 1 << _member(s, _everything(s)) if _uniform(s) < 0.15 else variables


@compiled_apart
def _or_any(s: Record, variables: int) -> int:
    return variables or 1 << _member(s, _everything(s))


# Chance


@compiled_apart
def _uniform(s: Record) -> float:
    """SplitMix64. NumPy's generator could not stand in the record."""
    s.random += np.uint64(0x9E3779B97F4A7C15)
    bits = (s.random ^ s.random >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@compiled_apart
def _within(s: Record, low: float, high: float) -> float:
    return low + (high - low) * _uniform(s)


@compiled_apart
def _between(s: Record, low: float, high: float) -> float:
    return low * (high / low) ** _uniform(s)


@compiled_apart
def _pick(s: Record, table: np.ndarray) -> float:
    choice, uniform = 0, _uniform(s)
    while uniform >= table[choice, 1]:
        choice += 1
    return table[choice, 0]
