"""Defines CONCATENATION and PACK: types, valid nodes and output shapes.

CONCATENATION may have a fused clamp on floats and quantized types, and a fused TANH on floats. LiteRT's own
kernels decline both.
"""

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.ops import checks
from harness.ops.checks import axis_in
from harness.ops.record import FUSED, ParallelAxes, register, same_axes
from harness.ops.shared.indexing import QUANTIZED
from harness.ops.shared.movement import DataMovement, check_same_parameters, data_movement
from harness.ops.shared.movement_operands import is_rescaled, with_length, with_new_axis

_CLAMPS = ("RELU", "RELU6", "RELU_N1_TO_1")
_ACTIVATIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("float32", "float16"), (*_CLAMPS, "TANH")),
    **dict.fromkeys(QUANTIZED, _CLAMPS),
}


class Concatenation(DataMovement):
    """It rescales uint8 inputs to the output's parameters, and has a fused activation."""

    def _check_parameters(self, node: Operation, data: list[Tensor]) -> None:
        y, activation = node.output, node.options[FUSED]
        for source in data:
            if is_rescaled(source, node):
                checks.per_tensor([source, y])
            elif source.dtype == np.int8:
                check_same_parameters(source, y)
        if activation != "NONE":
            checks.per_tensor([y])
            if activation not in _ACTIVATIONS.get(y.type, ()):
                raise Unsupported(f"fused {activation} is not defined for {y.type}")

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        rank = len(node.output.shape)
        return same_axes(set(range(rank)) - {node.options["axis"] % rank}, range(len(node.inputs)))


def concatenation(node: Operation, *xs: Shape) -> list[Shape]:
    if not any(xs) and node.options["axis"] == 0:  # LiteRT makes a vector of scalars
        return [(len(xs),)]
    first = xs[0]
    axis = axis_in(node.options["axis"], len(first))
    for x in xs:
        if len(x) != len(first) or with_length(x, axis) != with_length(first, axis):
            raise InvalidModel(f"the shapes {list(first)} and {list(x)} differ outside the axis {axis}")
    return [with_length(first, axis, sum(x[axis] for x in xs))]


def pack(node: Operation, *xs: Shape) -> list[Shape]:
    if node.options["values_count"] != len(xs):
        raise InvalidModel(f"values_count is {node.options['values_count']}, but it has {len(xs)} inputs")
    if others := [x for x in xs if x != xs[0]]:
        raise InvalidModel(f"the inputs need one shape, not {list(xs[0])} and {list(others[0])}")
    return with_new_axis(xs[0], node.options["axis"], len(xs))


CONCATENATION = register(
    Concatenation(
        "CONCATENATION",
        ("x", "x"),
        concatenation,
        {"int8": 2, "int16": 3, "uint32": 4, "float16": 6},
        variadic=True,
    )
)
PACK = data_movement(
    "PACK", ("x", "x"), pack, {"int8": 2, "int16": 3, "uint32": 4}, variadic=True, keeps_parameters=True
)
