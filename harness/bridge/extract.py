"""Some nodes of a live subgraph, as a model of their own."""

from collections.abc import Iterable, Sequence
from ctypes import string_at
from dataclasses import dataclass, replace

from harness.bridge import tensors
from harness.bridge.options import read_options
from harness.errors import Unsupported
from harness.model import Graph, Node
from harness.model.graph import CUSTOM, OMITTED
from harness.model.schema import OPERATOR_NAMES
from harness.native import structs
from harness.native.subgraph import Subgraph
from harness.ops.shapes import with_shapes


@dataclass(frozen=True)
class Extract:
    graph: Graph
    inputs: tuple[int, ...]  # the runtime's indices for the graph's inputs
    shapes_known: bool  # false if only running it tells the shapes of its outputs


def operator_name(registration: structs.Registration) -> str:
    code = registration.builtin_code
    if code == structs.CUSTOM_CODE:
        return CUSTOM + structs.text(registration.custom_name)
    return OPERATOR_NAMES.get(code, f"builtin {code}")


def extract(runtime: type, subgraph: Subgraph, indices: Sequence[int], outputs: Sequence[int]) -> Extract:
    """Raises Unsupported for what a Graph cannot say, and InvalidModel for shapes that do not go together."""
    nodes = [_node(runtime, subgraph, index) for index in indices]
    used = dict.fromkeys(i for node in nodes for i in (*node.inputs, *node.outputs) if i != OMITTED)
    described = {index: tensors.describe(subgraph, index) for index in used}
    written = {index for node in nodes for index in node.outputs}
    inputs = tuple(index for index in used if index not in written and described[index].data is None)
    positions = {index: position for position, index in enumerate(used)}

    def local(operands: Iterable[int]) -> tuple[int, ...]:
        return tuple(positions.get(index, OMITTED) for index in operands)

    graph = Graph(
        # The runtime does not keep the shapes up to date for what a delegate writes. Empty is "unknown".
        tuple(replace(tensor, shape=()) if i in written else tensor for i, tensor in described.items()),
        tuple(replace(node, inputs=local(node.inputs), outputs=local(node.outputs)) for node in nodes),
        local(inputs),
        local(outputs),
    )
    shaped = _with_shapes(graph)
    return Extract(shaped or graph, inputs, shaped is not None)


def _node(runtime: type, subgraph: Subgraph, index: int) -> Node:
    node, registration = subgraph.node(index)
    op, version = operator_name(registration), registration.version
    inputs, outputs = structs.ints(node.inputs), structs.ints(node.outputs)
    if structs.ints(node.intermediates):
        raise Unsupported("it has intermediate tensors")
    if op.startswith(CUSTOM):
        size = node.custom_initial_data_size
        raw = string_at(node.custom_initial_data, size) if size else b""
        return Node(op, inputs, outputs, version=version, custom_options=raw)
    if registration.builtin_code not in OPERATOR_NAMES:
        raise Unsupported("the operator is newer than the harness's schema")
    rank = len(structs.ints(subgraph.tensor(inputs[0]).dims)) if inputs and inputs[0] != OMITTED else 0
    return Node(op, inputs, outputs, read_options(runtime, op, version, node.builtin_data, rank), version)


def _with_shapes(graph: Graph) -> Graph | None:
    """None if the harness has no rule for the shapes of some node."""
    try:
        return with_shapes(graph)
    except Unsupported:
        return None
