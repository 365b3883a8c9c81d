"""Compiled evaluation and reverse-mode derivatives of prefix expressions.

Rows go through in blocks, with the loop over nodes outside and the loop over rows inside: one dispatch serves a
whole block, and arithmetic vectorises. Compiled callers check the bounds and bring a `workspace`.
"""

import math

import numpy as np

from srlab.expr.elementary import cos, exp, log, power, sin, tanh
from srlab.expr.jit import compiled, compiled_into_callers
from srlab.expr.operators import (
    ABS,
    ACOS,
    ACOT,
    ADD,
    ASIN,
    ATAN,
    CONSTANT,
    COS,
    COT,
    CUBE,
    DIV,
    EXP,
    FIRST_UNARY,
    INV,
    LOG,
    MUL,
    NEG,
    NUMBER,
    POW,
    SIN,
    SQRT,
    SQUARE,
    SUB,
    TAN,
    TANH,
    VARIABLE,
)

BLOCK = 128
MAX_MULTIPLIED_POWER = 9  # up to here, repeated multiplication beats pow()

Workspace = tuple[np.ndarray, np.ndarray, np.ndarray]


@compiled
def workspace(max_nodes: int) -> Workspace:
    """Each node's values for a block, the formula's derivative with respect to them, and where its subtree ends."""
    return np.empty((max_nodes, BLOCK)), np.empty((max_nodes, BLOCK)), np.empty(max_nodes, np.int64)


@compiled
def is_well_formed(codes: np.ndarray) -> bool:
    open_slots = 1
    for code in codes:
        if open_slots == 0 or code < 0:
            return False
        open_slots += 1 if code < FIRST_UNARY else 0 if code < CONSTANT else -1
    return open_slots == 0


@compiled
def find_ends(codes: np.ndarray, ends: np.ndarray) -> None:
    """Node i's subtree is codes[i:ends[i]]. Its first child is i + 1 and its second is ends[i + 1]."""
    for i in range(len(codes) - 1, -1, -1):
        if codes[i] >= CONSTANT:
            ends[i] = i + 1
        elif codes[i] >= FIRST_UNARY:
            ends[i] = ends[i + 1]
        else:
            ends[i] = ends[ends[i + 1]]


@compiled
def columns_needed(codes: np.ndarray) -> int:
    highest = VARIABLE - 1
    for code in codes:
        highest = max(highest, code)
    return highest - VARIABLE + 1


@compiled
def check_and_evaluate(codes: np.ndarray, values: np.ndarray, columns: np.ndarray, out: np.ndarray) -> bool:
    """For Python, to which each call and each array handed over is dear. False if it is not safe to evaluate."""
    if len(values) != len(codes) or not is_well_formed(codes) or len(columns) < columns_needed(codes):
        return False
    tape = np.empty((len(codes), min(BLOCK, len(out))))
    evaluate(codes, values, columns, out, (tape, tape, np.empty(len(codes), np.int64)))  # it takes no derivatives
    return True


@compiled_into_callers
def evaluate(codes: np.ndarray, values: np.ndarray, columns: np.ndarray, out: np.ndarray, work: Workspace) -> None:
    """Writes the formula's value at each row of `columns` (variables, rows) to `out`."""
    tape, _, ends = work
    find_ends(codes, ends)
    for start in range(0, len(out), BLOCK):
        n = min(BLOCK, len(out) - start)
        _forward(codes, values, ends, columns, start, n, tape)
        for r in range(n):
            out[np.uint64(start + r)] = tape[0, r]  # an unsigned index spares the wrap-around check


@compiled
def differentiate(
    codes: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    nodes: np.ndarray,
    out: np.ndarray,
    derivatives: np.ndarray,
    work: Workspace,
) -> None:
    """As `evaluate`, and writes the derivative with respect to leaf nodes[k] to derivatives[k].

    A derivative that is undefined at a row, such as that of 0**c, is given as zero.
    """
    tape, adjoint, ends = work
    find_ends(codes, ends)
    for start in range(0, len(out), BLOCK):
        n = min(BLOCK, len(out) - start)
        _forward(codes, values, ends, columns, start, n, tape)
        for r in range(n):
            out[np.uint64(start + r)] = tape[0, r]
            adjoint[0, r] = 1.0
        _backward(codes, ends, nodes, n, tape, adjoint)
        for k in range(len(nodes)):
            node = nodes[k]
            for r in range(n):
                slope = adjoint[node, r]
                derivatives[k, np.uint64(start + r)] = slope if abs(slope) < np.inf else 0.0


@compiled
def _forward(
    codes: np.ndarray, values: np.ndarray, ends: np.ndarray, columns: np.ndarray, start: int, n: int, t: np.ndarray
) -> None:
    for i in range(len(codes) - 1, -1, -1):
        code = codes[i]
        a = i + 1
        b = ends[a] if code < FIRST_UNARY else a
        if code >= VARIABLE:
            for r in range(n):
                t[i, r] = columns[code - VARIABLE, np.uint64(start + r)]
        elif code >= CONSTANT:
            if start == 0:  # later blocks find it still there
                value = values[i]
                for r in range(n):
                    t[i, r] = value
        elif code == ADD:
            for r in range(n):
                t[i, r] = t[a, r] + t[b, r]
        elif code == SUB:
            for r in range(n):
                t[i, r] = t[a, r] - t[b, r]
        elif code == MUL:
            for r in range(n):
                t[i, r] = t[a, r] * t[b, r]
        elif code == DIV:
            for r in range(n):
                t[i, r] = t[a, r] / t[b, r]
        elif code == POW and codes[b] == NUMBER and 1 <= values[b] <= MAX_MULTIPLIED_POWER and values[b] % 1 == 0:
            for r in range(n):
                t[i, r] = t[a, r]
            for _ in range(int(values[b]) - 1):
                for r in range(n):
                    t[i, r] *= t[a, r]
        elif code == POW:
            power(t[a, :n], t[b, :n], t[i, :n])
        elif code == NEG:
            for r in range(n):
                t[i, r] = -t[a, r]
        elif code == INV:
            for r in range(n):
                t[i, r] = 1.0 / t[a, r]
        elif code == SQRT:
            for r in range(n):
                t[i, r] = np.sqrt(t[a, r])
        elif code == SQUARE:
            for r in range(n):
                t[i, r] = t[a, r] * t[a, r]
        elif code == CUBE:
            for r in range(n):
                t[i, r] = t[a, r] * t[a, r] * t[a, r]
        elif code == EXP:
            exp(t[a, :n], t[i, :n])
        elif code == LOG:
            log(t[a, :n], t[i, :n])
        elif code == SIN:
            sin(t[a, :n], t[i, :n])
        elif code == COS:
            cos(t[a, :n], t[i, :n])
        elif code == TAN:
            for r in range(n):
                t[i, r] = math.tan(t[a, r])
        elif code == COT:
            for r in range(n):
                t[i, r] = 1.0 / math.tan(t[a, r])
        elif code == ASIN:
            for r in range(n):
                t[i, r] = math.asin(t[a, r])
        elif code == ACOS:
            for r in range(n):
                t[i, r] = math.acos(t[a, r])
        elif code == ATAN:
            for r in range(n):
                t[i, r] = math.atan(t[a, r])
        elif code == ACOT:
            for r in range(n):
                t[i, r] = math.atan(1.0 / t[a, r])
        elif code == ABS:
            for r in range(n):
                t[i, r] = abs(t[a, r])
        elif code == TANH:
            tanh(t[a, :n], t[i, :n])


@compiled
def _holds_any(nodes: np.ndarray, start: int, end: int) -> bool:
    for node in nodes:  # noqa: SIM110 - Numba does not compile any()
        if start <= node < end:
            return True
    return False


@compiled
def _backward(codes: np.ndarray, ends: np.ndarray, nodes: np.ndarray, n: int, t: np.ndarray, d: np.ndarray) -> None:
    """Passes d[0] down to the leaves in `nodes`, skipping subtrees that hold none of them."""
    for i in range(len(codes)):
        code = codes[i]
        if code >= CONSTANT or not _holds_any(nodes, i, ends[i]):
            continue
        a = i + 1
        b = ends[a]
        if code in (ADD, SUB):
            sign = 1.0 if code == ADD else -1.0
            for r in range(n):
                d[a, r] = d[i, r]
            for r in range(n):
                d[b, r] = d[i, r] * sign
        elif code == MUL:
            for r in range(n):
                d[a, r] = d[i, r] * t[b, r]
            for r in range(n):
                d[b, r] = d[i, r] * t[a, r]
        elif code == DIV:
            for r in range(n):
                d[a, r] = d[i, r] / t[b, r]
            for r in range(n):
                d[b, r] = -d[a, r] * t[i, r]
        elif code == POW:
            if _holds_any(nodes, a, b):
                for r in range(n):
                    lowered = t[i, r] / t[a, r] if t[a, r] != 0 else 1.0 * (t[b, r] == 1)  # a**(b - 1)
                    d[a, r] = d[i, r] * t[b, r] * lowered
            if _holds_any(nodes, b, ends[b]):
                log(t[a, :n], d[b, :n])
                for r in range(n):
                    d[b, r] *= d[i, r] * t[i, r]
        elif code == NEG:
            for r in range(n):
                d[a, r] = -d[i, r]
        elif code == INV:
            for r in range(n):
                d[a, r] = -d[i, r] * t[i, r] * t[i, r]
        elif code == SQRT:
            for r in range(n):
                d[a, r] = d[i, r] * 0.5 / t[i, r]
        elif code == SQUARE:
            for r in range(n):
                d[a, r] = d[i, r] * 2.0 * t[a, r]
        elif code == CUBE:
            for r in range(n):
                d[a, r] = d[i, r] * 3.0 * t[a, r] * t[a, r]
        elif code == EXP:
            for r in range(n):
                d[a, r] = d[i, r] * t[i, r]
        elif code == LOG:
            for r in range(n):
                d[a, r] = d[i, r] / t[a, r]
        elif code == SIN:
            cos(t[a, :n], d[a, :n])
            for r in range(n):
                d[a, r] *= d[i, r]
        elif code == COS:
            sin(t[a, :n], d[a, :n])
            for r in range(n):
                d[a, r] *= -d[i, r]
        elif code in (TAN, COT):
            sign = 1.0 if code == TAN else -1.0
            for r in range(n):
                d[a, r] = d[i, r] * sign * (1.0 + t[i, r] * t[i, r])
        elif code in (ASIN, ACOS):
            sign = 1.0 if code == ASIN else -1.0
            for r in range(n):
                d[a, r] = d[i, r] * sign / np.sqrt(1.0 - t[a, r] * t[a, r])
        elif code in (ATAN, ACOT):
            sign = 1.0 if code == ATAN else -1.0
            for r in range(n):
                d[a, r] = d[i, r] * sign / (1.0 + t[a, r] * t[a, r])
        elif code == ABS:
            for r in range(n):
                d[a, r] = d[i, r] * np.sign(t[a, r])
        elif code == TANH:
            for r in range(n):
                d[a, r] = d[i, r] * (1.0 - t[i, r] * t[i, r])
