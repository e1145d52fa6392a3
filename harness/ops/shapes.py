"""Works out the shapes in a graph without running it."""

from dataclasses import replace

from harness.errors import InvalidModel, Unsupported
from harness.model import Graph
from harness.ops.record import operator_of


def with_shapes(graph: Graph) -> Graph:
    """Returns the graph with the right shape for every tensor that a node writes.

    Raises Unsupported where only a run can tell, and InvalidModel for shapes that do not go together.
    """
    for position, node in enumerate(graph.nodes):
        if (operator := operator_of(node)) is None:
            raise Unsupported(f"there is no rule for the shapes of {node.op}")
        try:
            operator.validate(operation := operator.read(graph, node))
            if operator.awaited(operation):
                raise Unsupported(f"a computed value sets the shape of {node.op}")
            shapes = operator.output_shapes(operation, [tensor.shape for tensor in operation.inputs])
        except InvalidModel as error:
            raise InvalidModel(f"node {position} ({node.label}): {error}") from None
        tensors = list(graph.tensors)
        for index, shape in zip(node.outputs, shapes, strict=True):
            tensors[index] = replace(tensors[index], shape=shape)
        graph = replace(graph, tensors=tuple(tensors))
    return graph
