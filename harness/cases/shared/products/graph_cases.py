"""Cases in which the node has neighbours, or shares a tensor."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import FOLDED_ACTIVATIONS, build_graph, followed_by, named_case
from harness.cases.shared.products.building import build_layer
from harness.cases.shared.products.layer import FLOAT32, Layer, Scheme
from harness.model import Graph


def _followed(
    consumer: str, tapped: bool, layer: Layer, scheme: Scheme, rng: Rng, profile: Profile
) -> BuiltCase:
    return followed_by(build_layer(layer, scheme, "", rng, profile), consumer, tapped, profile)


def _shared_weights(layer: Layer, scheme: Scheme, rng: Rng, profile: Profile) -> BuiltCase:
    """Two nodes with one set of weights and a bias each. Delegates pack the two together, and cache that."""
    first = build_layer(layer, scheme, "", rng, profile)
    graph, (node,), count = first.graph, first.graph.nodes, len(first.graph.tensors)
    bias, y = graph.tensors[node.inputs[-1]], graph.tensors[node.outputs[0]]
    graph = Graph(
        (*graph.tensors, replace(bias, name="other_bias", data=-np.asarray(bias.data)), replace(y, name="z")),
        (node, replace(node, inputs=(*node.inputs[:-1], count), outputs=(count + 1,))),
        graph.inputs,
        (*graph.outputs, count + 1),
    )
    return build_graph(graph, [run.inputs for run in first.runs], profile)


def _two_layers(layer: Layer, scheme: Scheme, rng: Rng, profile: Profile) -> BuiltCase:
    """Two nodes on one input that differ only in their weights, which a cache by shape mixes up."""
    first = build_layer(layer, scheme, "", rng, profile)
    graph, (node,), count = first.graph, first.graph.nodes, len(first.graph.tensors)
    weights, y = graph.tensors[node.inputs[1]], graph.tensors[node.outputs[0]]
    other = replace(weights, name="other_weights", data=np.flip(np.asarray(weights.data)).copy())
    second = replace(node, inputs=(node.inputs[0], count, *node.inputs[2:]), outputs=(count + 1,))
    tensors = (*graph.tensors, other, replace(y, name="z"))
    graph = Graph(tensors, (node, second), graph.inputs, (*graph.outputs, count + 1))
    return build_graph(graph, [run.inputs for run in first.runs], profile)


def _same_tensor_twice(
    transposed: bool, layer: Layer, scheme: Scheme, rng: Rng, profile: Profile
) -> BuiltCase:
    """A matrix times its own transpose, or times itself."""
    shape = layer.inputs[0] if transposed else (2, 9, 9)
    square = replace(layer, inputs=(shape, shape), weights=shape).with_options(adj_y=transposed)
    first = build_layer(square, scheme, "coarse_output", rng, profile)
    (node,), (x, _, y) = first.graph.nodes, first.graph.tensors
    graph = Graph((x, y), (replace(node, inputs=(0, 0), outputs=(1,)),), (0,), (1,))
    return build_graph(graph, [run.inputs for run in first.runs], profile)


def _growing(layer: Layer, scheme: Scheme, rng: Rng, profile: Profile) -> BuiltCase:
    """Both operands are resized, as with the cache of an attention layer."""
    whole = _same_tensor_twice(True, layer, scheme, rng, profile)
    (x, y), (first, second) = whole.graph.tensors, (run.inputs[0] for run in whole.runs)
    x, y = (replace(t, shape=s, signature=(-1,) * 3) for t, s in ((x, (2, 4, 9)), (y, (2, 4, 4))))
    return build_graph(
        replace(whole.graph, tensors=(x, y)), [(first[:2, :4, :9].copy(),), (second,)], profile
    )


def graph_cases(layer: Layer, scheme: Scheme) -> Iterator[Case]:
    # A quantized curve would need an output range of its own.
    consumers = FOLDED_ACTIVATIONS if scheme == FLOAT32 else ("RELU", "RELU6")
    builds: dict[str, Callable[[Layer, Scheme, Rng, Profile], BuiltCase]] = {
        **{f"then_{each}": partial(_followed, each, False) for each in consumers},
        "output_and_then_RELU6": partial(_followed, "RELU6", True),
        **(
            {"shared_weights": _shared_weights}
            if layer.bias == "given"
            else {
                "same_tensor_twice": partial(_same_tensor_twice, True),
                "squared": partial(_same_tensor_twice, False),
                "both_resized": _growing,
            }
        ),
        "two_layers": _two_layers,
    }
    for words, build in builds.items():
        yield named_case(layer.op, scheme.type, scheme.label(f"graph_{words}"), partial(build, layer, scheme))
