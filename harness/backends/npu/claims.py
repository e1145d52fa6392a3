"""Works out which nodes of a model the NPU runs, from the model that the plugin made of it."""

from collections import Counter

from harness.errors import Unsupported
from harness.model import Graph, Node
from harness.model.graph import OMITTED, subgraph_indices

DISPATCH_OP = "CUSTOM:DISPATCH_OP"


def delegated_nodes(original: Graph, compiled: Graph, unclaimed: int) -> tuple[int, ...]:
    """Returns the nodes of which nothing is left in `compiled` but calls of the dispatch library.

    The nodes that are left have a new order, and are known by their operator and their outputs' names. A
    composite may be replaced by its decomposition, so it counts only if none of those operators is left.
    `unclaimed` is the number that LiteRT logged. It also counts nodes that LiteRT then dropped as unused.
    """
    left = Counter(_identity(compiled, node) for node in compiled.nodes if node.op != DISPATCH_OP)
    left_ops = {op for op, _ in left}
    identities = [_identity(original, node) for node in original.nodes]
    inner = [_inner_ops(original, node) for node in original.nodes]
    inlined = set().union(*inner)
    strangers = [op for op, outputs in left if (op, outputs) not in identities and op not in inlined]
    if strangers or left.total() != unclaimed:
        raise Unsupported("fell back: the plugin took part of the model, and the rest was rewritten")
    return tuple(
        index
        for index, identity in enumerate(identities)
        if identity not in left and not inner[index] & left_ops
    )


def _identity(graph: Graph, node: Node) -> tuple[str, tuple[str, ...]]:
    return node.op, tuple(graph.tensors[index].name for index in node.outputs if index != OMITTED)


def _inner_ops(graph: Graph, node: Node) -> set[str]:
    called = [graph.called[index] for index in subgraph_indices(node.options) if index in graph.called]
    graphs = [each for inner in called for each in (inner, *inner.subgraphs().values())]
    return {inner.op for each in graphs for inner in each.nodes}
