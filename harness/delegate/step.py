"""One call of a kernel, with the checks on what goes into it and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from harness.delegate.checks import check_outputs
from harness.delegate.kernels import Entry, Kernel
from harness.errors import DeclinedValue, InvalidInput, InvalidModel, TooLarge, Unsupported, WrongOutput
from harness.model import Array, Operation, Shape, Tensor, memory
from harness.ops import Operator
from harness.ops.checks import MAX_RANK


class Device(NamedTuple):
    """Where a backend's kernels keep their arrays."""

    to_device: Callable[[Array], Any]
    to_host: Callable[[Any], Array]
    owns_memory: Callable[[Any], bool]
    memory_limit: int


@dataclass(frozen=True)
class Step:
    nodes: tuple[int, ...]  # its node's position, and those of the nodes that are fused with it
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operation: Operation
    operator: Operator
    kernel: Kernel  # with `awaited`, a function from the node as a run completes it to the kernel
    entry: Entry
    dying: tuple[int, ...] = ()  # the inputs that nothing needs afterwards
    reusable: tuple[int, ...] = ()  # those of them whose buffer the output may take
    awaited: tuple[int, ...] = ()  # the places of the inputs whose values set the output's shape
    results: tuple[Array, ...] | None = None  # set if every input is a constant, so that it ran at load
    _last: list[Any] = field(default_factory=lambda: [(None,)], compare=False, repr=False)

    @property
    def in_place(self) -> bool:
        """The kernel takes `out`."""
        return self.entry.in_place

    @property
    def gives_away(self) -> bool:
        """Any other kernel may keep what it returns, as one does that folds constants at load."""
        return self.results is None and (self.entry.in_place or bool(self.entry.fuses))

    @property
    def ops(self) -> str:
        """Names the operators that its kernel computes."""
        node = self.operation
        return f"{node.op} + {node.fused.op}" if node.fused else node.label

    @property
    def label(self) -> str:
        return f"node {self.nodes[0]} ({self.operation.label})"

    def run(
        self, operands: Sequence[Any], device: Device, spare: Callable[[Shape], Any] = lambda _: None
    ) -> list[Any]:
        """`spare` may find a buffer for the output."""
        try:
            node, kernel, wanted = self._for(operands, device)
            self.operator.check_values(node, operands)
        except (InvalidModel, InvalidInput) as error:
            raise InvalidInput(f"{self.label}: {error}") from None
        keywords = {"out": spare(wanted[0][0])} if self.in_place else {}
        try:
            result = kernel(*node.spread(operands), **keywords)
        except MemoryError as error:
            raise TooLarge(f"{self.label}: its kernel ran out of memory ({error})") from None
        results = list(result) if isinstance(result, list | tuple) else [result]
        if self.operator.calls_subgraphs or self.operator.uses_variables:
            wanted = [(y.shape, tensor.dtype) for y, tensor in zip(results, node.outputs, strict=False)]
        try:  # the next kernel trusts the shape and the dtype
            check_outputs(results, wanted)
        except WrongOutput as error:
            raise WrongOutput(f"{self.label}: {error}") from None
        return [np.asarray(array) if isinstance(array, np.generic) else array for array in results]

    def _for(self, operands: Sequence[Any], device: Device) -> tuple[Operation, Kernel, list[Any]]:
        """The node, its kernel and its outputs' shapes and dtypes, kept until the inputs call for others."""
        shapes = [operand.shape for operand in operands]
        values = {at: np.array(device.to_host(operands[at])) for at in self.awaited}
        key = shapes, [value.tobytes() for value in values.values()]
        if (last := self._last[0])[0] == key:
            return last[1]
        node = self.operation
        for tensor, shape in zip(node.inputs, shapes, strict=True):
            self._check_size(tensor, shape, device)
        if values:
            inputs = (
                replace(tensor, shape=values[at].shape, data=values[at]) if at in values else tensor
                for at, tensor in enumerate(node.inputs)
            )
            node = replace(node, inputs=tuple(inputs))
        wanted = []
        if not (self.operator.calls_subgraphs or self.operator.uses_variables):
            for shape, tensor in zip(self.operator.output_shapes(node, shapes), node.outputs, strict=True):
                self._check_size(tensor, shape, device)
                wanted.append((shape, tensor.dtype))
        try:
            found = node, self.kernel(node) if values else self.kernel, wanted
        except Unsupported as reason:
            raise DeclinedValue(f"{self.label}: {reason}") from None
        self._last[0] = key, found
        return found

    def _check_size(self, tensor: Tensor, shape: Shape, device: Device) -> None:
        if len(shape) > MAX_RANK:
            raise Unsupported(f"{self.label}: tensor {tensor.name!r} has a rank above {MAX_RANK}")
        if tensor.data is None:  # a constant is there already
            memory.check_tensor(tensor.name, shape, tensor.dtype, device.memory_limit)
