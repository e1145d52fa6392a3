"""Finds the part of each input that one element of an output is computed from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from harness.errors import InvalidModel, Unsupported
from harness.model import Graph, Node, Operation, Shape
from harness.model.graph import OMITTED
from harness.ops import operator_of
from harness.ops.shared.windows import Slide, slide

Box: TypeAlias = tuple[range, ...]  # the indices along each axis

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")


def whole(shape: Shape) -> Box:
    return tuple(map(range, shape))


def needed_inputs(
    graph: Graph, shapes: Mapping[int, Shape], output: int, index: Sequence[int]
) -> dict[int, Box]:
    """Gives a box for each tensor that the element depends on. It may hold more than the element needs.

    `output` is a tensor's index, and `shapes` has those of the graph's inputs and outputs in this run.
    The answer is empty if there is a state, or if a resize leaves the shapes inside the graph unknown.
    """
    resized = any(graph.tensors[at].shape != shape for at, shape in shapes.items())
    if any(each.variable or each.resource for each in graph.tensors) or (resized and len(graph.nodes) > 1):
        return {}
    tensors = (replace(t, shape=shapes[at]) if at in shapes else t for at, t in enumerate(graph.tensors))
    graph = replace(graph, tensors=tuple(tensors))
    # The index of a complex number has one more place, for its part.
    boxes = {output: tuple(range(at, at + 1) for at in index[: len(shapes[output])])}
    for node in reversed(graph.nodes):
        if any(at in boxes for at in node.outputs):
            for at, box in _read_by(graph, node, boxes.get(node.outputs[0])):
                boxes[at] = _around(boxes.get(at, box), box)
    return boxes


def _read_by(graph: Graph, node: Node, wanted: Box | None) -> Iterator[tuple[int, Box]]:
    inputs = [at for at in node.inputs if at != OMITTED]
    boxes = [list(whole(graph.tensors[at].shape)) for at in inputs]
    if wanted and len(node.outputs) == 1 and (operator := operator_of(node)):
        with suppress(InvalidModel, Unsupported):
            operation = operator.read(graph, node)
            for axis, places in operator.parallel_axes(operation).items():
                for place, own in places.items():
                    boxes[place][own] = wanted[axis]
            for axis, window in _windows(operation):
                boxes[0][axis] = _covered(window, wanted[axis])
    return zip(inputs, map(tuple, boxes), strict=True)


def _windows(node: Operation) -> Iterator[tuple[int, Slide]]:
    """A hybrid convolution has none, since it quantizes each image by the range of all its values."""
    if node.op in _POOLS or (node.op in _CONVOLUTIONS and not _is_hybrid(node)):
        options, sizes = node.options, node.inputs[0].shape
        for axis, side in ((1, "height"), (2, "width")):
            taps = options[f"filter_{side}"] if node.op in _POOLS else node.inputs[1].shape[axis]
            stride, dilation = options[f"stride_{side[0]}"], options.get(f"dilation_{side[0]}_factor", 1)
            yield axis, slide(options["padding"], sizes[axis], taps, stride, dilation)


def _is_hybrid(node: Operation) -> bool:
    return node.inputs[0].dtype.kind == "f" and node.inputs[1].dtype.kind != "f"


def _covered(window: Slide, outputs: range) -> range:
    first = outputs.start * window.stride - window.before
    last = (outputs.stop - 1) * window.stride - window.before + (window.taps - 1) * window.dilation
    return range(max(first, 0), min(last + 1, window.size))


def _around(one: Box, other: Box) -> Box:
    return tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(one, other, strict=True))
