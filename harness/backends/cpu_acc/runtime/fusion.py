"""Fuses a convolution with a PAD before it, and with an ADD and a PRELU after it, to save their passes.
Likewise it fuses a SOFTMAX with the ADD of a mask before it.

The results are those of the separate nodes, apart from the sign of a zero. The fused kernel serves the shapes
that the model declares. On any others the nodes run one by one.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from harness.backends import fused
from harness.backends.cpu_acc.runtime.memory import as_constant
from harness.delegate import Kernel
from harness.delegate.step import Device, Step
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Graph, Shape
from harness.ops.shared.movement_operands import pairs


class Epilogue(NamedTuple):
    """Says what follows a float32 convolution: it adds `residual`, clamps, and scales what is negative."""

    limits: tuple[float, float]
    residual: Array | None = None
    slopes: Array | None = None  # one for each channel


@dataclass(frozen=True)
class Convolution:
    """A kernel that can take the keywords `padding`, for the height and the width, and `epilogue`."""

    kernel: Kernel
    takes_padding: bool
    takes_epilogue: bool

    def __call__(self, *operands: Any, **keywords: Any) -> Any:
        return self.kernel(*operands, **keywords)


@dataclass(frozen=True)
class FusedStep(Step):
    """Its `operation` is the main node, and its `kernel` takes the inputs of all `parts` by their index."""

    parts: tuple[Step, ...] = ()
    shapes: tuple[Shape, ...] = ()  # of its inputs, as declared

    @property
    def ops(self) -> str:
        return " + ".join(part.ops for part in self.parts)

    def run(
        self, operands: Sequence[Any], device: Device, spare: Callable[[Shape], Any] = lambda _: None
    ) -> list[Any]:
        values = dict(zip(self.inputs, operands, strict=True))
        if tuple(each.shape for each in operands) == self.shapes and self._fits(device):
            try:
                return [self.kernel(values)]
            except MemoryError:  # the parts say which of them lacks memory
                pass
        for part in self.parts:
            (values[part.outputs[0]],) = part.run([values[index] for index in part.inputs], device)
        return [values[self.outputs[0]]]

    def _fits(self, device: Device) -> bool:
        tensors = (each for part in self.parts for each in (*part.operation.inputs, part.operation.output))
        return all(math.prod(each.shape) * each.dtype.itemsize <= device.memory_limit for each in tensors)


def _is_as_declared(step: Step) -> bool:
    """Tells whether the declared inputs give the declared output, and none is empty or a variable."""
    node = step.operation
    if step.awaited or any(each.variable or 0 in each.shape for each in node.inputs):
        return False
    if fused.last_step(node).output.shape != node.output.shape:  # of an activation that is folded into it
        return False
    try:
        return step.operator.output_shapes(node, [each.shape for each in node.inputs]) == (node.output.shape,)
    except (InvalidModel, Unsupported):
        return False


def _is_padding(step: Step, convolution: Step) -> bool:
    """Tells whether the step puts real zeros around the height and the width, where the filter has none."""
    node = step.operation
    return (
        node.op == "PAD"
        and convolution.operation.options["padding"] == "VALID"
        and _is_as_declared(step)
        and node.inputs[0].quantization == node.output.quantization
        and pairs(node.inputs[1], 4)[::3] == ((0, 0), (0, 0))
    )


def _is_residual(step: Step) -> bool:
    node = step.operation
    return (
        node.op == "ADD"
        and all(each.shape == node.output.shape for each in node.inputs)
        and fused.activation(fused.last_step(node)) in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
        and _is_as_declared(step)
    )


def _is_prelu_by_channel(step: Step) -> bool:
    if step.operation.op != "PRELU" or not _is_as_declared(step):
        return False
    x, slopes = step.operation.inputs
    by_channel = slopes.data is not None and math.prod(slopes.shape[:-1]) == 1
    return by_channel and x.shape == step.operation.output.shape


def _fused(graph: Graph, pad: Step | None, step: Step, add: Step | None, prelu: Step | None) -> FusedStep:
    parts = tuple(each for each in (pad, step, add, prelu) if each)
    inner = {part.outputs[0] for part in parts}
    inputs = tuple(index for part in parts for index in part.inputs if index not in inner)
    read = (pad or step).inputs[0], *step.inputs[1:]
    padding = {"padding": pairs(pad.operation.inputs[1], 4)[1:3]} if pad else {}
    limits = fused.real_limits(fused.last_step((add or step).operation))
    residual = next(index for index in add.inputs if index not in inner) if add else None
    slopes = prelu.operation.inputs[1].data if prelu else None
    if slopes is not None:
        slopes = as_constant(np.resize(slopes, step.operation.output.shape[-1]))

    def kernel(values: dict[int | None, Array]) -> Any:
        last = {"epilogue": Epilogue(limits, values.get(residual), slopes)} if add or prelu else {}
        return step.kernel(*step.operation.spread([values[index] for index in read]), **padding, **last)

    return FusedStep(
        tuple(position for part in parts for position in part.nodes), inputs, parts[-1].outputs,
        step.operation, step.operator, kernel, step.entry,
        parts=parts, shapes=tuple(graph.tensors[index].shape for index in inputs),
    )  # fmt: skip


def _masked_softmax(graph: Graph, add: Step, step: Step) -> FusedStep | None:
    """Returns None unless the ADD has an operand of the output's size, and one with whole rows of it."""
    node = add.operation
    if node.op != "ADD" or fused.activation(fused.last_step(node)) != "NONE":
        return None
    x, mask = sorted(add.inputs, key=lambda index: -math.prod(graph.tensors[index].shape))
    shape, x_shape, mask_shape = node.output.shape, graph.tensors[x].shape, graph.tensors[mask].shape
    fits = math.prod(x_shape) == math.prod(shape) and mask_shape[-1:] == shape[-1:]
    if not (fits and _is_as_declared(add) and _is_as_declared(step)):
        return None
    return FusedStep(
        (*add.nodes, *step.nodes), (x, mask), step.outputs, step.operation, step.operator,
        lambda values: step.kernel(values[x].reshape(shape), values[mask]), step.entry,
        parts=(add, step), shapes=(x_shape, mask_shape),
    )  # fmt: skip


def fuse(graph: Graph, steps: list[Step]) -> list[Step]:
    """Returns the steps with each group as one, in the place of its last member."""
    uses = Counter([*graph.outputs, *(index for step in steps for index in step.inputs)])
    running = [step for step in steps if step.results is None]
    writer = {index: step for step in running for index in step.outputs if uses[index] == 1}
    reader = {index: step for step in running for index in step.inputs if uses[index] == 1}
    replaced: dict[int, Step | None] = {}  # by id

    def following(step: Step, fits: Callable[[Step], bool]) -> Step | None:
        after = reader.get(step.outputs[0])
        return after if after and id(after) not in replaced and fits(after) else None

    for step in running:
        if not (isinstance(kernel := step.kernel, Convolution) and _is_as_declared(step)):
            continue
        pad, add, prelu = writer.get(step.inputs[0]), None, None
        if not (pad and kernel.takes_padding and _is_padding(pad, step)):
            pad = None
        if kernel.takes_epilogue:
            if fused.activation(fused.last_step(step.operation)) == "NONE":
                add = following(step, _is_residual)
            prelu = following(add or step, _is_prelu_by_channel)
        if pad or add or prelu:
            group = _fused(graph, pad, step, add, prelu)
            replaced |= {id(part): None for part in group.parts} | {id(group.parts[-1]): group}
    for step in running:
        if (step.operation.op, step.operation.type) == ("SOFTMAX", "float32"):
            add = writer.get(step.inputs[0])
            if add and id(add) not in replaced and (masked := _masked_softmax(graph, add, step)):
                replaced |= {id(add): None, id(step): masked}
    return [kept for step in steps if (kept := replaced.get(id(step), step))]
