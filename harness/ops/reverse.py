"""Defines REVERSE_V2 and REVERSE_SEQUENCE: types, valid nodes and output shapes.

LiteRT declines a REVERSE_V2 whose axes are not neighbours.
"""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.checks import axis_in
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import distinct_axes, vector


def reverse_v2(node: Operation, x: Shape) -> list[Shape]:
    distinct_axes(node.inputs[1], len(x))
    return [x]


def reverse_sequence(node: Operation, x: Shape) -> list[Shape]:
    along, batch = (axis_in(node.options[name], len(x)) for name in ("seq_dim", "batch_dim"))
    if along == batch:
        raise InvalidModel(f"seq_dim and batch_dim are both {batch}")
    if (longest := max(vector(node.inputs[1], x[batch], lowest=0), default=0)) > x[along]:
        raise InvalidModel(f"a sequence has the length {longest}, but its axis has only {x[along]}")
    return [x]


REVERSE_V2 = data_movement("REVERSE_V2", ("x", "axis"), reverse_v2, {"bool": 2, "int8": 3})
REVERSE_SEQUENCE = data_movement("REVERSE_SEQUENCE", ("x", "lengths"), reverse_sequence)
