"""One model in one interpreter, on the runtime's own kernels."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, List, Sequence, Tuple

import numpy as np

from harness.backends.interpreter.stopwatch import Stopwatch
from harness.errors import Unsupported, WrongOutput
from harness.native.arena import fill_results
from harness.native.guards import Guards, Overrun
from harness.native.subgraph import Subgraph

if TYPE_CHECKING:
    from numpy.typing import NDArray

Arrays = Sequence["NDArray[Any]"]
Shapes = List[Tuple[int, ...]]
Timed = Tuple[float, List["NDArray[Any]"]]  # the seconds of a run, and the outputs of the last
REFUSALS = (RuntimeError, ValueError)  # all that an interpreter raises

# Many kernels look at the tensor's type only when they are invoked. That is declining late, not failing.
_DECLINES_TYPE = re.compile(
    r"not (currently )?supported|unsupported|only (currently )?supports|only .* supported|requires float",
    re.IGNORECASE,
)


def words(error: Exception) -> str:
    """Returns the text of a runtime's error on one line, with the spaces that it omits between messages."""
    # Its wrapper fails to decode a delegate's text that is not UTF-8.
    text = error.object.decode(errors="replace") if isinstance(error, UnicodeDecodeError) else str(error)
    return " ".join(re.sub(r"(?<=\S)(?=Node number|Restored original)", " ", text).split())


def resize_inputs(interpreter: Any, shapes: Shapes) -> None:
    for detail, shape in zip(interpreter.get_input_details(), shapes):
        # On Arm the runtime dies of resizing a scalar to a scalar, which no delegate should be blamed for.
        if len(shape) or len(detail["shape"]):
            interpreter.resize_tensor_input(detail["index"], shape)


class Driver:
    """Given the interpreter's main `subgraph`, it fills the results' memory whenever that is new.

    `run` then also fails a kernel that writes outside its tensors. `timed` does not look for that.
    """

    _has_delegate = False

    def __init__(self, interpreter: Any, subgraph: Subgraph | None = None) -> None:
        self._interpreter, self._subgraph, self._fresh = interpreter, subgraph, True
        details = interpreter.get_input_details()
        self.inputs = [(detail["name"], np.dtype(detail["dtype"])) for detail in details]
        self.node_count: int = interpreter._interpreter.NumNodes()  # no delegate has added its own yet
        self.delegated: frozenset[int] | None = None
        self.shapes: Shapes | None = [tuple(detail["shape"]) for detail in details]  # of the inputs now
        self._input_indices = [detail["index"] for detail in details]
        self._guards = Guards(subgraph, self._has_delegate, self._input_indices) if subgraph else None
        self._output_indices = [detail["index"] for detail in interpreter.get_output_details()]

    def run(self, arrays: Arrays) -> list[NDArray[Any]]:
        invoke = self._interpreter.invoke
        return self._run(arrays, partial(self._guards.invoke, invoke) if self._guards else invoke)

    def _run(self, arrays: Arrays, invoke: Callable[[], None]) -> list[NDArray[Any]]:
        self._set(arrays)
        try:
            invoke()
        except Overrun as overrun:
            raise WrongOutput(str(overrun)) from None
        except REFUSALS as error:
            raise self._after_invoke(words(error)) from None
        return self._outputs()

    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
        """Only what an application would do: the checks of a run are left out."""
        if not bare:
            return stopwatch(partial(self._run, arrays, self._interpreter.invoke))
        self._set(arrays)
        try:
            seconds, _ = stopwatch(self._interpreter.invoke)
        except REFUSALS as error:
            raise self._after_invoke(words(error)) from None
        return seconds, self._outputs()

    def _set(self, arrays: Arrays) -> None:
        shapes = [array.shape for array in arrays]
        if shapes != self.shapes:
            self.shapes = None  # if this fails halfway, the next run must resize again
            self._resize(shapes)
            self.shapes, self._fresh = shapes, True
        if self._fresh and self._subgraph:
            fill_results(self._subgraph)
        self._fresh = False
        for index, array in zip(self._input_indices, arrays):
            self._interpreter.set_tensor(index, array)

    def _outputs(self) -> list[NDArray[Any]]:
        return [self._output(place) for place in range(len(self._output_indices))]

    def _output(self, place: int) -> NDArray[Any]:
        try:
            return np.asarray(self._interpreter.get_tensor(self._output_indices[place]))
        except ValueError:
            # A dynamic tensor with no elements has no memory, and the Python wrapper will not hand that out.
            detail = self._interpreter.get_output_details()[place]
            if 0 not in detail["shape"]:
                raise
            return np.empty(detail["shape"], detail["dtype"])

    def reset(self) -> None:
        self._interpreter.reset_all_variables()

    def close(self) -> None:
        if self._guards:
            self._guards.close()
        self._interpreter = self._subgraph = self._guards = None

    def _after_invoke(self, message: str) -> Exception:
        return Unsupported(message) if _DECLINES_TYPE.search(message) else RuntimeError(message)

    def _resize(self, shapes: Shapes) -> None:
        try:
            resize_inputs(self._interpreter, shapes)
            self._interpreter.allocate_tensors()
        except REFUSALS as error:
            raise Unsupported(f"cannot resize: {words(error)}") from None
