"""Defines DEPTH_TO_SPACE and SPACE_TO_DEPTH: types, valid nodes and output shapes.

Both take rank 4.
"""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import divided


def _block_size(node: Operation, x: Shape) -> int:
    if len(x) != 4:
        raise InvalidModel(f"the input must have rank 4, but has the shape {list(x)}")
    if (size := node.options["block_size"]) < 1:
        raise InvalidModel(f"block_size is {size}; it must be positive")
    return size


def depth_to_space(node: Operation, x: Shape) -> list[Shape]:
    size = _block_size(node, x)
    return [(x[0], x[1] * size, x[2] * size, divided(x[3], size * size, "depth"))]


def space_to_depth(node: Operation, x: Shape) -> list[Shape]:
    size = _block_size(node, x)
    return [(x[0], divided(x[1], size, "height"), divided(x[2], size, "width"), x[3] * size * size)]


DEPTH_TO_SPACE = data_movement("DEPTH_TO_SPACE", ("x",), depth_to_space, {"int8": 2})
SPACE_TO_DEPTH = data_movement("SPACE_TO_DEPTH", ("x",), space_to_depth, {"int8": 2})
