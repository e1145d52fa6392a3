"""Defines what the operators that call subgraphs share."""

from collections.abc import Sequence

from harness.errors import InvalidModel, Unsupported
from harness.model import Graph, Operation, Shape, Tensor
from harness.model.graph import subgraph_indices
from harness.ops.record import Operator


def check_dtypes(what: str, theirs: Sequence[Tensor], ours: Sequence[Tensor]) -> None:
    """Values cross into and out of a subgraph as they are stored."""
    found, needed = (
        ", ".join(each.type if each.resource else each.dtype.name for each in side) for side in (theirs, ours)
    )
    if found != needed:
        raise InvalidModel(f"{what} are ({found}), but must be ({needed})")


def inputs_and_outputs(graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
    return [graph.tensors[i] for i in graph.inputs], [graph.tensors[i] for i in graph.outputs]


class ControlFlow(Operator):
    arity, calls_subgraphs = 2, True

    def validate(self, node: Operation) -> None:
        if not node.subgraphs or len(node.subgraphs) != len(subgraph_indices(node.options)):
            raise InvalidModel("its options name no subgraphs")
        if not node.inputs or not node.outputs or node.omitted:
            raise InvalidModel("needs at least 1 input and 1 output, and none left out")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        raise Unsupported("only running its subgraphs tells the shapes of its outputs")
