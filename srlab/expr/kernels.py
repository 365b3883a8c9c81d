"""Compiled evaluation and reverse-mode derivatives of prefix expressions.

Rows go through in blocks, with the loop over nodes outside and the loop over rows inside: one dispatch serves a
whole block, and arithmetic vectorises. Compiled callers check the bounds and bring a `workspace`.
"""

import numpy as np

from srlab.expr.jit import compiled, compiled_apart, compiled_inline, compiled_into_callers
from srlab.expr.loops import apply_chain_rule, apply_operator
from srlab.expr.operators import NUMBER, POW, VARIABLE, arity, is_column, is_leaf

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
        open_slots += arity(code) - 1
    return open_slots == 0


@compiled
def find_ends(codes: np.ndarray, ends: np.ndarray) -> None:
    """Node i's subtree is codes[i:ends[i]]. Its first child is i + 1 and its second is ends[i + 1]."""
    for i in range(len(codes) - 1, -1, -1):
        operands = arity(codes[i])
        ends[i] = i + 1 if operands == 0 else ends[i + 1] if operands == 1 else ends[ends[i + 1]]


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


@compiled_apart
def _forward(
    codes: np.ndarray, values: np.ndarray, ends: np.ndarray, columns: np.ndarray, start: int, n: int, t: np.ndarray
) -> None:
    for i in range(len(codes) - 1, -1, -1):
        code = codes[i]
        if is_column(code):
            for r in range(n):
                t[i, r] = columns[code - VARIABLE, np.uint64(start + r)]
        elif is_leaf(code):
            if start == 0:  # later blocks find it still there
                value = values[i]
                for r in range(n):
                    t[i, r] = value
        else:
            a, b = i + 1, ends[i + 1]
            if code == POW and codes[b] == NUMBER and 1 <= values[b] <= MAX_MULTIPLIED_POWER and values[b] % 1 == 0:
                for r in range(n):
                    t[i, r] = t[a, r]
                for _ in range(int(values[b]) - 1):
                    for r in range(n):
                        t[i, r] *= t[a, r]
            else:
                apply_operator(code, n, t, i, a, b)


@compiled_apart
def _backward(codes: np.ndarray, ends: np.ndarray, nodes: np.ndarray, n: int, t: np.ndarray, d: np.ndarray) -> None:
    """Passes d[0] down to the leaves in `nodes`, skipping subtrees that hold none of them."""
    for i in range(len(codes)):
        operand = i + 1
        while operand < ends[i]:
            if _holds_any(nodes, operand, ends[operand]):
                apply_chain_rule(codes[i], n, t, d, i, i + 1, ends[i + 1], operand)
            operand = ends[operand]


@compiled_inline
def _holds_any(nodes: np.ndarray, start: int, end: int) -> bool:
    for node in nodes:  # noqa: SIM110 - Numba does not compile any()
        if start <= node < end:
            return True
    return False
