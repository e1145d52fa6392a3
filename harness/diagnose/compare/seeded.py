"""Inputs for a model whose user gave none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.cases import Rng, seeded
from harness.diagnose.oracle import computed
from harness.diagnose.specimen import Specimen, parameters
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array, Graph, Tensor

_LENGTHS = (1, 32, 64)  # tried in turn for a free dimension
# For these, the operand that holds the shape of the output.
_SHAPE_OPERAND = {"TRANSPOSE_CONV": 0, "FILL": 0, "RESHAPE": 1, "BROADCAST_TO": 1}


def with_inputs(graph: Graph, given: Mapping[int, Array], seed: int = 0) -> Specimen:
    """Two runs, because a backend can be right only the first time. Inputs that are not `given` are drawn."""
    shapes, fixed = _declared_shapes(graph), parameters(graph)
    shifted = {index: x if index in fixed else _shifted(x) for index, x in given.items()}

    def specimen(length: int) -> Specimen:
        def feed(run: int) -> tuple[Array, ...]:
            rng = seeded(f"compare {seed} {run}")
            drawn = {i: plausible(_stretched(graph.tensors[i], length), rng) for i in graph.inputs}
            return tuple({**drawn, **shapes, **(shifted if run else given)}[index] for index in graph.inputs)

        return Specimen(graph, (feed(0), feed(1)))

    free = (graph.tensors[index] for index in graph.inputs if index not in given)
    if all(_stretched(tensor, 2).shape == tensor.shape for tensor in free) or graph.called:
        return specimen(1)
    return next(filter(_is_sensible, map(specimen, _LENGTHS)), specimen(1))


def _shifted(x: Array) -> Array:
    """The user's values in other places. Wide integers stay, since their order may mean something."""
    axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    return np.roll(x, 1, axes[0]) if axes and (x.dtype.kind == "f" or x.dtype.itemsize <= 2) else x


def _stretched(tensor: Tensor, length: int) -> Tensor:
    """Converters write 1 for a dimension that is free. The batch stays at that."""
    free = (axis for axis, size in enumerate(tensor.signature or ()) if size < 0 and axis)
    stretched = {axis for axis in free if tensor.shape[axis : axis + 1] == (1,)}
    return replace(tensor, shape=tuple(length if a in stretched else n for a, n in enumerate(tensor.shape)))


def _is_sensible(specimen: Specimen) -> bool:
    """One pixel is too few for a network that pools."""
    try:
        return all(runs[0].size for runs in computed(replace(specimen, feeds=specimen.feeds[:1])).values())
    except InvalidInput:
        return False
    except (Unsupported, InvalidModel):
        return True


def plausible(tensor: Tensor, rng: Rng) -> Array:
    """Wide plain integers are indices or masks as a rule, and 0 and 1 suit nearly all of those."""
    values: Array
    if tensor.dtype.kind in "fc":
        values = rng.uniform(-1, 1, tensor.shape)
    elif tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2:
        values = rng.randint(np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max + 1, tensor.shape)
    else:
        values = rng.randint(0, 2, tensor.shape)
    return np.asarray(values).astype(tensor.dtype)


def _declared_shapes(graph: Graph) -> dict[int, Array]:
    found = {}
    for node in graph.nodes:
        if (at := _SHAPE_OPERAND.get(node.op, len(node.inputs))) < len(node.inputs) and node.outputs:
            operand, shape = graph.tensors[node.inputs[at]], graph.tensors[node.outputs[0]].shape
            if operand.shape == (len(shape),) and operand.dtype.kind == "i":
                found[node.inputs[at]] = np.array(shape).astype(operand.dtype)
    return found
