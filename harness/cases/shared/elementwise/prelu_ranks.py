"""Gives a PRELU the ranks that TFLite's converter writes: alpha has every axis of the input but the batch."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng, Run
from harness.model import Shape, Tensor

_USUAL_RANK = 4  # many delegates take no more


def with_prelu_ranks(build: Callable[[Rng, Profile], BuiltCase], rng: Rng, profile: Profile) -> BuiltCase:
    """Adds or removes leading axes of length 1, so no value changes. The other nodes must be elementwise.

    The converter's rule is for fixed shapes, so a model that is resized stays as it is.
    """
    built = build(rng, profile)
    graph = built.graph
    x_index, alpha_index = next(node.inputs for node in graph.nodes if node.op == "PRELU")
    x, alpha = graph.tensors[x_index], graph.tensors[alpha_index]
    if x.signature or x_index == alpha_index:
        return built
    padded = (1,) * (len(x.shape) - len(alpha.shape)) + alpha.shape
    if padded[:1] == (1,):
        return _reshaped(built, {alpha_index: padded[1:]})
    if len(x.shape) >= _USUAL_RANK:
        return built
    batched = {index: (1, *each.shape) for index, each in enumerate(graph.tensors)}
    return _reshaped(built, batched | {alpha_index: padded})


def _reshaped(built: BuiltCase, new: Mapping[int, Shape]) -> BuiltCase:
    graph = built.graph
    shapes = [new.get(index, each.shape) for index, each in enumerate(graph.tensors)]
    runs = (
        Run(
            tuple(x.reshape(shapes[i]) for i, x in zip(graph.inputs, run.inputs, strict=True)),
            tuple(_expected(y, shapes[i]) for i, y in zip(graph.outputs, run.expected, strict=True)),
            run.operands,
        )
        for run in built.runs
    )
    return replace(
        built, graph=replace(graph, tensors=tuple(map(_tensor, graph.tensors, shapes))), runs=tuple(runs)
    )


def _tensor(tensor: Tensor, shape: Shape) -> Tensor:
    return replace(tensor, shape=shape, data=None if tensor.data is None else tensor.data.reshape(shape))


def _expected(expected: Expected, shape: Shape) -> Expected:
    return expected.flattened().take(np.arange(expected.interval.value.size).reshape(shape))
