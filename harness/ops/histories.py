"""The expectation for all the runs of one session, whose nodes may keep a state."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.errors import Unsupported
from harness.model import Array, Graph
from harness.ops.propagation import expect_graph
from harness.ops.record import operator_of
from harness.ops.recurrent import lstm_expectation, svdf_expectation
from harness.ops.recurrent.layers import expect_history


def expect_runs(
    graph: Graph, feeds: Sequence[Sequence[Array]], profile: Profile
) -> list[tuple[Expected, ...]]:
    """Raises Unsupported where the harness cannot say what is right."""
    if any(tensor.variable for called in graph.subgraphs().values() for tensor in called.tensors):
        raise Unsupported("there is no expectation for a state inside a subgraph")
    if any(tensor.variable for tensor in graph.tensors):
        return _with_state(graph, feeds, profile)
    runs: list[tuple[Expected, ...]] = []
    for run, feed in enumerate(feeds):
        again = run and all(
            np.array_equal(x, y) and x.tobytes() == y.tobytes()
            for x, y in zip(feed, feeds[run - 1], strict=True)
        )
        runs.append(runs[-1] if again else expect_graph(graph, feed, profile))
    return runs


def _with_state(
    graph: Graph, feeds: Sequence[Sequence[Array]], profile: Profile
) -> list[tuple[Expected, ...]]:
    """For recurrent nodes side by side."""
    fed = {graph.tensors[index]: [feed[place] for feed in feeds] for place, index in enumerate(graph.inputs)}
    results: dict[int, Sequence[Expected]] = {}
    for node in graph.nodes:
        operator = operator_of(node)
        if not operator or not operator.state_inputs:
            raise Unsupported(f"there is no expectation for {node.op} beside a variable tensor")
        operation = operator.read(graph, node)
        if operation.inputs[0] not in fed or any(
            each not in fed and each.data is None and not each.variable for each in operation.inputs
        ):
            raise Unsupported(f"there is no expectation for {node.op} behind another node")
        advance = svdf_expectation.advance if node.op == "SVDF" else lstm_expectation.advance
        results.update(
            zip(
                node.outputs, zip(*expect_history(operation, fed, advance, profile), strict=True), strict=True
            )
        )
    if not results.keys() >= set(graph.outputs):
        raise Unsupported("there is no expectation for a variable tensor as an output")
    return [tuple(results[index][run] for index in graph.outputs) for run in range(len(feeds))]
