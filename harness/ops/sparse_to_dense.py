"""Defines SPARSE_TO_DENSE: types, valid nodes and output shapes.

Indices may come in any order. `validate_indices` is not read, as in TFLite.
"""

import math
from typing import Any

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import Indexing, coordinates_within, has_rank, one_value, possible


def sparse_to_dense(node: Operation, indices: Shape, shape: Shape, values: Shape, default: Shape) -> Shape:
    """Indices of rank 0 or 1 are places in a vector. A scalar value goes to every place."""
    has_rank(node.inputs[0], indices, 0, 2)
    one_value(node.inputs[3], default)
    count, rank = math.prod(indices[:1]), math.prod(indices[1:])
    if shape != (rank,) or not rank or values not in ((), (count,)):
        raise InvalidModel(
            f"the indices {list(indices)}, output shape {list(shape)} and values {list(values)} must have "
            "the shapes [n, rank], [rank] and [n] or [], with a rank of 1 or more"
        )
    return possible(checks.constant_integers(node.inputs[1]))


def _check_indices(node: Operation, indices: Any, shape: Any, *_: Any) -> None:
    """TFLite does not read `validate_indices`, so they may come in any order, and may repeat."""
    coordinates_within(indices.reshape(-1, shape.size), shape.tolist())


def _version(node: Operation) -> int:
    return {1: 3, 8: 2}.get(node.inputs[2].dtype.itemsize, 1)


SPARSE_TO_DENSE = register(
    Indexing(
        "SPARSE_TO_DENSE",
        ("index", "index", "data", "data"),
        ("float32", "int8", "uint8", "int32", "int64", "qint8", "quint8"),
        sparse_to_dense,
        _version,
        _check_indices,
        constant_inputs=(1,),
    )
)
