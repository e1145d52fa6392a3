"""Defines STABLEHLO_REDUCE_WINDOW and REDUCE_WINDOW: types, valid nodes and output shapes.

STABLEHLO_REDUCE_WINDOW takes one input of rank up to 8. Base dilation and padding, which may be negative,
insert the initial value. REDUCE_WINDOW is TFLite's own form, without either. LiteRT declines float16, and fed
sizes.
"""

import math
from typing import NamedTuple

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.ops.record import register
from harness.ops.shared.indexing import FLOATS, QUANTIZED, SIGNED, Indexing
from harness.ops.shared.movement_operands import vector
from harness.ops.shared.stablehlo import check_body, check_function, dilated, per_axis
from harness.ops.stablehlo_pad import Padding

_TYPES = (*FLOATS, "float64", *SIGNED, "uint8", "bool", *QUANTIZED)
_HIGHEST_RANK = 8  # LiteRT's options hold no more


class Window(NamedTuple):
    """Says how the window moves along one axis, after that has been padded."""

    size: int
    stride: int
    dilation: int
    padding: Padding = Padding(0, 0, 1)

    def count(self, length: int) -> int:
        return max((self.padding.length(length) - dilated(self.size, self.dilation)) // self.stride + 1, 0)


def windows(node: Operation, rank: int) -> list[Window]:
    if node.op == "REDUCE_WINDOW":
        sizes, strides, dilations = (vector(tensor, rank, lowest=1) for tensor in node.inputs[2:])
        return list(map(Window, sizes, strides, dilations))
    sizes, ends = per_axis(node, "window_dimensions", rank, 1), per_axis(node, "padding", 2 * rank, default=0)
    strides, dilations, base_dilations = (
        per_axis(node, option, rank, lowest=1, default=1)
        for option in ("window_strides", "window_dilations", "base_dilations")
    )
    return list(map(Window, sizes, strides, dilations, map(Padding, ends[::2], ends[1::2], base_dilations)))


def _reduced(node: Operation, x: Shape, init: Shape, *_: Shape) -> Shape:
    if math.prod(init) != 1:
        raise InvalidModel(f"the initial value must be one number, but has the shape {list(init)}")
    if len(x) > _HIGHEST_RANK:
        raise Unsupported(f"the input has rank {len(x)}, and the highest that is handled is {_HIGHEST_RANK}")
    return tuple(map(Window.count, windows(node, len(x)), x))


class StablehloReduceWindow(Indexing):
    has_body = True

    def validate(self, node: Operation) -> None:
        super().validate(node)
        check_body(node)
        check_function(node, 0, 1)


class ReduceWindow(Indexing):
    """The older form has no padding. Its window is in three operands, and its function in an option."""

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if (function := node.options["reduce_function"]) == "UNSUPPORTED":
            raise InvalidModel("its options name no reduce_function")
        if function in ("ALL", "ANY") and node.type != "bool":
            raise Unsupported(f"the function {function} is not defined for {node.type}")
        check_function(node, 0, 1)


STABLEHLO_REDUCE_WINDOW = register(
    StablehloReduceWindow("STABLEHLO_REDUCE_WINDOW", ("data", "data"), _TYPES, _reduced)
)
REDUCE_WINDOW = register(
    ReduceWindow(
        "REDUCE_WINDOW",
        ("data", "data", "index", "index", "index"),
        _TYPES,
        _reduced,
        index_types=("int64",),
        constant_inputs=(2, 3, 4),
    )
)
