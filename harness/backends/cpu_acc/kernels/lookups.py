"""EMBEDDING_LOOKUP and GATHER_ND. Their loop checks each index, so a replay needs no Python for them."""

import math
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from harness.backends import indexing
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.kernels.conversions import by_channel, dequantize
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.cpu_acc.runtime.recording import ChecksValues
from harness.backends.cpu_acc.runtime.strided import move_run
from harness.backends.movement import compact
from harness.delegate import Kernel
from harness.model import Array, Operation

_INT64 = np.dtype(np.int64)
_staged_move = staged(move_run)


@cache
def _loop(index: np.dtype[Any]) -> Loop:
    def loop(start: int, stop: int, x: int, out: int, indices: Array, sizes: Array, run: int) -> None:
        for row in range(start, stop):
            place = 0
            for axis in range(sizes.size):
                if not 0 <= indices[row, axis] < sizes[axis]:
                    raise IndexError
                place = place * sizes[axis] + indices[row, axis]
            _staged_move(out + row * run, x + place * run, run)

    return compile_parallel(loop, "gather", ADDRESS, ADDRESS, source(index, 2), source(_INT64), numba.int64)


def _gathered(backend: CpuAcc, x: Array, indices: Array) -> Array:
    """The last axis of `indices` has a coordinate for each of the first axes of x."""
    *picks, depth = indices.shape
    y, count = allocate((*picks, *x.shape[depth:]), x.dtype), math.prod(picks)
    sizes, run = as_constant(np.array(x.shape[:depth], _INT64)), math.prod(x.shape[depth:]) * x.itemsize
    arguments = compact(backend, x), y, indices.reshape(count, depth), sizes, run
    backend.parallel_for(_loop(indices.dtype), count, 4 * count + y.nbytes // 8, *arguments)
    return y


def _rows(backend: CpuAcc, ids: Array, table: Array) -> Array:
    return _gathered(backend, table, ids.reshape(ids.size, 1))


def dequantized(backend: CpuAcc, *rest: Any) -> Array:
    return by_channel(backend, dequantize, *rest)


def prepare_gather_nd(backend: CpuAcc, node: Operation) -> Kernel:
    return ChecksValues(partial(_gathered, backend))


def prepare_lookup(backend: CpuAcc, node: Operation) -> Kernel:
    if (table := node.inputs[1].data) is not None:
        as_constant(table)  # one of fewer than 8 bits was unpacked into writable memory
    return ChecksValues(indexing.lookup(dequantized, _rows, backend, node))
