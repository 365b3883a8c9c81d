"""A child: one node of a parent is replaced as an edit says, with a new part where the edit asks for one."""

import math

import numpy as np

from srlab.expr.jit import compiled_apart, compiled_helper
from srlab.expr.operators import ADD, CONSTANT, VARIABLE
from srlab.search.evolution.evaluation import evaluate
from srlab.search.evolution.lanes import WIDTH, summed
from srlab.search.evolution.memory import ARITY, NEW_PART, ROOM, SUMS, TERM, TICKETS, Record

# The letters of an edit. Subtrees: the old one, its first and its last operand, and a new part. Numbers, which suit
# the values of what follows them: k*w varies by about 1, s*w is about 1, and m + w is zero at some row. Numbers that
# suit the old subtree: z is about its size, n is its value at some row, and i is that rounded. r is about 1, and c
# is the coefficient that was advised.
LETTERS = "uabvksmznirc"
OLD, FIRST, LAST, PART, PER_SPREAD, PER_SIZE, SHIFT, SIZE, VALUE, ROUNDED, RANDOM, GUESS = range(
    VARIABLE, VARIABLE + 12
)

# In percent: new parts that start from the parent, and from another member; edits that keep the old term too.
OWN, BORROWED, BESIDE = 10, 15, 10

_sum_of_gaps = summed(lambda a, level: abs(a - level))


@compiled_helper
def draw(work: Record, count: int) -> int:
    """A whole number under `count`, from a linear congruential generator's high bits."""
    work.random = work.random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return int(np.int64(work.random >> np.uint64(33))) * count >> 31


@compiled_apart
def new_part(work: Record, parent: Record, donor: Record, leaf: Record, other: Record, out: Record, growth: int) -> int:
    """A column or a piece of a member, edited with `growth` percent odds, and again. Returns its start, or -1."""
    leaf.codes[0], kind = VARIABLE + work.column_tickets[draw(work, TICKETS)], draw(work, 100)
    source = parent if kind < OWN else donor if kind < OWN + BORROWED else leaf
    source, start = (source, some_node(work, source)) if source.size > 1 else (leaf, 0)
    start = _write(source, start, subtree_end(source, start), out, ROOM)
    while start >= 0 and draw(work, 100) < growth:
        leaf.codes[0], growth = VARIABLE + work.column_tickets[draw(work, TICKETS)], growth * 2 // 3
        start = _write_edit(work, NEW_PART, out, start, leaf, 0, other, ROOM)
        start = _write(other, start, ROOM, out, ROOM) if start >= 0 else -1
    return start


@compiled_apart
def vary(work: Record, parent: Record, node: int, lottery: int, part: Record, start: int, out: Record) -> int:
    """Returns where the child starts in `out`, or -1."""
    if lottery == SUMS:  # all the terms, or else the last ones, which were added last
        while draw(work, 3) and parent.codes[parent.ends[node + 1]] == ADD:
            node = parent.ends[node + 1]
    at, end = ROOM, parent.size
    if node and draw(work, 100) < BESIDE:
        first = _start_of_term(parent, node)
        if node > first:
            at, end = _write(parent, first, end, out, at), parent.ends[first + TERM]
    at = _write(parent, parent.ends[node], end, out, at)
    at = _write_edit(work, lottery, parent, node, part, start, out, at)
    return _write(parent, 0, node, out, at)


@compiled_helper
def some_node(work: Record, member: Record) -> int:
    """Of a term. The nodes that join a term to the sum count for its root."""
    node = draw(work, member.size - 1)
    return max(node, _start_of_term(member, node) + TERM)


@compiled_helper
def _start_of_term(member: Record, node: int) -> int:
    start = 0
    while member.ends[start + TERM] <= node:
        start = member.ends[start + TERM]
    return start


@compiled_apart
def _write_edit(
    work: Record, lottery: int, old: Record, node: int, part: Record, start: int, out: Record, at: int
) -> int:
    edit = work.edit_tickets[lottery, draw(work, TICKETS)]
    for i in range(work.edit_sizes[edit] - 1, -1, -1):
        code, value = work.edit_codes[edit, i], float(work.edit_values[edit, i])
        if at < 1:
            return -1
        if OLD <= code <= PART:
            source, first = (part, start) if code == PART else (old, node)
            if code in (FIRST, LAST):
                if not ARITY[old.codes[node]]:
                    return -1
                first = subtree_end(old, node + 1) if code == LAST and ARITY[old.codes[node]] == 2 else node + 1
            at = _write(source, first, subtree_end(source, first), out, at)
            continue
        if code > PART:
            source, first = (out, at) if code <= SHIFT else (old, node)
            code, value = CONSTANT, _number(work, code, source, first)
            if not abs(value) < 1e30:
                return -1
        at -= 1
        out.codes[at], out.values[at] = code, value
    return at


@compiled_helper
def _number(work: Record, letter: int, tree: Record, node: int) -> float:
    factor = math.exp((draw(work, 1000) - draw(work, 1000)) * 0.002) * (2 * draw(work, 2) - 1)
    if letter in (RANDOM, GUESS):
        return factor if letter == RANDOM else work.guess
    row = evaluate(work, tree, node, subtree_end(tree, node), WIDTH)
    value = np.float64(tree.values[node] if row < 0 else work.tape[row, draw(work, WIDTH)])
    if letter in (SHIFT, VALUE):
        return (value if letter == VALUE else -value) * (1 + 1e-4 * factor)
    if letter == ROUNDED:
        return np.rint(2 * value) / 2
    size = abs(value) if row < 0 else _sum_of_gaps(work, WIDTH, row, value if letter == PER_SPREAD else 0.0) / WIDTH
    return factor * size if letter == SIZE else factor / size


@compiled_helper
def _write(source: Record, start: int, end: int, out: Record, at: int) -> int:
    """Puts these nodes before node `at`, and returns where they start, which is negative if there is no room."""
    at -= end - start
    for i in range(end - start if at >= 0 else 0):
        out.codes[at + i], out.values[at + i] = source.codes[start + i], source.values[start + i]
    return at


@compiled_helper
def subtree_end(tree: Record, node: int) -> int:
    missing = 1
    while missing:
        node, missing = node + 1, missing + ARITY[tree.codes[node]] - 1
    return node
