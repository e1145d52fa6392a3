"""Defines RFFT2D: types, valid nodes and output shapes.

It goes from float32 to complex64. The last two axes are cut or padded to `fft_length`, which must hold powers
of two, as in LiteRT.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, ParallelAxes, register
from harness.ops.shared.indexing import has_rank, stored_as


class Rfft2d(Operator):
    """The Fourier transform of the last two axes, which are first cut or padded with zeros to `fft_length`.

    Of the last axis it gives the frequencies from 0 to half the length. The others are their conjugates.
    """

    name, arity, constant_inputs = "RFFT2D", 2, (1,)
    types, output_dtype = ("float32",), "complex64"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        checks.defined_for(node.inputs[0], self.types)
        stored_as(node.inputs[1], ["int32"])
        stored_as(node.output, ["complex64"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        has_rank(node.inputs[0], shapes[0], 2)
        lengths = checks.constant_values(node.inputs[1])
        if shapes[1] != (2,) or min(lengths) < 1:
            raise InvalidModel(f"fft_length must be a vector of two positive lengths, not {list(lengths)}")
        if any(length & (length - 1) for length in lengths):
            raise Unsupported(f"fft_length is {list(lengths)}, and TFLite takes only powers of two")
        return ((*shapes[0][:-2], lengths[0], lengths[1] // 2 + 1),)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return {axis: {0: axis} for axis in range(len(node.output.shape) - 2)}


RFFT2D = register(Rfft2d())
