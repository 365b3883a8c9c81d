"""How unlikely a form is as a law, in nats. The prices were set by trial on the benchmark suites."""

import math

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import find_ends
from srlab.expr.operators import (
    ADD,
    CONSTANT,
    DIV,
    EXP,
    LOG,
    MUL,
    NUMBER,
    POW,
    SUB,
    VARIABLE,
    arity,
    is_column,
    is_function,
    is_leaf,
)

NODE_COST = 1.2  # a leaf, a product, a root or an exponential
CONSTANT_COST = 1.5  # on top of that, a free constant's sign and decade; its digits are priced apart
PI_COST = 7.5  # as much as a free constant that is known to 0.25%, so that a rough 3.1 stays a measurement
OFFSET_COST = 0.5  # a free constant that is added; one that is an exponent has no units, and costs that much less
USUAL_EXPONENT = 4.0  # a far larger one only imitates an exponential
NESTING_COST = 1.5  # a function of a function, or a division by one
COPY_COST = 2.0  # a subtree that was sent before; its constants are sent again
# A place where the formula holds only because the units happen to fit: between columns, as in x + y; in one column, as
# in sin(x); and in columns that have had one already.
SHARED_COINCIDENCE, LONE_COINCIDENCE, REPEATED_COINCIDENCE = 2.0, 3.5, 1.0
# The same for a missing outer factor. Several columns can make up the target's units, but one alone seldom has them.
SHARED_OUTER_COINCIDENCE, LONE_OUTER_COINCIDENCE = 2.5, 5.0

_COSTS = np.array([4.0 if is_function(code) else NODE_COST for code in range(VARIABLE + 1)])
_COSTS[[LOG, op.SIN, op.COS]] = 3.2
_COSTS[[EXP, op.SQUARE, op.CUBE, CONSTANT]] = NODE_COST, 0.9, 3.0, NODE_COST + CONSTANT_COST
_COSTS[[ADD, SUB]] = 1.8
_SAME_UNITS = np.array([operator.units == "same" for operator in op.OPERATORS])
_ANGLES = np.array([operator.gives_angle for operator in op.OPERATORS])


def node_costs(expression: Expression) -> float:
    """The part of a form's length that does not depend on where the nodes stand."""
    return float(_COSTS[np.minimum(expression.codes, VARIABLE)].sum())


@compiled
def form_length(codes: np.ndarray, values: np.ndarray, column_cost: float) -> float:
    """`column_cost` is charged once for each column."""
    ends = np.empty(len(codes), np.int64)
    find_ends(codes, ends)
    costs = _placed_costs(codes, values, ends, column_cost)
    total, i = _coincidences(codes, values, ends), 0
    while i < len(codes):
        if ends[i] - i > 2 and _is_copy(codes, values, ends, i):
            total += COPY_COST
            for node in range(i, ends[i]):
                total += CONSTANT_COST * (codes[node] == CONSTANT)
            i = ends[i]
        else:
            total += costs[i]
            i += 1
    return total


@compiled
def _placed_costs(codes: np.ndarray, values: np.ndarray, ends: np.ndarray, column_cost: float) -> np.ndarray:
    costs = np.empty(len(codes))
    has_pi = np.zeros(len(codes), np.bool_)  # whether pi is a factor of the subtree
    has_function = np.zeros(len(codes), np.bool_)
    for i in range(len(codes) - 1, -1, -1):
        code = codes[i]
        costs[i] = _COSTS[min(code, VARIABLE)]
        if not is_leaf(code):
            nested = has_function[i + 1] or (arity(code) == 2 and has_function[ends[i + 1]])
            has_function[i] = nested or is_function(code)
            costs[i] += NESTING_COST * (nested and is_function(code))
        if is_column(code):
            costs[i] += column_cost * (not _holds(codes, 0, i, code))
        elif code == NUMBER:
            has_pi[i] = values[i] == math.pi
            costs[i] += PI_COST if has_pi[i] else _number_length(values[i])
        elif code in (ADD, SUB):
            left, right = i + 1, ends[i + 1]
            costs[i] += OFFSET_COST * (codes[left] == CONSTANT or codes[right] == CONSTANT)
            costs[i] -= NODE_COST * (_is_one(codes, values, left) or _is_one(codes, values, right))
        elif code in (MUL, DIV):
            has_pi[i] = has_pi[i + 1] or has_pi[ends[i + 1]]
            if codes[i + 1] == NUMBER and has_pi[ends[i + 1]]:
                costs[i] -= 2 * NODE_COST + _number_length(values[i + 1]) / 4  # 2*pi is one number in three nodes
            costs[i] += NESTING_COST * (code == DIV and is_function(codes[ends[i + 1]]) and codes[ends[i + 1]] != EXP)
        elif code == POW and codes[ends[i + 1]] == CONSTANT:
            costs[i] += 2 * math.log(max(1.0, abs(values[ends[i + 1]]) / USUAL_EXPONENT)) - OFFSET_COST
        elif code == POW and codes[ends[i + 1]] == NUMBER and abs(values[ends[i + 1]]) == 1.5:
            costs[ends[i + 1]] = 2 * NODE_COST  # no dearer than x*sqrt(x), which the canonical form writes so
    return costs


@compiled
def _coincidences(codes: np.ndarray, values: np.ndarray, ends: np.ndarray) -> float:
    scalable = np.zeros(len(codes), np.bool_)  # whether a subtree's own constants can absorb a change of its units
    columns = np.zeros(len(codes), np.int64)  # of each subtree, as bits
    charged = np.zeros(len(codes), np.int64)  # the same, where there is a coincidence
    total = 0.0
    for i in range(len(codes) - 1, -1, -1):
        code, fits_by_chance = codes[i], False
        if is_leaf(code):
            columns[i] = 1 << ((code - VARIABLE) % 62) if is_column(code) else 0
            is_free = code == CONSTANT or (code == NUMBER and (values[i] == 0 or values[i] == math.pi))
            scalable[i] = is_free  # zero has any unit, and the price of pi covers its coincidence
            continue
        left = i + 1
        right = ends[left] if arity(code) == 2 else left
        columns[i] = columns[left] | columns[right]
        if arity(code) == 2 and _SAME_UNITS[code]:
            scalable[i] = scalable[left] and scalable[right]
            beside_one = codes[right] if _is_one(codes, values, left) else codes[left]
            # A function's value has no units, unless it is an angle.
            is_number = is_function(beside_one) and not _ANGLES[beside_one]
            is_plain = is_number and (_is_one(codes, values, left) or _is_one(codes, values, right))
            fits_by_chance = not (scalable[left] or scalable[right] or is_plain)
        elif code in (MUL, DIV):
            scalable[i] = scalable[left] or scalable[right]
        elif not is_function(code):  # powers, roots and signs
            scalable[i] = scalable[left]
            fits_by_chance = code == POW and columns[right] != 0 and not scalable[right]
        else:
            fits_by_chance = code != LOG and not scalable[left]
            while codes[left] == ADD:
                left = ends[left + 1]
            scalable[i] = code == EXP and codes[left] == CONSTANT  # exp(u + c) has its factor inside
        if fits_by_chance:
            charged[i] = columns[i]
            if _holds(charged, i + 1, len(codes), columns[i]):
                total += REPEATED_COINCIDENCE
            else:
                total += SHARED_COINCIDENCE if columns[i] & (columns[i] - 1) else LONE_COINCIDENCE
    is_lone = columns[0] != 0 and not columns[0] & (columns[0] - 1)
    return total + (LONE_OUTER_COINCIDENCE if is_lone else SHARED_OUTER_COINCIDENCE) * (not scalable[0])


@compiled
def _is_copy(codes: np.ndarray, values: np.ndarray, ends: np.ndarray, node: int) -> bool:
    size = ends[node] - node
    for earlier in range(node - size + 1):
        same = 0
        while same < size and codes[earlier + same] == codes[node + same]:
            if codes[node + same] == NUMBER and values[earlier + same] != values[node + same]:
                break
            same += 1
        if same == size:
            return True
    return False


@compiled
def _holds(items: np.ndarray, start: int, stop: int, item: int) -> bool:
    """Numba's `in` would have every run import scipy.linalg."""
    while start < stop and items[start] != item:
        start += 1
    return start < stop


@compiled
def _is_one(codes: np.ndarray, values: np.ndarray, node: int) -> bool:
    return codes[node] == NUMBER and abs(values[node]) == 1


@compiled
def _number_length(value: float) -> float:
    denominator = 1
    while denominator < 100 and abs(value * denominator - round(value * denominator)) > 1e-9:
        denominator += 1
    return 2.0 * math.log(max(1.0, abs(value) * denominator) * denominator)
