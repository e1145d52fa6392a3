"""Defines TILE and BROADCAST_TO: types, valid nodes and output shapes."""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import vector


def tile(node: Operation, x: Shape) -> list[Shape]:
    multiples = vector(node.inputs[1], len(x), lowest=0)
    return [tuple(length * times for length, times in zip(x, multiples, strict=True))]


def broadcast_to(node: Operation, x: Shape) -> list[Shape]:
    shape = vector(node.inputs[1], lowest=0)
    if len(x) > len(shape) or any(
        old not in (1, new) for old, new in zip(x[::-1], shape[::-1], strict=False)
    ):
        raise InvalidModel(f"the shape {list(x)} does not broadcast to {list(shape[:64])}")
    return [shape]


TILE = data_movement("TILE", ("x", "multiples"), tile, {"int8": 3})
BROADCAST_TO = data_movement("BROADCAST_TO", ("x", "to"), broadcast_to, {"always": 2, "int8": 3, "int16": 3})
