"""Defines CpuAcc, which kernels register with and use to run their loops."""

from typing import Any, ClassVar

import numba

from harness.backends.cpu_acc.jit.compiler import check_numba
from harness.backends.cpu_acc.jit.launch import Launch, Loop
from harness.backends.cpu_acc.runtime import fusion, strided
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.cpu_acc.runtime.session import ReplayingSession
from harness.backends.cpu_acc.runtime.thread_pool import Program, ThreadPool, most_threads
from harness.delegate import KernelBackend
from harness.delegate.backend import switch, thread_count
from harness.delegate.session import KernelSession
from harness.delegate.step import Device, Step
from harness.model import Array, Graph, Shape

_MIN_COST_TO_SHARE = 1 << 18  # outside a replay, less work does not pay for the Python that shares it out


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
        self._replays = switch("replay", replay) and type(self) is CpuAcc  # a subclass may wrap any kernel
        self.threads = min(thread_count(threads), most_threads())
        self._pool = ThreadPool(self.threads)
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
        if self.threads == 1 or cost < _MIN_COST_TO_SHARE:
            loop.run(launch.packed, units)
        else:
            self._program([launch]).run()

    def _program(self, launches: list[Launch]) -> Program:
        return Program(launches, self._pool)

    def _empty(self, shape: Shape, dtype: Any) -> Array:
        return allocate(shape, dtype)

    def _copy(self, target: Array, source: Array) -> None:
        strided.copy(self.parallel_for, target, source)

    def _fuse_more(self, graph: Graph, steps: list[Step]) -> list[Step]:
        is_own = type(self) is CpuAcc and all(id(step.entry) in self.own_entries for step in steps)
        return fusion.fuse(graph, steps) if is_own else steps

    def _session(self, graph: Graph, steps: list[Step], device: Device) -> KernelSession:
        if self._replays and all(id(step.entry) in self.own_entries for step in steps):
            return ReplayingSession(graph, steps, device, self._program, self.threads)
        return super()._session(graph, steps, device)
