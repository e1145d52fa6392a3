"""The pools. Their loops fill some of the output's rows, a vector of channels at a time."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from harness.backends import fused, sampling
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import i64
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, staged
from harness.backends.cpu_acc.kernels import casts, loops
from harness.backends.cpu_acc.kernels.unary import activation
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation

WIDE, INDEX, _FLOAT32 = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.float32)

sampling.add_to(CpuAcc)


def _vectors(channels: Value, dtype: np.dtype[Any]) -> Iterator[tuple[Value, Value]]:
    """Yields each vector's offset in bytes within a pixel, and the number of channels from there on."""
    for i in repeat(lanes.vectors_for(channels)):
        yield i * (lanes.LANES * dtype.itemsize), channels - i * lanes.LANES


def _read(address: Value, count: Value, dtype: np.dtype[Any], held: Any) -> Value:
    return lanes.converted(lanes.load(address, dtype, count), held, dtype.kind == "u")


def write_rounded(real: Value, address: Value, count: Value, dtype: np.dtype[Any]) -> None:
    """Stores up to `count` numbers. An integer is the nearest one, with ties away from 0."""
    if dtype.kind != "f":
        half = real.like(0.5) if dtype.kind == "u" else lanes.function("copysign", real.like(0.5), real)
        real = lanes.converted(real + half, np.int32)
    lanes.store(lanes.converted(real, dtype), address, count)


def _pooled_pixel(
    op: str, dtype: np.dtype[Any], corner: Value, window: list[Value], pitches: list[Value], channels: Value,
    limits: list[Value], out: Value,
) -> None:  # fmt: skip
    held = _FLOAT32 if op == "MAX_POOL_2D" else WIDE  # either holds what it gets of stored integers exactly
    low, high = (lanes.splat(lanes.converted(limit, held)) for limit in limits)
    cells = lanes.splat(lanes.converted(window[0] * window[1], held))
    for at, count in _vectors(channels, dtype):
        total = Variable(low.like(-np.inf if op == "MAX_POOL_2D" else 0.0))
        for row in repeat(window[0]):
            for column in repeat(window[1]):
                value = _read(corner + row * pitches[0] + column * pitches[1] + at, count, dtype, held)
                before = total.get()
                if op == "MAX_POOL_2D":
                    total.set(lanes.is_nan(value).choose(value, (value > before).choose(value, before)))
                else:
                    total.set(before + (value * value if op == "L2_POOL_2D" else value))
        result = total.get() if op == "MAX_POOL_2D" else total.get() / cells
        result = lanes.function("sqrt", result) if op == "L2_POOL_2D" else result
        write_rounded(lanes.clamped(result, low, high), out + at, count, dtype)


@cache
def _pool_loop(op: str, dtype: np.dtype[Any]) -> Loop:
    pixel = staged(partial(_pooled_pixel, op, dtype))

    def loop(start: int, stop: int, x: Array, out: Array, rows: Array, columns: Array, limits: Any) -> None:
        (image, down, across, _), to = x.strides, i64(out.ctypes.data) + start * out.strides[1]
        for line in range(start, stop):
            batch, i = line // len(rows), line % len(rows)
            top = i64(x.ctypes.data) + batch * image + rows[i, 0] * down
            for j in range(len(columns)):
                window = rows[i, 1] - rows[i, 0], columns[j, 1] - columns[j, 0]
                pixel(top + columns[j, 0] * across, window, (down, across), x.shape[3], limits, to)
                to += across

    arrays = source(dtype, 4), target(dtype, 4), source(INDEX, 2), source(INDEX, 2)
    return compile_parallel(loop, f"{op.lower()}_{dtype}", *arrays, numba.typeof((0.0, 0.0)))


def by_rows(
    backend: CpuAcc,
    node: Operation,
    loop_for: Callable[[np.dtype[Any]], Loop],
    rest: Callable[[Array, Array], Any],
) -> Kernel:
    """Returns a kernel that splits the output by rows. `rest(x, out)` gives the loop's last arguments."""
    dtype = _FLOAT32 if node.type == "float16" else node.output.dtype
    loop = loop_for(dtype)

    def fill(x: Array, out: Array) -> None:
        backend.parallel_for(loop, len(out) * out.shape[1], max(x.size, 2 * out.size), x, out, *rest(x, out))

    kernel = sampling.filling(node, lambda shape, _: allocate(shape, dtype), fill)
    return casts.through_float32(backend, kernel) if node.type == "float16" else kernel


@CpuAcc.prepare(sampling.POOLS, (*FLOATS, *QUANTIZED))
def prepare_pool(backend: CpuAcc, node: Operation) -> Kernel:
    limits = tuple(map(float, fused.real_limits(node) if node.type in FLOATS else fused.stored_limits(node)))

    def rest(x: Array, _: Array) -> Any:
        return *map(as_constant, sampling.pool_spans(node, x.shape)), limits

    kernel = by_rows(backend, node, partial(_pool_loop, node.op), rest)
    if fused.activation(node) != "TANH":
        return kernel
    function, constants = activation(backend, node)
    tanh = loops.unary(backend, function, node.output.dtype, constants)
    return lambda x: tanh(kernel(x))
