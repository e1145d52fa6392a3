"""Looks up the results of quantized operators in tables that are made at load."""

import math
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from harness.backends.broadcast import geometry
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel
from harness.backends.cpu_acc.jit.lanes import HAS_AVX2, LANES
from harness.backends.cpu_acc.jit.primitives import Number, i32, scalar, u64
from harness.backends.cpu_acc.jit.staging import Value, repeat, staged
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.delegate import Kernel
from harness.model import Array, Operation

_BYTE, _VECTOR = np.dtype(np.uint8), 4 * LANES
_MIN_SIZE_FOR_PAIRS = 1 << 12  # fewer elements do not pay for a table of 64 KiB


@scalar
def look_up(x: Number, table: Array) -> Number:
    return table[x & (table.size - 1)]


def _shuffle_bytes(x: Value, table: Value, out: Value, count: Value) -> None:
    """The low four bits of a byte pick an entry from each sixteenth of the table, the others among those."""
    order = list(range(16)) * (_VECTOR // 16)
    parts = [lanes.load(table + at, _BYTE, lanes=16) for at in range(0, 256, 16)]
    parts = [lanes.shuffled(part, part, order) for part in parts]
    for i in repeat(count + (_VECTOR - 1) >> _VECTOR.bit_length() - 1):
        at = i * _VECTOR
        codes = lanes.load(x + at, _BYTE, count - at, _VECTOR)

        def chosen(parts: list[Value], bit: int, codes: Value = codes) -> Value:
            if len(parts) == 1:
                return lanes.pick_bytes(parts[0], codes & 15)
            low, high = chosen(parts[: len(parts) // 2], bit - 1), chosen(parts[len(parts) // 2 :], bit - 1)
            return (lanes.bits_as(lanes.bits_as(codes, np.int16) << 7 - bit, _BYTE) < 0).choose(high, low)

        lanes.store(chosen(parts, 7), out + at, count - at)


@cache
def _shuffle_loop() -> Loop:
    shuffle = staged(_shuffle_bytes)

    def loop(start: int, stop: int, x: int, table: int, out: int) -> None:
        shuffle(x + start, table, out + start, stop - start)

    return compile_parallel(loop, "shuffle_bytes", *[ADDRESS] * 3)


def of_one(backend: CpuAcc, table: Array) -> Kernel:
    """Returns a kernel that indexes the table with the bits of each element, which has an entry's size."""
    if table.itemsize > 1 or not HAS_AVX2:
        find = loops.unary(backend, look_up, table.dtype, table)
        return lambda x, out=None: find(x.view(table.dtype), out)
    loop = _shuffle_loop()

    def kernel(x: Array, out: Array | None = None) -> Array:
        y = allocate(x.shape, table.dtype) if out is None else out
        backend.parallel_for(loop, y.size, y.size / 2, x.ravel(), table, y)
        return y

    return kernel


@scalar
def look_up_pair(a: Number, b: Number, table: Array) -> Number:
    return table[u64(a) << u64(8) | u64(b)]


@scalar
def on_plane(a: Number, b: Number, plane: Any) -> Number:
    flip, slope_a, slope_b, offset, shift, low, high = plane
    steps = i32((a ^ flip) * slope_a + (b ^ flip) * slope_b + offset) >> (shift & 31)
    return min(max(i32(steps), low), high)


def _plane(node: Operation, table: Array) -> tuple[Any, ...] | None:
    """Returns constants with which `on_plane` gives every entry of the table of an ADD or a SUB, or None.

    TFLite rounds four times, so the slopes are only close. Each entry sets limits to the offset, and most
    tables leave room for one.
    """
    flip, zero = 128 * (table.dtype.kind == "i"), node.output.zero_point
    codes = np.arange(256) ^ flip
    signs = 1, -1 if node.op == "SUB" else 1
    gains = [sign * x.scale / node.output.scale for sign, x in zip(signs, node.inputs, strict=True)]
    reach = abs(zero) + 2 + 256 * sum(map(abs, gains))
    shift = 31 - math.ceil(math.log2(reach))
    entries = table.reshape(256, 256).astype(np.int64)
    low, high = int(entries.min()), int(entries.max())
    if shift < 0 or low == high:
        return None
    for slope_a, slope_b in product(*([round(gain * 2**shift) + by for by in (0, -1, 1)] for gain in gains)):
        sums = codes[:, None] * slope_a + codes * slope_b
        lacking = (entries << shift) - sums
        offset = lacking[entries > low].max()
        fits = sums.min() + offset >= -(1 << 31) and sums.max() + offset < 1 << 31
        if fits and offset < lacking[entries < high].min() + (1 << shift):
            return tuple(np.array([flip, slope_a, slope_b, offset, shift, low, high]).astype(np.int32))
    return None


def of_two(backend: CpuAcc, node: Operation, kernel: Kernel) -> Kernel:
    """For a large node on bytes, replaces the kernel with a table of its results on every pair of them."""
    dtype = node.output.dtype
    if dtype.itemsize > 1 or math.prod(node.output.shape) < _MIN_SIZE_FOR_PAIRS:
        return kernel
    codes = np.arange(256, dtype=_BYTE).view(dtype)
    table = as_constant(kernel(codes.repeat(256), np.tile(codes, 256)))
    if plane := node.op in ("ADD", "SUB") and _plane(node, table):
        find = loops.binary(backend, on_plane, _BYTE, plane)
    else:
        find = loops.binary(backend, look_up_pair, _BYTE, table.view(_BYTE))

    def by_table(a: Array, b: Array, out: Array | None = None) -> Array:
        y = allocate(geometry(a.shape, b.shape)[0], dtype) if out is None else out
        find(a.view(_BYTE), b.view(_BYTE), y.view(_BYTE))
        return y

    return by_table
