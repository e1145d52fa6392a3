"""Defines SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND: types, valid nodes and output shapes.

Both take rank 3 or 4.
"""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import divided, pairs, vector


def _spatial_axes(node: Operation, x: Shape) -> list[tuple[int, int, int]]:
    """The length of each, that of its blocks, and the sum of its two paddings or crops."""
    if len(x) not in (3, 4):
        raise InvalidModel(f"the input must have rank 3 or 4, but has the shape {list(x)}")
    block, margins = vector(node.inputs[1], len(x) - 2, lowest=1), pairs(node.inputs[2], len(x) - 2)
    return list(zip(x[1:-1], block, map(sum, margins), strict=True))


def space_to_batch_nd(node: Operation, x: Shape) -> list[Shape]:
    axes = _spatial_axes(node, x)
    lengths = (divided(length + padding, block, "padded length") for length, block, padding in axes)
    return [(x[0] * math.prod(block for _, block, _ in axes), *lengths, x[-1])]


def batch_to_space_nd(node: Operation, x: Shape) -> list[Shape]:
    axes = _spatial_axes(node, x)
    for length, block, crop in axes:
        if crop > length * block:
            raise InvalidModel(f"the length {length * block} cannot be cropped by {crop}")
    batch = divided(x[0], math.prod(block for _, block, _ in axes), "batch")
    return [(batch, *(length * block - crop for length, block, crop in axes), x[-1])]


_BATCH = {"int8": 2, "rank_3": 3, "int16": 4}
SPACE_TO_BATCH_ND = data_movement(
    "SPACE_TO_BATCH_ND",
    ("x", "block", "paddings"),
    space_to_batch_nd,
    _BATCH,
    pads=True,
    keeps_parameters=True,
)
BATCH_TO_SPACE_ND = data_movement(
    "BATCH_TO_SPACE_ND", ("x", "block", "crops"), batch_to_space_nd, _BATCH, keeps_parameters=True
)
