"""Defines GATHER and GATHER_ND: types, valid nodes and output shapes."""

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
    QUANTIZED,
    SIGNED,
    WIDE_INDICES,
    Indexing,
    coordinates_within,
    has_rank,
    indices_within,
    possible,
)


class _Gathering(Indexing):
    arity, index_inputs, index_types = 2, (1,), ("int16", *WIDE_INDICES)
    types = (*FLOATS, *QUANTIZED, *SIGNED, "uint8", "bool")


class Gather(_Gathering):
    name = "GATHER"

    def axes(self, node: Operation, shape: Shape, picks: Shape) -> tuple[int, int]:
        """How many axes are batches, and the axis that is indexed."""
        axis, given = checks.axis_in(node.options["axis"], len(shape)), node.options["batch_dims"]
        batch = given + len(picks) if given < 0 else given
        if not 0 <= batch <= min(axis, len(picks)):
            raise InvalidModel(
                f"batch_dims {given} does not fit axis {axis} and indices of rank {len(picks)}"
            )
        if shape[:batch] != picks[:batch]:
            raise InvalidModel(f"the shapes {list(shape)} and {list(picks)} differ in their batch_dims")
        return batch, axis

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, picks = shapes
        batch, axis = self.axes(node, shape, picks)
        return possible(shape[:axis] + picks[batch:] + shape[axis + 1 :])

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        x, indices = inputs
        _, axis = self.axes(node, x.shape, indices.shape)
        indices_within(indices, x.shape[axis], axis)

    def version(self, node: Operation) -> int:
        if node.inputs[1].dtype == np.int16:
            return 6
        by_type = {"int16": 4, "bool": 3, "int8": 2}.get(name_of(node.inputs[0].dtype), 1)
        return 5 if node.options["batch_dims"] else by_type


class GatherNd(_Gathering):
    name = "GATHER_ND"

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor, each in zip(node.inputs, shapes, strict=True):
            has_rank(tensor, each, 1)
        shape, (*picks, depth) = shapes
        if depth > len(shape):
            raise InvalidModel(f"each index has {depth} coordinates, but the shape is {list(shape)}")
        return possible((*picks, *shape[depth:]))

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        coordinates_within(inputs[1], inputs[0].shape)

    def version(self, node: Operation) -> int:
        data, indices = (name_of(tensor.dtype) for tensor in node.inputs)
        return 5 if data == "bool" else 4 if indices == "int16" else 3 if data == "int16" else 1


GATHER = register(Gather())
GATHER_ND = register(GatherNd())
