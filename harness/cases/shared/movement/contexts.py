"""Cases about context. A delegate may make these operators views, or fold them into a change of layout."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import build_graph, named_case
from harness.model import Graph, Node
from harness.ops.shared.movement import DataMovement

Build = Callable[[Rng, Profile], BuiltCase]


def cases(op: DataMovement, alone: Build) -> Iterator[Case]:
    """`alone` builds the float32 case of one node, whose graph is then rewired."""
    rewirings = {"between_NEG_and_ABS": _between}
    if op.variadic:
        rewirings["first_input_again"] = _same_tensor
    if op.outputs_option:
        rewirings["last_output_only"] = lambda graph: replace(graph, outputs=graph.outputs[-1:])
    for topic, rewire in rewirings.items():
        yield named_case(op.name, "float32", f"graph_{topic}", partial(_rewired, alone, rewire))


def _rewired(alone: Build, rewire: Callable[[Graph], Graph], rng: Rng, profile: Profile) -> BuiltCase:
    built = alone(rng, profile)
    graph = rewire(built.graph)
    feeds = (run.inputs[: len(graph.inputs)] for run in built.runs)
    return build_graph(graph, feeds, profile)


def _between(graph: Graph) -> Graph:
    """x is read again after y's consumer has run, which shows if that worked in place on a view of x."""
    x, y, count = graph.inputs[0], graph.outputs[0], len(graph.tensors)
    source, z, again = range(count, count + 3)
    added = (
        replace(graph.tensors[like], name=name) for name, like in (("source", x), ("z", y), ("again", x))
    )
    return Graph(
        (*graph.tensors, *added),
        (Node("NEG", (source,), (x,)), *graph.nodes, Node("ABS", (y,), (z,)), Node("NEG", (x,), (again,))),
        (source, *graph.inputs[1:]),
        (z, *graph.outputs[1:], again),
    )


def _same_tensor(graph: Graph) -> Graph:
    """The first input takes the place of the last, which must have its shape."""
    (node,) = graph.nodes
    *kept, _ = node.inputs
    y = len(kept)
    tensors = (*graph.tensors[:y], graph.tensors[-1])
    return Graph(tensors, (replace(node, inputs=(*kept, kept[0]), outputs=(y,)),), tuple(kept), (y,))
