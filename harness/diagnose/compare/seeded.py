"""Inputs for a model whose user gave none."""

import numpy as np

from harness.cases import Rng, seeded
from harness.model import Array, Graph, Tensor

# For these, the operand that holds the shape of the output.
_SHAPE_OPERAND = {"TRANSPOSE_CONV": 0, "FILL": 0, "RESHAPE": 1, "BROADCAST_TO": 1}


def seeded_feed(graph: Graph, seed: int, run: int) -> tuple[Array, ...]:
    rng, shapes = seeded(f"compare {seed} {run}"), _declared_shapes(graph)
    return tuple(shapes[i] if i in shapes else plausible(graph.tensors[i], rng) for i in graph.inputs)


def plausible(tensor: Tensor, rng: Rng) -> Array:
    """Wide plain integers are indices or masks as a rule, and 0 and 1 suit nearly all of those."""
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
