"""CUMSUM, ARG_MAX, ARG_MIN and TOPK_V2."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.primitives import Number, bits32, elementwise, f64, fabs, i64, scalar
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, staged
from harness.backends.cpu_acc.kernels.loops import flat
from harness.backends.cpu_acc.kernels.reductions import by_blocks, loop_dtype
from harness.backends.reduction import NARROW, SEARCHED, WIDE
from harness.delegate import Kernel
from harness.delegate.kernels import QUANTIZED
from harness.model import Array, Operation

_INT64 = np.dtype(np.int64)
_INDEX_BITS = 23  # that int32 has room for below a byte
_INDEX_MASK = (1 << _INDEX_BITS) - 1


@cache
def _scan_loop(dtype: np.dtype[Any]) -> Loop:
    wide = f64 if dtype.kind == "f" else i64

    def loop(
        start: int, stop: int, x: Array, out: Array, terms: int, inner: int, exclusive: bool, reverse: bool
    ) -> None:
        totals = np.empty(inner, wide)
        for row in range(start, stop):
            for i in range(inner):
                totals[i] = 0
            for j in range(terms):
                at = (row * terms + (terms - 1 - j if reverse else j)) * inner
                for i in range(inner):
                    before = totals[i]
                    totals[i] = after = before + x[at + i]
                    out[at + i] = before if exclusive else after

    rest = numba.int64, numba.int64, numba.bool_, numba.bool_
    return compile_parallel(loop, f"scan_{dtype}", source(dtype), target(dtype), *rest)


@CpuAcc.prepare("CUMSUM", WIDE)
def prepare_scan(backend: CpuAcc, node: Operation) -> Kernel:
    dtype = loop_dtype(node.output.dtype, narrow=False)
    loop, options = _scan_loop(dtype), (node.options["exclusive"], node.options["reverse"])
    return lambda x, _: by_blocks(backend, node, x, loop, lambda _: options, dtype)


@scalar
def _beats(value: Number, best: Number) -> Number:
    """Tells whether a value is larger than the best so far. Any number is larger than NaN."""
    return (value > best) | ((best != best) & (value == value))


def _best_byte(row: Value, terms: Value, readable: Value, flip: Value, out: Value) -> None:
    """Finds the first largest of `terms` bytes, after an exclusive or with `flip`.

    A key is a byte above its inverted index, so one maximum finds both. `readable` bytes may be loaded.
    """
    last, flips = (lanes.splat(lanes.converted(each, np.int32)) for each in (terms - 1, flip << _INDEX_BITS))
    index, best = Variable(last.new(last.code.type(list(range(LANES))))), Variable(last.like(0))
    for i in repeat(lanes.vectors_for(terms)):
        codes = lanes.converted(lanes.load(row + i * LANES, np.uint8, readable - i * LANES), np.int32, True)
        keys = (codes << _INDEX_BITS) + (index.get() ^ _INDEX_MASK) ^ flips
        best.set(lanes.function("smax", best.get(), (index.get() > last).choose(keys.like(0), keys)))
        index.set(index.get() + LANES)
    key = best.get()
    while key.code.type.count > 1:
        key = lanes.function("smax", *lanes.halves(key))
    lanes.store(lanes.converted(key & _INDEX_MASK ^ _INDEX_MASK, np.int64), out)


_staged_best_byte = staged(_best_byte)


@cache
def _search_loop(dtype: np.dtype[Any]) -> Loop:
    is_byte, lowest = dtype.itemsize == 1, 128 if dtype.kind == "i" else 0

    def loop(start: int, stop: int, x: Array, out: Array, terms: int, inner: int, sign: float) -> None:
        elementwise()
        if is_byte and inner == 1 and terms <= _INDEX_MASK:
            flip, first, to = lowest if sign > 0 else lowest ^ 255, i64(x.ctypes.data), i64(out.ctypes.data)
            for row in range(start, stop):
                _staged_best_byte(first + row * terms, terms, x.size - row * terms, flip, to + 8 * row)
            return
        bests = np.empty(inner)
        for row in range(start, stop):
            block, places = x[row * terms * inner :], out[row * inner :]
            if inner == 1:
                best, place = np.nan, 0
                for j in range(terms):
                    value = sign * f64(block[j])
                    if _beats(value, best):
                        best, place = value, j
                places[0] = place
                continue
            for i in range(inner):
                bests[i], places[i] = np.nan, 0
            for j in range(terms):
                run = block[j * inner :]
                for i in range(inner):
                    value = sign * f64(run[i])
                    wins = _beats(value, bests[i])
                    bests[i], places[i] = value if wins else bests[i], j if wins else places[i]

    rest = numba.int64, numba.int64, numba.float64
    return compile_parallel(loop, f"search_{dtype}", source(dtype), target(_INT64), *rest)


@CpuAcc.prepare(("ARG_MAX", "ARG_MIN"), SEARCHED)
def prepare_search(backend: CpuAcc, node: Operation) -> Kernel:
    dtype = loop_dtype(node.inputs[0].dtype, narrow=True)
    loop, sign = _search_loop(dtype), 1.0 if node.op == "ARG_MAX" else -1.0
    return lambda x, _: by_blocks(backend, node, x, loop, lambda _: (sign,), dtype, _INT64)


@cache
def _key_loop() -> Loop:
    """Maps floats to integers in the same order. The two zeros are equal, and NaN is below everything."""

    def loop(x: Array, out: Array) -> None:
        for i in range(out.size):
            size = i64(bits32(fabs(x[i])))
            out[i] = -(1 << 31) if x[i] != x[i] else -size if x[i] < 0 else size

    return compile_loop(loop, "sort_key", source(np.dtype(np.float32)), target(_INT64))


@scalar
def _ranks_after(keys: Array, a: Number, b: Number) -> Number:
    return (keys[a] < keys[b]) | ((keys[a] == keys[b]) & (a > b))


@scalar
def _sift_down(keys: Array, heap: Array, size: Number, at: Number, index: Number) -> None:
    """Puts `index` at or below `at`, in a heap whose root is the element that comes last."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _ranks_after(keys, heap[child + 1], heap[child]):
            child += 1
        if not _ranks_after(keys, heap[child], index):
            break
        heap[at], at = heap[child], child
    heap[at] = index


@cache
def _top_loop() -> Loop:
    def loop(all_keys: Array, out: Array, length: int, k: int) -> None:
        for row in range(out.size // k):
            keys, heap = all_keys[row * length :], out[row * k :]
            for at in range(k - 1, -1, -1):
                _sift_down(keys, heap, k, at, at)
            for index in range(k, length):
                if keys[index] > keys[heap[0]]:
                    _sift_down(keys, heap, k, i64(0), index)
            for size in range(k - 1, 0, -1):
                index, heap[size] = heap[size], heap[0]
                _sift_down(keys, heap, size, i64(0), index)

    return compile_loop(loop, "top", source(_INT64), target(_INT64), numba.int64, numba.int64)


@CpuAcc.prepare("TOPK_V2", (*WIDE, *NARROW, *QUANTIZED))
def prepare_top(_: CpuAcc, node: Operation) -> Kernel:
    dtype, choose = loop_dtype(node.inputs[0].dtype, narrow=False), _top_loop()
    make_keys = _key_loop() if dtype.kind == "f" else None

    def kernel(x: Array, k: Array) -> list[Array]:
        keys, indices = np.ascontiguousarray(x, dtype).ravel(), np.empty((*x.shape[:-1], k.item()), _INT64)
        index_dtype = node.outputs[1].dtype
        if not indices.size:
            return [np.empty(indices.shape, x.dtype), indices.astype(index_dtype)]
        if make_keys:
            floats, keys = keys, np.empty(x.size, _INT64)
            make_keys(floats, keys)
        choose(keys, flat(indices), x.shape[-1], k.item())
        return [np.ascontiguousarray(np.take_along_axis(x, indices, -1)), indices.astype(index_dtype)]

    return kernel
