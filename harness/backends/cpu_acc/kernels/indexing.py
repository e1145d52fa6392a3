"""Registers the operators that index, and computes DYNAMIC_UPDATE_SLICE, SCATTER_ND and RANGE."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import indexing, segments
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.kernels import lookups
from harness.backends.cpu_acc.kernels.casts import INT64, caster, widest
from harness.backends.cpu_acc.runtime import strided
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.delegate import Kernel
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation

indexing.add_to(CpuAcc, lookups.dequantized)
CpuAcc.prepare("GATHER_ND", indexing.TYPES)(lookups.prepare_gather_nd)
CpuAcc.prepare("EMBEDDING_LOOKUP", indexing.TYPES, weight_formats=True)(lookups.prepare_lookup)
segments.add_to(CpuAcc)


@CpuAcc.prepare("DYNAMIC_UPDATE_SLICE", ANY_TYPE)
def prepare_update_slice(backend: CpuAcc, node: Operation) -> Kernel:
    """A loop reads the start, so a language model's caches are updated without Python in a replay."""

    def kernel(x: Array, update: Array, start: Array) -> Array:
        y = allocate(x.shape, x.dtype)
        strided.copy(backend.parallel_for, y, x)
        strided.copy_into(backend.parallel_for, y, update, start)
        return y

    return kernel


@cache
def _scatter_loop(wide: np.dtype[Any]) -> Loop:
    def loop(indices: Array, sizes: Array, updates: Array, out: Array) -> None:
        for row in range(len(updates)):
            place = 0
            for axis in range(sizes.size):
                place = place * sizes[axis] + indices[row, axis]
            for i in range(updates.shape[1]):
                out[place, i] += updates[row, i]

    return compile_loop(loop, "scatter", source(INT64, 2), source(INT64), source(wide, 2), target(wide, 2))


@CpuAcc.prepare("SCATTER_ND", ANY_TYPE)
def prepare_scatter(backend: CpuAcc, node: Operation) -> Kernel:
    dtype, wide = node.output.dtype, widest(node.output.dtype)
    widen, narrow, loop = caster(backend, dtype, wide), caster(backend, wide, dtype), _scatter_loop(wide)

    def kernel(indices: Array, updates: Array, shape: Array) -> Array:
        total, (*picks, depth) = np.zeros(shape.tolist(), wide), indices.shape
        if updates.size:
            rows = widen(updates).reshape(math.prod(picks), -1)
            coordinates = indices.astype(INT64).reshape(len(rows), depth)
            loop(coordinates, shape[:depth].astype(INT64), rows, total.reshape(-1, rows.shape[1]))
        return narrow(total)

    return kernel


@cache
def _range_loop(wide: np.dtype[Any]) -> Loop:
    def loop(start: Any, delta: Any, out: Array) -> None:
        for i in range(out.size):
            out[i] = start + i * delta

    return compile_loop(loop, "range", *[numba.from_dtype(wide)] * 2, target(wide))


@CpuAcc.prepare("RANGE", ANY_TYPE)
def prepare_range(backend: CpuAcc, node: Operation) -> Kernel:
    wide = widest(node.output.dtype)
    narrow, loop = caster(backend, wide, node.output.dtype), _range_loop(wide)

    def kernel(start: Array, limit: Array, delta: Array) -> Array:
        out = np.empty(indexing.output_shape(node, start, limit, delta), wide)
        loop(start.item(), delta.item(), out)
        return narrow(out)

    return kernel
