"""Finds the activations that can be folded into the node before them."""

from collections import Counter
from collections.abc import Mapping

from harness.delegate.kernels import Choice
from harness.model import Graph


def foldable(graph: Graph, choices: Mapping[int, Choice]) -> dict[int, int]:
    """For a producer's position, that of its activation. `choices` has the nodes that have a kernel."""
    if len(choices) < 2:
        return {}
    uses = Counter([*graph.outputs, *(index for node in graph.nodes for index in node.inputs)])
    producers = {index: position for position in choices for index in graph.nodes[position].outputs[:1]}
    pairs: dict[int, int] = {}
    for position, activation in choices.items():
        between = next(iter(graph.nodes[position].inputs), None)
        if between is None or between not in producers or uses[between] > 1:
            continue
        producer = choices[producers[between]]
        if (
            activation.operation.op in producer.entry.fuses
            and producer.operation.options.get("fused_activation_function", "NONE") == "NONE"
            # An inherited kernel must not stand in for the activation that a subclass wrote itself.
            and issubclass(producer.entry.owner, activation.entry.owner)
        ):
            pairs[producers[between]] = position
            del producers[graph.nodes[position].outputs[0]]  # once folded, it has no kernel to fold into
    return pairs
