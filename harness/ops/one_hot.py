"""Defines ONE_HOT: types, valid nodes and output shapes."""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import FLOATS, Indexing, one_value, possible


class OneHot(Indexing):
    """An index outside the depth is valid, and turns nothing on."""

    name, arity, data_input, like_data, constant_inputs, index_inputs = "ONE_HOT", 4, 2, (3,), (1,), (0, 1)
    types = (*FLOATS, "qint8", "quint8", "int8", "uint8", "int32", "int64", "bool")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor, each in zip(node.inputs[1:], (node.inputs[1].shape, *shapes[2:]), strict=False):
            one_value(tensor, each)
        shape, axis = shapes[0], node.options["axis"]
        if not -1 <= axis <= len(shape):
            raise InvalidModel(f"the axis is {axis}; it must be from -1 to the indices' rank, {len(shape)}")
        axis = len(shape) if axis == -1 else axis
        return possible(shape[:axis] + checks.constant_integers(node.inputs[1]) + shape[axis:])


ONE_HOT = register(OneHot())
