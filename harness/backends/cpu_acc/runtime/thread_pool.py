"""Runs a list of launches in one native call, alone or with other threads.

Threads claim the parts of a launch one by one, each starting on its own share. The caller never waits for a
helper to arrive, only for parts that are under way, so a busy machine costs little.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from ctypes import c_void_p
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
from harness.backends.cpu_acc.runtime.autotuning import Autotuner
from harness.backends.cpu_acc.runtime.memory import LINE
from harness.model import Array

# Costs, in elements of a function such as EXP.
WORTH_WAKING = 1 << 18  # a sleeping thread
_PART = 1 << 10  # the least that is worth handing to a thread that is awake
_PARTS_PER_THREAD = 4  # so that one that is held up can be helped out
_SPINS = 1 << 8  # before a waiting thread lets the system run another
_PATIENCE = 1 << 10  # how often a helper gives way before it stops waiting for the caller

_ENTRY, _WORDS, _UNITS, _PARTS, _COUNTERS = range(5)  # the columns of a task
_APART = LINE // 8  # counters, so that no two share a cache line
_INT64, _WORD = np.dtype(np.int64), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def _count(_: Any, at: Any) -> Any:
    """Adds 1 atomically, and returns what was there."""
    return types.int64(types.int64), lambda context, builder, signature, given: builder.atomic_rmw(
        "add", builder.inttoptr(given[0], _WORD.as_pointer()), _WORD(1), "acq_rel"
    )


@intrinsic  # type: ignore[untyped-decorator]
def _counted(_: Any, at: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, given: builder.load_atomic(
        builder.inttoptr(given[0], _WORD.as_pointer()), "acquire", 8
    )


_pause = staged(lanes.pause)


@cache
def _alone_loop() -> Loop:
    def loop(tasks: Array) -> None:
        for at in range(len(tasks)):
            if not call(tasks[at, _ENTRY], tasks[at, _WORDS], i64(0), tasks[at, _UNITS]):
                raise MemoryError

    return compile_loop(loop, "run_alone", source(_INT64, 2))


@cache
def _together_loop() -> Loop:
    def loop(tasks: Array, counters: Array, thread: int, threads: int, give_way: int) -> None:
        """The first counter is of failures. A task has one of its finished parts, then one for each part."""
        failures = i64(counters.ctypes.data)
        # Until the caller is here an exception, such as Ctrl-C, can free the tensors. From then on it cannot.
        arrived = failures + 8
        if thread == 0:
            _count(arrived)
        for _ in range(_PATIENCE):
            if _counted(arrived):
                break
            call(give_way)
        else:
            return
        for at in range(len(tasks)):
            units, parts, done = tasks[at, _UNITS], tasks[at, _PARTS], failures + tasks[at, _COUNTERS] * LINE
            first, stop = parts * thread // threads, parts * (thread + 1) // threads
            for turn in range(parts if parts > 1 or thread == 0 else 0):
                part = first + turn if first + turn < stop else (stop - 1 - turn) % parts
                claim = done + (1 + part) * LINE
                if _counted(claim) == 0 and _count(claim) == 0:
                    span = units * part // parts, units * (part + 1) // parts
                    if _counted(failures) or not call(tasks[at, _ENTRY], tasks[at, _WORDS], *span):
                        _count(failures)
                    _count(done)
            spins = 0
            while _counted(done) < parts:
                spins += 1
                _pause(spins)
                if spins % _SPINS == 0:
                    call(give_way)

    return compile_loop(loop, "run_together", source(_INT64, 2), target(_INT64), *[numba.int64] * 3)


@cache
def _give_way() -> int:
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, c_void_p).value or 0


class ThreadPool:
    """Threads that start on first use, and again in a forked process."""

    def __init__(self, count: int) -> None:
        self._count, self._pools = count, dict[int, ThreadPoolExecutor]()

    def submit(self, work: Callable[..., None], *arguments: Any) -> Future[None]:
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = ThreadPoolExecutor(self._count, "CpuAcc")
        return self._pools[process].submit(work, *arguments)


class Program:
    """Launches in their order. `words` has all their arguments, and may be changed between runs."""

    def __init__(self, launches: Sequence[Launch], threads: int, helpers: ThreadPool) -> None:
        self._pool = helpers
        self.words = memoryview(bytearray(b"".join(each.words for each in launches))).cast("q")
        self.starts = [0, *accumulate(len(each.words) // 8 for each in launches)]
        parts = [
            max(min(each.units, int(each.cost) // _PART, threads * _PARTS_PER_THREAD), 1) for each in launches
        ]
        parts = [count - count % threads or count for count in parts]
        shared = sum(each.cost for each, count in zip(launches, parts, strict=True) if count > 1)
        # Between launches tensors move from one core's cache to another's, so a chain needs more work.
        self._threads = min(threads, max(parts)) if shared >= WORTH_WAKING * min(len(launches), 4) else 1
        *counters, self._counters = accumulate((1 + count for count in parts), initial=1)
        first = address(np.frombuffer(self.words, np.int64))
        rows = zip(launches, self.starts, parts, counters, strict=False)
        self._tasks = np.array(
            [(each.loop.compiled.address, first + 8 * at, each.units, *rest) for each, at, *rest in rows],
            _INT64,
        )
        self.address, loop = first, launches[0].loop
        if len(launches) > 1:
            loop = _alone_loop()
            self._all = np.frombuffer(loop.pack((self._tasks,))[0], _INT64)
            first = address(self._all)
        # The call that does it all, if that takes no other thread: a loop's entry, its words and its units.
        self.alone = (loop.compiled.address, first, launches[0].units) if self._threads == 1 else None
        self._way: Callable[[], int] = partial(loop.enter, first, 0, launches[0].units)
        if self._threads > 1:
            # Where the cores are busy or far apart, more threads are slower than one.
            self._way = Autotuner(self._run_together, self._way)

    def run(self) -> None:
        if not self._way():
            raise MemoryError(NO_SCRATCH)

    def _run_together(self) -> int:
        """A helper that comes late finds every part of its counters claimed, and touches nothing else."""
        counters, loop = np.zeros(self._counters * _APART, _INT64), _together_loop()
        with suppress(RuntimeError):  # Python is shutting down, or has no thread to give
            for thread in range(1, self._threads):
                self._pool.submit(self._join, loop, counters, thread)
        self._join(loop, counters, 0)
        return not counters[0]

    def _join(self, loop: Loop, counters: Array, thread: int) -> None:
        loop.run(loop.pack((self._tasks, counters, thread, self._threads, _give_way()))[0])
