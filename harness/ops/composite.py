"""Defines STABLEHLO_COMPOSITE: types, valid nodes and output shapes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.errors import InvalidModel
from harness.model import Graph, Operation, Shape
from harness.ops import attributes
from harness.ops.record import register
from harness.ops.shapes import with_shapes
from harness.ops.shared.control_flow import ControlFlow, check_dtypes, inputs_and_outputs


class Composite(ControlFlow):
    """A named function, such as `odml.rms_norm`. It means what its decomposition, a subgraph, computes.

    The name and the attributes only let a delegate recognize it, and run a kernel of its own.
    """

    name = "STABLEHLO_COMPOSITE"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        inputs, outputs = inputs_and_outputs(*node.subgraphs)
        check_dtypes("the inputs of its decomposition", inputs, node.inputs)
        check_dtypes("the outputs of its decomposition", outputs, node.outputs)
        # A runtime that calls the decomposition uses the inner scales, and one that inlines it the outer.
        for inner, outer in zip((*inputs, *outputs), (*node.inputs, *node.outputs), strict=True):
            if inner.dtype.kind != "f" and inner.quantization != outer.quantization:
                raise InvalidModel(f"{outer.name!r} is quantized otherwise in its decomposition")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        inputs = (replace(tensor, shape=shape) for tensor, shape in zip(node.inputs, shapes, strict=True))
        try:
            graph = with_shapes(decomposition(replace(node, inputs=tuple(inputs))))
        except InvalidModel as error:
            raise InvalidModel(f"in its decomposition, {error}") from None
        return tuple(graph.tensors[index].shape for index in graph.outputs)


COMPOSITE = register(Composite())


def decomposition(node: Operation) -> Graph:
    """Returns the decomposition with the shapes of the node's operands, and with its constants built in.

    So it has an input only for each operand that is no constant.
    """
    (graph,) = node.subgraphs
    tensors = list(graph.tensors)
    for index, operand in zip(graph.inputs, node.inputs, strict=True):
        tensors[index] = replace(operand, name=tensors[index].name, variable=False)
    inputs = (index for index, operand in zip(graph.inputs, node.inputs, strict=True) if operand.data is None)
    return replace(graph, tensors=tuple(tensors), inputs=tuple(inputs))


def attributes_of(node: Operation) -> dict[str, Any]:
    """Returns a composite's attributes, such as `{"epsilon": 1e-06}`. Raises InvalidModel if damaged."""
    return attributes.unpack(node.options["composite_attributes"] or b"")
