"""Defines SELECT and SELECT_V2: types, valid nodes and output shapes.

Stored values are copied, whatever their scales. SELECT's condition has the whole shape, is a scalar, or has
one value per row.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.checks import broadcast
from harness.ops.record import Operator, register

TYPES = ("float32", "float16", "int32", "qint8", "quint8", "qint16")
RARE_TYPES = ("bool", "int8", "uint8", "int16", "uint16", "uint32", "int64", "uint64", "float64")


class Select(Operator):
    """The condition has the shape of the other two inputs, or one value for each row or for all."""

    name, arity, data_input = "SELECT", 3, 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 3)
        condition, *data = (*node.inputs, node.output)
        if condition.dtype != np.bool_:
            raise InvalidModel(f"the condition {condition.name!r} is {condition.type}; it must be bool")
        checks.one_type(data)
        checks.defined_for(node.output, TYPES + RARE_TYPES)
        checks.per_tensor(data)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        condition, a, b = shapes
        if all(math.prod(shape) == 1 for shape in shapes):  # converters mix the ranks of single values
            return (broadcast(shapes),)
        if a != b or condition not in (a, a[:1], ()):
            raise InvalidModel(
                f"a condition of shape {list(condition)} cannot choose from {list(a)} and {list(b)}"
            )
        return (a,)

    def version(self, node: Operation) -> int:
        # The converter looks at the type of the condition only, so it never writes version 2, for int8.
        return 3 if any(len(tensor.shape) == 5 for tensor in node.inputs) else 1


class SelectV2(Select):
    """All three inputs broadcast."""

    name, elementwise = "SELECT_V2", True

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (broadcast(shapes),)

    def version(self, node: Operation) -> int:
        return 1


SELECT = register(Select())
SELECT_V2 = register(SelectV2())
