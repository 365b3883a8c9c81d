"""How unlikely a form is as a law, in nats: everything in its description but the residuals and the digits."""

import math

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.jit import compiled
from srlab.expr.kernels import find_ends
from srlab.expr.operators import ACOT, ADD, ASIN, CONSTANT, DIV, EXP, LOG, MUL, NUMBER, POW, SUB, VARIABLE
from srlab.scoring.origins import Ranges

NODE_COST = 1.2  # a leaf, a product, a root or an exponential
CONSTANT_COST = 1.5  # on top of that, a free constant's sign and decade; its digits are priced apart
PI_COST = 7.5  # as much as a free constant that is known to 0.25%, so that a rough 3.1 stays a measurement
OFFSET_COST = 0.5  # a free constant that is added; one that is an exponent has no units, and costs that much less
USUAL_EXPONENT = 4.0  # a far larger one only imitates an exponential
NESTING_COST = 1.5  # a function of a function, or a division by one
DISGUISE_COST, DISTANT_CURVE_COST = 10.0, 4.0
COPY_COST = 2.0  # a subtree that was sent before; its constants are sent again
# A place where the formula holds only because the units happen to fit: between columns, as in x + y; in one column, as
# in sin(x); and in columns that have had one already.
SHARED_COINCIDENCE, LONE_COINCIDENCE, REPEATED_COINCIDENCE = 2.0, 3.5, 1.0
# The same for a missing outer factor. Several columns can make up the target's units, but one alone seldom has them.
SHARED_OUTER_COINCIDENCE, LONE_OUTER_COINCIDENCE = 2.5, 5.0

_COSTS = np.full(VARIABLE + 1, NODE_COST)
_COSTS[LOG:CONSTANT] = 4.0
_COSTS[[LOG, op.SIN, op.COS]] = 3.2
_COSTS[[op.SQUARE, op.CUBE, CONSTANT]] = 0.9, 3.0, NODE_COST + CONSTANT_COST
_COSTS[[ADD, SUB]] = 1.8


def form_length(expression: Expression, n_columns: int) -> float:
    return _form_length(expression.codes, expression.values, math.log(max(1.0, n_columns / 10)))


def disguise_length(expression: Expression, ranges: Ranges) -> float:
    """For what may be a line in disguise, and shorter only by luck: a function of a flag, or of a year."""
    suspects, cost = ranges.flags | ranges.distant, 0.0
    if not suspects or suspects.isdisjoint(expression.variables):
        return cost
    for node, code in enumerate(expression.codes.tolist()):
        if not DIV <= code < CONSTANT or code == op.NEG or len((part := expression.subtree(node)).variables) != 1:
            continue
        if part.variables[0] in ranges.flags and code != DIV:
            return DISGUISE_COST
        if part.variables[0] in ranges.distant:
            is_power = code != DIV and all(MUL <= inner <= op.CUBE or inner >= CONSTANT for inner in part.codes)
            cost = max(cost, DISGUISE_COST if is_power else DISTANT_CURVE_COST)
    return cost


def node_costs(expression: Expression) -> float:
    """The part of that which does not depend on where the nodes stand."""
    return float(_COSTS[np.minimum(expression.codes, VARIABLE)].sum())


@compiled
def _form_length(codes: np.ndarray, values: np.ndarray, column_cost: float) -> float:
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
    for i in range(len(codes) - 1, -1, -1):
        code = codes[i]
        costs[i] = _COSTS[min(code, VARIABLE)]
        if code >= VARIABLE:
            costs[i] += column_cost * (not _holds(codes, 0, i, code, code + 1))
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
            costs[i] += NESTING_COST * (code == DIV and EXP < codes[ends[i + 1]] < CONSTANT)
        elif code == POW and codes[ends[i + 1]] == CONSTANT:
            costs[i] += 2 * math.log(max(1.0, abs(values[ends[i + 1]]) / USUAL_EXPONENT)) - OFFSET_COST
        elif code == POW and codes[ends[i + 1]] == NUMBER and abs(values[ends[i + 1]]) == 1.5:
            costs[ends[i + 1]] = 2 * NODE_COST  # no dearer than x*sqrt(x), which the canonical form writes so
        elif EXP <= code < CONSTANT:
            costs[i] += NESTING_COST * _holds(codes, i + 1, ends[i], EXP, CONSTANT)
    return costs


@compiled
def _coincidences(codes: np.ndarray, values: np.ndarray, ends: np.ndarray) -> float:
    scalable = codes == CONSTANT  # whether a subtree's own constants can absorb a change of its units
    columns = np.zeros(len(codes), np.int64)  # of each subtree, as bits
    charged = np.zeros(len(codes), np.int64)  # the same, where there is a coincidence
    total = 0.0
    for i in range(len(codes) - 1, -1, -1):
        code, fits_by_chance = codes[i], False
        if code >= CONSTANT:
            columns[i] = 1 << ((code - VARIABLE) % 62) if code >= VARIABLE else 0
            scalable[i] |= code == NUMBER and values[i] == math.pi  # its price covers the coincidence
            continue
        left = i + 1
        right = ends[left] if code <= POW else left
        columns[i] = columns[left] | columns[right]
        if code in (ADD, SUB):
            scalable[i] = scalable[left] and scalable[right]
            beside_one = codes[right] if _is_one(codes, values, left) else codes[left]
            # A function's value has no units, unless it is an angle.
            is_number = EXP <= beside_one < CONSTANT and not ASIN <= beside_one <= ACOT
            is_plain = is_number and (_is_one(codes, values, left) or _is_one(codes, values, right))
            fits_by_chance = not (scalable[left] or scalable[right] or is_plain)
        elif code in (MUL, DIV):
            scalable[i] = scalable[left] or scalable[right]
        elif code < EXP:  # powers, roots and signs
            scalable[i] = scalable[left]
            fits_by_chance = code == POW and columns[right] != 0 and not scalable[right]
        else:
            fits_by_chance = code != LOG and not scalable[left]
            while codes[left] == ADD:
                left = ends[left + 1]
            scalable[i] = code == EXP and codes[left] == CONSTANT  # exp(u + c) has its factor inside
        if fits_by_chance:
            charged[i] = columns[i]
            if _holds(charged, i + 1, len(codes), columns[i], columns[i] + 1):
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
def _holds(items: np.ndarray, start: int, stop: int, low: int, high: int) -> bool:
    """Whether any of items[start:stop] is at least `low` and under `high`."""
    while start < stop and not low <= items[start] < high:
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
