"""Says what DEPTH_TO_SPACE and SPACE_TO_DEPTH must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.space_to_depth import DEPTH_TO_SPACE, SPACE_TO_DEPTH
from harness.reference.shared.movement import coordinates, moves, taken


@moves(DEPTH_TO_SPACE)
def depth_to_space(node: Operation, x: Array) -> Array:
    (batch, height, width, depth), k = x.shape, node.options["block_size"]
    shape = batch, height * k, width * k, depth // k**2
    n, row, column, c = coordinates(shape)
    return taken(x, shape, [n, row // k, column // k, (row % k * k + column % k) * shape[3] + c])


@moves(SPACE_TO_DEPTH)
def space_to_depth(node: Operation, x: Array) -> Array:
    (batch, height, width, depth), k = x.shape, node.options["block_size"]
    shape = batch, height // k, width // k, depth * k**2
    n, row, column, c = coordinates(shape)
    place, channel = np.divmod(c, max(depth, 1))
    return taken(x, shape, [n, row * k + place // k, column * k + place % k, channel])
