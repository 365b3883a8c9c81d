"""A formula's values and derivatives on the tape, by loops that are made from the operators' declarations."""

from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from srlab.expr import elementary
from srlab.expr.jit import compiled_apart, compiled_helper
from srlab.expr.loops import _Block
from srlab.expr.operators import ADD, CONSTANT, OPERATORS, VARIABLE
from srlab.search.evolution import single
from srlab.search.evolution.lanes import WIDTH, Lanes, Loop, as_intrinsic, stored
from srlab.search.evolution.memory import ARITY, COLUMNS, SLOPES, VALUES, Record

CALL_EFFORT, ROW_EFFORT = 8.0, 0.15  # of one loop
# Of each operator's loop, in plain ones: arithmetic, a function of `single`, or one that is called row by row.
EFFORTS = np.array([5 if one.kernel else 50 if one.units == "none" and one.arity == 1 else 1 for one in OPERATORS])


def _traced(block: Any, function: Any, operands: list[Lanes]) -> Lanes:
    """With `single` in the place of `elementary`. What that cannot do is done row by row, in double precision."""
    if not callable(function):
        return operands[0].like(function)
    with suppress(TypeError, AttributeError):
        if getattr(function, "__module__", None) == elementary.__name__:
            return getattr(single, function.__name__)(*operands)
        if not isinstance(function, FunctionType):
            return function(*operands)
        names = {name: single if value is elementary else value for name, value in function.__globals__.items()}
        return FunctionType(function.__code__, names)(*operands)
    builder, kind = block.builder, operands[0].value.type
    result = cgutils.alloca_once_value(builder, kind(None))
    with cgutils.for_range(builder, ir.IntType(32)(kind.count)) as lane:
        numbers = [builder.fpext(builder.extract_element(one.value, lane.index), ir.DoubleType()) for one in operands]
        number = builder.fptrunc(block.call(function, numbers), kind.element)
        builder.store(builder.insert_element(builder.load(result), number, lane.index), result)
    return Lanes(builder, builder.load(result))


def _write_values(context: Any, builder: Any, work: Any, n: Any, code: Any, out: Any, *rows: Any) -> None:
    for operator in (block := _Block(context, builder, n)).cases(code):
        for _ in (loop := Loop(builder, work, n, WIDTH // 2)):
            operands = [loop.load(row, may_repeat=True) for row in rows[: operator.arity]]
            loop.store(out, _traced(block, operator.kernel or operator.function, operands))


def _write_slopes(context: Any, builder: Any, work: Any, n: Any, code: Any, side: Any, *rows: Any) -> None:
    out, above, value, *both = rows
    for operator in (block := _Block(context, builder, n)).cases(code):
        for place, slope in enumerate(operator.slopes):
            with builder.if_then(builder.icmp_signed("==", side, side.type(place))):
                for _ in (loop := Loop(builder, work, n, WIDTH // 2)):
                    operands = [loop.load(row, may_repeat=True) for row in both[: operator.arity]]
                    loop.store(out, loop.load(above) * _traced(block, slope, [*operands, loop.load(value)]))


_apply: Callable[..., None] = as_intrinsic(types.void, _write_values)
_chain: Callable[..., None] = as_intrinsic(types.void, _write_slopes)
_fill = stored(lambda number: number)


@compiled_apart
def evaluate(work: Record, formula: Record, start: int, end: int, n: int) -> int:
    """The row that then holds the first n values of the subtree at these nodes. For a number, it is negative."""
    codes, ends, places, loops = formula.codes, formula.ends, work.places, 0
    for i in range(end - 1, start - 1, -1):
        code = codes[i]
        ends[i] = i + 1
        if code >= VARIABLE:
            places[i] = COLUMNS + code - VARIABLE
        elif code >= CONSTANT:
            _fill(work, WIDTH, VALUES + i, formula.values[i])
            places[i] = ~(VALUES + i)
        else:
            last = ends[i + 1] if ARITY[code] == 2 else i + 1
            ends[i], places[i] = ends[last], VALUES + i
            _apply(work, n, code, VALUES + i, places[i + 1], places[last])
            loops += EFFORTS[code]
    work.effort += (end - start) * CALL_EFFORT + loops * n * ROW_EFFORT
    return places[start]


@compiled_helper
def predict(work: Record, member: Record, n: int) -> int:
    """As `evaluate`, for all of it. Even a number fills its row."""
    if evaluate(work, member, 0, member.size, n) < 0:
        _fill(work, n, VALUES, member.values[0])
    return VALUES


@compiled_apart
def differentiate(work: Record, formula: Record, start: int, weights: int, n: int, everywhere: bool) -> None:
    """Of a subtree that was just evaluated: work.slopes gets the rows of weighted derivatives along its constants."""
    codes, ends, places, slopes, before = formula.codes, formula.ends, work.places, work.slopes, work.stack
    before[start], slopes[start], loops = 0, weights, 0
    for i in range(start, ends[start]):
        before[i + 1] = before[i] + (everywhere or codes[i] == CONSTANT)
    for i in range(start, ends[start]):
        code, operand = codes[i], i + 1
        for side in range(ARITY[code]):
            if code == ADD:
                slopes[operand] = slopes[i]
            elif before[ends[operand]] > before[operand]:
                slopes[operand] = SLOPES + operand
                _chain(work, n, code, side, SLOPES + operand, slopes[i], places[i], places[i + 1], places[ends[i + 1]])
                loops += 1
            operand = ends[operand]
    work.effort += loops * (CALL_EFFORT + 2 * n * ROW_EFFORT)
