"""Defines ZEROS_LIKE, FILL and RANGE: types, valid nodes and output shapes."""

import math
from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import ANY_TYPE, FLOATS, WIDE_INDICES, Indexing, has_rank, possible


class ZerosLike(Indexing):
    name, arity, types = "ZEROS_LIKE", 1, (*FLOATS, *WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)


class Fill(Indexing):
    name, arity, data_input, constant_inputs, index_inputs, types = "FILL", 2, 1, (0,), (0,), ANY_TYPE

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        dims, value = node.inputs
        has_rank(dims, dims.shape, 1, 1)
        has_rank(value, shapes[1], 0, 0)
        return possible(checks.constant_integers(dims))

    def version(self, node: Operation) -> int:
        return {"float16": 4, "int8": 3, "int16": 3, "bool": 2}.get(name_of(node.inputs[1].dtype), 1)


class Range(Indexing):
    """TFLite refuses a delta of 0, and one that leads away from the limit."""

    name, arity, like_data, constant_inputs = "RANGE", 3, (1, 2), (0, 1, 2)
    types = (*FLOATS, *WIDE_INDICES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        values = []
        for tensor, shape in zip(node.inputs, shapes, strict=True):
            has_rank(tensor, shape, 0, 0)
            if tensor.data is None:
                raise Unsupported(f"{tensor.name!r} sets the output's shape, so its value must be known")
            values.append(tensor.data.item())
        start, limit, delta = values
        if not ((start <= limit and delta > 0) or (start >= limit and delta < 0)):
            raise InvalidModel(f"steps of {delta} do not lead from {start} to {limit}")
        if node.inputs[0].dtype.kind != "f":
            return ((-((start - limit) // delta),),)
        with np.errstate(all="ignore"):
            count = (np.float32(limit) - np.float32(start)) / np.float32(delta)
        if not math.isfinite(count) or math.isinf(delta):
            raise InvalidModel(f"steps of {delta} from {start} to {limit} cannot be counted in float32")
        return ((math.ceil(count),),)

    def version(self, node: Operation) -> int:
        return 2 if node.type == "int64" else 1


ZEROS_LIKE = register(ZerosLike())
FILL = register(Fill())
RANGE = register(Range())
