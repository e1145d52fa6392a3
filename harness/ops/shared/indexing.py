"""Defines what the operators with indices or shapes for inputs share.

Operators with indices take stored values as they are, whatever their scales, as TFLite does. A run raises
`InvalidInput` for an index of GATHER, GATHER_ND, SCATTER_ND, SPARSE_TO_DENSE or a lookup that is negative or
too large.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape, Tensor
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import Operator, ParallelAxes

FLOATS = ("float32", "float16")
QUANTIZED = ("qint8", "quint8", "qint16")
SIGNED = ("int8", "int16", "int32", "int64")
PLAIN = ("bool", *SIGNED, "uint8", "uint16", "uint32", "uint64", *FLOATS, "float64")
ANY_TYPE = (*PLAIN, *QUANTIZED)
WIDE_INDICES = ("int32", "int64")


@dataclass(eq=False)
class Indexing(Operator):
    """Its output has the type of its data inputs. It takes stored values whatever their scales."""

    name: str
    roles: tuple[Literal["data", "index"], ...]  # one for each input
    types: tuple[str, ...]
    shape: Callable[..., Shape]  # from the node and the shape of each input
    version_rule: Callable[[Operation], int] = lambda node: 1
    value_rule: Callable[..., None] | None = None  # gets the node and each input, and may raise InvalidInput
    index_types: tuple[str, ...] = WIDE_INDICES
    constant_inputs: tuple[int, ...] = ()
    parallel: Callable[[Operation], ParallelAxes] = lambda node: {}

    def __post_init__(self) -> None:
        self.arity, self.data_input = len(self.roles), self.roles.index("data")

    def _inputs(self, node: Operation, role: str) -> list[Tensor]:
        return [tensor for tensor, each in zip(node.inputs, self.roles, strict=True) if each == role]

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        data = self._inputs(node, "data")
        checks.defined_for(data[0], self.types)
        checks.one_type([*data, node.output])
        for tensor in self._inputs(node, "index"):
            stored_as(tensor, self.index_types)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (self.shape(node, *shapes),)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return self.parallel(node)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        if self.value_rule:
            self.value_rule(node, *inputs)

    def refuses_values(self, node: Operation) -> bool:
        return self.value_rule is not None

    def version(self, node: Operation) -> int:
        return self.version_rule(node)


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


def possible(shape: Sequence[int]) -> Shape:
    """Checks a shape for the output, and returns it."""
    checks.within_rank(tuple(shape))
    if min(shape, default=0) < 0:
        raise InvalidModel(f"the output would have the shape {list(shape)}, with a negative size")
    return tuple(shape)


def indices_within(indices: Any, length: int, axis: int) -> None:
    """numpy would count a negative index from the end, and CuPy would wrap any."""
    for index in (int(indices.min()), int(indices.max())) if indices.size else ():
        if not 0 <= index < length:
            raise InvalidInput(f"the index {index} is outside axis {axis}, whose length is {length}")


def coordinates_within(indices: Any, shape: Shape) -> None:
    """The last axis of `indices` has a coordinate for each of the first axes of `shape`."""
    for axis in range(indices.shape[-1]):
        indices_within(indices[..., axis], shape[axis], axis)


def flat_places(indices: Any, shape: Sequence[int]) -> Any:
    """Numbers in row-major order what each row of `indices` names on the first axes of `shape`."""
    places = np.zeros_like(indices, np.int64, shape=len(indices))  # on the device that has the indices
    for axis in range(indices.shape[1]):
        places = places * shape[axis] + indices[:, axis]
    return places
