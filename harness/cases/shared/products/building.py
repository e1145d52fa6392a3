"""From a layer, a scheme and a topic to a model with its runs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng
from harness.cases.block_boundaries import swallows_terms
from harness.cases.building import NamedFeed, build_node, successive
from harness.cases.shared.products.arithmetic_data import ARITHMETIC
from harness.cases.shared.products.float_data import FloatSampler, float_source, pruned, thinned
from harness.cases.shared.products.layer import Layer, Scheme
from harness.cases.shared.products.quantized_data import dynamic_source, quantized_source
from harness.model import Array
from harness.model.graph import dtype_of


def _source(layer: Layer, scheme: Scheme, topic: str, rng: Rng, profile: Profile) -> FloatSampler:
    if topic in ARITHMETIC:
        return ARITHMETIC[topic](layer, scheme, rng)
    if (dtype := dtype_of(scheme.type)).kind != "f":
        source = quantized_source(layer, scheme, topic, rng)
    elif scheme.weights:
        source = dynamic_source(layer, scheme, topic, rng, profile.precision(dtype))
    else:
        source = float_source(layer, scheme.type, topic, rng, profile.precision(dtype))
    if dtype.kind == "f" and swallows_terms(layer.terms, profile.precision(dtype)):
        source = thinned(source, layer, rng)
    return pruned(source, layer, rng) if topic.startswith("pruned") else source


def _in_blocks(weights: Array, layer: Layer, rng: Rng) -> Array:
    """With about half of its blocks at zero, and all of one row."""
    width = layer.sparsity.block_shape[-1] if layer.sparsity and layer.sparsity.block_shape else 1
    kept = np.repeat(rng.rand(len(weights), weights.shape[1] // width) < 0.5, width, 1)
    kept[1] = False
    return np.where(kept, weights, 0).astype(weights.dtype)


def build_layer(layer: Layer, scheme: Scheme, topic: str, rng: Rng, profile: Profile) -> BuiltCase:
    source, count = _source(layer, scheme, topic, rng, profile), len(layer.inputs)

    def runs(name: str, draw: Callable[[], Array]) -> list[Array]:
        return successive(draw, count) if name in layer.fed else [draw()] * count

    resized = len(set(layer.inputs)) > 1
    inputs = list(map(source.x, layer.inputs)) if resized else runs("x", partial(source.x, layer.inputs[0]))
    weights = runs("weights", source.weights)
    if layer.sparsity:
        weights = [_in_blocks(weights[0], layer, rng)] * count
    feeds: list[NamedFeed] = [{"x": x, "weights": w} for x, w in zip(inputs, weights, strict=True)]
    if layer.outputs:
        feeds = [
            {"output_shape": np.array(shape, np.int32), "weights": feed["weights"], "x": feed["x"]}
            for shape, feed in zip(layer.outputs, feeds, strict=True)
        ]
    if layer.bias != "absent":
        for feed, bias in zip(feeds, runs("bias", source.bias), strict=True):
            feed["bias"] = bias if layer.bias == "given" else None
    made = build_node(
        layer.op,
        feeds,
        profile,
        {**layer.options, **scheme.options},
        constant={"x", "weights", "bias"}.difference(layer.fed),
        quantization=source.quantization,
        output_dtype=dtype_of(scheme.output or scheme.type),
        fed={"output_shape"}.intersection(layer.fed),
        int4=["weights"] * (scheme.weights == "qint4"),
    )
    if layer.sparsity is None:
        return made
    tensors = (
        replace(each, sparsity=layer.sparsity) if each.name == "weights" else each
        for each in made.graph.tensors
    )
    return replace(made, graph=replace(made.graph, tensors=tuple(tensors)))
