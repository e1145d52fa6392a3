"""Defines SCATTER_ND and DYNAMIC_UPDATE_SLICE: types, valid nodes and output shapes.

SCATTER_ND adds up the updates of one place, and joins booleans by OR. DYNAMIC_UPDATE_SLICE clamps its start
so that the update fits.
"""

from typing import Any

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import ParallelAxes, register, same_axes
from harness.ops.shared.indexing import ANY_TYPE, FLOATS, Indexing, coordinates_within, has_rank, possible


def scatter_nd(node: Operation, indices: Shape, updates: Shape, _: Shape) -> Shape:
    """Updates of one place are added, in any order. For booleans that is `or`."""
    has_rank(node.inputs[0], indices, 1)
    has_rank(node.inputs[2], node.inputs[2].shape, 1, 1)
    shape, (*picks, depth) = possible(checks.constant_integers(node.inputs[2])), indices
    if depth > len(shape) or updates != (*picks, *shape[depth:]):
        raise InvalidModel(
            f"indices {list(indices)} and updates {list(updates)} do not fit the shape {list(shape)}"
        )
    return shape


def _check_coordinates(node: Operation, indices: Any, *_: Any) -> None:
    coordinates_within(indices, checks.constant_integers(node.inputs[2]))


def update_slice(node: Operation, x: Shape, update: Shape, start: Shape) -> Shape:
    """Any start is valid: it is clamped so that the update fits."""
    if len(update) != len(x) or any(size > room for size, room in zip(update, x, strict=True)):
        raise InvalidModel(f"an update of shape {list(update)} does not fit into {list(x)}")
    if start != (len(x),):
        raise InvalidModel(f"the start has the shape {list(start)}; it must be [{len(x)}]")
    return x


def _axes_updated_whole(node: Operation) -> ParallelAxes:
    x, update, _ = node.inputs
    return same_axes((axis for axis, length in enumerate(x.shape) if update.shape[axis] == length), (0, 1))


def _update_version(node: Operation) -> int:
    by_start = 2 if node.inputs[2].dtype == np.int64 else 1
    return {"int16": 4, "float16": 3}.get(name_of(node.inputs[0].dtype), by_start)


SCATTER_ND = register(
    Indexing(
        "SCATTER_ND",
        ("index", "data", "index"),
        (*FLOATS, "int8", "uint8", "int32", "int64", "bool", "qint8", "quint8"),
        scatter_nd,
        value_rule=_check_coordinates,
        constant_inputs=(2,),
    )
)
DYNAMIC_UPDATE_SLICE = register(
    Indexing(
        "DYNAMIC_UPDATE_SLICE",
        ("data", "data", "index"),
        ANY_TYPE,
        update_slice,
        _update_version,
        parallel=_axes_updated_whole,
    )
)
