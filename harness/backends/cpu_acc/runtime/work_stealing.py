"""The compiled loops by which the calling thread and the workers share each launch.

They meet on a board, which has a row for each thread and a last row of counters. For each launch the caller
cuts the range into parts, and writes an equal span of them into each thread's row, so a thread gets the same
share of every layer and finds its data in its own cache. A thread claims half of what is left of its span at
a time, from the front. Then it does the same to the others' spans, from the back.

The caller never waits for a worker to arrive, only for parts that are claimed. A worker reads nothing but the
board until it has claimed a part, so tensors can be freed as soon as the caller returns.
"""

import ctypes
import sys
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.compiler import compile_loop, source, target
from harness.backends.cpu_acc.jit.launch import Loop
from harness.backends.cpu_acc.jit.primitives import call, i64, scalar
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.runtime.memory import LINE
from harness.model import Array

ROW = 2 * LINE // 8  # words. Processors fetch cache lines in pairs, and no two rows may share a pair
# The columns of a task, which a thread's row repeats, and then that row's span of unclaimed parts.
_ENTRY, _PACKED, _UNITS, _PARTS, _SPAN = range(5)
_BUSY, _DONE, _FAILED = range(3)  # the last row: whether a caller has the board, finished parts, failures
_STOP = 1 << 32  # a span is first + stop * _STOP, so that one atomic operation can shorten it at either end
_SPINS = 1 << 11  # before a waiting thread lets the system run another; tens of microseconds
_IDLE_YIELDS = 1 << 5  # how often an idle worker does that before it goes to sleep; about a millisecond
_INT64, _WORD = np.dtype(np.int64), ir.IntType(64)


def _atomic(operands: int, emit: Any) -> Any:
    """Returns a function `(board, row, column, *operands)` for compiled code, which `emit` implements."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        board, row, column, *rest = (builder.extract_value(packed[0], at) for at in range(3 + operands))
        index = builder.add(builder.mul(row, _WORD(ROW)), column)
        return emit(builder, builder.gep(builder.inttoptr(board, _WORD.as_pointer()), [index]), *rest)

    signature = types.int64(types.StarArgTuple.from_types([types.int64] * (3 + operands)))
    return intrinsic(lambda _, *given: (signature, generate))


def _emit_store(builder: Any, at: Any, value: Any) -> Any:
    builder.store_atomic(value, at, "release", 8)
    return value


_load = _atomic(0, lambda builder, at: builder.load_atomic(at, "acquire", 8))
_store = _atomic(1, _emit_store)
_add = _atomic(1, lambda builder, at, term: builder.atomic_rmw("add", at, term, "acq_rel"))
# Stores `new` if `old` is there, and returns what was there.
_compare_and_swap = _atomic(
    2, lambda builder, at, old, new: builder.extract_value(builder.cmpxchg(at, old, new, "seq_cst"), 0)
)
_pause = staged(lanes.pause)


@cache
def yield_address() -> int:
    """Returns the address of the system's function that lets another thread have this core."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@scalar
def _run_span(board: int, threads: int, row: int, is_own: bool) -> int:
    """Claims and runs parts of a row's span until none is left, and returns how many it ran."""
    done = 0
    while True:
        span = _load(board, row, _SPAN)
        first, stop = span & _STOP - 1, span >> 32
        if first == stop:
            return done
        count = (stop - first + 1) >> 1
        if _compare_and_swap(board, row, _SPAN, span, span + (count if is_own else -count * _STOP)) == span:
            # Only now is the rest of the row sure to describe these parts, and to stay as it is.
            units, parts = _load(board, row, _UNITS), _load(board, row, _PARTS)
            first = first if is_own else stop - count
            start, end = units * first // parts, units * (first + count) // parts
            if not call(_load(board, row, _ENTRY), _load(board, row, _PACKED), start, end):
                _store(board, threads, _FAILED, 1)
            done += count


@cache
def serial_loop() -> Loop:
    def loop(tasks: Array) -> None:
        for at in range(len(tasks)):
            if not call(tasks[at, _ENTRY], tasks[at, _PACKED], i64(0), tasks[at, _UNITS]):
                raise MemoryError

    return compile_loop(loop, "run_serial", source(_INT64, 2))


@cache
def caller_loop() -> Loop:
    def loop(tasks: Array, board: int, threads: int, yield_cpu: int) -> None:
        """Runs the tasks in order. If another caller has the board, this one works alone."""
        has_board, failed = _compare_and_swap(board, threads, _BUSY, 0, 1) == 0, False
        awaited = _load(board, threads, _DONE)
        for at in range(len(tasks)):
            parts = tasks[at, _PARTS]
            if has_board and parts > 1:
                for row in range(threads - 1, -1, -1):
                    for column in range(_SPAN):
                        _store(board, row, column, tasks[at, column])
                    first, stop = -(-parts * row // threads), -(-parts * (row + 1) // threads)
                    _store(board, row, _SPAN, first + stop * _STOP)
                awaited += parts
                for row in range(threads):
                    awaited -= _run_span(board, threads, row, row == 0)
                spins = 0
                while _load(board, threads, _DONE) != awaited:
                    spins += 1
                    _pause(spins)
                    if spins % _SPINS == 0:
                        call(yield_cpu)
                failed = _load(board, threads, _FAILED) != 0
            else:
                failed = not call(tasks[at, _ENTRY], tasks[at, _PACKED], i64(0), tasks[at, _UNITS])
            if failed:
                break
        if has_board:
            _store(board, threads, _FAILED, 0)
            _store(board, threads, _BUSY, 0)
        if failed:
            raise MemoryError

    return compile_loop(loop, "run_as_caller", source(_INT64, 2), *[numba.int64] * 3)


@cache
def worker_loop() -> Loop:
    def loop(thread: int, awake: Array, board: int, threads: int, yield_cpu: int) -> None:
        """Takes part in every launch until there has been none for a while, and then clears its flag."""
        spins = 0
        while spins < _SPINS * _IDLE_YIELDS:
            span = _load(board, thread, _SPAN)
            if span & _STOP - 1 != span >> 32:
                spins = 0
                for step in range(threads):
                    done = _run_span(board, threads, (thread + step) % threads, step == 0)
                    if done:
                        _add(board, threads, _DONE, done)
            else:
                spins += 1
                _pause(spins)
                if spins % _SPINS == 0:
                    call(yield_cpu)
                    if _load(board, threads, _BUSY):  # nobody could wake it before that run ends
                        spins = 0
        awake[thread] = 0

    return compile_loop(loop, "run_as_worker", numba.int64, target(np.dtype(np.uint8)), *[numba.int64] * 3)
