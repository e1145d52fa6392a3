"""Runs a planned graph.

- Constants: A node whose inputs are all constant runs once, at load. So weights behind DEQUANTIZE or
  DENSIFY are constants, and kernels pack them once.
- Dynamic shapes: Each run works the shapes out from its inputs. Where a computed value sets a shape, the
  node is prepared again when that value changes. A declared shape may be stale in its rank, or in its axes
  of length 1.
- Buffers: A tensor is released after its last reader, and an elementwise kernel takes over its buffer. On a
  GPU, only the model's inputs and outputs, values that set a shape, and checks of indices cross to the
  host.
- Variable tensors: They start at a real zero and keep their state, also across a resize, until
  `session.reset()`.
- Resource variables: A session and its subgraphs share them, until `session.reset()`.
- Subgraphs: Branches, loops and composites run theirs with the same backend. A session runs the first
  subgraph, whatever the signatures say.
- Sparse and sub-byte constants: They are expanded when the file is read.
- Odd files: As in LiteRT, a buffer may be longer than its tensor, and an options table that belongs to
  another operator is ignored. Weights and custom options may lie behind the flatbuffer.

- Fusion folds a following LOGISTIC, TANH, RELU, RELU6 or HARD_SWISH into a convolution, a matrix product,
  ADD, SUB, MUL, DIV or BATCH_NORM. It does not where the intermediate is an output or has another reader,
  or where the producer has an activation of its own. Fused floats meet the same bound. A quantized
  intermediate is still rounded, so those results are identical. CpuAcc also fuses a convolution with a PAD
  before it, and with an ADD and a PRELU after it; and a SOFTMAX with the ADD of its mask.
- In-place execution lets an elementwise kernel write over an input that nothing needs afterwards. That is
  never a caller's array, a constant, an output, memory that a view still uses, or a result that its kernel
  may keep. A chain then needs one buffer in place of two; CpuRef also needs its float64 temporaries.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.delegate.checks import checked_inputs
from harness.delegate.plan import describe
from harness.delegate.step import Device, Step
from harness.delegate.variables import variables_being_loaded
from harness.model import Array, Graph, Shape
from harness.model.graph import zeros


class KernelSession:
    def __init__(self, graph: Graph, steps: list[Step], device: Device) -> None:
        self._graph, self._steps, self._device = graph, steps, device
        self._running = [step for step in steps if step.results is None]
        self._wanted = [(graph.tensors[index].name, graph.tensors[index].dtype) for index in graph.inputs]
        read = {*graph.outputs, *(index for step in self._running for index in step.inputs)}
        known = {
            index: np.empty(tensor.shape, tensor.dtype) if tensor.data is None else tensor.data
            for index, tensor in enumerate(graph.tensors)
            if (tensor.data is not None or 0 in tensor.shape) and not tensor.variable
        }
        known.update(pair for step in steps for pair in zip(step.outputs, step.results or (), strict=False))
        self._constants = {index: device.to_device(array) for index, array in known.items() if index in read}
        # The ids of the arrays whose memory they are.
        self._kept = {
            id(each) for array in self._constants.values() for each in (array, getattr(array, "base", None))
        }
        self._variables = [index for index in read if graph.tensors[index].variable]
        self._state: dict[int, Any] = {}
        self._resources = variables_being_loaded()
        self.delegated_nodes = tuple(range(len(graph.nodes)))
        self.reset()

    @property
    def plan(self) -> str:
        """The kernel calls of a run, with what is fused, what works in place and what ran at load."""
        return describe(self._graph, self._steps)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        fed = [self._device.to_device(_read_only(x)) for x in checked_inputs(inputs, self._wanted)]
        with np.errstate(all="ignore"):  # NaN and infinity are results here, not accidents
            return self._handed_over(self.call(fed))

    def _handed_over(self, results: list[Any]) -> list[Array]:
        outputs: list[Array] = []
        for result in results:
            array = self._device.to_host(result)
            # Inputs and constants are read-only, and so is any view of them that a kernel hands back.
            others = (*outputs, *self._state.values())
            shared = not array.flags.writeable or any(_overlap(array, other) for other in others)
            outputs.append(array.copy() if shared else array)
        return outputs

    def call(self, operands: Sequence[Any]) -> list[Any]:
        """A run on the device's arrays, as a subgraph gets it. The results may be inputs or constants."""
        return self._walk(operands, lambda step, given, spare: step.run(given, self._device, spare))

    def _walk(self, operands: Sequence[Any], run: Callable[[Step, list[Any], Any], list[Any]]) -> list[Any]:
        constants, values = self._constants, dict(self._state)
        values.update(zip(self._graph.inputs, operands, strict=True))
        for step in self._running:
            spare = partial(self._spare_buffer, step, values, operands)
            results = run(step, [values[i] if i in values else constants[i] for i in step.inputs], spare)
            if self._state:
                results = [self._apart_from_state(array) for array in results]
            values.update(zip(step.outputs, results, strict=True))
            del results
            for index in step.dying:
                values.pop(index, None)
        return [values[i] if i in values else constants[i] for i in self._graph.outputs]

    def reset(self) -> None:
        """Sets every variable tensor to a real zero, and empties the resource variables."""
        self._resources.clear()
        for index in self._variables:
            self._state[index] = self._device.to_device(zeros(self._graph.tensors[index]))
        for step in self._running:
            if step.operator.calls_subgraphs and hasattr(step.kernel, "reset"):
                step.kernel.reset()

    def close(self) -> None:
        """Nothing is held but memory, which goes with the session."""

    def _apart_from_state(self, array: Any) -> Any:
        """A view of a variable would change with it."""
        return array.copy() if any(_overlap(state, array) for state in self._state.values()) else array

    def _spare_buffer(self, step: Step, values: dict[int, Any], fed: Sequence[Any], shape: Shape) -> Any:
        """A kernel may return its input or a view of it, so a dead tensor's memory can still be in use."""
        for index in step.reusable:
            array = values[index]
            others = (*fed, *(other for position, other in values.items() if position != index))
            if (
                array.shape == shape
                and self._device.owns_memory(array)
                and id(array) not in self._kept
                and not any(_overlap(array, o) for o in others)
            ):
                return array
        return None


def _overlap(owner: Any, other: Any) -> bool:
    if isinstance(owner, np.ndarray) and isinstance(other, np.ndarray):
        return bool(np.may_share_memory(owner, other))
    return other is owner or getattr(other, "base", None) is owner


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
