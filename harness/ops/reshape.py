"""Defines RESHAPE, SQUEEZE and EXPAND_DIMS: types, valid nodes and output shapes.

If RESHAPE's second input is not an int32 vector, the option `new_shape` counts instead. Without that option,
an int64 vector is read.
"""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.checks import axis_in, within_rank
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import single, vector, with_new_axis


def reshape(node: Operation, x: Shape) -> list[Shape]:
    """LiteRT reads the second input if it is an int32 vector. Without the option, an int64 one does too."""
    option, operand = node.options["new_shape"], node.inputs[-1]
    if len(node.inputs) == 2 and len(operand.shape) == 1 and (operand.dtype == "int32" or not option):
        wanted = vector(operand)
    else:  # old converters wrote a scalar's shape as [0]
        wanted = () if not option or tuple(option) == (0,) else tuple(option)
    within_rank(wanted)  # before the lengths are multiplied
    # Beside a length of 0, any length would do for -1. LiteRT takes what the other lengths leave.
    size = math.prod(filter(None, x) if 0 in wanted else x)
    rest = size // math.prod(length for length in wanted if length > 0)
    shape = tuple(rest if length == -1 else length for length in wanted)
    if wanted.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != math.prod(x):
        raise InvalidModel(f"the shape {list(x)} cannot become {list(wanted)}")
    return [shape]


def squeeze(node: Operation, x: Shape) -> list[Shape]:
    named = {axis_in(axis, len(x)) for axis in node.options["squeeze_dims"] or ()}
    if longer := [axis for axis in named if x[axis] != 1]:
        raise InvalidModel(f"the axis {longer[0]} of the shape {list(x)} cannot be squeezed")
    return [tuple(length for axis, length in enumerate(x) if (axis not in named if named else length != 1))]


def expand_dims(node: Operation, x: Shape) -> list[Shape]:
    return with_new_axis(x, single(node.inputs[1]), 1)


RESHAPE = data_movement("RESHAPE", ("x", "to"), reshape, optional_inputs=(1,), is_view=True)
SQUEEZE = data_movement("SQUEEZE", ("x",), squeeze, is_view=True)
EXPAND_DIMS = data_movement("EXPAND_DIMS", ("x", "axis"), expand_dims, keeps_parameters=True, is_view=True)
