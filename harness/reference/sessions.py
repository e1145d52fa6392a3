"""Says what all the runs of one session must give, where nodes may keep a state."""

from collections.abc import Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.errors import Unsupported
from harness.model import Array, Graph, Operation, Tensor
from harness.ops.record import operator_of
from harness.ops.variables import has_resource_variables
from harness.reference.propagation import expect_graph
from harness.reference.registry import REFERENCES


@dataclass
class SessionState:
    """Holds what all subgraphs of a model share from run to run."""

    handles: dict[tuple[str, str], int] = field(default_factory=dict)
    variables: dict[int, Interval] = field(default_factory=dict)  # by handle
    initializers: set[int] = field(default_factory=set)  # the subgraphs that CALL_ONCE has run


_STATE: ContextVar[SessionState] = ContextVar("state")


def session_state() -> SessionState:
    """Returns the state of the session that `expect_runs` is working out. Outside it, nothing is kept."""
    return _STATE.get(None) or SessionState()


def expect_history(
    node: Operation, feeds: dict[Tensor, list[Array]], profile: Profile
) -> list[tuple[Expected, ...]]:
    """TFLite's interpreter clears the state at a resize, and a session may keep it. Either is right."""
    advance = REFERENCES[node.op].advance
    assert advance

    def value(tensor: Tensor, run: int) -> Array:
        if tensor in feeds:
            return feeds[tensor][run]
        return np.full(tensor.shape, tensor.zero_point, tensor.dtype) if tensor.data is None else tensor.data

    def history(clears: bool) -> list[tuple[Expected, ...]]:
        state: list[Any] = []
        results = []
        for run, x in enumerate(xs):
            if clears and x.shape != xs[run - 1].shape:
                state = []
            outputs, state = advance(node, [value(tensor, run) for tensor in node.inputs], state, profile)
            results.append(outputs)
        return results

    xs = feeds[node.inputs[0]]
    kept = history(clears=False)
    if profile.strict or not node.inputs[0].signature:
        return kept
    return [
        tuple(replace(a, others=b.intervals) for a, b in zip(*pair, strict=True))
        for pair in zip(kept, history(clears=True), strict=True)
    ]


def expect_runs(
    graph: Graph, feeds: Sequence[Sequence[Array]], profile: Profile
) -> list[tuple[Expected, ...]]:
    """Raises Unsupported where the harness cannot say what is right."""
    if any(tensor.variable for called in graph.subgraphs().values() for tensor in called.tensors):
        raise Unsupported("there is no expectation for a state inside a subgraph")
    if any(tensor.variable for tensor in graph.tensors):
        return _with_state(graph, feeds, profile)
    if has_resource_variables(graph):
        session = copy_context()
        session.run(_STATE.set, SessionState())
        return [session.run(expect_graph, graph, feed, profile) for feed in feeds]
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
        if not operator or not REFERENCES[operator.name].advance:
            raise Unsupported(f"there is no expectation for {node.op} beside a variable tensor")
        operation = operator.read(graph, node)
        if operation.inputs[0] not in fed or any(
            each not in fed and each.data is None and not each.variable for each in operation.inputs
        ):
            raise Unsupported(f"there is no expectation for {node.op} behind another node")
        results.update(
            zip(node.outputs, zip(*expect_history(operation, fed, profile), strict=True), strict=True)
        )
    if not results.keys() >= set(graph.outputs):
        raise Unsupported("there is no expectation for a variable tensor as an output")
    return [tuple(results[index][run] for index in graph.outputs) for run in range(len(feeds))]
