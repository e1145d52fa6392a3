"""Says what REVERSE_V2 and REVERSE_SEQUENCE must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.reverse import REVERSE_SEQUENCE, REVERSE_V2
from harness.reference.shared.movement import coordinates, moves, taken


@moves(REVERSE_V2)
def reverse_v2(node: Operation, x: Array, axes: Array) -> Array:
    source = coordinates(x.shape)
    for axis in axes.tolist():
        source[axis] = x.shape[axis] - 1 - source[axis]
    return taken(x, x.shape, source)


@moves(REVERSE_SEQUENCE)
def reverse_sequence(node: Operation, x: Array, lengths: Array) -> Array:
    source, axis = coordinates(x.shape), node.options["seq_dim"]
    length = lengths[source[node.options["batch_dim"]]]
    source[axis] = np.where(source[axis] < length, length - 1 - source[axis], source[axis])
    return taken(x, x.shape, source)
