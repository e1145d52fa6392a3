"""Defines STABLEHLO_PAD and DILATE: types, valid nodes and output shapes.

Interior padding comes first, and a negative edge then cuts elements and gaps alike. DILATE is TFLite's own
form of interior padding, and its dilations may be fed.
"""

import math
from typing import NamedTuple

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.record import register
from harness.ops.shared.indexing import ANY_TYPE, Indexing, possible
from harness.ops.shared.movement_operands import vector
from harness.ops.shared.stablehlo import dilated, per_axis


class Padding(NamedTuple):
    """The elements of an axis are put `dilation` apart. Then each end grows, or is cut if it is negative."""

    low: int
    high: int
    dilation: int

    def length(self, before: int) -> int:
        return self.low + dilated(before, self.dilation) + self.high


def paddings(node: Operation, rank: int) -> list[Padding]:
    if node.op == "DILATE":
        return [Padding(0, 0, dilation) for dilation in vector(node.inputs[1], rank, lowest=1)]
    low, high = (per_axis(node, f"edge_padding_{end}", rank) for end in ("low", "high"))
    return list(map(Padding, low, high, (gap + 1 for gap in per_axis(node, "interior_padding", rank, 0))))


def _padded(node: Operation, x: Shape, *rest: Shape) -> Shape:
    if math.prod(rest[-1]) != 1:
        raise InvalidModel(f"the value to pad with must be one number, but has the shape {list(rest[-1])}")
    return possible(list(map(Padding.length, paddings(node, len(x)), x)))


STABLEHLO_PAD = register(Indexing("STABLEHLO_PAD", ("data", "data"), ANY_TYPE, _padded))
DILATE = register(
    Indexing(
        "DILATE", ("data", "index", "data"), ANY_TYPE, _padded, index_types=("int32",), constant_inputs=(1,)
    )
)
