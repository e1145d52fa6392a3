"""Each graph as it is, with every intermediate as an output too, and with a resize of its batch."""

from collections.abc import Iterator
from functools import partial

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Run, Trial
from harness.model import Tensor
from harness.ops.graphs.net import Net
from harness.ops.graphs.patterns import PATTERNS, Pattern
from harness.ops.propagation import expect_graph
from harness.ops.trials import named_case


def graph_cases(op: str) -> Iterator[Case]:
    for pattern in (each for each in PATTERNS if each.op == op):
        for type_name in pattern.types:
            for form in ("", "resize", *["tapped"] * pattern.has_intermediates):
                topic = f"graph_{pattern.topic}" + f"-{form}" * bool(form)
                yield named_case(op, type_name, topic, partial(_trial, pattern, type_name, form))


def _trial(pattern: Pattern, type_name: str, form: str, rng: Rng, profile: Profile) -> Trial:
    net = Net(type_name == "qint8", form == "resize", rng, profile)
    built = pattern.build(net, net.input(*pattern.shape))
    outputs = [built] if isinstance(built, Tensor) else list(built)
    if form == "tapped":
        outputs += (each for each in net.activations if each not in outputs)
    graph, runs = net.graph(*outputs), []
    for more in (0, 2, -1, 0) if form == "resize" else (0, 0):
        fed = (graph.tensors[index] for index in graph.inputs)
        feed = tuple(net.draw(each, (each.shape[0] + more, *each.shape[1:])) for each in fed)
        runs.append(Run(feed, expect_graph(graph, feed, profile)))
    note = f"the graph: {', '.join(node.op for node in graph.nodes)}; any of them may be at fault"
    return Trial(graph, tuple(runs), note, left_out=tuple(net.left_out))
