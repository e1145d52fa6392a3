"""Runs a list of launches in one native call, on one thread or on several.

After a run the workers spin for about a millisecond, so the next run reaches them without a system call. Then
they sleep. work_stealing.py has the compiled loops that share the work.
"""

import os
import time
from collections.abc import Callable, Sequence
from ctypes import c_int64, c_void_p
from functools import partial
from itertools import accumulate
from queue import SimpleQueue
from threading import Thread
from weakref import WeakSet, finalize

import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import address
from harness.backends.cpu_acc.jit.launch import NO_SCRATCH, Launch
from harness.backends.cpu_acc.runtime.memory import LINE
from harness.backends.cpu_acc.runtime.work_stealing import (
    ROW,
    caller_loop,
    serial_loop,
    worker_loop,
    yield_address,
)

# The unit of cost is the time for one element of a function such as EXP.
MIN_WAKING_COST = 1 << 20  # a single run of less work does not pay for waking a thread
MIN_PARALLEL_COST = 1 << 15  # a run of less work stays on one thread, even if others are awake
_MIN_PART_COST = 1 << 11  # less work is not handed to another thread
_PARTS_PER_THREAD = 16
_IN_A_ROW = 1e-3  # seconds. Runs that start within this time of each other keep the workers awake


def most_threads() -> int:
    """Returns the number of cores that this process may use, but at least 2. More threads would only spin."""
    return max(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 2)


_Jobs = SimpleQueue[Callable[[], None] | None]


def _serve(jobs: _Jobs) -> None:
    while job := jobs.get():
        job()
        del job  # so that the pool can be freed
    jobs.put(None)  # for the next worker


class ThreadPool:
    """Holds the board and the worker threads, which start on first use, and again in a forked process.

    They are daemons. Python waits for an executor's threads at exit, which a daemon that runs a model could
    keep busy for ever.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._memory = np.zeros((threads + 2) * ROW, np.int64)
        self.board = address(self._memory) + -address(self._memory) % (2 * LINE)
        self.awake = bytearray(threads)  # a flag for each thread. Waking sets it, and the worker clears it
        self.forget_workers()
        _pools.add(self)

    def forget_workers(self) -> None:
        self._memory[:], self.awake[:] = 0, b"\1".ljust(self.threads, b"\0")
        self._jobs, self._started, self._last_run = _Jobs(), 0, 0.0
        finalize(self, self._jobs.put, None)

    def wake(self, cost: float) -> None:
        """Wakes the workers before a run of this cost, if it is large or one of a quick series."""
        previous, self._last_run = self._last_run, time.perf_counter()
        if cost < MIN_WAKING_COST and self._last_run - previous > _IN_A_ROW:
            return
        loop, flags = worker_loop(), np.frombuffer(self.awake, np.uint8)
        for thread in range(1, self.threads):
            if not self.awake[thread]:
                packed, _ = loop.pack((thread, flags, self.board, self.threads, yield_address()))
                try:
                    self.awake[thread] = 1
                    if self._started < thread:
                        Thread(target=_serve, args=[self._jobs], name="CpuAcc", daemon=True).start()
                        self._started += 1
                    self._jobs.put(partial(self._work, packed))
                except RuntimeError:  # Python is shutting down, or has no thread to give
                    pass
                except KeyboardInterrupt:
                    self.awake[thread] = 0
                    raise

    def _work(self, packed: bytes) -> None:
        """As a method, this keeps the board alive for as long as a worker spins on it."""
        worker_loop().run(packed)


_pools = WeakSet[ThreadPool]()


def _after_fork() -> None:
    for pool in _pools:
        pool.forget_workers()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _parts(launch: Launch, threads: int) -> int:
    """Each claim takes time, so a thread gets more than one part only if they are well above the minimum."""
    most = int(launch.cost) // _MIN_PART_COST
    count = max(min(launch.units, max(min(most, threads), most // 8), threads * _PARTS_PER_THREAD), 1)
    return count if count == launch.units else count - count % threads or count


class Program:
    """Runs launches in order. `packed` holds all their arguments, and may be changed between runs."""

    def __init__(self, launches: Sequence[Launch], pool: ThreadPool) -> None:
        self._pool = pool
        self.packed = memoryview(bytearray(b"".join(each.packed for each in launches))).cast("q")
        self.starts = [0, *accumulate(len(each.packed) // 8 for each in launches)]
        parts = [_parts(each, pool.threads) for each in launches]
        self._cost = sum(each.cost for each, count in zip(launches, parts, strict=True) if count > 1)
        self.is_parallel = pool.threads > 1 and self._cost >= MIN_PARALLEL_COST
        first = address(np.frombuffer(self.packed, np.int64))
        rows = zip(launches, self.starts, parts, strict=False)
        self._tasks = np.array(
            [(each.loop.compiled.address, first + 8 * at, each.units, count) for each, at, count in rows],
            np.int64,
        )
        loop = launches[0].loop
        if self.is_parallel or len(launches) > 1:
            loop = caller_loop() if self.is_parallel else serial_loop()
            shared = (pool.board, pool.threads, yield_address()) if self.is_parallel else ()
            self._packed_tasks = np.frombuffer(loop.pack((self._tasks, *shared))[0], np.int64)
            first = address(self._packed_tasks)
        self._enter = partial(loop.enter, c_void_p(first), c_int64(0), c_int64(launches[0].units))

    def run(self) -> None:
        if self.is_parallel and 0 in self._pool.awake:
            self._pool.wake(self._cost)
        if not self._enter():
            raise MemoryError(NO_SCRATCH)
