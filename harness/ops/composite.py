"""Defines STABLEHLO_COMPOSITE: types, valid nodes and output shapes.

A composite is a named function, such as `odml.rms_norm`, with attributes and a subgraph that is its
*decomposition*. It means what the decomposition computes. A delegate may recognize the name and run one
kernel of its own. A decomposition that is missing, calls itself, or does not fit the operands in number,
type, quantization or shape raises `InvalidModel`.

Our backends run a composite of any name, nested too, with their own kernels in the decomposition. To give
your backend a fused kernel:

    from harness.ops.composite import attributes_of

    @MyNpu.kernel("STABLEHLO_COMPOSITE", where={"name": "odml.rms_norm"})
    def rms_norm(node, x, scale):
        epsilon = attributes_of(node)["epsilon"]
        return x * scale / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(epsilon))

A delegate is judged if it takes the composite, or every node of its decomposition. If it takes only some, the
case is `unsupported`. `compare` still checks such a node, and blames a wrong result on the delegate if
LiteRT's own kernels get it right. XNNPACK takes `odml.scaled_dot_product_attention` whole, and the others
node by node. A write outside a tensor is not looked for inside a decomposition.
"""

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
