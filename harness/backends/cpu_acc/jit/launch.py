"""A compiled loop, and a call of one that a session can record."""

import ctypes
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from harness.backends.cpu_acc.jit.argument_packing import Pointers, packer
from harness.model import Array

NO_SCRATCH = "a compiled loop got no scratch memory"
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


class Launch(NamedTuple):
    """One call of a loop, with its packed arguments."""

    loop: "Loop"
    packed: bytes
    units: int = 1  # the size of the range, which threads may split
    cost: float = 0  # of all units, in elements of a simple function such as EXP


class Listener(Protocol):
    def allocated(self, array: Array) -> None: ...

    def launched(self, launch: Launch, pointers: Pointers) -> None: ...


class _Thread(threading.local):
    listener: Listener | None = None


this_thread = _Thread()


class Loop:
    def __init__(self, compiled: Any, parameters: Sequence[Any], bound: tuple[Any, ...] = ()) -> None:
        """Wraps compiled code. `bound` holds the first arguments, which callers then leave out."""
        self.compiled, self.parameters, self._bound = compiled, parameters, bound
        self._pack, self.enter = packer(parameters), _ENTRY(compiled.address)

    def pack(self, arguments: Sequence[Any]) -> tuple[bytes, Pointers]:
        return self._pack((*self._bound, *arguments))

    def __call__(self, *arguments: Any) -> None:
        self.run(self.launch(arguments).packed)

    def launch(self, arguments: Sequence[Any], units: int = 1, cost: float = 0) -> Launch:
        """Prepares a call, which the caller must run. It must keep the arguments alive until then."""
        packed, pointers = self.pack(arguments)
        launch = Launch(self, packed, units, cost)
        if this_thread.listener:
            this_thread.listener.launched(launch, pointers)
        return launch

    def run(self, packed: bytes, units: int = 1) -> None:
        """Runs the loop on its whole range, and releases the GIL meanwhile."""
        if not self.enter(packed, 0, units):
            raise MemoryError(NO_SCRATCH)
