"""Copies between views of any strides, which is all that the operators that move data need."""

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numba
import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import compile_parallel, source
from harness.backends.cpu_acc.jit.launch import Loop
from harness.backends.cpu_acc.jit.primitives import scalar
from harness.backends.cpu_acc.jit.staging import Value, repeat, staged, switch_on_size
from harness.backends.cpu_acc.runtime import transposition
from harness.backends.cpu_acc.runtime.memory import as_constant
from harness.model import Array, Shape

_VECTOR = 4 * lanes.LANES  # bytes
_LONGEST = 1 << 14  # bytes of a run, so that threads can share a long one


def _move(run: Value, kind: Value, count: Value, to: Value, to_step: Value, at: Value, step: Value) -> None:
    """Copies `count` runs of `run` bytes. `kind` is `run` if that is 1, 2, 4 or 8, and larger otherwise."""
    for size in switch_on_size(kind, (1, 2, 4, 8, 9)):
        for i in repeat(count):
            target, origin = to + i * to_step, at + i * step
            if size <= 8:
                lanes.store(lanes.load(origin, f"i{size}", lanes=1), target)
            else:
                move_run(target, origin, run)


def move_run(to: Value, at: Value, size: Value) -> None:
    for is_long in switch_on_size((size < _VECTOR).choose(size.like(0), 1), (0, 1)):
        if not is_long:
            lanes.move_few(to, at, size)
            continue
        for i in repeat(size - 1 >> _VECTOR.bit_length() - 1):
            lanes.store(lanes.load(at + i * _VECTOR, np.int32), to + i * _VECTOR)
        lanes.store(lanes.load(at + size - _VECTOR, np.int32), to + size - _VECTOR)


_staged_move = staged(_move)


@scalar
def _copy_runs(start: int, stop: int, to: int, at: int, axes: Array, run: int) -> None:
    """Copies runs. `axes` has at least two rows, innermost first, of a size and the two strides."""
    kind, length = run if run <= 8 and run & run - 1 == 0 else 9, axes[0, 0]
    while start < stop:
        rest, first = divmod(start, length)
        rest, line = divmod(rest, axes[1, 0])
        target, origin = to + line * axes[1, 1], at + line * axes[1, 2]
        for axis in range(2, len(axes)):
            rest, place = divmod(rest, axes[axis, 0])
            target, origin = target + place * axes[axis, 1], origin + place * axes[axis, 2]
        while start < stop and line < axes[1, 0]:
            count, to_step, step = min(length - first, stop - start), axes[0, 1], axes[0, 2]
            _staged_move(run, kind, count, target + first * to_step, to_step, origin + first * step, step)
            start, first, line = start + count, 0, line + 1
            target, origin = target + axes[1, 1], origin + axes[1, 2]


@cache
def _loop() -> Loop:
    def loop(start: int, stop: int, to: int, at: int, axes: Array, run: int) -> None:
        _copy_runs(start, stop, to, at, axes, run)

    return compile_parallel(loop, "copy", ADDRESS, ADDRESS, source(np.dtype(np.int64), 2), numba.int64)


@lru_cache(maxsize=256)
def _copy_plan(shape: Shape, to_strides: Shape, strides: Shape, itemsize: int) -> tuple[Array, int]:
    """Merges contiguous axes, and returns the arguments `axes` and `run` for the loop."""
    rows = [[itemsize, 1, 1]]
    for size, to_stride, stride in zip(shape[::-1], to_strides[::-1], strides[::-1], strict=True):
        length, to_step, step = rows[-1]
        if (to_stride, stride) == (length * to_step, length * step):
            rows[-1][0] *= size
        elif size > 1:
            rows.append([size, to_stride, stride])
    run, rows = rows[0][0], rows[1:]
    if run > _LONGEST and (pieces := math.gcd(run // itemsize, 1 << (run // _LONGEST).bit_length())) > 1:
        run //= pieces
        rows.insert(0, [pieces, run, run])
    # In a transposition the second axis is the one along which the source's cache lines lie.
    if len(rows) > 2 and abs((nearest := min(rows[1:], key=lambda row: abs(row[2])))[2]) < abs(rows[0][2]):
        rows.remove(nearest)
        rows.insert(1, nearest)
    return as_constant(np.array(rows + [[1, 0, 0]] * (2 - len(rows)), np.int64)), run


def copy(parallel_for: Callable[..., None], target: Array, origin: Array) -> None:
    """Copies `origin`, which has the target's shape or is a scalar, using `CpuAcc.parallel_for`."""
    if origin.dtype != target.dtype or origin.shape not in ((), target.shape):
        raise TypeError(f"cannot copy {origin.dtype}{origin.shape} into {target.dtype}{target.shape}")
    if target.size:
        strides = origin.strides or (0,) * target.ndim
        axes, run = _copy_plan(target.shape, target.strides, strides, target.itemsize)
        runs = target.nbytes // run
        if transposition.fits(axes, run):
            parallel_for(transposition.loop(), transposition.units(axes), runs, target, origin, axes)
        else:
            parallel_for(_loop(), runs, runs + target.nbytes // 8, target, origin, axes, run)


@cache
def _window_loop(index: np.dtype[np.integer]) -> Loop:
    def loop(
        start: int, stop: int, to: int, at: int, axes: Array, run: int, corner: Array, limits: Array
    ) -> None:
        for axis in range(corner.size):
            to += min(max(corner[axis], 0), limits[axis, 0]) * limits[axis, 1]
        _copy_runs(start, stop, to, at, axes, run)

    table = source(np.dtype(np.int64), 2)
    return compile_parallel(loop, "copy_into", ADDRESS, ADDRESS, table, numba.int64, source(index), table)


def copy_into(parallel_for: Callable[..., None], target: Array, origin: Array, corner: Array) -> None:
    """Copies `origin` into the target at `corner`, which the loop reads, and clamps so that `origin` fits."""
    room = [outer - inner for outer, inner in zip(target.shape, origin.shape, strict=True)]
    if origin.dtype != target.dtype or min(room, default=0) < 0 or corner.shape != (target.ndim,):
        raise TypeError(f"cannot copy {origin.dtype}{origin.shape} into {target.dtype}{target.shape}")
    if origin.size:
        axes, run = _copy_plan(origin.shape, target.strides, origin.strides, target.itemsize)
        limits = as_constant(np.array([room, target.strides], np.int64).T.copy())
        runs, loop = origin.nbytes // run, _window_loop(corner.dtype)
        parallel_for(loop, runs, runs + origin.nbytes // 8, target, origin, axes, run, corner, limits)
