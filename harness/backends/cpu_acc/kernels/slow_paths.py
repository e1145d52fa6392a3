"""Keeps rare inputs, such as NaN or a huge angle, out of the usual path of a staged function."""

from collections.abc import Callable

import numpy as np
from llvmlite import ir

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat
from harness.backends.cpu_acc.kernels.floats import bits

Function = Callable[[Value], Value]


def _bits_of(number: float) -> int:
    return int(np.float32(number).view(np.int32))


def _is_above(unsigned: Value, limit: int) -> Value:
    return unsigned.new(unsigned.builder.icmp_unsigned(">", unsigned.code, unsigned.like(limit).code))


def _any_above(unsigned: Value, limit: int) -> Value:
    while unsigned.code.type.count > lanes.LANES:
        unsigned = lanes.function("umax", *lanes.halves(unsigned))
    mask = unsigned.builder.bitcast(_is_above(unsigned, limit).code, ir.IntType(unsigned.code.type.count))
    return _is_above(unsigned.new(mask), 0)


def by_range(x: Value, low: float, high: float, usual: Function, slow: Function) -> Value:
    """Computes `usual(x)` in the lanes from `low` to `high`, and `slow(x)` in the others and for NaN.

    `low` is positive, or else it is `-high`. One test covers a whole vector, and `slow` runs only if a lane
    needs it. No lane's result depends on its neighbours.
    """
    # Positive floats are in the order of their bits, with NaN on top.
    distance = bits(x) - _bits_of(low) if low > 0 else bits(x) & 0x7FFFFFFF
    limit = _bits_of(high) - _bits_of(max(low, 0))

    def both() -> Value:
        return _is_above(distance, limit).choose(slow(x), usual(x))

    if not isinstance(x.code.type, ir.VectorType):
        return both()
    result = Variable(x)
    with x.builder.if_else(_any_above(distance, limit).code, likely=False) as (some_outside, all_inside):
        with some_outside:
            result.set(both())
        with all_inside:
            result.set(usual(x))
    return result.get()


def from_c_library(name: str, x: Value) -> Value:
    """Calls a function of the C library, such as sinf, on each lane."""
    builder = x.builder
    function = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(ir.FloatType(), [ir.FloatType()]))
    if not isinstance(x.code.type, ir.VectorType):
        return x.new(builder.call(function, [x.code]))
    vector = Variable(x)
    for lane in repeat(x.new(ir.IntType(32)(x.code.type.count))):
        result = builder.call(function, [builder.extract_element(x.code, lane.code)])
        vector.set(x.new(builder.insert_element(vector.get().code, result, lane.code)))
    return vector.get()
