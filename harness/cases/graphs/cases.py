"""Each graph in its forms: as it is, with other uses of its intermediates, and through resizes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Run
from harness.cases.building import named_case
from harness.cases.graphs import folds, patterns, plumbing, rewrites
from harness.cases.graphs.net import Net
from harness.cases.graphs.patterns import Pattern
from harness.model import Graph, Shape, Tensor
from harness.reference.propagation import expect_graph

_PATTERNS = (*patterns.PATTERNS, *folds.PATTERNS, *rewrites.PATTERNS, *plumbing.PATTERNS)
# For each run, what is added to the first axes of every input. `turned` starts with 7x6, then 6x7.
_GROWTH: dict[str, list[Shape]] = {
    "resize": [(0,), (2,), (-1,), (0,)],
    "turned": [(0, 0, 0), (0, -1, 1), (0, 0, 0), (-1, 5, 2), (0, -3, -3)],
    "repeated": [()] * 10,
}


def graph_cases(op: str) -> Iterator[Case]:
    for pattern in (each for each in _PATTERNS if each.op == op):
        for type_name in pattern.types:
            for form in pattern.forms:
                topic = f"graph_{pattern.topic}" + f"-{form}" * bool(form)
                yield named_case(op, type_name, topic, partial(_build, pattern, type_name, form))


def _build(pattern: Pattern, type_name: str, form: str, rng: Rng, profile: Profile) -> BuiltCase:
    growth = _GROWTH.get(form, [(), ()])
    net = Net(type_name == "qint8", len(growth[0]), rng, profile)
    built = pattern.build(net, net.input(*pattern.shape))
    outputs = [built] if isinstance(built, Tensor) else list(built)
    inner = [each for each in net.activations if each not in outputs]
    if form == "tapped":
        outputs += inner
    elif form == "branched":
        outputs += [net.op("RESHAPE", each, net.integers(-1)) for each in inner]
    graph, runs = net.graph(*outputs), []
    if form == "renumbered":
        graph = _renumbered(graph)
    for more in growth:
        fed = (graph.tensors[index] for index in graph.inputs)
        feed = tuple(net.draw(each, _grown(each.shape, more)) for each in fed)
        runs.append(Run(feed, expect_graph(graph, feed, profile)))
    note = f"the graph: {', '.join(node.op for node in graph.nodes)}; any of them may be at fault"
    return BuiltCase(graph, tuple(runs), note, left_out=tuple(net.left_out))


def _grown(shape: Shape, more: Shape) -> Shape:
    return (*(n + added for n, added in zip(shape, more, strict=False)), *shape[len(more) :])


def _renumbered(graph: Graph) -> Graph:
    """Its tensors are listed backwards, and its constants have no names, as in a file that is stripped."""

    def backwards(indices: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(len(graph.tensors) - 1 - index for index in indices)

    return Graph(
        tuple(each if each.data is None else replace(each, name="") for each in graph.tensors[::-1]),
        tuple(replace(n, inputs=backwards(n.inputs), outputs=backwards(n.outputs)) for n in graph.nodes),
        backwards(graph.inputs),
        backwards(graph.outputs),
    )
