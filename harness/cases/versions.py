"""Sets the operator versions of a case's finished model, whatever was done to its nodes and shapes."""

from dataclasses import replace

from harness.cases import BuiltCase
from harness.model import Graph, Node
from harness.ops.record import operator_of


def with_versions(built: BuiltCase) -> BuiltCase:
    return replace(built, graph=_graph(built.graph))


def _graph(graph: Graph) -> Graph:
    nodes = tuple(_node(graph, node) for node in graph.nodes)
    return replace(graph, nodes=nodes, called={index: _graph(each) for index, each in graph.called.items()})


def _node(graph: Graph, node: Node) -> Node:
    operator = operator_of(node)
    if operator is None or operator.attributes is not None:
        return node
    return replace(node, version=operator.version(operator.read(graph, node)))
