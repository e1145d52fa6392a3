"""Keeps a block's nodes, and changes their order, their neighbours, or their size between runs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from harness.cases import Sample, TensorSpec
from harness.cases.sample import NodeSpec
from harness.model import Shape

_RESULT = TensorSpec("float32")


def contexts(sample: Sample, shapes: Mapping[str, Shape]) -> Iterator[tuple[str, Sample]]:
    if (nodes := _reordered(sample)) != sample.nodes:
        yield "reordered", replace(sample, nodes=nodes)
    yield from after_a_sum(sample, shapes)
    yield "twins", _beside_a_twin(sample)


def tapped(sample: Sample) -> Sample:
    inner = (y for node in sample.nodes for y in node.outputs if y not in sample.outputs)
    return replace(sample, outputs=(*sample.outputs, *inner))


def _reordered(sample: Sample) -> tuple[NodeSpec, ...]:
    """Of the nodes whose operands are ready, the one that stood last goes first."""
    ready, waiting, nodes = {None, *sample.inputs}, list(sample.nodes[::-1]), []
    while waiting:
        waiting.remove(node := next(each for each in waiting if ready.issuperset(each.inputs)))
        ready.update(node.outputs)
        nodes.append(node)
    return tuple(nodes)


def after_a_sum(sample: Sample, shapes: Mapping[str, Shape]) -> Iterator[tuple[str, Sample]]:
    """The first input is a residual sum. It is added to the block's result, or else is an output too."""
    x, spec = next(
        each for each in sample.inputs.items() if each[1].type == "float32" and not each[1].constant
    )
    stream = replace(spec, fill=lambda draw: 0.75 * spec.fill(draw))
    # The update is a share of each value, so that zeros and faint values stay so.
    update = replace(
        spec, fill=lambda draw: draw.drawn["stream"][draw.run] * draw.rng.uniform(0.125, 0.5, draw.shape)
    )
    tensors = {"stream": stream, "update": update, **sample.tensors, x: _RESULT}
    nodes = (NodeSpec("ADD", ("stream", "update"), (x,)), *sample.nodes)
    y, *others = sample.outputs
    if shapes[y] == shapes[x]:
        nodes, tensors = (*nodes, NodeSpec("ADD", (x, y), ("sum",))), {**tensors, "sum": _RESULT}
        yield "between_sums", replace(sample, tensors=tensors, nodes=nodes, outputs=("sum", *others))
    else:
        yield "after_a_sum", replace(sample, tensors=tensors, nodes=nodes, outputs=(*sample.outputs, x))


def _beside_a_twin(sample: Sample) -> Sample:
    """A second block reads the same first input. It has other weights, and scalars a tenth larger."""
    x = next(name for name, spec in sample.inputs.items() if not spec.constant)
    own = {name: f"twin_{name}" for name in sample.tensors if name != x}
    exponents = {node.inputs[1] for node in sample.nodes if node.op == "POW"}
    tensors = dict(sample.tensors)
    for name, twin in own.items():
        tensors[twin] = spec = sample.tensors[name]
        if spec.type == "float32" and spec.values and name not in exponents:
            tensors[twin] = replace(spec, values=(np.multiply(spec.values[0], 1.1),))
    nodes = (
        replace(
            node,
            inputs=tuple(name and own.get(name, name) for name in node.inputs),
            outputs=tuple(map(own.__getitem__, node.outputs)),
        )
        for node in sample.nodes
    )
    outputs = (*sample.outputs, *map(own.__getitem__, sample.outputs))
    return replace(sample, tensors=tensors, nodes=(*sample.nodes, *nodes), outputs=outputs)


def resized(sample: Sample, other: Sample) -> Sample | None:
    """Runs at the other sample's size in between. Gives None if a constant depends on the size."""
    tensors = dict(sample.tensors)
    for name, spec in sample.inputs.items():
        theirs = other.tensors[name]
        if not spec.constant:
            tensors[name] = replace(spec, shapes=(spec.shape, theirs.shape, spec.shape))
        elif spec.shape != theirs.shape or not np.array_equal(spec.values, theirs.values):
            return None
    return replace(sample, tensors=tensors)
