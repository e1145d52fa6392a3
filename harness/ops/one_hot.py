"""Defines ONE_HOT: types, valid nodes and output shapes.

An index outside the depth turns nothing on.
"""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import FLOATS, Indexing, one_value, possible


def one_hot(node: Operation, indices: Shape, depth: Shape, on: Shape, off: Shape) -> Shape:
    """An index outside the depth is valid, and turns nothing on."""
    for tensor, shape in zip(node.inputs[1:], (node.inputs[1].shape, on, off), strict=True):
        one_value(tensor, shape)
    axis = node.options["axis"]
    if not -1 <= axis <= len(indices):
        raise InvalidModel(f"the axis is {axis}; it must be from -1 to the indices' rank, {len(indices)}")
    axis = len(indices) if axis == -1 else axis
    return possible(indices[:axis] + checks.constant_integers(node.inputs[1]) + indices[axis:])


_TYPES = (*FLOATS, "qint8", "quint8", "int8", "uint8", "int32", "int64", "bool")
ONE_HOT = register(
    Indexing("ONE_HOT", ("index", "index", "data", "data"), _TYPES, one_hot, constant_inputs=(1,))
)
