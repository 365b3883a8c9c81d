"""A formula as a series of choices, each made in the light of its ancestors and siblings.

A formula is a sum of terms and an offset. A term is a coefficient times powers of columns and of other factors, which
are brackets and functions, and those hold sums again. The order of terms and factors hardly matters, so the spelling
need not be canonical. The coefficients are chosen last: they depend on whether the units would fit without them.
"""

import math
from typing import NamedTuple

import numpy as np

from srlab.expr import operators as op
from srlab.expr.jit import compiled, compiled_helper
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ADD, CONSTANT, DIV, EXP, INV, MUL, NEG, NUMBER, POW, SUB, arity, is_column, is_leaf

Labels = tuple[str, ...]


class Decision(NamedTuple):
    name: str
    context: tuple[Labels, ...]  # the most telling first; where laws are few, the last are ignored
    outcomes: Labels


def _counts(first: int, last: int) -> Labels:
    return (*map(str, range(first, last)), f"{last}+")


FACTORS = (*(operator.name for operator in op.OPERATORS), "bracket")
_BRACKET, _PLACE_OF = len(op.OPERATORS), {"exp": 6, "log": 7, "log2": 7, "sin": 8, "cos": 8, "tan": 8, "pow": 9}
_BRACKETS = ("factor", "divisor", "power", "root", "free power")
# Of a sum. The canonical form puts the number of a min or max last, as its limit.
_PLACES = ("top", *_BRACKETS, "exp", "log", "angle", "base", "exponent", "min or max", "limit", "function")
_TOP, _FACTOR, _DIVISOR, _POWER, _ROOT, _FREE_POWER = range(6)
_INSIDE = np.array([_PLACE_OF.get(o.name, 11 if o.selects else 13) for o in op.OPERATORS])  # each operand's place
_FIXED_POWERS = np.array([o.exponent or 0.0 for o in op.OPERATORS])
_USUAL_POWERS = np.array([1, -1, 2, -2, 3, -3, 4, -4, 0.5, -0.5, 1.5, -1.5])
_EXPONENTS = (*(f"{power:g}" for power in _USUAL_POWERS), "exact", "free")
_SCALES = ("one", "free", "exact", "pi")
_ONE, _FREE, _EXACT, _PI = range(4)
_COMPANY = ("alone", "with an offset", "of two", "of more")  # a term's, in its sum
_DEGREES = ("-2", "-1", "0", "1", "2", "other", "free", "first")  # of the columns so far, in a term
_UNITS = ("of one column", "of several", "none", "any", "of a ratio")  # of a term without its coefficient
_EARLIER = ("none", "fixed", "free", "both")  # what the terms so far have for scales
_WIDTH, _FEW, _NO_YES = _counts(1, 5), _counts(1, 3), ("no", "yes")

DECISIONS = (
    Decision("repeats a sum", (_PLACES, _FEW), _NO_YES),
    Decision("terms", (_PLACES, _WIDTH), _counts(0, 7)),
    Decision("has an offset", (_PLACES, _counts(0, 3), _WIDTH), _NO_YES),
    Decision("columns", (_WIDTH, _PLACES, _COMPANY, _counts(0, 2)), _counts(0, 8)),
    Decision("other factors", (_counts(0, 2), _counts(0, 2), _COMPANY, _WIDTH, _PLACES), _counts(0, 4)),
    Decision("factor", (_counts(0, 2), _PLACES, _FEW, _COMPANY), FACTORS),
    Decision("column's power", (_FEW, _DEGREES, _PLACES, _COMPANY, _FEW), _EXPONENTS),
    Decision("factor's power", (_PLACES, _counts(0, 2), _COMPANY), _EXPONENTS),
    Decision("coefficient", (_UNITS, _EARLIER, _PLACES, _COMPANY, _FEW), _SCALES),
    Decision("offset", (_EARLIER, _PLACES, _FEW), _SCALES),
    Decision("digits", (("coefficient", "with pi", "power"),), _counts(0, 9)),
)
_REPEAT, _TERMS, _HAS_OFFSET, _COLUMNS, _OTHERS, _KIND, _COLUMN_POWER, _OTHER_POWER, _SCALE, _OFFSET, _DIGITS = range(
    11
)
SHAPES = [tuple(map(len, (*decision.context, decision.outcomes))) for decision in DECISIONS]
STARTS = np.cumsum([0, *map(math.prod, SHAPES)])  # all decisions share one flat table
_SIZES = np.array([(*shape[:-1], *[1] * (6 - len(shape)), shape[-1]) for shape in SHAPES])
_LOG_2 = math.log(2)


@compiled
def parse_form(codes: np.ndarray, values: np.ndarray, n_columns: int, costs: np.ndarray) -> tuple[float, np.ndarray]:
    """Its length in nats, and its choices as places in the table of their `costs`.

    The odds are even that there is no law. What no decision covers is chosen evenly: columns, signs and digits.
    """
    n = len(codes)
    ends, made = np.empty(n, np.int64), np.zeros(9 * n + 9, np.int64)
    if codes[0] == CONSTANT:
        return _LOG_2, made[:0]
    find_ends(codes, ends)
    columns, scalable, signs = _traits(codes, ends)
    places, depths = np.zeros(n, np.int64), np.zeros(n, np.int64)  # of the nodes at which a sum begins
    terms, factors = np.empty(n, np.int64), np.empty(n, np.int64)
    places[:] = -1
    places[0], width, leaves, even, node = _TOP, _distinct(codes), 0, 0.0, -1
    while (node := node + 1) < n:
        place, depth = places[node], depths[node]
        if place < 0:
            continue
        earlier, is_repeat = _earlier_sums(codes, values, ends, places, node)
        if earlier and columns[node]:
            _choose(made, _REPEAT, int(is_repeat), place, width - 1, 0, 0, 0)
            if is_repeat:
                even, node = even + math.log(earlier), ends[node] - 1
                continue

        count, offset, scales, others_before = 0, -1, 0, 0
        for term in terms[: _operands(codes, ends, node, ADD, SUB, NEG, terms)]:
            if columns[term]:
                terms[count], count = term, count + 1
            else:
                offset = term
        even += _choose(made, _TERMS, count, place, width - 1, 0, 0, 0) - math.lgamma(count + 1)
        _choose(made, _HAS_OFFSET, int(offset >= 0), place, count, width - 1, 0, 0)
        company = min(count, 3) if count > 1 or offset >= 0 else 0

        for term in terms[:count]:
            found = factors[: _operands(codes, ends, term, MUL, DIV, INV, factors)]
            plain, others, units = 0, 0, 2
            for factor in found:
                if columns[factor]:
                    base = codes[_power(codes, values, ends, factor)[0]]
                    plain, others = plain + is_column(base), others + (not is_column(base))
                    if scalable[factor]:
                        units = 3
                    elif units == 2 and not op.is_function(base):
                        units = int(columns[node] & (columns[node] - 1) != 0)
            even += _choose(made, _COLUMNS, plain, width - 1, place, company, others_before, 0)
            even += _choose(made, _OTHERS, others, plain, depth, company, width - 1, place)
            even -= math.lgamma(plain + 1) + math.lgamma(others + 1)
            leaves, others_before, degree, before = leaves + plain, 1 + (others > 0), 0.0, len(_DEGREES) - 1

            for factor in found:
                if not columns[factor]:
                    continue
                base, power = _power(codes, values, ends, factor)
                power, code = power * signs[factor], codes[base]
                exponent = _exponent(power)
                if is_column(code):
                    _choose(made, _COLUMN_POWER, exponent, width - 1, before, place, company, plain + others - 1)
                    degree += power
                    before = int(degree) + 2 if abs(degree) <= 2 and degree % 1 == 0 else 5 + math.isnan(degree)
                else:
                    is_bracket = code != POW and not op.is_function(code)
                    _choose(made, _KIND, _BRACKET if is_bracket else int(code), plain, place, width - 1, company, 0)
                    inside = _FACTOR if is_bracket else _INSIDE[code]
                    _choose(made, _OTHER_POWER, exponent, inside, plain, company, 0, 0)
                    first = base + (not is_bracket)
                    places[first], depths[first] = _bracket_place(power) if is_bracket else inside, depth + 1
                    if not is_bracket and arity(code) == 2:
                        places[ends[first]], depths[ends[first]] = inside + 1, depth + 1
                if exponent == len(_USUAL_POWERS):
                    even += _digits(made, power, 2) + _LOG_2

            scale, number = _scale(codes, values, found, columns, signs)
            units = 4 if units == 1 and plain and degree == 0 else units
            _choose(made, _SCALE, scale, units, scales, place, company, width - 1)
            even += _LOG_2 * (scale != _FREE and scales & 1)  # its sign, beside another term that cannot change
            even += _digits(made, number, scale - _EXACT) if scale >= _EXACT else 0.0
            scales |= 2 if scale == _FREE or units == 3 else 1

        if offset >= 0:
            found = factors[: _operands(codes, ends, offset, MUL, DIV, INV, factors)]
            scale, number = _scale(codes, values, found, columns, signs)
            _choose(made, _OFFSET, scale, scales, place, width - 1, 0, 0)
            even += _LOG_2 * (scale != _FREE and scales & 1)
            even += _digits(made, number, scale - _EXACT) if scale >= _EXACT else 0.0
    for choice in made[1 : made[0] + 1]:
        even += costs[choice]
    return _LOG_2 + even + _naming(leaves, width, max(width, n_columns)), made[1 : made[0] + 1]


@compiled_helper
def _choose(made: np.ndarray, decision: int, outcome: int, a: int, b: int, c: int, d: int, e: int) -> float:
    """Notes a choice in its context. `made[0]` counts them. The nats are for a count past the last outcome."""
    place, sizes = 0, _SIZES[decision]
    for axis, label in enumerate((a, b, c, d, e, outcome)):
        place = place * sizes[axis] + max(0, min(label, sizes[axis] - 1))
    made[0] += 1
    made[made[0]] = STARTS[decision] + place
    return _LOG_2 * max(0, outcome + 2 - sizes[-1])


@compiled_helper
def _traits(codes: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each subtree's columns, as bits; whether its constants can absorb a change of units; and -1 if it divides."""
    n = len(codes)
    columns, scalable, signs = np.zeros(n, np.int64), np.zeros(n, np.int64), np.empty(n, np.int64)
    signs[:] = 1
    for i in range(n - 1, -1, -1):
        code = codes[i]
        if is_leaf(code):
            columns[i], scalable[i] = (1 << (code % 62)) * is_column(code), code == CONSTANT
            continue
        left = i + 1
        right = ends[left] if arity(code) == 2 else left
        columns[i] = columns[left] | columns[right]
        if code in (ADD, SUB):
            scalable[i] = scalable[left] & scalable[right]
        elif code in (MUL, DIV):
            scalable[i] = scalable[left] | scalable[right]
        elif code == EXP:  # exp(u + c) has its factor inside
            scalable[i] = codes[left] == ADD and codes[ends[i] - 1] == CONSTANT
        elif not op.is_function(code):
            scalable[i] = scalable[left]
    for i, code in enumerate(codes):
        if code in (MUL, DIV, INV):
            signs[i + 1] = -signs[i] if code == INV else signs[i]
        if code in (MUL, DIV):
            signs[ends[i + 1]] = -signs[i] if code == DIV else signs[i]
    return columns, scalable, signs


@compiled_helper
def _operands(codes: np.ndarray, ends: np.ndarray, node: int, a: int, b: int, c: int, found: np.ndarray) -> int:
    """Of a nest of the operators a, b and c. It returns their number."""
    count, end = 0, ends[node]
    while node < end:
        if codes[node] == a or codes[node] == b or codes[node] == c:
            node += 1
        else:
            found[count], count, node = node, count + 1, ends[node]
    return count


@compiled_helper
def _power(codes: np.ndarray, values: np.ndarray, ends: np.ndarray, node: int) -> tuple[int, float]:
    """The node of a factor's base, and its exponent, which is NaN if it is free."""
    code = codes[node]
    if code == POW and codes[ends[node + 1]] in (CONSTANT, NUMBER):
        return node + 1, values[ends[node + 1]] if codes[ends[node + 1]] == NUMBER else math.nan
    return (node, 1.0) if is_leaf(code) or not _FIXED_POWERS[code] else (node + 1, _FIXED_POWERS[code])


@compiled_helper
def _exponent(power: float) -> int:
    for outcome, usual in enumerate(_USUAL_POWERS):
        if power == usual:
            return outcome
    return len(_USUAL_POWERS) + math.isnan(power)


@compiled_helper
def _bracket_place(power: float) -> int:
    if abs(power) == 1:
        return _FACTOR if power > 0 else _DIVISOR
    return _FREE_POWER if math.isnan(power) else _ROOT if power % 1 else _POWER


@compiled_helper
def _scale(
    codes: np.ndarray, values: np.ndarray, factors: np.ndarray, columns: np.ndarray, signs: np.ndarray
) -> tuple[int, float]:
    """What those factors make that hold no column, and their fraction if that is exact."""
    scale, number = _ONE, 1.0
    for factor in factors:
        if columns[factor]:
            continue
        if codes[factor] == NUMBER and values[factor] != math.pi:
            number *= (values[factor] or 1.0) ** signs[factor]
        elif codes[factor] == NUMBER or (not is_leaf(codes[factor]) and values[factor + 1] == math.pi):
            scale = _PI
        else:
            return _FREE, 1.0
    return _EXACT if scale == _ONE and abs(number) != 1 else scale, number


@compiled_helper
def _digits(made: np.ndarray, number: float, role: int) -> float:
    """The fractions p/q whose product pq has so many binary digits are equally probable."""
    below = 1
    while below < 100 and abs(number * below - round(number * below)) > 1e-9:
        below += 1
    digits = int(math.log(max(1.0, min(abs(number), 1e18) * below) * below) / _LOG_2 + 1e-9)
    return _choose(made, _DIGITS, digits, role, 0, 0, 0, 0) + (digits - 1) * _LOG_2 + math.log(digits + 3)


@compiled_helper
def _earlier_sums(
    codes: np.ndarray, values: np.ndarray, ends: np.ndarray, places: np.ndarray, node: int
) -> tuple[int, bool]:
    """How many are complete before this one, and whether one of them has its form."""
    count, is_repeat, size = 0, False, ends[node] - node
    for other in range(node):
        if places[other] >= 0 and ends[other] <= node:
            count, same = count + 1, 0
            while same < size and codes[other + same] == codes[node + same]:
                if codes[node + same] == NUMBER and values[other + same] != values[node + same]:
                    break
                same += 1
            is_repeat |= same == size
    return count, is_repeat


@compiled_helper
def _distinct(codes: np.ndarray) -> int:
    count = 0
    for i, code in enumerate(codes):
        first = 0
        while codes[first] != code:
            first += 1
        count += is_column(code) and first == i
    return count


@compiled_helper
def _naming(leaves: int, width: int, n_columns: int) -> float:
    """How many columns the law has, which, and at which leaves each stands."""
    groupings = np.zeros(width + 1)  # Stirling's numbers
    groupings[0] = 1.0
    for _ in range(leaves):
        for groups in range(width, 0, -1):
            groupings[groups] = groups * groupings[groups] + groupings[groups - 1]
        groupings[0] = 0.0
    named = math.lgamma(n_columns + 1) - math.lgamma(n_columns - width + 1)
    return math.log(max(1, n_columns)) + named + math.log(max(1.0, groupings[width]))
