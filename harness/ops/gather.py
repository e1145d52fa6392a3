"""Defines GATHER and GATHER_ND: types, valid nodes and output shapes.

Indices are int16, int32 or int64. `axis` and `batch_dims` may be negative.
"""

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


def gather_axes(node: Operation, x: Shape, indices: Shape) -> tuple[int, int]:
    """How many axes are batches, and the axis that is indexed."""
    axis, given = checks.axis_in(node.options["axis"], len(x)), node.options["batch_dims"]
    batch = given + len(indices) if given < 0 else given
    if not 0 <= batch <= min(axis, len(indices)):
        raise InvalidModel(f"batch_dims {given} does not fit axis {axis} and indices of rank {len(indices)}")
    if x[:batch] != indices[:batch]:
        raise InvalidModel(f"the shapes {list(x)} and {list(indices)} differ in their batch_dims")
    return batch, axis


def gather(node: Operation, x: Shape, indices: Shape) -> Shape:
    batch, axis = gather_axes(node, x, indices)
    return possible(x[:axis] + indices[batch:] + x[axis + 1 :])


def _check_indices(node: Operation, x: Any, indices: Any) -> None:
    _, axis = gather_axes(node, x.shape, indices.shape)
    indices_within(indices, x.shape[axis], axis)


def _gather_version(node: Operation) -> int:
    if node.inputs[1].dtype == np.int16:
        return 6
    by_type = {"int16": 4, "bool": 3, "int8": 2}.get(name_of(node.inputs[0].dtype), 1)
    return 5 if node.options["batch_dims"] else by_type


def gather_nd(node: Operation, x: Shape, indices: Shape) -> Shape:
    has_rank(node.inputs[0], x, 1)
    has_rank(node.inputs[1], indices, 1)
    *picks, depth = indices
    if depth > len(x):
        raise InvalidModel(f"each index has {depth} coordinates, but the shape is {list(x)}")
    return possible((*picks, *x[depth:]))


def _check_coordinates(node: Operation, x: Any, indices: Any) -> None:
    coordinates_within(indices, x.shape)


def _gather_nd_version(node: Operation) -> int:
    data, indices = (name_of(tensor.dtype) for tensor in node.inputs)
    return 5 if data == "bool" else 4 if indices == "int16" else 3 if data == "int16" else 1


_TYPES = (*FLOATS, *QUANTIZED, *SIGNED, "uint8", "bool")
_INDEX_TYPES = ("int16", *WIDE_INDICES)
GATHER = register(
    Indexing("GATHER", ("data", "index"), _TYPES, gather, _gather_version, _check_indices, _INDEX_TYPES)
)
GATHER_ND = register(
    Indexing(
        "GATHER_ND",
        ("data", "index"),
        _TYPES,
        gather_nd,
        _gather_nd_version,
        _check_coordinates,
        _INDEX_TYPES,
    )
)
