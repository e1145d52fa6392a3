"""Defines PAD, PADV2 and MIRROR_PAD: types, valid nodes and output shapes.

Padding cannot be negative. The cases of PAD and PADV2 end at rank 5, as LiteRT does. MIRROR_PAD pads by at
most the axis's length, and by one less with REFLECT.
"""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.record import ParallelAxes, same_axes
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import pairs


def pad(node: Operation, x: Shape, value: Shape = ()) -> list[Shape]:
    if math.prod(value) != 1:
        raise InvalidModel(f"the value to pad with must be one number, but has the shape {list(value)}")
    return [tuple(length + sum(pair) for length, pair in zip(x, pairs(node.inputs[1], len(x)), strict=True))]


def mirror_pad(node: Operation, x: Shape) -> list[Shape]:
    mode = node.options["mode"]
    for length, pair in zip(x, pairs(node.inputs[1], len(x)), strict=True):
        if max(pair) > max(length - (mode == "REFLECT"), 0):
            raise InvalidModel(f"the length {length} is too short to be padded by {max(pair)} in mode {mode}")
    return pad(node, x)


def _unpadded(node: Operation) -> ParallelAxes:
    return same_axes(
        axis for axis, pair in enumerate(pairs(node.inputs[1], len(node.output.shape))) if not any(pair)
    )


_PAD = {"int8": 2, "int16": 3, "above_4": 4, "bool": 5}
PAD = data_movement("PAD", ("x", "paddings"), pad, _PAD, pads=True, parallel=_unpadded)
PADV2 = data_movement(
    "PADV2", ("x", "paddings", "value"), pad, _PAD, optional_inputs=(2,), pads=True, parallel=_unpadded
)
MIRROR_PAD = data_movement(
    "MIRROR_PAD",
    ("x", "paddings"),
    mirror_pad,
    {"int8": 2, "int16": 3},
    keeps_parameters=True,
    parallel=_unpadded,
)
