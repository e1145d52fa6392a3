"""Defines WHERE: types, valid nodes and output shapes.

It takes rank 1 or more. NaN is true, and -0 is false.
"""

from collections.abc import Sequence

import numpy as np

from harness.errors import Unsupported
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import FLOATS, has_rank, stored_as


class Where(Operator):
    """The coordinates of the elements that are not zero, in row-major order. NaN is not zero."""

    name, arity, constant_inputs = "WHERE", 1, (0,)
    types = ("bool", *FLOATS, "int8", "uint8", "int32", "uint32", "int64")
    output_dtype = "int64"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], self.types)
        stored_as(node.output, ["int64"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        (condition,) = node.inputs
        has_rank(condition, shapes[0], 1)
        if condition.data is None:
            raise Unsupported(f"{condition.name!r} sets the output's shape, so its values must be known")
        return ((int(np.count_nonzero(condition.data != 0)), len(shapes[0])),)

    def version(self, node: Operation) -> int:
        return 1 if node.type == "bool" else 2


WHERE = register(Where())
