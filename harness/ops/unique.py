"""Defines UNIQUE: types, valid nodes and output shapes.

Values keep the order of their first appearance. The two zeros are equal and no two NaN are, as in TensorFlow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import QUANTIZED, SIGNED, WIDE_INDICES, has_rank, stored_as


class Unique(Operator):
    """The distinct values in the order of their first appearance, and each element's place among them.

    The two zeros are one value, and every NaN is a value of its own, as in TensorFlow.
    """

    name, arity, constant_inputs = "UNIQUE", 1, (0,)
    types = ("float32", *SIGNED, "uint8", *QUANTIZED)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1, 2)
        checks.defined_for(node.inputs[0], self.types)
        checks.one_type([node.inputs[0], node.outputs[0]])
        stored_as(node.outputs[1], [self.output_dtypes(node)[1].name])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        (x,) = node.inputs
        has_rank(x, shapes[0], 1, 1)
        if x.data is None:
            raise Unsupported(f"{x.name!r} sets the output's shape, so its values must be known")
        return (np.unique(x.data, equal_nan=False).shape, shapes[0])

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        if (name := node.options["idx_out_type"]).lower() not in WIDE_INDICES:
            raise InvalidModel(f"idx_out_type is {name}; it must be INT32 or INT64")
        return node.inputs[0].dtype, np.dtype(name.lower())


UNIQUE = register(Unique())
