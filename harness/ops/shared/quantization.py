"""Defines what the operators that quantize and dequantize share."""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape, Tensor
from harness.ops.checks import is_per_channel
from harness.ops.record import Operator


def scales_fit(tensor: Tensor, shape: Shape) -> None:
    """`shape` is the tensor's real one."""
    if tensor.quantization and is_per_channel(tensor):
        count, axis = len(tensor.quantization.scales), tensor.quantization.axis
        if not 0 <= axis < len(shape) or shape[axis] != count:
            raise InvalidModel(
                f"{tensor.name!r} has {count} scales for axis {axis}, but the shape {list(shape)}"
            )


CODES = ("qint8", "quint8", "qint16")
SUB_BYTE_CODES = ("qint4", "quint4", "qint2")

FLOATS = ("float32", "float16")


class Conversion(Operator):
    arity, elementwise = 1, True

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor in (*node.inputs, *node.outputs):
            scales_fit(tensor, shapes[0])
        return (shapes[0],)
