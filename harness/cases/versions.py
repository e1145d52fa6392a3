"""Sets the operator versions of a case's finished model, whatever its recipe did to the nodes and shapes."""

from dataclasses import replace
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.model import Graph, Node
from harness.ops.record import operator_of


def with_versions(case: Case) -> Case:
    return Case(case.name, case.op, case.dtype, partial(_trial, case), case.sibling)


def _trial(case: Case, rng: Rng, profile: Profile) -> Trial:
    trial = case.recipe(rng, profile)
    return trial if trial.model else replace(trial, graph=_graph(trial.graph))


def _graph(graph: Graph) -> Graph:
    nodes = tuple(_node(graph, node) for node in graph.nodes)
    return replace(graph, nodes=nodes, called={index: _graph(each) for index, each in graph.called.items()})


def _node(graph: Graph, node: Node) -> Node:
    operator = operator_of(node)
    if operator is None or operator.attributes is not None:
        return node
    return replace(node, version=operator.version(operator.read(graph, node)))
