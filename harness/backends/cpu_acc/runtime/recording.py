"""Records the launches of one run. Each address becomes a location in a buffer, so that buffers can move."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from harness.backends.cpu_acc.jit.argument_packing import Pointers, address
from harness.backends.cpu_acc.jit.launch import Launch, this_thread
from harness.backends.cpu_acc.runtime.memory import allocate, owner
from harness.delegate import Kernel
from harness.delegate.step import Device, Step
from harness.model import Array, Shape


@dataclass(eq=False)
class Buffer:
    size: int  # in bytes


class Location(NamedTuple):
    """Says where an array lies in a buffer. A step's operands and results are in C order."""

    buffer: Buffer
    offset: int
    shape: Shape
    dtype: np.dtype[Any]


class Call(NamedTuple):
    launch: Launch
    locations: list[tuple[int, Location]]  # by the word that holds the address
    constants: list[Array]  # its other words point into these


class PythonStep(NamedTuple):
    """A step that needs Python in every run: it looks at values, or numpy does some of its work."""

    step: Step
    operands: list[Location | Array]
    results: Sequence[Location | Array]


@dataclass(frozen=True)
class ChecksValues:
    """A kernel whose loops fail on all values that its operator refuses. An ordinary run then says why."""

    kernel: Kernel

    def __call__(self, *operands: Any) -> Any:
        return self.kernel(*operands)


class Recording(NamedTuple):
    inputs: list[Location]
    actions: list[Call | PythonStep]
    outputs: list[Location | Array]


class Recorder:
    def __init__(self, state: Iterable[Array], can_start_over: bool) -> None:
        """Starts an empty recording. `state` holds the variable tensors, whose addresses never change.

        `can_start_over` tells whether a run that fails midway leaves nothing changed.
        """
        self._can_start_over = can_start_over
        self._state = {id(each) for each in state}
        # By the id of the array that owns the memory. Dead tensors are freed as in any run.
        self._known: dict[int, tuple[weakref.ref[Array], Buffer, int]] = {}
        self._inputs: list[Location] = []
        self._actions: list[Call | PythonStep] = []
        self._calls: list[Call] = []
        self._complete = True  # whether `_calls` is all that the present step does

    def __enter__(self) -> Self:
        this_thread.listener = self
        return self

    def __exit__(self, *_: object) -> None:
        this_thread.listener = None

    def allocated(self, array: Array) -> None:
        memory = owner(array)
        self._known[id(memory)] = weakref.ref(memory), Buffer(array.nbytes), address(array)

    def launched(self, launch: Launch, pointers: Pointers) -> None:
        call = Call(launch, [], [])
        for word, array in pointers:
            if isinstance(found := self._find(array), Location):
                call.locations.append((word, found))
            elif array.size and owner(array).flags.writeable and id(owner(array)) not in self._state:
                self.mark_incomplete()
            else:
                call.constants.append(array)
        self._calls.append(call)

    def mark_incomplete(self) -> None:
        self._complete = False

    def feed(self, inputs: Sequence[Array]) -> list[Array]:
        """Copies the inputs, because the caller's arrays may share memory in this run and not in the next."""
        fed, self._inputs = self._copies(inputs)
        for each in fed:
            each.flags.writeable = False
        return fed

    def run(
        self, device: Device, step: Step, operands: list[Array], spare: Callable[[Shape], Any]
    ) -> list[Array]:
        self._calls = []
        operator = step.operator
        is_checked = self._can_start_over and isinstance(step.kernel, ChecksValues)
        needs_check = operator.refuses_values(step.operation) and not is_checked
        self._complete = not (step.awaited or operator.uses_variables or needs_check)
        results = step.run(operands, device, spare)
        if step.in_place and not self._calls:  # then numpy has written to the operand's buffer
            self.mark_incomplete()
        if self._complete and all(isinstance(self._find(each), Location) for each in results):
            self._actions += self._calls
            return results
        results, locations = self._copies(results)
        self._actions.append(PythonStep(step, [self._find(each) for each in operands], locations))
        return results

    def finish(self, results: Sequence[Array]) -> Recording:
        return Recording(self._inputs, self._actions, [self._find(each) for each in results])

    def _copies(self, arrays: Sequence[Array]) -> tuple[list[Array], list[Location]]:
        copies = [allocate(each.shape, each.dtype) for each in arrays]
        for copy, array in zip(copies, arrays, strict=True):
            copy[...] = array
        return copies, [location for location in map(self._find, copies) if isinstance(location, Location)]

    def _find(self, array: Array) -> Location | Array:
        """Returns the array's location, or the array itself if it lies in no buffer."""
        memory = owner(array)
        if (known := self._known.get(id(memory))) is None or known[0]() is not memory:
            return array
        return Location(known[1], address(array) - known[2] if array.size else 0, array.shape, array.dtype)
