"""Says what SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.space_to_batch import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND
from harness.reference.shared.movement import coordinates, moves, stored_value_of_zero, taken


@moves(SPACE_TO_BATCH_ND)
def space_to_batch_nd(node: Operation, x: Array, block: Array, paddings: Array) -> Array:
    """The place within a block is the slow part of the output's batch index."""
    shape = [x.shape[0] * block.prod(), *(x.shape[1:-1] + paddings.sum(1)) // block, x.shape[-1]]
    source = coordinates(shape)
    place, source[0] = np.divmod(source[0], max(x.shape[0], 1))
    for axis in range(block.size, 0, -1):
        place, within = np.divmod(place, block[axis - 1])
        source[axis] = source[axis] * block[axis - 1] + within - paddings[axis - 1, 0]
    return taken(x, shape, source, stored_value_of_zero(node))


@moves(BATCH_TO_SPACE_ND)
def batch_to_space_nd(node: Operation, x: Array, block: Array, crops: Array) -> Array:
    shape = [x.shape[0] // block.prod(), *(x.shape[1:-1] * block - crops.sum(1)), x.shape[-1]]
    source, place = coordinates(shape), 0
    for axis, size in enumerate(block, 1):
        source[axis], within = np.divmod(source[axis] + crops[axis - 1, 0], size)
        place = place * size + within
    source[0] = source[0] + place * shape[0]
    return taken(x, shape, source)
