"""Defines BUCKETIZE: types, valid nodes and output shapes.

The boundaries are sorted, and may repeat. An element on a boundary is in the bucket above it, and NaN is in
the last.
"""

from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidModel
from harness.model import Array, Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import stored_as


class Bucketize(Operator):
    """Counts for each element the boundaries that do not lie above it. For NaN that is all of them."""

    name, arity, elementwise, output_dtype = "BUCKETIZE", 1, True, "int32"
    types = ("float32", "float64", "int32", "int64")

    def boundaries(self, node: Operation) -> Array:
        return np.array(node.options["boundaries"], np.float32)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], self.types)
        stored_as(node.output, ["int32"])
        if node.options["boundaries"] is None:
            raise InvalidModel("the option boundaries is missing")
        if not np.array_equal(boundaries := self.boundaries(node), np.sort(boundaries)):
            raise InvalidModel("the boundaries must be numbers in rising order")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)


BUCKETIZE = register(Bucketize())
