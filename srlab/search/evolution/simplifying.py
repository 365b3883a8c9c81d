"""From an edited tree to a member: constants folded, the outermost sum split into terms, and a hash and a cost."""

from typing import Any

import numpy as np

from srlab.expr.jit import compiled_apart, compiled_helper
from srlab.expr.operators import (
    ABS,
    ADD,
    CONSTANT,
    DIV,
    EXP,
    INV,
    LOG,
    MUL,
    NEG,
    NUMBER,
    OPERATORS,
    POW,
    SQUARE,
    SUB,
    VARIABLE,
)
from srlab.search.evolution.memory import ARITY, ROOM, TERM, Record

EXPONENTS = np.array([float(operator.exponent or 0) for operator in OPERATORS])
NEEDS_POSITIVE = np.array([operator.domain[0] == 0 for operator in OPERATORS])
IS_LINEAR, CANCELS = (np.isin(range(CONSTANT), codes) for codes in [(ADD, SUB, MUL, NEG), (SUB, DIV)])
MAX_EXACT = 9


@compiled_apart
def simplify(work: Record, tree: Record, start: int, spare: Record, member: Record) -> bool:
    """The tree ends where its record does. False if the result is too large, or has a part that cancels."""
    start = _fold(work, tree, start, spare)
    if start < 0:
        return False
    codes, size = spare.codes, 0
    while start < ROOM:  # In prefix order, to step over the top of a sum is to visit its terms.
        code = codes[start]
        if code in (ADD, SUB, NEG) or _is_number(code):
            start += 1
        elif code == MUL and _is_number(codes[start + 1]):
            start += 2
        else:
            member.codes[size], member.codes[size + 1], member.codes[size + 2] = ADD, MUL, CONSTANT
            member.values[size + 2] = 1.0
            size, missing = size + TERM, 1
            while missing:
                if size >= work.max_size:
                    return False
                member.codes[size], member.values[size] = codes[start], spare.values[start]
                size, start, missing = size + 1, start + 1, missing + ARITY[codes[start]] - 1
    member.codes[size], member.values[size], member.size = CONSTANT, 0.0, size + 1
    return _describe(work, member)


@compiled_helper
def _fold(work: Record, tree: Record, start: int, out: Record) -> int:
    """Writes from the last node to the first, and returns where it has got to.

    Each operand on the stack is a factor times its nodes, and a number has no nodes. A factor is written only where it
    can move no further out.
    """
    codes, scales, ends, at, top = out.codes, work.scales, work.stack, ROOM, -1
    for i in range(ROOM - 1, start - 1, -1):
        code: Any = np.int64(tree.codes[i])
        if at < 8:
            return -1
        if code == POW and ends[top] == ends[top - 1]:  # an operator may stand for this exponent
            for other in range(CONSTANT):
                if EXPONENTS[other] == scales[top - 1] != 0:
                    code = other
            if code != POW:
                scales[top - 1], top = scales[top], top - 1
        if ARITY[code] == 0:
            top += 1
            ends[top], scales[top] = at, tree.values[i] if code < VARIABLE else 1.0
            if code < VARIABLE:
                continue
        elif code == NEG:
            scales[top] = -scales[top]
            continue
        elif ARITY[code] == 1:
            if at == ends[top]:
                return -1
            if EXPONENTS[code] and (scales[top] > 0 or EXPONENTS[code] % 1 == 0):
                scales[top] **= EXPONENTS[code]
            else:
                at, scales[top] = _write_factor(out, at, scales[top], at == ends[top]), 1.0
            inner = codes[at]
            undoes = inner < CONSTANT and inner != SQUARE and EXPONENTS[inner] * EXPONENTS[code] == 1
            if undoes or (code == EXP and inner == LOG) or (code == LOG and inner == EXP):
                at += 1
                continue
            if work.for_law and NEEDS_POSITIVE[code] and inner != ABS:  # or a near miss would be NaN at some row
                at -= 1
                codes[at] = ABS
        else:
            middle, top = ends[top], top - 1
            a, b, a_is_number, b_is_number = scales[top + 1], scales[top], at == middle, middle == ends[top]
            if code in (MUL, DIV):
                scales[top] = a * b if code == MUL else a / b
                if b_is_number or (a_is_number and code == MUL):
                    continue
                code = INV if a_is_number else code
            else:
                scales[top] = 1.0
                if code in (ADD, SUB):
                    b = b if code == ADD else -b
                    if a_is_number and b_is_number:
                        scales[top] = a + b
                        continue
                    if b_is_number:
                        a, b, a_is_number, b_is_number, middle = b, a, True, False, at
                    if a_is_number and b == 1 and codes[at] == ADD and _is_number(codes[at + 1]):
                        _write_factor(out, at + 2, a + out.values[at + 1], a_is_number)
                        continue
                    code, b = (SUB, 1.0) if b == -1 else (ADD, b)
                elif a_is_number and b_is_number:
                    return -1
                gap = 1 if b_is_number or b == -1 else 0 if b == 1 else 2
                for j in range(at, middle if gap else at):
                    codes[j - gap], out.values[j - gap] = codes[j], out.values[j]
                _write_factor(out, middle, b, b_is_number)
                at = _write_factor(out, at - gap, a, a_is_number)
        at -= 1
        codes[at] = code
    return at


@compiled_helper
def _write_factor(out: Record, at: int, factor: float, is_alone: bool) -> int:
    """A small multiple of a half is exact, and no fit moves it."""
    if not is_alone and factor == 1:
        return at
    if not is_alone and factor == -1:
        out.codes[at - 1] = NEG
        return at - 1
    is_exact = 0 < abs(factor) <= MAX_EXACT and 2 * factor == int(2 * factor)
    out.codes[at - 1], out.values[at - 1] = NUMBER if is_exact else CONSTANT, factor
    if is_alone:
        return at - 1
    out.codes[at - 2] = MUL
    return at - 2


@compiled_helper
def _describe(work: Record, member: Record) -> bool:
    """The key is the formula's value in the integers modulo 2**64, where sums and products obey the usual laws."""
    codes, ends, keys, flags = member.codes, member.ends, work.stack, work.slopes
    cost, kin, constants = 0, 0, 0
    for i in range(member.size - 1, -1, -1):
        code: Any = np.int64(codes[i])
        cost, kin, constants = cost + work.costs[code], kin + _mixed(code), constants + (code == CONSTANT)
        if ARITY[code] == 0:
            roughly = np.float32(member.values[i]).view(np.int32) >> 22 if code < VARIABLE else 0
            ends[i], keys[i] = i + 1, _mixed(code + 256 * roughly)
            flags[i] = 0 if code < VARIABLE else code if work.is_flag[code] else -1  # its only column, if a flag
            continue
        last = ends[i + 1] if ARITY[code] == 2 else i + 1
        a, b, ends[i] = keys[i + 1], keys[last], ends[last]
        flags[i] = flags[i + 1] | flags[last] if flags[i + 1] == flags[last] or not flags[i + 1] * flags[last] else -1
        if (flags[i] > 0 and not IS_LINEAR[code]) or (a == b and CANCELS[code]):
            return False
        if code in (ADD, SUB):
            keys[i] = a + b if code == ADD else a - b
        elif code in (MUL, SQUARE):
            keys[i] = a * b
        else:
            keys[i] = a * _mixed(b) if code == DIV else _mixed(b if code == INV else _mixed(a + code) + b)
        if work.for_law and NEEDS_POSITIVE[code]:
            cost -= work.costs[ABS]
    member.key, i = 1, 0
    while codes[i] == ADD:  # A term's own coefficient is free, so that there is no gain in nesting a sum.
        member.key += _mixed(keys[i + TERM])
        cost, i = cost - work.for_law * (work.costs[MUL] + work.costs[CONSTANT]), ends[i + TERM]
    member.cost, member.kin = cost, kin
    return 0 < cost < work.max_cost and constants <= work.max_constants


@compiled_helper
def _is_number(code: int) -> bool:
    return code in (CONSTANT, NUMBER)


@compiled_helper
def _mixed(key: int) -> int:
    key = (key ^ (key >> 31) ^ 0x2545F4914F6CDD1D) * 0x5851F42D4C957F2D
    return (key ^ (key >> 29)) * 0x14057B7EF767814F >> 1 | 1
