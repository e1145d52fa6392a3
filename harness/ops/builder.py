"""Builds a graph node by node, with each node's options completed and its version set."""

from dataclasses import replace

from harness.model import Graph, Node, Operation, Options, Tensor
from harness.model.schema import complete_options
from harness.ops.record import OPERATORS


class GraphBuilder:
    """Tensors are told apart by identity. Those that no node writes and that hold no data are the inputs."""

    def __init__(self) -> None:
        self._indices: dict[Tensor, int] = {}
        self._nodes: list[Node] = []

    def add(self, op: str, inputs: list[Tensor], output: Tensor, options: Options | None = None) -> Operation:
        operation = Operation(op, tuple(inputs), (output,), complete_options(op, options or {}))
        node = Node(op, self._index(inputs), self._index([output]), operation.options)
        self._nodes.append(replace(node, version=OPERATORS[op].version(operation)))
        return operation

    def graph(self, *outputs: Tensor) -> Graph:
        written = {index for node in self._nodes for index in node.outputs}
        inputs = tuple(i for tensor, i in self._indices.items() if i not in written and tensor.data is None)
        return Graph(tuple(self._indices), tuple(self._nodes), inputs, self._index(list(outputs)))

    def _index(self, tensors: list[Tensor]) -> tuple[int, ...]:
        return tuple(self._indices.setdefault(tensor, len(self._indices)) for tensor in tensors)
