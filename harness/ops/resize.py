"""Defines RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR: types, valid nodes and output shapes.

Both take rank 4, a constant or fed size, and the quantization parameters of a pool. Only
RESIZE_NEAREST_NEIGHBOR may have both `align_corners` and `half_pixel_centers`.
"""

from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import ParallelAxes, register, same_axes
from harness.ops.shared.layers import TO_8_BITS, Layer, check_image, check_same_parameters


class Resize(Layer):
    arity, constant_inputs = 2, (1,)

    def validate(self, node: Operation) -> None:
        super().validate(node)
        check_same_parameters(node)
        if node.inputs[1].dtype != np.int32:
            raise InvalidModel(f"the size must be int32, not {node.inputs[1].dtype}")
        both = node.options["align_corners"] and node.options["half_pixel_centers"]
        if both and self.name == "RESIZE_BILINEAR":
            raise InvalidModel("align_corners and half_pixel_centers cannot both be set")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        check_image(shape := shapes[0])
        size = checks.constant_integers(node.inputs[1])
        if len(size) != 2 or min(size) < 1:
            raise InvalidModel(f"the size must be a positive height and width, not {list(size[:8])}")
        if 0 in shape[1:3]:
            raise InvalidModel(f"an input of the shape {list(shape)} has no pixels to sample")
        return ((shape[0], *size, shape[3]),)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return same_axes((0, 3))

    def version(self, node: Operation) -> int:
        aligned = node.options["align_corners"] and self.name == "RESIZE_NEAREST_NEIGHBOR"
        return max(super().version(node), 3 if aligned or node.options["half_pixel_centers"] else 1)


_RESIZED = {**TO_8_BITS, "qint16": 4}
_COPIED = {**_RESIZED, "int8": 2, "uint8": 1, "int16": 4, "int32": 1}
RESIZE_BILINEAR = register(Resize("RESIZE_BILINEAR", _RESIZED))
RESIZE_NEAREST_NEIGHBOR = register(Resize("RESIZE_NEAREST_NEIGHBOR", _COPIED))
