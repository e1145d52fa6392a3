"""Defines SHAPE, RANK and BROADCAST_ARGS: types, valid nodes and output shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidInput
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import ANY_TYPE, WIDE_INDICES, Indexing, has_rank, stored_as


class ShapeOf(Operator):
    name, arity, types = "SHAPE", 1, ANY_TYPE

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        named = node.options["out_type"].lower()  # float32 if the file has no options
        stored_as(node.output, [named] if named in WIDE_INDICES else WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return ((len(shapes[0]),),)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.int64 if node.options["out_type"] == "INT64" else np.int32),)


class Rank(Operator):
    name, arity, types = "RANK", 1, ANY_TYPE
    output_dtype = "int32"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        stored_as(node.output, ["int32"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return ((),)


def broadcast_args(node: Operation, a: Shape, b: Shape) -> Shape:
    has_rank(node.inputs[0], a, 1, 1)
    has_rank(node.inputs[1], b, 1, 1)
    return max(a, b)


def _check_sizes(node: Operation, a: Any, b: Any) -> None:
    for axis, (m, n) in enumerate(zip(reversed(a.tolist()), reversed(b.tolist()), strict=False), 1):
        if m != n and 1 not in (m, n):
            raise InvalidInput(f"the sizes {m} and {n} of axis -{axis} do not broadcast")


SHAPE = register(ShapeOf())
RANK = register(Rank())
BROADCAST_ARGS = register(
    Indexing("BROADCAST_ARGS", ("data", "data"), WIDE_INDICES, broadcast_args, value_rule=_check_sizes)
)
