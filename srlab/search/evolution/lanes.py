"""Loops over the tape's rows, as vector code in single precision.

A plain Python function is called once with `Lanes` for its arguments, and what it does to them is written down in
LLVM's terms. Such a loop is sure to be vectorised, has no remainder and no test for overlap, and compiles at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from srlab.search.evolution.memory import STRIDE

WIDTH = 32  # the rows of any loop are a multiple of this
_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(32)


def _arithmetic(name: str, swapped: bool = False) -> Callable[..., Lanes]:
    def method(self: Lanes, other: Any) -> Lanes:
        operands = [self.value, self.like(other).value][:: -1 if swapped else 1]
        return Lanes(self.builder, getattr(self.builder, name)(*operands, flags=["contract"] * name.startswith("f")))

    return method


def _comparison(sign: str) -> Callable[..., Lanes]:
    return lambda self, other: Lanes(self.builder, self.builder.fcmp_ordered(sign, self.value, self.like(other).value))


class Lanes:
    """The values of some neighbouring rows."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", swapped=True)
    __lt__, __gt__, equals = _comparison("<"), _comparison(">"), _comparison("==")
    plus, __xor__, __lshift__, __rshift__ = map(_arithmetic, ("add", "xor", "shl", "ashr"))  # of `bits`

    def __neg__(self) -> Lanes:
        return self * -1

    def __abs__(self) -> Lanes:
        return self._call("fabs", self.value.type, self.value)

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch")

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Any:
        return _UFUNCS[function](*map(self.like, operands)) if function in _UFUNCS else NotImplemented

    def like(self, other: Any) -> Lanes:
        if isinstance(other, Lanes):
            return other
        kind = self.value.type
        return Lanes(self.builder, kind([float(np.float32(other)) if kind.element == _FLOAT else other] * kind.count))

    def where(self, condition: Lanes, otherwise: Any) -> Lanes:
        return Lanes(self.builder, self.builder.select(condition.value, self.value, self.like(otherwise).value))

    def sqrt(self) -> Lanes:
        return self._call("sqrt", self.value.type, self.value)

    def bits(self) -> Lanes:
        return self._cast("bitcast", _INTEGER)

    def from_bits(self) -> Lanes:
        return self._cast("bitcast", _FLOAT)

    def from_integer(self) -> Lanes:
        return self._cast("sitofp", _FLOAT)

    def total(self) -> Any:
        added = self._call("vector.reduce.fadd", _FLOAT, _FLOAT(-0.0), self.value, flags=["reassoc"])
        return self.builder.fpext(added.value, ir.DoubleType())

    def _cast(self, how: str, element: Any) -> Lanes:
        return Lanes(
            self.builder, getattr(self.builder, how)(self.value, ir.VectorType(element, self.value.type.count))
        )

    def _call(self, name: str, returns: Any, *values: Any, flags: Any = ()) -> Lanes:
        kind = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{self.value.type.count}f32")
        return Lanes(self.builder, self.builder.call(function, values, fastmath=flags))


_UFUNCS: dict[np.ufunc, Callable[..., Lanes]] = {
    np.add: Lanes.__add__,
    np.subtract: Lanes.__sub__,
    np.multiply: Lanes.__mul__,
    np.divide: Lanes.__truediv__,
    np.negative: Lanes.__neg__,
    np.absolute: Lanes.__abs__,
    np.sqrt: Lanes.sqrt,
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: 1 / x,
    np.minimum: lambda x, y: y.where(y < x, x),  # a NaN in x stays
    np.maximum: lambda x, y: y.where(y > x, x),
    np.sign: lambda x: x.like(1).where(x > 0, -1),
}


class Loop:
    """Writes a loop over the first n entries of rows. Row ~r stands for the first entries of row r, over and over."""

    def __init__(self, builder: Any, work: Any, n: Any, width: int) -> None:
        self.builder, self.n, self.kind = builder, n, ir.VectorType(_FLOAT, width)
        self.tape = builder.bitcast(work, _FLOAT.as_pointer())

    def __iter__(self) -> Iterator[None]:
        with cgutils.for_range_slice(self.builder, self.n.type(0), self.n, self.n.type(self.kind.count)) as (
            self.at,
            _,
        ):
            yield

    def load(self, row: Any, may_repeat: bool = False) -> Lanes:
        builder, at = self.builder, self.at
        if may_repeat:
            sign = builder.ashr(row, row.type(63))
            row, at = builder.xor(row, sign), builder.and_(at, builder.not_(sign))
        return Lanes(builder, builder.load(self._address(row, at), align=4))

    def store(self, row: Any, lanes: Lanes) -> None:
        self.builder.store(lanes.value, self._address(row, self.at), align=4)

    def spread(self, number: Any) -> Lanes:
        first = self.builder.insert_element(self.kind(None), self.builder.fptrunc(number, _FLOAT), _INTEGER(0))
        everywhere = ir.VectorType(_INTEGER, self.kind.count)(None)
        return Lanes(self.builder, self.builder.shuffle_vector(first, first, everywhere))

    def _address(self, row: Any, at: Any) -> Any:
        start = self.builder.gep(self.tape, [self.builder.mul(row, row.type(STRIDE))])
        return self.builder.bitcast(self.builder.gep(start, [at]), self.kind.as_pointer())


def as_intrinsic(returns: Any, generate: Callable[..., Any]) -> Callable[..., Any]:
    """For kernels to call with the work and then numbers, which generate(context, builder, *arguments) is given."""

    def typed(typing: Any, *given: Any) -> Any:
        takes = [given[0], *(types.int64 if isinstance(one, types.Integer) else types.float64 for one in given[1:])]
        return returns(types.StarArgTuple.from_types(takes)), lambda context, builder, _, packed: generate(
            context, builder, *cgutils.unpack_tuple(builder, *packed)
        )

    call: Any = intrinsic(typed)
    call.py_func = generate  # so that cached kernels notice an edit to its file
    return call


def stored(function: Callable[..., Lanes]) -> Callable[..., None]:
    """To be called as (work, n, row, *arguments). An argument that is an integer is a row, and a float is itself."""

    def generate(context: Any, builder: Any, work: Any, n: Any, out: Any, *arguments: Any) -> None:
        for _ in (loop := Loop(builder, work, n, WIDTH)):
            loop.store(
                out, function(*(loop.load(one) if one.type == n.type else loop.spread(one) for one in arguments))
            )

    return as_intrinsic(types.void, generate)


def summed(function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    """To be called as (work, n, *arguments). The function gives `count` values, and the call the sum of each."""

    def generate(context: Any, builder: Any, work: Any, n: Any, *arguments: Any) -> Any:
        loop = Loop(builder, work, n, WIDTH if count == 1 else WIDTH // 2)
        sums = [cgutils.alloca_once_value(builder, loop.kind(None)) for _ in range(count)]
        for _ in loop:
            values = function(*(loop.load(one) if one.type == n.type else loop.spread(one) for one in arguments))
            for place, value in zip(sums, [values] if count == 1 else values, strict=True):
                builder.store((value + Lanes(builder, builder.load(place))).value, place)
        totals = [Lanes(builder, builder.load(place)).total() for place in sums]
        return totals[0] if count == 1 else cgutils.pack_array(builder, totals)

    return as_intrinsic(types.float64 if count == 1 else types.UniTuple(types.float64, count), generate)
