"""Defines EMBEDDING_LOOKUP_SPARSE: types, valid nodes and output shapes.

For MEAN and SQRTN the entries must be sorted by row. A row without entries is 0.
"""

from typing import Any

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import (
    Indexing,
    coordinates_within,
    flat_places,
    has_rank,
    indices_within,
    possible,
)


def lookup(node: Operation, ids: Shape, indices: Shape, dense: Shape, weights: Shape, table: Shape) -> Shape:
    """The ids and weights are the entries of a sparse tensor, whose last axis is combined."""
    has_rank(node.inputs[4], table, 2)
    if len(ids) != 1 or len(dense) != 1 or weights != ids or indices != ids + dense or not dense[0]:
        raise InvalidModel(
            f"the ids {list(ids)}, indices {list(indices)}, dense shape {list(dense)} and weights "
            f"{list(weights)} must have the shapes [n], [n, rank], [rank] and [n], with a rank of 1 or more"
        )
    return possible(checks.constant_integers(node.inputs[2])[:-1] + table[1:])


def _check_entries(node: Operation, ids: Any, indices: Any, dense: Any, weights: Any, table: Any) -> None:
    """TFLite divides a row of the output whenever the next entry is in another one."""
    indices_within(ids, table.shape[0], 0)
    coordinates_within(indices, dense.tolist())
    rows, combiner = flat_places(indices[:, :-1], dense.tolist()), node.options["combiner"]
    if combiner != "SUM" and rows.size > 1 and int((rows[1:] - rows[:-1]).min()) < 0:
        raise InvalidInput(f"the indices must be sorted by row for the combiner {combiner}")


EMBEDDING_LOOKUP_SPARSE = register(
    Indexing(
        "EMBEDDING_LOOKUP_SPARSE",
        ("index", "index", "index", "data", "data"),
        ("float32",),
        lookup,
        value_rule=_check_entries,
        index_types=("int32",),
        constant_inputs=(2,),
    )
)
EMBEDDING_LOOKUP_SPARSE.data_input = 4  # the table, not the weights
