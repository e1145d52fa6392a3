"""Defines CpuAcc, which kernels register with and use to run their loops."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, ClassVar

import numba

from harness.backends.cpu_acc.jit.compiler import check_numba
from harness.backends.cpu_acc.jit.launch import Launch, Loop, this_thread
from harness.backends.cpu_acc.runtime import strided
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.cpu_acc.runtime.session import ReplayingSession
from harness.backends.cpu_acc.runtime.thread_pool import MIN_PARALLEL_COST, Program, ThreadPool
from harness.delegate import KernelBackend
from harness.delegate.backend import switch, thread_count
from harness.delegate.session import KernelSession
from harness.delegate.step import Device, Step
from harness.model import Array, Graph, Shape


class CpuAcc(KernelBackend):
    """Runs vectorized kernels that numba compiles.

    `threads` splits large tensors among threads, and `fast_math` gives up accuracy for speed. With `replay`,
    a session that keeps getting the same shapes runs its kernels without Python between them.
    """

    name = "CpuAcc"
    profile = "strict"
    fast_math = False
    _replays = False
    own_entries: ClassVar[frozenset[int]] = frozenset()  # ids of the kernels that follow `memory.py`

    def __init__(self, threads: int = 1, fast_math: bool = False, replay: bool = True) -> None:
        self.fast_math = switch("fast_math", fast_math)
        self._threads = thread_count(threads)
        self._replays = switch("replay", replay) and type(self) is CpuAcc  # a subclass may wrap any kernel
        self._pool = ThreadPool(max(threads - 1, 1))
        check_numba()

    def versions(self) -> dict[str, str]:
        return {"numba": numba.__version__}

    def parallel_for(self, loop: Loop, units: int, cost: float, *arguments: Any) -> None:
        """Runs a loop from `compile_parallel` on ranges that cover `units`, with threads if that pays.

        `cost` estimates the time for all units, where one element of a function such as EXP counts as 1.
        """
        if not units:
            return
        launch = loop.launch(arguments, units, cost)
        if self._threads == 1 or cost < MIN_PARALLEL_COST:
            loop.run(launch.packed, units)
        else:
            self._program([launch]).run()

    def split(self, size: int, work: Callable[[int, int], None]) -> None:
        """Calls the Python function `work(start, stop)` on ranges that cover `size` elements."""
        parts = min(self._threads, 2 * size // MIN_PARALLEL_COST)
        if parts <= 1:
            work(0, size)
            return
        if this_thread.listener:
            this_thread.listener.mark_incomplete()
        first, *rest = pairwise(size * part // parts for part in range(parts + 1))
        pending = [self._pool.submit(work, *span) for span in rest]
        work(*first)
        for future in pending:
            future.result()

    def _program(self, launches: list[Launch]) -> Program:
        return Program(launches, self._threads, self._pool)

    def _empty(self, shape: Shape, dtype: Any) -> Array:
        return allocate(shape, dtype)

    def _copy(self, target: Array, source: Array) -> None:
        strided.copy(self.parallel_for, target, source)

    def _session(self, graph: Graph, steps: list[Step], device: Device) -> KernelSession:
        if self._replays and all(id(step.entry) in self.own_entries for step in steps):
            return ReplayingSession(graph, steps, device, self._program)
        return super()._session(graph, steps, device)
