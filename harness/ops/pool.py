"""Defines AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D: types, valid nodes and output shapes.

Pools take rank 4. A quantized input and output have one zero point, and scales within 1e-6. Fused TANH is for
floats only.
"""

from collections.abc import Sequence

from harness.errors import Unsupported
from harness.model import Operation, Shape
from harness.model.graph import is_quantized
from harness.ops.record import FUSED, ParallelAxes, register, same_axes
from harness.ops.shared.layers import FLOATS, TO_16_BITS, Layer, check_image, check_same_parameters
from harness.ops.shared.windows import Slide, slide

CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def pool_slides(node: Operation, shape: Shape) -> tuple[Slide, Slide]:
    options = node.options
    return (
        slide(options["padding"], shape[1], options["filter_height"], options["stride_h"]),
        slide(options["padding"], shape[2], options["filter_width"], options["stride_w"]),
    )


class Pool(Layer):
    def validate(self, node: Operation) -> None:
        super().validate(node)
        check_same_parameters(node)
        pool_slides(node, (1, 1, 1, 1))  # for its check of the options
        if node.options[FUSED] not in (CLAMPS if is_quantized(node.type) else (*CLAMPS, "TANH")):
            raise Unsupported(f"fused {node.options[FUSED]} is not defined for {node.type}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        check_image(shape := shapes[0])
        down, across = pool_slides(node, shape)
        return ((shape[0], down.outputs, across.outputs, shape[3]),)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return same_axes((0, 3))


AVERAGE_POOL_2D = register(Pool("AVERAGE_POOL_2D", TO_16_BITS, ("AveragePool", "AvgPool")))
MAX_POOL_2D = register(Pool("MAX_POOL_2D", TO_16_BITS, ("MaxPool",)))
L2_POOL_2D = register(Pool("L2_POOL_2D", FLOATS))
