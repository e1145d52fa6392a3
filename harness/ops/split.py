"""Defines UNPACK, SPLIT and SPLIT_V: types, valid nodes and output shapes."""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.checks import axis_in
from harness.ops.shared.movement import data_movement
from harness.ops.shared.movement_operands import single, vector, with_length


def unpack(node: Operation, x: Shape) -> list[Shape]:
    axis, count = axis_in(node.options["axis"], len(x)), node.options["num"]
    if x[axis] != count:
        raise InvalidModel(f"num is {count}, but the axis {axis} has the length {x[axis]}")
    return [with_length(x, axis)] * count


def split(node: Operation, x: Shape) -> list[Shape]:
    axis, count = axis_in(single(node.inputs[0]), len(x)), node.options["num_splits"]
    if count < 1 or x[axis] % count:
        raise InvalidModel(f"the length {x[axis]} cannot be split into {count} equal parts")
    return [with_length(x, axis, x[axis] // count)] * count


def split_v(node: Operation, x: Shape) -> list[Shape]:
    axis = axis_in(single(node.inputs[2]), len(x))
    sizes = vector(node.inputs[1], node.options["num_splits"], lowest=-1)
    rest = x[axis] - sum(size for size in sizes if size != -1)
    if sizes.count(-1) > 1 or rest < 0 or (rest and -1 not in sizes):
        raise InvalidModel(f"the length {x[axis]} cannot be split into {list(sizes)}")
    return [with_length(x, axis, rest if size == -1 else size) for size in sizes]


UNPACK = data_movement(
    "UNPACK",
    ("x",),
    unpack,
    {"int8": 2, "uint8": 2, "bool": 3, "int16": 4, "float16": 5},
    outputs_option="num",
    keeps_parameters=True,
)
SPLIT = data_movement(
    "SPLIT", ("axis", "x"), split, {"int8": 2, "int32": 3, "int16": 4}, outputs_option="num_splits"
)
SPLIT_V = data_movement("SPLIT_V", ("x", "sizes", "axis"), split_v, {"int8": 2}, outputs_option="num_splits")
