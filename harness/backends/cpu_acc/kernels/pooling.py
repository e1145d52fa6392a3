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
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, staged, switch_on_size
from harness.backends.cpu_acc.kernels import casts, loops
from harness.backends.cpu_acc.kernels.unary import activation
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation

WIDE, INDEX, _FLOAT32 = np.dtype(np.float64), np.dtype(np.int64), np.dtype(np.float32)
_VECTOR = 4 * lanes.LANES  # bytes


def _vectors(channels: Value, dtype: np.dtype[Any]) -> Iterator[tuple[Value, Value]]:
    """Yields each vector's offset in bytes within a pixel, and the number of channels from there on."""
    for i in repeat(lanes.vectors_for(channels)):
        yield i * (lanes.LANES * dtype.itemsize), channels - i * lanes.LANES


def write_rounded(real: Value, address: Value, count: Value, dtype: np.dtype[Any]) -> None:
    """Stores up to `count` numbers. An integer is the nearest one, with ties away from 0."""
    if dtype.kind != "f":
        half = real.like(0.5) if dtype.kind == "u" else lanes.function("copysign", real.like(0.5), real)
        real = lanes.converted(real + half, np.int32)
    lanes.store(lanes.converted(real, dtype), address, count)


def _averaged_pixel(
    op: str, dtype: np.dtype[Any], corner: Value, window: list[Value], pitches: list[Value], channels: Value,
    limits: list[Value], out: Value, _room: list[Value],
) -> None:  # fmt: skip
    low, high = map(lanes.splat, limits)
    cells = lanes.splat(lanes.converted(window[0] * window[1], WIDE))
    for at, count in _vectors(channels, dtype):
        total = Variable(low.like(0))
        for row in repeat(window[0]):
            for column in repeat(window[1]):
                value = lanes.load(corner + row * pitches[0] + column * pitches[1] + at, dtype, count)
                value = lanes.converted(value, WIDE, dtype.kind == "u")
                total.set(total.get() + (value * value if op == "L2_POOL_2D" else value))
        result = lanes.function("sqrt", total.get() / cells) if op == "L2_POOL_2D" else total.get() / cells
        write_rounded(lanes.clamped(result, low, high), out + at, count, dtype)


def _largest_pixel(
    dtype: np.dtype[Any], corner: Value, window: list[Value], pitches: list[Value], channels: Value,
    limits: list[Value], out: Value, room: list[Value],
) -> None:  # fmt: skip
    """Takes whole vectors of the stored type, whose spare lanes the next pixel overwrites.

    `room` counts the numbers that may be read from the window's last pixel on, and written from `out` on.
    """
    width, is_float = _VECTOR // dtype.itemsize, dtype.kind == "f"
    stored = (each if is_float else lanes.converted(each, np.int32) for each in limits)
    low, high = (lanes.splat(lanes.converted(each, dtype), width) for each in stored)
    sign = "u" if dtype.kind == "u" else "s"
    for i in repeat(channels + (width - 1) >> width.bit_length() - 1):
        readable, at = room[0] - i * width, i * _VECTOR
        for most in switch_on_size(readable, (width - 1, width)):
            total, nans = Variable(low), Variable(lanes.bits_as(low, np.int32).like(0))
            for row in repeat(window[0]):
                for column in repeat(window[1]):
                    address = corner + row * pitches[0] + column * pitches[1] + at
                    value = lanes.load(address, dtype, readable if most < width else None, width)
                    if is_float:
                        total.set((value > total.get()).choose(value, total.get()))
                        nans.set(nans.get() + lanes.converted(lanes.is_nan(value), np.int32))  # -1 for each
                    else:
                        total.set(lanes.function(f"{sign}max", total.get(), value))
            if is_float:
                result = (nans.get() < 0).choose(low.like(np.nan), lanes.clamped(total.get(), low, high))
            else:
                result = lanes.function(f"{sign}min", total.get(), high)
            lanes.store(result, out + at, room[1] - i * width)


@cache
def _pool_loop(op: str, dtype: np.dtype[Any]) -> Loop:
    pixel = staged(
        partial(_largest_pixel, dtype) if op == "MAX_POOL_2D" else partial(_averaged_pixel, op, dtype)
    )

    def loop(start: int, stop: int, x: Array, out: Array, rows: Array, columns: Array, limits: Any) -> None:
        (image, down, across, _), to = x.strides, i64(out.ctypes.data) + start * out.strides[1]
        for line in range(start, stop):
            batch, i = line // len(rows), line % len(rows)
            top = i64(x.ctypes.data) + batch * image + rows[i, 0] * down
            for j in range(len(columns)):
                window = rows[i, 1] - rows[i, 0], columns[j, 1] - columns[j, 0]
                last = (batch * x.shape[1] + rows[i, 1] - 1) * x.shape[2] + columns[j, 1] - 1
                room = x.size - last * x.shape[3], (len(columns) - j) * x.shape[3]
                pixel(top + columns[j, 0] * across, window, (down, across), x.shape[3], limits, to, room)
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
