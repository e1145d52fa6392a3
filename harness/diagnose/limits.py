"""Limits on the time and memory that the harness spends on a user's model.

A few bytes of a model can ask for an endless loop or for gigabytes. So what the harness computes for such a
model runs in a process of its own, which can be stopped.
"""

import math
import mmap
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import BackendCrashed, BackendTimedOut, TooLarge, UsageError
from harness.model import Graph, Shape
from harness.process.spill import IN_MEMORY
from harness.process.worker import Worker

_Answer = TypeVar("_Answer")
_BYTES_TO_RUN = 64  # for each element of one tensor: its copies here and in the backend's process
_BYTES_TO_JUDGE = 256  # where a node cannot be cut: its bounds in both runs, and their temporaries
_BYTES_TO_KEEP = 24  # on disk for each element of all tensors: three sets of values in both runs
_ASSUMED_MEMORY = 16 << 30  # where the system does not tell
_OUT_OF_MEMORY = "it needs more memory than this machine can spare"
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class OverLimit(UsageError):
    """A model needs more time or memory than the harness may spend on it."""


@cache
def usable_memory() -> int:
    """Returns the bytes of memory that the machine, the container and `ulimit` leave to this process."""
    return min(_memory_limits(), default=_ASSUMED_MEMORY)


def _memory_limits() -> Iterator[int]:
    if sys.platform != "win32":
        yield os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    yield from _ulimits("RLIMIT_AS", "RLIMIT_DATA")
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            yield int(Path(path).read_text())


def _ulimits(*kinds: str) -> Iterator[int]:
    if sys.platform != "win32":
        import resource

        limits = (resource.getrlimit(getattr(resource, kind))[0] for kind in kinds)
        yield from (limit for limit in limits if limit != resource.RLIM_INFINITY)


@cache
def _room_for_values() -> tuple[int, str]:
    """Returns the bytes that spilled values may take, and what sets that limit."""
    folder = tempfile.gettempdir()
    on_disk = shutil.disk_usage(folder).free + IN_MEMORY, f"that are free in {folder} (see TMPDIR)"
    return min([on_disk, *((limit, "of address space") for limit in _ulimits("RLIMIT_AS"))])


def most_elements() -> int:
    """Returns the number of elements of the largest tensor that can be judged."""
    return usable_memory() // _BYTES_TO_RUN


def check_tensor(name: str, shape: Shape, bytes_each: int = _BYTES_TO_RUN) -> None:
    """Raises TooLarge for a tensor that has too many elements to be judged."""
    if (count := math.prod(shape)) > (most := usable_memory() // bytes_each):
        raise TooLarge(
            f"tensor {name!r} {list(shape)} has {count:,} elements, and {usable_memory() / 2**30:.3g} GiB "
            f"of memory allow {most:,}"
        )


def check_output(what: str, name: str, shape: Shape, bytes_each: int = _BYTES_TO_RUN) -> None:
    """Raises OverLimit, which names `what`, where `check_tensor` raises."""
    try:
        check_tensor(name, shape, bytes_each)
    except TooLarge as error:
        raise too_large(what, error) from None


def check_judged_at_once(what: str, graph: Graph) -> None:
    """Raises OverLimit if the bounds of a model's outputs do not fit into memory."""
    for output in (graph.tensors[index] for index in graph.outputs):
        check_output(what, output.name, output.shape, _BYTES_TO_JUDGE)


def check_total(elements: int) -> None:
    """Raises TooLarge if the values of tensors with so many elements in all cannot be kept."""
    room, where = _room_for_values()
    if elements > (most := room // _BYTES_TO_KEEP):
        raise TooLarge(
            f"its tensors have {elements:,} elements in all, and the {room / 2**30:.3g} GiB {where} "
            f"allow {most:,}"
        )


def check_declared(graph: Graph) -> None:
    """Raises OverLimit if the shapes in the file are too large already, so that nothing needs to run."""
    try:
        for each in (graph, *graph.subgraphs().values()):
            indices = {*each.inputs, *(index for node in each.nodes for index in node.outputs)}
            tensors = [t for i, t in enumerate(each.tensors) if i in indices or t.variable]
            for tensor in tensors:
                check_tensor(tensor.name, tensor.shape)
            check_total(sum(math.prod(tensor.shape) for tensor in tensors))
    except TooLarge as error:
        raise too_large("the model", error) from None


def too_large(what: str, error: Exception) -> OverLimit:
    """Words a TooLarge for the user. It drops the advice on a backend's option, which would not help."""
    return OverLimit(f"{what} is too large to check: {str(error).partition('; the backend option')[0]}")


def too_slow(what: str, timeout: float) -> OverLimit:
    return OverLimit(
        f"the reference does not finish {what} in {timeout:g} s: it does not end on these inputs, or is "
        "too much work; give other inputs with --input, or a longer --timeout"
    )


def limited(
    what: str, timeout: float, function: Callable[..., _Answer], *arguments: Any, memory: int | None = None
) -> _Answer:
    """Calls the function in another process, with so many seconds and bytes (by default, half of all).

    Raises OverLimit, which names `what`, if either runs out, and BackendCrashed if the process dies.
    """
    try:
        return _worker(timeout).call(_Monitor.call, memory or usable_memory() // 2, function, *arguments)
    except TooLarge as error:
        raise too_large(what, error) from None
    except BackendTimedOut:
        raise too_slow(what, timeout) from None
    except BackendCrashed as crash:
        if _OUT_OF_MEMORY in str(crash) or "SIGKILL" in str(crash):
            raise too_large(what, TooLarge(_OUT_OF_MEMORY)) from None
        raise


@cache
def _worker(timeout: float) -> Worker:
    return Worker(_Monitor, timeout)


class _Monitor:
    """Lives in the worker, and ends it if a call takes more memory than it may."""

    def __init__(self) -> None:
        self._most = math.inf
        self._calling = threading.Event()
        for module in ("harness.diagnose.oracle", "harness.backends.litert"):  # before any call is timed
            import_module(module)
        threading.Thread(target=self._watch, daemon=True).start()

    def call(self, memory: int, function: Callable[..., _Answer], *arguments: Any) -> _Answer:
        self._most = _resident_bytes() + memory
        self._calling.set()
        try:
            return function(*arguments)
        except MemoryError:
            raise TooLarge(_OUT_OF_MEMORY) from None
        finally:
            self._calling.clear()

    def _watch(self) -> None:
        while self._calling.wait():
            if _resident_bytes() > self._most:
                os.write(2, _OUT_OF_MEMORY.encode())
                os._exit(1)
            time.sleep(0.02)


def _resident_bytes() -> int:
    """Returns 0 on systems other than Linux."""
    try:
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0
