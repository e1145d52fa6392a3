"""QUANTIZE and DEQUANTIZE."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import levels
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    Scalar,
    clamp,
    elementwise,
    f32,
    i32,
    i64,
    nearest,
    scalar,
    u64,
)
from harness.backends.cpu_acc.kernels import code_tables, loops
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.quantized.conversions import (
    DEQUANTIZED,
    REQUANTIZED,
    channel_table,
    requantizing,
    run_length,
)
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation, Tensor


@scalar
def quantize(x: Number, constants: Any) -> Number:
    scale, zero_point, low, high = constants
    steps = clamp(x / scale if x == x else f32(0), low - zero_point, high - zero_point)
    return i32(nearest(steps) + i32(zero_point))


@scalar
def dequantize(x: Number, constants: Any) -> Number:
    return (f32(x) - constants[1]) * constants[0]


@scalar
def requantize(x: Number, constants: Any) -> Number:
    zero_in, multiplier, first, second, zero_out, low, high = constants
    product = ((i64(x) - zero_in) * multiplier + (1 << first >> 1)) >> first
    magnitude = (abs(product) + (1 << second >> 1)) >> second
    return clamp((-magnitude if product < 0 else magnitude) + zero_out, low, high)


@cache
def _channel_loop(function: Scalar, dtype: np.dtype[Any], result_dtype: np.dtype[Any]) -> Loop:
    (stored, load, _), (result, _, store) = loops.storage(dtype), loops.storage(result_dtype)

    def loop(start: int, stop: int, x: Array, out: Array, length: int, table: Array) -> None:
        elementwise()
        channel, end = start // length % len(table), start - start % length + length
        while start < stop:  # one channel's run at a time
            constants = table[channel, 0], table[channel, 1], table[channel, 2], table[channel, 3]
            for i in range(u64(start), u64(min(end, stop))):
                out[i] = store(function(load(x[i]), constants))
            start, end = end, end + length
            channel = channel + 1 if channel + 1 < len(table) else 0

    name = f"channels_{loops.loop_name(function, dtype)}_{result_dtype}"
    table = source(np.dtype(np.float32), 2)
    return compile_parallel(loop, name, source(stored), target(result), numba.int64, table)


def by_channel(
    backend: CpuAcc, function: Scalar, x: Array, table: Array, length: int, dtype: np.dtype[Any]
) -> Array:
    """Applies `function(element, row)`, with the table's next row after every `length` elements."""
    y, loop = allocate(x.shape, dtype), _channel_loop(function, x.dtype, dtype)
    backend.parallel_for(loop, y.size, y.size, loops.flat(x), loops.flat(y), length, table)
    return y


def _scaling(backend: CpuAcc, node: Operation, function: Scalar, quantized: Tensor) -> Kernel:
    table, dtype = as_constant(channel_table(quantized)), node.output.dtype
    _channel_loop(function, node.inputs[0].dtype, dtype)  # compiles at load
    return lambda x: by_channel(backend, function, x, table, run_length(quantized, x.shape), dtype)


@CpuAcc.prepare("QUANTIZE", FLOATS)
def prepare_quantize(backend: CpuAcc, node: Operation) -> Kernel:
    return _scaling(backend, node, quantize, node.output)


@CpuAcc.prepare("DEQUANTIZE", DEQUANTIZED, weight_formats=True)
def prepare_dequantize(backend: CpuAcc, node: Operation) -> Kernel:
    return _scaling(backend, node, dequantize, node.inputs[0])


@CpuAcc.prepare("QUANTIZE", REQUANTIZED)
def prepare_requantize(backend: CpuAcc, node: Operation) -> Kernel:
    constants = tuple(map(i64, requantizing(node)))
    dtype, result_dtype = node.inputs[0].dtype, node.output.dtype
    kernel = loops.unary(backend, requantize, dtype, constants, result_dtype=result_dtype)
    if dtype.itemsize == result_dtype.itemsize == 1:
        return code_tables.of_one(backend, as_constant(kernel(np.arange(256).astype(dtype))))
    return kernel


@CpuAcc.prepare("DEQUANTIZE", "float16")
def prepare_widen(backend: CpuAcc, node: Operation) -> Kernel:
    return loops.unary(backend, loops.unchanged, node.inputs[0].dtype, None, result_dtype=node.output.dtype)


levels.add_to(CpuAcc)
