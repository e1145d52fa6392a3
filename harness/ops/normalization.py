"""Defines L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION: types, valid nodes and output shapes.

L2_NORMALIZATION has no fused activation, and a quantized one has TFLite's fixed output scale.
LOCAL_RESPONSE_NORMALIZATION takes rank 4.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.record import register
from harness.ops.shared.layers import FLOATS, TO_8_BITS, RowFunction, check_image


class LocalResponse(RowFunction):
    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.options["radius"] < 0:
            raise InvalidModel(f"the radius {node.options['radius']} must not be negative")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        check_image(shapes[0])
        return (shapes[0],)


L2_NORMALIZATION = register(RowFunction("L2_NORMALIZATION", TO_8_BITS))
LOCAL_RESPONSE_NORMALIZATION = register(LocalResponse("LOCAL_RESPONSE_NORMALIZATION", FLOATS, ("LRN",)))
