"""Checks quantization parameters, which may be per channel."""

import math
from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape, Tensor
from harness.model.graph import is_quantized
from harness.model.limits import limits_of
from harness.ops.record import Operator


def is_per_channel(tensor: Tensor) -> bool:
    return is_quantized(tensor.type) and len(tensor.quantization.scales if tensor.quantization else ()) > 1


def valid_parameters(tensor: Tensor) -> None:
    if tensor.quantization is None or not is_quantized(tensor.type):
        return
    limits = limits_of(tensor.dtype)
    for scale, zero_point in zip(tensor.quantization.scales, tensor.quantization.zero_points, strict=True):
        if not 0 < scale < math.inf:
            raise InvalidModel(f"{tensor.name!r} has the scale {scale}; it must be positive and finite")
        if not limits.min <= zero_point <= limits.max:
            raise InvalidModel(f"{tensor.name!r} has the zero point {zero_point}, outside {tensor.dtype}")


def scales_fit(tensor: Tensor, shape: Shape) -> None:
    """`shape` is the tensor's real one."""
    if tensor.quantization and is_per_channel(tensor):
        count, axis = len(tensor.quantization.scales), tensor.quantization.axis
        if not 0 <= axis < len(shape) or shape[axis] != count:
            raise InvalidModel(
                f"{tensor.name!r} has {count} scales for axis {axis}, but the shape {list(shape)}"
            )


CODES = ("qint8", "quint8", "qint16")

FLOATS = ("float32", "float16")


class Conversion(Operator):
    arity, elementwise = 1, True

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor in (*node.inputs, *node.outputs):
            scales_fit(tensor, shapes[0])
        return (shapes[0],)
