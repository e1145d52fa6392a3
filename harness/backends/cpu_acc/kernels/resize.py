"""RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

In the bilinear one each output row first weighs its two input rows, and its pixels then mix two columns.
"""

from functools import cache, partial
from typing import Any

import numba
import numpy as np

from harness.backends import sampling
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.primitives import elementwise, f32, f64, i64
from harness.backends.cpu_acc.jit.staging import Value, repeat, staged
from harness.backends.cpu_acc.kernels.pooling import INDEX, WIDE, by_rows, write_rounded
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.cpu_acc.runtime.strided import move_run
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE, FLOATS, QUANTIZED
from harness.model import Array, Operation


def _held(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """TFLite computes uint8 in float32. With 10-bit weights, float64 is exact on the other integers."""
    return np.dtype(np.float32) if dtype.kind == "u" else WIDE


def _pixel(
    dtype: np.dtype[Any], columns: list[Value], lower: Value, share: Value, channels: Value, out: Value,
    room: Value,
) -> None:  # fmt: skip
    """Mixes two columns of the weighed rows.

    It writes whole vectors, whose spare lanes the next pixel overwrites, while the row has `room` for them.
    """
    held = _held(dtype)
    across = lanes.splat(lanes.converted(share, held))
    rest = across.like(1) - across
    for i in repeat(lanes.vectors_for(channels)):
        at = i * LANES
        left, right = (lanes.load(column + at * held.itemsize, held) for column in columns)
        if dtype.kind == "u":  # in TFLite's order
            below = [lanes.load(column + lower + at * held.itemsize, held) for column in columns]
            total = left * rest + below[0] * rest + right * across + below[1] * across
            total = (total < 255).choose(total, 255)
        else:  # an infinite pixel with a weight of 0 must not give NaN
            total = (share > 0).choose(left * rest + right * across, left)
        write_rounded(total, out + at * dtype.itemsize, room - at, dtype)


@cache
def _loop(dtype: np.dtype[Any]) -> Loop:
    pixel, held, is_unsigned = staged(partial(_pixel, dtype)), _held(dtype), dtype.kind == "u"
    size = held.itemsize

    def loop(
        start: int, stop: int, x: Array, out: Array, rows: Array, down: Array, columns: Array, across: Array
    ) -> None:
        elementwise()
        _, height, width, channels = x.shape
        length, to = width * channels, i64(out.ctypes.data) + start * out.strides[1]
        flat, weighed = x.reshape(x.size), np.zeros((1 + is_unsigned) * length + LANES, held)
        first, second = i64(weighed.ctypes.data), weighed[length:]
        for line in range(start, stop):
            image, i = divmod(line, len(rows))
            own, share = flat[image * height * length :], down[i]
            upper, lower = own[rows[i, 0] * length :], own[rows[i, 1] * length :]
            for k in range(length):
                if is_unsigned:
                    weighed[k], second[k] = f32(upper[k]) * (f32(1) - f32(share)), f32(lower[k]) * f32(share)
                else:
                    mixed = f64(upper[k]) * (1 - share) + f64(lower[k]) * share
                    weighed[k] = mixed if share > 0 else f64(upper[k])
            for j in range(len(columns)):
                pair = first + columns[j, 0] * channels * size, first + columns[j, 1] * channels * size
                pixel(pair, length * size, across[j], channels, to, (len(columns) - j) * channels)
                to += out.strides[2]

    taps = [source(INDEX, 2), source(WIDE)] * 2
    return compile_parallel(loop, f"bilinear_{dtype}", source(dtype, 4), target(dtype, 4), *taps)


@CpuAcc.prepare("RESIZE_BILINEAR", (*FLOATS, *QUANTIZED))
def prepare_bilinear(backend: CpuAcc, node: Operation) -> Kernel:
    return by_rows(
        backend,
        node,
        _loop,
        lambda x, out: map(as_constant, sampling.bilinear_taps(node, x.shape, out.shape)),
    )


@cache
def _nearest_loop() -> Loop:
    move = staged(move_run)

    def loop(start: int, stop: int, x: int, out: int, strides: Any, rows: Array, columns: Array) -> None:
        image, down, pitch = strides
        length = len(columns) * pitch
        for line in range(start, stop):
            i, to = line % len(rows), out + line * length
            if line > start and i and rows[i] == rows[i - 1]:
                move(to, to - length, length)
                continue
            first = x + line // len(rows) * image + rows[i] * down
            for j in range(len(columns)):
                move(to + j * pitch, first + columns[j] * pitch, pitch)

    strides = numba.types.UniTuple(numba.int64, 3)
    return compile_parallel(loop, "nearest", ADDRESS, ADDRESS, strides, source(INDEX), source(INDEX))


@CpuAcc.prepare("RESIZE_NEAREST_NEIGHBOR", ANY_TYPE)
def prepare_nearest(backend: CpuAcc, node: Operation) -> Kernel:
    loop = _nearest_loop()

    def fill(x: Array, out: Array) -> None:
        taps, pitch = map(as_constant, sampling.nearest_taps(node, x.shape, out.shape)), out[0, 0, 0].nbytes
        strides = x[0].nbytes, x.shape[2] * pitch, pitch
        backend.parallel_for(loop, len(out) * out.shape[1], out.nbytes // 8, x.ravel(), out, strides, *taps)

    return sampling.filling(node, allocate, fill)
