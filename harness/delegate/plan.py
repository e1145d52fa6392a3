"""Checks each node of a graph and binds it to a kernel, or declines the graph with every reason."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from harness.delegate.kernels import Kernel
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Graph, Node, Operation
from harness.model.graph import OMITTED
from harness.model.schema import complete_options
from harness.ops import OPERATORS, Operator


@dataclass(frozen=True)
class Step:
    label: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operation: Operation
    operator: Operator
    kernel: Kernel


def plan(graph: Graph, kernel_for: Callable[[Operation], Kernel]) -> list[Step]:
    steps = []
    reasons: dict[str, None] = {}
    for position, node in enumerate(graph.nodes):
        label = f"node {position} ({node.op})"
        try:
            steps.append(_step(label, graph, node, kernel_for))
        except Unsupported as reason:
            reasons[f"{node.op}: {reason}"] = None
        except InvalidModel as error:
            raise InvalidModel(f"{label}: {error}") from None
    reasons |= {f"tensor {t.name!r} is a variable": None for t in graph.tensors if t.variable}
    if reasons:
        raise Unsupported("; ".join(reasons))
    return steps


def _step(label: str, graph: Graph, node: Node, kernel_for: Callable[[Operation], Kernel]) -> Step:
    if node.op not in OPERATORS:
        raise Unsupported("no kernel")
    operator = OPERATORS[node.op]
    try:  # a file may leave the options table out
        operation = replace(graph.operation(node), options=complete_options(node.op, node.options))
    except UsageError:
        raise InvalidModel(f"has another operator's options ({', '.join(node.options)})") from None
    operator.validate(operation)
    shapes = operator.output_shapes(operation, [tensor.shape for tensor in operation.inputs])
    for tensor, shape in zip(operation.outputs, shapes, strict=True):
        # Converters leave the shape empty where they do not know it, and put 1 for a dynamic dimension.
        if tensor.shape != shape and tensor.shape and -1 not in (tensor.signature or ()):
            raise InvalidModel(
                f"output {tensor.name!r} has shape {list(tensor.shape)}, but the inputs give {list(shape)}"
            )
    inputs = tuple(index for index in node.inputs if index != OMITTED)
    return Step(label, inputs, node.outputs, operation, operator, kernel_for(operation))
