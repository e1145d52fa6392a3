"""Defines TOPK_V2: types, valid nodes and output shapes.

k is from 0 to the last dimension. Indices are int32 or int16.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.model.limits import limits_of
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.axes import INDEX_TYPES, ORDERED, AlongAxes, check_integers, single_integer


class TopK(AlongAxes):
    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2, 2)
        check_integers(node.inputs[1], "int32", "int16")
        check_integers(node.outputs[1], "int32", "int16")
        self._check_data(node.inputs[0], node.outputs[0])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, k = shapes[0], single_integer(node.inputs[1], "k")
        if not shape:
            raise InvalidModel("the input is a scalar; it needs at least one axis")
        if not 0 <= k <= shape[-1]:
            raise InvalidModel(f"k is {k}; it must be from 0 to the last dimension, {shape[-1]}")
        for indices in node.outputs[1:]:
            if k and shape[-1] - 1 > limits_of(indices.dtype).max:
                raise InvalidModel(f"the indices of {shape[-1]} elements do not fit {indices.dtype}")
        return ((*shape[:-1], k),) * 2

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return node.inputs[0].dtype, INDEX_TYPES["INT32"]

    def version(self, node: Operation) -> int:
        short = any(tensor.dtype == np.int16 for tensor in (*node.inputs, *node.outputs))
        return 3 if short else super().version(node)


TOPK_V2 = register(TopK("TOPK_V2", ORDERED))
