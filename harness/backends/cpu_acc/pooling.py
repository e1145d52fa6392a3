"""Pools and resizes. Their loops fill a range of the output's rows, and vectorize across the channels."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import fused, sampling
from harness.backends.cpu_acc import loops
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.primitives import Number, clamp, copysign, f32, f64, i32, scalar, sqrt
from harness.backends.cpu_acc.unary import activation
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation

WIDE, INDEX = np.dtype(np.float64), np.dtype(np.int64)
_AVERAGE, _MAX, _L2 = range(len(sampling.POOLS))

sampling.add_to(CpuAcc)


def by_rows(backend: CpuAcc, size: int, length: int, work: Callable[[int, int], None]) -> None:
    """Calls `work(first, stop)` on ranges that cover the rows of this length among `size` elements."""
    backend.split(size, lambda start, stop: work(start // length, stop // length))


def _image(x: Array) -> Array:
    return loops.flat(x).reshape(x.shape)


@scalar
def _to_float32(x: Number) -> Number:
    return f32(x)


@scalar
def _to_nearest(x: Number) -> Number:
    return i32(x + copysign(0.5, x))


@cache
def _pool_loop(dtype: np.dtype[Any]) -> Loop:
    stored, load, store = loops.storage(dtype)
    narrow = _to_float32 if dtype.kind == "f" else _to_nearest

    def loop(
        x: Array, out: Array, rows: Array, columns: Array, kind: int, limits: Any, first: int, stop: int
    ) -> None:
        channels = out.shape[3]
        held = np.empty(channels)  # float64 holds sums of stored integers exactly
        for line in range(first, stop):
            batch, i = divmod(line, out.shape[1])
            for j in range(out.shape[2]):
                for c in range(channels):
                    held[c] = -np.inf if kind == _MAX else 0.0
                for row in range(rows[i, 0], rows[i, 1]):
                    for column in range(columns[j, 0], columns[j, 1]):
                        pixel = x[batch, row, column]
                        if kind == _MAX:
                            for c in range(channels):
                                value = f64(load(pixel[c]))
                                held[c] = value if (value > held[c]) | (value != value) else held[c]
                        else:
                            for c in range(channels):
                                value = f64(load(pixel[c]))
                                held[c] += value * value if kind == _L2 else value
                cells, result = (rows[i, 1] - rows[i, 0]) * (columns[j, 1] - columns[j, 0]), out[batch, i, j]
                if kind != _MAX:
                    for c in range(channels):
                        held[c] = sqrt(held[c] / cells) if kind == _L2 else held[c] / cells
                for c in range(channels):
                    result[c] = store(narrow(clamp(held[c], limits[0], limits[1])))

    arrays = source(stored, 4), target(stored, 4), source(INDEX, 2), source(INDEX, 2)
    return compile_loop(
        loop, f"pool_{dtype}", *arrays, numba.int64, numba.typeof((0.0, 0.0)), *[numba.int64] * 2
    )


@CpuAcc.prepare(sampling.POOLS, (*FLOATS, *QUANTIZED))
def prepare_pool(backend: CpuAcc, node: Operation) -> Kernel:
    loop, kind = _pool_loop(node.output.dtype), sampling.POOLS.index(node.op)
    limits = tuple(map(float, fused.real_limits(node) if node.type in FLOATS else fused.stored_limits(node)))

    def fill(x: Array, out: Array) -> None:
        arguments = _image(x), _image(out), *sampling.pool_spans(node, x.shape), kind, limits
        by_rows(backend, out.size, out[0, 0].size, lambda *span: loop(*arguments, *span))

    kernel = sampling.filling(node, np.empty, fill)
    if fused.activation(node) != "TANH":
        return kernel
    function, constants = activation(backend, node)
    tanh = loops.unary(backend, function, node.output.dtype, constants)
    return lambda x: tanh(kernel(x))


@scalar
def _blend(a: Number, b: Number, share: Number) -> Number:
    return a if share == 0 else a * (1 - share) + b * share  # an infinity with no weight is no NaN


@scalar
def _mix(a: Number, b: Number, c: Number, d: Number, down: Number, across: Number) -> Number:
    """a is above b, and c above d. With weights of 10 bits this is exact on stored integers."""
    return _blend(_blend(f64(a), f64(b), down), _blend(f64(c), f64(d), down), across)


@scalar
def _mix_uint8(a: Number, b: Number, c: Number, d: Number, down: Number, across: Number) -> Number:
    """In float32, in TFLite's order."""
    lower, right = f32(down), f32(across)
    upper, left = f32(1) - lower, f32(1) - right
    total = f32(a) * upper * left + f32(b) * lower * left + f32(c) * upper * right + f32(d) * lower * right
    return i32(min(total + f32(0.5), f32(255)))


@cache
def _bilinear_loop(dtype: np.dtype[Any]) -> Loop:
    stored, load, store = loops.storage(dtype)
    mix = _mix_uint8 if dtype.kind == "u" else _mix
    narrow = {"f": _to_float32, "i": _to_nearest, "u": loops.as_is}[dtype.kind]

    def loop(
        x: Array, out: Array, rows: Array, down: Array, columns: Array, across: Array, first: int, stop: int
    ) -> None:
        for line in range(first, stop):
            batch, i = divmod(line, out.shape[1])
            upper, lower, v = x[batch, rows[i, 0]], x[batch, rows[i, 1]], down[i]
            for j in range(out.shape[2]):
                left, right, h, result = columns[j, 0], columns[j, 1], across[j], out[batch, i, j]
                a, b, c, d = upper[left], lower[left], upper[right], lower[right]
                for k in range(result.size):
                    result[k] = store(narrow(mix(load(a[k]), load(b[k]), load(c[k]), load(d[k]), v, h)))

    taps = [source(INDEX, 2), source(WIDE)] * 2
    return compile_loop(
        loop, f"bilinear_{dtype}", source(stored, 4), target(stored, 4), *taps, *[numba.int64] * 2
    )


@CpuAcc.prepare("RESIZE_BILINEAR", (*FLOATS, *QUANTIZED))
def prepare_bilinear(backend: CpuAcc, node: Operation) -> Kernel:
    loop = _bilinear_loop(node.output.dtype)

    def fill(x: Array, out: Array) -> None:
        arguments = _image(x), _image(out), *sampling.bilinear_taps(node, x.shape, out.shape)
        by_rows(backend, out.size, out[0, 0].size, lambda *span: loop(*arguments, *span))

    return sampling.filling(node, np.empty, fill)
