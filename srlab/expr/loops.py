"""One vectorised loop over a block of rows for each operator's value and slopes, made from its declaration.

They are written in LLVM's terms, because Numba has no way to branch over a table of functions. `t` and `d` hold a row
for each node: its values, and the formula's derivative with respect to them. Node i has the operands a and b.
"""

from collections.abc import Callable, Iterator
from functools import cache
from types import FunctionType
from typing import Any

import numba.extending
from numba.core import cgutils, types

from srlab.expr.jit import compiled_inline
from srlab.expr.operators import OPERATORS, Operator

intrinsic: Callable[..., Callable[..., None]] = numba.extending.intrinsic  # callers leave out `typing`
_INDEX, _TAPE = types.int64, types.float64[:, ::1]


@intrinsic
def apply_operator(typing: Any, code: Any, n: Any, t: Any, i: Any, a: Any, b: Any) -> Any:
    """t[i, :n] = operator(t[a, :n], t[b, :n])."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, n, t, *nodes = arguments
        block = _Block(context, builder, n)
        out, *both = (block.row(t, node) for node in nodes)
        any_rare = cgutils.alloca_once(builder, cgutils.bool_t)
        for operator in block.cases(code):
            operands = both[: operator.arity]
            builder.store(cgutils.false_bit, any_rare)
            for result, *values in block.each(out, *operands):
                if operator.is_rare:
                    builder.store(builder.or_(builder.load(any_rare), block.call(operator.is_rare, values)), any_rare)
                builder.store(block.call(operator.kernel or operator.function, values), result)
            if operator.is_rare:
                with builder.if_then(builder.load(any_rare), likely=False):
                    for result, *values in block.each(out, *operands):
                        with builder.if_then(block.call(operator.is_rare, values)):
                            builder.store(block.call(operator.function, values), result)

    return types.void(_INDEX, _INDEX, _TAPE, _INDEX, _INDEX, _INDEX), generate


@intrinsic
def apply_chain_rule(typing: Any, code: Any, n: Any, t: Any, d: Any, i: Any, a: Any, b: Any, operand: Any) -> Any:
    """d[operand, :n] = d[i, :n] * the operator's slope along that operand, which is a or b."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, n, t, d, i, a, b, operand = arguments
        block = _Block(context, builder, n)
        out, above, value, *both = (block.row(*place) for place in [(d, operand), (d, i), (t, i), (t, a), (t, b)])
        for operator in block.cases(code):
            for slope, node in zip(operator.slopes, (a, b)):
                with builder.if_then(builder.icmp_signed("==", operand, node)):
                    for result, outer, *values in block.each(out, above, *both[: operator.arity], value):
                        inner = block.call(slope, values) if callable(slope) else out.type.pointee(slope)
                        builder.store(builder.fmul(outer, inner), result)

    return types.void(_INDEX, _INDEX, _TAPE, _TAPE, _INDEX, _INDEX, _INDEX, _INDEX), generate


class _Block:
    """Writes code for the first n entries of rows. The body of a Python loop over a method's results is emitted."""

    def __init__(self, context: Any, builder: Any, n: Any) -> None:
        self.context, self.builder, self.n = context, builder, n

    def row(self, tape: Any, node: Any) -> Any:
        array = self.context.make_array(_TAPE)(self.context, self.builder, tape)
        return cgutils.get_item_pointer(self.context, self.builder, _TAPE, array, [node, node.type(0)])

    def cases(self, code: Any) -> Iterator[Operator]:
        end = self.builder.append_basic_block("end")
        switch = self.builder.switch(code, end)
        for opcode, operator in enumerate(OPERATORS):
            case = self.builder.append_basic_block(operator.name)
            switch.add_case(opcode, case)
            self.builder.position_at_end(case)
            yield operator
            self.builder.branch(end)
        self.builder.position_at_end(end)

    def each(self, out: Any, *rows: Any) -> Iterator[list[Any]]:
        """The address of an entry of `out`, and the entries of `rows` beside it."""
        with cgutils.for_range(self.builder, self.n) as loop:
            result, *entries = (self.builder.gep(row, [loop.index], inbounds=True) for row in (out, *rows))
            yield [result, *map(self.builder.load, entries)]

    def call(self, function: Callable[..., Any], values: list[Any]) -> Any:
        typing = self.context.typing_context
        callee = typing.resolve_value_type(_jitted(function))
        signature = typing.resolve_function_type(callee, (types.float64,) * len(values), {})
        result = self.context.get_function(callee, signature)(self.builder, values)
        wanted = types.boolean if signature.return_type == types.boolean else types.float64
        return self.context.cast(self.builder, result, signature.return_type, wanted)


@cache
def _jitted(function: Callable[..., Any]) -> Callable[..., Any]:
    """Numba knows kernels, and the functions of NumPy and `math`, already."""
    return compiled_inline(function, fused=False) if isinstance(function, FunctionType) else function
