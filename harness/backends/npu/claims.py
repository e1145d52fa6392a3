"""Says what a plugin made of a model: it declined, it claimed and then failed, or it runs certain nodes."""

from harness.backends.npu.compilers import Compilation
from harness.backends.npu.log import complaints, keeps_code_in_memory, partitioned
from harness.compilers.outline import Outline
from harness.errors import CompilerFailed, InvalidModel, Unsupported
from harness.model import Graph, Node
from harness.model.graph import subgraph_indices

_DISPATCH_OP = "CUSTOM:DISPATCH_OP"


def delegated_nodes(model: bytes, graph: Graph, compilation: Compilation) -> tuple[int, ...]:
    """Raises Unsupported if the plugin claimed nothing, and CompilerFailed if it claimed and then failed."""
    main, cause = partitioned(compilation.log).get(0), complaints(compilation.log) or compilation.error
    if not main:
        raise Unsupported(f"nothing was claimed: {cause}")
    if not main.claimed:
        raise not_claimed(graph, ())
    if compilation.is_whole and compilation.loaded:
        return tuple(range(len(graph.nodes)))
    if not compilation.is_whole and keeps_code_in_memory(compilation.log):
        raise Unsupported("fell back: the plugin took part of the model, and LiteRT does not show which")
    if not compilation.model or (compilation.is_whole and compilation.error):
        raise CompilerFailed(
            f"the plugin claimed {main.claimed} of {main.nodes} nodes, and then failed: {cause}"
        )
    try:
        compiled = Outline(compilation.model)
    except InvalidModel as error:
        raise CompilerFailed(f"the compiled file is no model: {error}") from None
    return replaced_nodes(graph, Outline(model), compiled, main.nodes - main.claimed)


def not_claimed(graph: Graph, delegated: tuple[int, ...]) -> Unsupported:
    labels = {node.label for index, node in enumerate(graph.nodes) if index not in delegated}
    return Unsupported(f"the plugin does not claim {', '.join(sorted(labels))}")


def replaced_nodes(graph: Graph, source: Outline, compiled: Outline, unclaimed: int) -> tuple[int, ...]:
    """Returns the nodes of which nothing is left in `compiled` but calls of the dispatch library.

    LiteRT may replace a composite by its decomposition, so that counts only if none of those operators is
    left. `unclaimed` is the count in LiteRT's log, which also has the nodes that it then dropped as unused.
    """
    left = [node for node in compiled.nodes if node.op != _DISPATCH_OP]
    inner = [_inner_ops(graph, node) for node in graph.nodes]
    inlined, named = set().union(*inner), set(source.nodes)
    if len(left) != unclaimed or any(node not in named and node.op not in inlined for node in left):
        raise Unsupported("fell back: the plugin took part of the model, and the rest was rewritten")
    left_nodes, left_ops = set(left), {node.op for node in left}
    return tuple(
        index
        for index, node in enumerate(source.nodes)
        if node not in left_nodes and not inner[index] & left_ops
    )


def _inner_ops(graph: Graph, node: Node) -> set[str]:
    called = [graph.called[index] for index in subgraph_indices(node.options) if index in graph.called]
    graphs = [each for inner in called for each in (inner, *inner.subgraphs().values())]
    return {inner.op for each in graphs for inner in each.nodes}
