"""Variations that apply to a sample of any operator: special values, constants, resizes and neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases.fills import Fill, Places, planted, scattered
from harness.cases.sample import NodeSpec, Sample, TensorSpec
from harness.cases.tags import Tag
from harness.model import Graph, Options, Shape, schema

FOLDED_ACTIVATIONS = ("LOGISTIC", "TANH", "RELU", "RELU6", "HARD_SWISH")  # those that delegates fuse


class Special(NamedTuple):
    """A kind of special float values."""

    tag: Tag
    values: Callable[[FloatFormat], Sequence[float]]


NAN = Special(Tag.NAN, lambda _: (np.nan,))
INF = Special(Tag.INF, lambda _: (np.inf, -np.inf))
HUGE = Special(Tag.HUGE, lambda fmt: (fmt.max, -fmt.max, fmt.max / 4))
TINY = Special(Tag.TINY, lambda fmt: (fmt.tiny, -fmt.tiny, 1.5 * fmt.tiny))
_A_THIRD = scattered(1 / 3)


def with_special(sample: Sample, special: Special, *names: str, places: Places = _A_THIRD) -> Sample:
    """Plants the special values in the named tensors, and tags the sample."""
    for name in names:
        sample = sample.change(name, fill=planted(sample.tensors[name].fill, special.values, places))
    return sample.tagged(special.tag)


def not_finite(sample: Sample, *names: str, places: Places = _A_THIRD) -> dict[str, Sample]:
    """Gives the samples `nan` and `inf`, which have those values in the named tensors."""
    return {each.tag: with_special(sample, each, *names, places=places) for each in (NAN, INF)}


def constant(sample: Sample, *names: str) -> Sample:
    """Makes the named inputs constants, or all of them."""
    return sample.change(*names or sample.inputs, constant=True)


def resized(sample: Sample, **shapes: Sequence[Shape]) -> Sample:
    """Gives each named input a shape for each run."""
    for name, each in shapes.items():
        sample = sample.change(name, shapes=tuple(each))
    return sample


def read_twice(sample: Sample, kept: str, dropped: str) -> Sample:
    """Has the node read the tensor `kept` in place of `dropped` too."""
    sample = sample.change_node(
        inputs=tuple(kept if name == dropped else name for name in sample.node.inputs)
    )
    return replace(sample, tensors={name: spec for name, spec in sample.tensors.items() if name != dropped})


def with_node(sample: Sample, node: NodeSpec, **tensors: TensorSpec) -> Sample:
    """Appends a node, with its new tensors. Its results become further outputs of the model."""
    tensors = {**sample.tensors, **dict.fromkeys(node.outputs, TensorSpec()), **tensors}
    return replace(
        sample, tensors=tensors, nodes=(*sample.nodes, node), outputs=sample.outputs + node.outputs
    )


def followed_by(sample: Sample, consumer: str, tapped: bool = False, **fields: Any) -> Sample:
    """Puts a unary node behind the first output, whose place its result `z` takes.

    If `tapped`, the old output stays one too, behind the others. `fields` are those of the new NodeSpec.
    """
    y, *rest = sample.outputs
    longer = with_node(sample, NodeSpec(consumer, (y,), ("z",), **fields))
    return replace(longer, outputs=("z", *rest, y) if tapped else ("z", *rest))


def preceded_by(sample: Sample, name: str, producer: str, **fields: Any) -> Sample:
    """Makes the named input the result of a unary node. The new input `source` takes over its description."""
    node = NodeSpec(producer, ("source",), (name,), **fields)
    tensors = {"source": sample.tensors[name], **sample.tensors, name: TensorSpec()}
    return replace(sample, tensors=tensors, nodes=(node, *sample.nodes))


def beside_a_twin(sample: Sample, name: str, fill: Fill) -> Sample:
    """Adds a second node like the first, in which only the values of the named input differ."""
    node, other, spec = sample.node, f"other_{name}", sample.tensors[name]
    twin = replace(
        node, inputs=tuple(other if each == name else each for each in node.inputs), outputs=("z",)
    )
    parameters = (lambda draw: draw.scales[name]) if callable(spec.quantization) else spec.quantization
    tensors = {other: replace(spec, fill=fill, quantization=parameters), "z": sample.tensors[node.outputs[0]]}
    return with_node(sample, twin, **tensors)


def with_options_table(sample: Sample, options: Options) -> Sample:
    """Gives the only node a table with these options, even where the converter would leave it out."""
    return replace(sample, encode=partial(_with_table, options))


def _with_table(options: Options, graph: Graph) -> Graph:
    (node,) = graph.nodes
    tag, table = schema.pack_options(node.op, options)
    stored = {"builtinOptionsType": tag, "builtinOptions": table}
    return replace(graph, nodes=(replace(node, options=options, foreign_options=stored),))
