"""Defines ZEROS_LIKE, FILL and RANGE: types, valid nodes and output shapes.

FILL's value is a scalar. RANGE counts its elements in float32, as TFLite does, and raises `InvalidInput` if
its delta is 0 or leads away from the limit.
"""

import math

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import ANY_TYPE, FLOATS, WIDE_INDICES, Indexing, has_rank, possible


def fill(node: Operation, dims: Shape, value: Shape) -> Shape:
    has_rank(node.inputs[0], node.inputs[0].shape, 1, 1)
    has_rank(node.inputs[1], value, 0, 0)
    return possible(checks.constant_integers(node.inputs[0]))


def _fill_version(node: Operation) -> int:
    return {"float16": 4, "int8": 3, "int16": 3, "bool": 2}.get(name_of(node.inputs[1].dtype), 1)


def range_(node: Operation, *shapes: Shape) -> Shape:
    """TFLite refuses a delta of 0, and one that leads away from the limit."""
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
        return (-((start - limit) // delta),)
    with np.errstate(all="ignore"):
        count = (np.float32(limit) - np.float32(start)) / np.float32(delta)
    if not math.isfinite(count) or math.isinf(delta):
        raise InvalidModel(f"steps of {delta} from {start} to {limit} cannot be counted in float32")
    return (math.ceil(count),)


def _range_version(node: Operation) -> int:
    return 2 if node.type == "int64" else 1


_NUMBERS = (*FLOATS, *WIDE_INDICES)
ZEROS_LIKE = register(Indexing("ZEROS_LIKE", ("data",), _NUMBERS, lambda node, x: x))
FILL = register(Indexing("FILL", ("index", "data"), ANY_TYPE, fill, _fill_version, constant_inputs=(0,)))
RANGE = register(
    Indexing("RANGE", ("data",) * 3, _NUMBERS, range_, _range_version, constant_inputs=(0, 1, 2))
)
