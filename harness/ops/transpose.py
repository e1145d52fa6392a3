"""Defines TRANSPOSE: types, valid nodes and output shapes."""

from harness.model import Operation, Shape
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import distinct_axes


def transpose(node: Operation, x: Shape) -> list[Shape]:
    return [tuple(x[axis] for axis in distinct_axes(node.inputs[1], len(x), len(x)))]


TRANSPOSE = data_movement(
    "TRANSPOSE",
    ("x", "perm"),
    transpose,
    {"int8": 2, "bool": 3, "above_4": 4, "int16": 5, "above_5": 6, "above_6": 8, "float16": 9},
    parallel=lambda node: {
        at: {0: axis} for at, axis in enumerate(distinct_axes(node.inputs[1], len(node.output.shape)))
    },
)
