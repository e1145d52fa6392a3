"""Runs a list of launches in one native call, on one thread or on several.

Threads claim the parts of a launch one by one, each starting with its own share. The calling thread never
waits for a worker to start, only for parts that are under way, so a busy machine costs little.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from ctypes import c_int64, c_void_p
from functools import cache, partial
from itertools import accumulate
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.compiler import compile_loop, source, target
from harness.backends.cpu_acc.jit.launch import NO_SCRATCH, Launch, Loop
from harness.backends.cpu_acc.jit.primitives import call, i64
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.runtime.memory import LINE
from harness.model import Array

# The unit of cost is the time for one element of a function such as EXP.
MIN_PARALLEL_COST = 1 << 18  # less work does not pay for waking a thread
_MIN_PART_COST = 1 << 10  # less work is not handed to another thread, even one that is awake
_PARTS_PER_THREAD = 4  # several, so that others can take over from a thread that is delayed
_SPINS = 1 << 8  # before a waiting thread lets the system run another
_MAX_YIELDS = 1 << 10  # how often a worker yields the core before it stops waiting for the caller

_ENTRY, _PACKED, _UNITS, _PARTS, _COUNTERS = range(5)  # the columns of a task
_COUNTER_STRIDE = LINE // 8  # no two counters share a cache line
_INT64, _WORD = np.dtype(np.int64), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def _atomic_increment(_: Any, at: Any) -> Any:
    """Adds 1 atomically, and returns what was there."""
    return types.int64(types.int64), lambda context, builder, signature, given: builder.atomic_rmw(
        "add", builder.inttoptr(given[0], _WORD.as_pointer()), _WORD(1), "acq_rel"
    )


@intrinsic  # type: ignore[untyped-decorator]
def _atomic_load(_: Any, at: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, given: builder.load_atomic(
        builder.inttoptr(given[0], _WORD.as_pointer()), "acquire", 8
    )


_pause = staged(lanes.pause)


@cache
def _serial_loop() -> Loop:
    def loop(tasks: Array) -> None:
        for at in range(len(tasks)):
            if not call(tasks[at, _ENTRY], tasks[at, _PACKED], i64(0), tasks[at, _UNITS]):
                raise MemoryError

    return compile_loop(loop, "run_serial", source(_INT64, 2))


@cache
def _parallel_loop() -> Loop:
    def loop(tasks: Array, counters: Array, thread: int, threads: int, yield_cpu: int) -> None:
        """Runs on each thread. `counters` counts failures, then has for each task a count of its finished
        parts and a claim for each part.
        """
        failures = i64(counters.ctypes.data)
        # Until the caller is here an exception, such as Ctrl-C, can free the tensors. From then on it cannot.
        arrived = failures + 8
        if thread == 0:
            _atomic_increment(arrived)
        for _ in range(_MAX_YIELDS):
            if _atomic_load(arrived):
                break
            call(yield_cpu)
        else:
            return
        for at in range(len(tasks)):
            units, parts, done = tasks[at, _UNITS], tasks[at, _PARTS], failures + tasks[at, _COUNTERS] * LINE
            first, stop = parts * thread // threads, parts * (thread + 1) // threads
            for step in range(parts if parts > 1 or thread == 0 else 0):
                part = first + step if first + step < stop else (stop - 1 - step) % parts
                claim = done + (1 + part) * LINE
                if _atomic_load(claim) == 0 and _atomic_increment(claim) == 0:
                    span = units * part // parts, units * (part + 1) // parts
                    if _atomic_load(failures) or not call(tasks[at, _ENTRY], tasks[at, _PACKED], *span):
                        _atomic_increment(failures)
                    _atomic_increment(done)
            spins = 0
            while _atomic_load(done) < parts:
                spins += 1
                _pause(spins)
                if spins % _SPINS == 0:
                    call(yield_cpu)

    return compile_loop(loop, "run_parallel", source(_INT64, 2), target(_INT64), *[numba.int64] * 3)


@cache
def _yield_address() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, c_void_p).value or 0


class ThreadPool:
    """Holds worker threads, which start on first use, and again in a forked process."""

    def __init__(self, count: int) -> None:
        self._count, self._pools = count, dict[int, ThreadPoolExecutor]()

    def submit(self, work: Callable[..., None], *arguments: Any) -> Future[None]:
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = ThreadPoolExecutor(self._count, "CpuAcc")
        return self._pools[process].submit(work, *arguments)


class Program:
    """Runs launches in order. `packed` holds all their arguments, and may be changed between runs."""

    def __init__(self, launches: Sequence[Launch], threads: int, pool: ThreadPool) -> None:
        self._pool = pool
        self.packed = memoryview(bytearray(b"".join(each.packed for each in launches))).cast("q")
        self.starts = [0, *accumulate(len(each.packed) // 8 for each in launches)]
        parts = [
            max(min(each.units, int(each.cost) // _MIN_PART_COST, threads * _PARTS_PER_THREAD), 1)
            for each in launches
        ]
        parts = [count - count % threads or count for count in parts]
        shared = sum(each.cost for each, count in zip(launches, parts, strict=True) if count > 1)
        # Between launches tensors move from one core's cache to another's, so a chain needs more work.
        self._threads = min(threads, max(parts)) if shared >= MIN_PARALLEL_COST * min(len(launches), 4) else 1
        *counters, self._counters = accumulate((1 + count for count in parts), initial=1)
        first = address(np.frombuffer(self.packed, np.int64))
        rows = zip(launches, self.starts, parts, counters, strict=False)
        self._tasks = np.array(
            [(each.loop.compiled.address, first + 8 * at, each.units, *rest) for each, at, *rest in rows],
            _INT64,
        )
        if self._threads == 1:
            loop = launches[0].loop
            if len(launches) > 1:
                loop = _serial_loop()
                self._packed_tasks = np.frombuffer(loop.pack((self._tasks,))[0], _INT64)
                first = address(self._packed_tasks)
            self._enter = partial(loop.enter, c_void_p(first), c_int64(0), c_int64(launches[0].units))

    def run(self) -> None:
        if not (self._enter() if self._threads == 1 else self._run_in_parallel()):
            raise MemoryError(NO_SCRATCH)

    def _run_in_parallel(self) -> int:
        """Returns whether all went well. A worker that starts late finds every part claimed, and ends."""
        counters, loop = np.zeros(self._counters * _COUNTER_STRIDE, _INT64), _parallel_loop()
        with suppress(RuntimeError):  # Python is shutting down, or has no thread to give
            for thread in range(1, self._threads):
                self._pool.submit(self._work, loop, counters, thread)
        self._work(loop, counters, 0)
        return not counters[0]

    def _work(self, loop: Loop, counters: Array, thread: int) -> None:
        loop.run(loop.pack((self._tasks, counters, thread, self._threads, _yield_address()))[0])
