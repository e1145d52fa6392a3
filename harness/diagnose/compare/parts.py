"""Cuts a large node into small ones that each give a region of its output.

A bound takes about a hundred bytes for each element, so only that of one region is held at a time. The
backend still runs the node whole.

For a large model this means:

- A node with a tensor of more than 2^19 elements is cut into parts along batches, rows or channels, and the
  bound of one part is worked out at a time, on up to four threads. A failure counts the elements of the
  first wrong part, and `error` is measured from CpuRef's values. Elementwise operators, products, SOFTMAX,
  reductions, pools, reshapes and some other data movement are cut; a composite and most convolutions are
  not, and need about 100 bytes for each element of their output.
- Intermediate tensors are exposed in several runs, about 48 MiB at a time. The spread of the whole is tried
  only if the trace is not complete, and intervals only on runs of nodes without a tensor above 2^20
  elements.

The backend's process holds the model, its own copy of the weights, and a few copies of the inputs and
outputs of what it runs: the largest node's, or the whole model's, which for a language model are its
caches.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from harness.diagnose import oracle
from harness.diagnose.model_with_inputs import ModelWithInputs, shaped
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Graph, Node, Shape, Tensor
from harness.model.blocks import take_along
from harness.model.graph import OMITTED
from harness.ops import operator_of
from harness.ops.record import ParallelAxes
from harness.process.spill import release

LARGE = 1 << 19  # elements. A node without a larger tensor is not cut
PART = 1 << 17  # elements that the tensors of a part should have at most
_LEAST_GAIN = 0.8  # halving an axis must shrink a part's tensors to this share, or it only repeats work
_THREADS = min(os.cpu_count() or 1, 4)  # each holds a part in memory
_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Part:
    """A region of one output, seen in `shape`, which may be flat."""

    output: int
    shape: Shape
    region: tuple[slice, ...]

    def of(self, y: Array) -> Array:
        return y.reshape(self.shape)[self.region]

    def among(self, outputs: Sequence[Array]) -> list[Array]:
        """Returns the region of its output, and no element of the others."""
        return [self.of(y) if at == self.output else np.empty(0, y.dtype) for at, y in enumerate(outputs)]

    def index_in(self, whole: Shape, index: Sequence[int]) -> list[int]:
        """Returns where an element of the region is in the output, which has the shape `whole`.

        The index of a complex number's part has one more entry, which stays.
        """
        place = [each.start + i for each, i in zip(self.region, index, strict=False)]
        found = np.unravel_index(np.ravel_multi_index(place, self.shape), whole)
        return [*map(int, found), *index[len(place) :]]


def for_each(parts: Sequence[Part], work: Callable[[Part], _Answer]) -> Iterator[_Answer]:
    """Yields the answers in order. It works on a few parts side by side, and never far ahead."""
    with ThreadPoolExecutor(_THREADS) as pool:
        running = deque(pool.submit(work, part) for part in parts[:_THREADS])
        for at in range(len(parts)):
            answer = running.popleft().result()
            running += (pool.submit(work, part) for part in parts[at + _THREADS : at + _THREADS + 1])
            release()
            yield answer


def grid(output: int, shape: Shape, lengths: Shape) -> list[Part]:
    """Covers an output with regions of these lengths."""
    sides = (
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, lengths, strict=True)
    )
    return [Part(output, shape, region) for region in product(*sides)]


@dataclass(frozen=True)
class Split:
    """A node with the parts that it is cut into."""

    node: ModelWithInputs
    axes: ParallelAxes
    shape: Shape  # of the output of the node as it was given
    parts: Sequence[Part]

    @property
    def like(self) -> Array:
        """Returns an array of the output's shape and type, which takes no memory."""
        graph = self.node.graph
        return np.broadcast_to(np.zeros((), graph.tensors[graph.outputs[0]].dtype), self.shape)

    def model(self, part: Part) -> ModelWithInputs:
        """Returns the node that gives this part."""
        graph, fed = self.node.graph, self.node.fed()
        (node,), tensors, feeds = graph.nodes, list[Tensor](), dict[int, list[Array]]()
        for place, index in enumerate(i for i in node.inputs if i != OMITTED):
            tensor, runs = graph.tensors[index], fed.get(index, [])
            for axis, theirs in self.axes.items():
                if place in theirs:
                    tensor = take_along(tensor, theirs[place], part.region[axis])
                    runs = [x[(slice(None),) * theirs[place] + (part.region[axis],)] for x in runs]
            tensors.append(replace(tensor, signature=None, sparsity=None))
            feeds |= {place: list(map(np.ascontiguousarray, runs)) if tensor.shape else runs} if runs else {}
        output = replace(graph.tensors[node.outputs[0]], shape=part.shape, signature=None)
        for axis, taken in enumerate(part.region):
            output = take_along(output, axis, taken)
        places, last = iter(range(len(tensors))), len(tensors)
        node = replace(node, inputs=tuple(i if i == OMITTED else next(places) for i in node.inputs))
        cut = Graph((*tensors, output), (replace(node, outputs=(last,)),), tuple(feeds), (last,))
        return ModelWithInputs(cut, tuple(tuple(x[run] for x in feeds.values()) for run in self._runs()))

    def computed(
        self, compute: Callable[[ModelWithInputs], Mapping[int, list[Array]]] = oracle.computed
    ) -> list[Array]:
        """Returns CpuRef's output in each run."""
        runs = [np.empty(self.shape, self.like.dtype) for _ in self._runs()]
        found = for_each(self.parts, lambda part: compute(self.model(part)).values())
        for part, (results,) in zip(self.parts, found, strict=True):
            for y, result in zip(runs, results, strict=True):
                part.of(y)[...] = result
        return runs

    def _runs(self) -> range:
        return range(len(self.node.feeds))


def split_of(alone: ModelWithInputs) -> Split | None:
    """Returns None for a model of one node that is small, or that cannot be cut."""
    graph, fed = alone.graph, alone.fed()
    (node,), operator = graph.nodes, operator_of(graph.nodes[0])
    if not operator or operator.calls_subgraphs or graph.outputs != node.outputs or len(node.outputs) != 1:
        return None
    if any(x.shape != graph.tensors[index].shape for index, runs in fed.items() for x in runs):
        return None
    try:
        operation = operator.read(graph, node)
        operator.validate(operation)
        if operator.awaited(operation):
            return None
        shapes = [tensor.shape for tensor in operation.inputs]
        (shape,) = operator.output_shapes(operation, shapes)
    except (InvalidModel, Unsupported):
        return None
    if max(map(math.prod, [*shapes, shape])) <= LARGE or 0 in shape:
        return None
    if operator.is_view:
        return _flat(alone, shape)
    axes = operator.parallel_axes(replace(operation, outputs=(replace(operation.output, shape=shape),)))
    parts = grid(0, shape, _lengths(shapes, shape, axes))
    return Split(alone, axes, shape, parts) if len(parts) > 1 else None


def _flat(alone: ModelWithInputs, shape: Shape) -> Split | None:
    """Takes a node that keeps the order of its elements as a RESHAPE from one axis to one."""
    graph, size = alone.graph, math.prod(shape)
    x, y = (graph.tensors[side[0]] for side in (graph.nodes[0].inputs, graph.outputs))
    if x.data is not None or any(each.quantization and len(each.quantization.scales) > 1 for each in (x, y)):
        return None
    feeds = tuple((run.reshape(-1),) for run in alone.fed()[graph.nodes[0].inputs[0]])
    node = Node("RESHAPE", (0,), (1,), {"new_shape": (-1,)})
    flat = ModelWithInputs(Graph((shaped(x, feeds[0][0]), y), (node,), (0,), (1,)), feeds)
    return Split(flat, {0: {0: 0}}, shape, grid(0, (size,), (PART,)))


def _lengths(inputs: Sequence[Shape], output: Shape, axes: ParallelAxes) -> Shape:
    """Halves the axis that saves most, again and again, until no tensor of a part is large."""

    def sizes(lengths: Shape) -> Iterator[int]:
        yield math.prod(lengths)
        for place, shape in enumerate(inputs):
            cut = {theirs[place]: lengths[axis] for axis, theirs in axes.items() if place in theirs}
            yield math.prod(cut.get(axis, length) for axis, length in enumerate(shape))

    lengths = output
    while max(sizes(lengths)) > PART:
        halved = ((*lengths[:axis], (lengths[axis] + 1) // 2, *lengths[axis + 1 :]) for axis in sorted(axes))
        best = min(halved, key=lambda each: sum(sizes(each)), default=lengths)
        if sum(sizes(best)) > _LEAST_GAIN * sum(sizes(lengths)):
            break
        lengths = best
    return lengths
