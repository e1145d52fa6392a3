"""Defines SCATTER_ND and DYNAMIC_UPDATE_SLICE: types, valid nodes and output shapes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import (
    FLOATS,
    PLAIN,
    QUANTIZED,
    Indexing,
    coordinates_within,
    has_rank,
    possible,
)


class ScatterNd(Indexing):
    """Updates of one place are added, in any order. For booleans that is `or`."""

    name, arity, data_input, constant_inputs, index_inputs = "SCATTER_ND", 3, 1, (2,), (0, 2)
    types = (*FLOATS, "int8", "uint8", "int32", "int64", "bool", "qint8", "quint8")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        has_rank(node.inputs[0], shapes[0], 1)
        has_rank(node.inputs[2], node.inputs[2].shape, 1, 1)
        (shape,), (*picks, depth) = possible(checks.constant_integers(node.inputs[2])), shapes[0]
        if depth > len(shape) or shapes[1] != (*picks, *shape[depth:]):
            raise InvalidModel(
                f"indices {list(shapes[0])} and updates {list(shapes[1])} do not fit the shape {list(shape)}"
            )
        return (shape,)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        coordinates_within(inputs[0], checks.constant_integers(node.inputs[2]))


class DynamicUpdateSlice(Indexing):
    """Any start is valid: it is clamped so that the update fits."""

    name, arity, like_data, index_inputs = "DYNAMIC_UPDATE_SLICE", 3, (1,), (2,)
    types = (*PLAIN, *QUANTIZED)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, part, start = shapes
        if len(part) != len(shape) or any(size > room for size, room in zip(part, shape, strict=True)):
            raise InvalidModel(f"an update of shape {list(part)} does not fit into {list(shape)}")
        if start != (len(shape),):
            raise InvalidModel(f"the start has the shape {list(start)}; it must be [{len(shape)}]")
        return (shape,)

    def version(self, node: Operation) -> int:
        by_start = 2 if node.inputs[2].dtype == np.int64 else 1
        return {"int16": 4, "float16": 3}.get(name_of(node.inputs[0].dtype), by_start)


SCATTER_ND = register(ScatterNd())
DYNAMIC_UPDATE_SLICE = register(DynamicUpdateSlice())
