"""Checks that a graph's nodes can run in their order."""

from harness.errors import InvalidModel, Unsupported
from harness.model.graph import OMITTED, Graph, Tensor


def check_wiring(graph: Graph) -> None:
    """Checks that every index is in range, and that every tensor is written once, before it is read."""

    def tensor(index: int, user: str) -> Tensor:
        if not 0 <= index < len(graph.tensors):
            raise InvalidModel(f"{user} uses tensor {index}, but the model has {len(graph.tensors)}")
        return graph.tensors[index]

    def read(index: int, user: str) -> None:
        source = tensor(index, user)
        # A constant with no elements has no bytes, so it looks like a tensor that nothing wrote.
        if index not in written and not source.variable and 0 not in source.shape:
            cycle = ": the graph has a cycle" if _depends_on_itself(graph, index) else ""
            raise InvalidModel(f"{user} reads tensor {source.name!r} before anything has written it{cycle}")

    for index in graph.inputs:
        if (fed := tensor(index, "the list of inputs")).variable:
            raise Unsupported(f"tensor {fed.name!r} is both an input and a variable")
    written = {*graph.inputs, *(i for i, each in enumerate(graph.tensors) if each.data is not None)}
    for position, node in enumerate(graph.nodes):
        user = f"node {position} ({node.label})"
        for index in node.inputs:
            if index != OMITTED:
                read(index, user)
        for index in node.intermediates:
            tensor(index, user)
        for index in node.outputs:
            target = tensor(index, user)
            if target.variable:
                raise InvalidModel(f"{user} has the variable tensor {target.name!r} as an output")
            if index in written:
                raise InvalidModel(f"{user} writes tensor {target.name!r}, which already has a value")
            written.add(index)
    for index in graph.outputs:
        read(index, "the list of outputs")


def _depends_on_itself(graph: Graph, index: int) -> bool:
    sources = {output: node.inputs for node in graph.nodes for output in node.outputs}
    seen: set[int] = set()
    pending = list(sources.get(index, ()))
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += sources.get(source, ())
    return index in seen
