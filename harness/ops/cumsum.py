"""Defines CUMSUM: types, valid nodes and output shapes."""

from collections.abc import Sequence

from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.axes import WIDE, AlongAxes, single_integer


class Scan(AlongAxes):
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        checks.axis_in(single_integer(node.inputs[1], "the axis"), len(shapes[0]))
        return (shapes[0],)


CUMSUM = register(Scan("CUMSUM", WIDE))
