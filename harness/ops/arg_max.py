"""Defines ARG_MAX and ARG_MIN: types, valid nodes and output shapes.

The axis must not be empty. Indices are int32 or int64.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.axes import FLOATS, INDEX_TYPES, AlongAxes, check_integers, single_integer


class Search(AlongAxes):
    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 2)
        check_integers(node.inputs[1], "int32", "int64")
        self._check_data(node.inputs[0])
        if (wanted := node.options["output_type"]) not in INDEX_TYPES:
            raise InvalidModel(f"output_type is {wanted}; it must be INT32 or INT64")
        if node.output.dtype != INDEX_TYPES[wanted]:
            raise InvalidModel(f"output_type is {wanted}, but {node.output.name!r} is {node.output.dtype}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape = shapes[0]
        axis = checks.axis_in(single_integer(node.inputs[1], "the axis"), len(shape))
        if shape[axis] == 0:
            raise InvalidModel(f"the axis {axis} of the shape {list(shape)} has no element to choose")
        return (shape[:axis] + shape[axis + 1 :],)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (INDEX_TYPES.get(node.options["output_type"], INDEX_TYPES["INT32"]),)


_SEARCHED = {**FLOATS, "bool": 3, "int8": 2, "uint8": 1, "int32": 1, "qint8": 2, "quint8": 1}
ARG_MAX = register(Search("ARG_MAX", _SEARCHED))
ARG_MIN = register(Search("ARG_MIN", _SEARCHED))
