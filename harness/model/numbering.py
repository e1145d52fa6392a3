"""Closes the gaps among the indices of a graph's subgraphs, which cutting nodes out of a model leaves."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from harness.model.graph import Graph, Node, subgraph_indices


def without_gaps(main: Graph) -> Graph:
    """A file has to fill a gap with an empty subgraph, which no converter writes and some runtimes crash on.

    The gaps stay if a node calls a missing subgraph, or has options that are written as they were read.
    """
    called = main.subgraphs()
    new = {old: index for index, old in enumerate(sorted({0, *called}))}
    if all(old == index for old, index in new.items()):
        return main
    callers = [
        node for graph in (main, *called.values()) for node in graph.nodes if subgraph_indices(node.options)
    ]
    if any(node.foreign_options or not new.keys() >= {*subgraph_indices(node.options)} for node in callers):
        return main

    def renumbered(graph: Graph) -> Graph:
        nodes = tuple(_calling(node, new) for node in graph.nodes)
        return replace(graph, nodes=nodes, called={new[old]: subgraph(old) for old in graph.called})

    @cache
    def subgraph(old: int) -> Graph:
        return renumbered(called[old])

    return renumbered(main)


def _calling(node: Node, new: Mapping[int, int]) -> Node:
    options = {name: new[old] for name, old in node.options.items() if name.endswith("subgraph_index")}
    if branches := node.options.get("branch_subgraph_indices"):
        return replace(
            node, options={**node.options, "branch_subgraph_indices": tuple(map(new.get, branches))}
        )
    return replace(node, options={**node.options, **options}) if options else node
