"""Defines what the operators with indices or shapes for inputs share."""

import math
from collections.abc import Sequence
from typing import Any

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape, Tensor
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import Operator

FLOATS = ("float32", "float16")
QUANTIZED = ("qint8", "quint8", "qint16")
SIGNED = ("int8", "int16", "int32", "int64")
PLAIN = ("bool", *SIGNED, "uint8", "uint16", "uint32", "uint64", *FLOATS, "float64")
ANY_TYPE = (*PLAIN, *QUANTIZED)
WIDE_INDICES = ("int32", "int64")


class Indexing(Operator):
    """Its output has the type of its data input. It takes stored values whatever their scales."""

    types: tuple[str, ...]
    like_data: tuple[int, ...] = ()  # the other inputs that have that type
    index_inputs: tuple[int, ...] = ()
    index_types: tuple[str, ...] = WIDE_INDICES

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        data = [node.inputs[at] for at in (self.data_input, *self.like_data)]
        checks.defined_for(data[0], self.types)
        checks.one_type([*data, node.output])
        for at in self.index_inputs:
            stored_as(node.inputs[at], self.index_types)


def stored_as(tensor: Tensor, dtypes: Sequence[str]) -> None:
    if name_of(tensor.dtype) not in dtypes:
        raise InvalidModel(f"{tensor.name!r} is {tensor.dtype}; it must be {' or '.join(dtypes)}")


def has_rank(tensor: Tensor, shape: Shape, lowest: int, highest: int = checks.MAX_RANK) -> None:
    if not lowest <= len(shape) <= highest:
        ranks = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        raise InvalidModel(f"{tensor.name!r} has the shape {list(shape)}; its rank must be {ranks}")


def one_value(tensor: Tensor, shape: Shape) -> None:
    if math.prod(shape) != 1:
        raise InvalidModel(f"{tensor.name!r} has the shape {list(shape)}; it must be one value")


def possible(shape: Sequence[int]) -> tuple[Shape]:
    """The only output's shape."""
    checks.within_rank(tuple(shape))
    if min(shape, default=0) < 0:
        raise InvalidModel(f"the output would have the shape {list(shape)}, with a negative size")
    return (tuple(shape),)


def indices_within(indices: Any, length: int, axis: int) -> None:
    """numpy would count a negative index from the end, and CuPy would wrap any."""
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not 0 <= index < length:
            raise InvalidInput(f"the index {index} is outside axis {axis}, whose length is {length}")


def coordinates_within(indices: Any, shape: Shape) -> None:
    """The last axis of `indices` has a coordinate for each of the first axes of `shape`."""
    for axis in range(indices.shape[-1]):
        indices_within(indices[..., axis], shape[axis], axis)
