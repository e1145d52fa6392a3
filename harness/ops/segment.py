"""Defines SEGMENT_SUM and the four UNSORTED_SEGMENT operators: types, valid nodes and output shapes.

SEGMENT_SUM's ids start at 0 and rise by 0 or 1, as TFLite demands. The ids of the unsorted operators span any
leading axes. A negative id drops its row, and one beyond the segments raises `InvalidInput`. An empty segment
gives 0, 1, or the type's lowest or highest finite value.
"""

from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.indexing import Indexing, has_rank, possible

_TYPES = ("float32", "int32")


def _check_leading_axes(x: Shape, ids: Shape) -> None:
    if x[: len(ids)] != ids:
        raise InvalidModel(f"the ids have the shape {list(ids)}, with which the data's {list(x)} must begin")


def sorted_segments(node: Operation, x: Shape, ids: Shape) -> Shape:
    """TensorFlow also takes ids that skip a segment, but TFLite does not."""
    has_rank(node.inputs[1], ids, 1, 1)
    _check_leading_axes(x, ids)
    values = checks.constant_integers(node.inputs[1])
    if any(values[:1]) or not np.isin(np.diff(values), (0, 1)).all():
        raise InvalidModel("the ids must start at 0, and each must equal the one before or exceed it by 1")
    return (values[-1] + 1 if values else 0, *x[1:])


def unsorted_segments(node: Operation, x: Shape, ids: Shape, count: Shape) -> Shape:
    _check_leading_axes(x, ids)
    if count not in ((), (1,)):
        raise InvalidModel(f"the number of segments has the shape {list(count)}; it must be one value")
    return possible(checks.constant_integers(node.inputs[2]) + x[len(ids) :])


def _check_ids(node: Operation, x: Any, ids: Any, count: Any) -> None:
    """A negative id is valid, and leaves its row out."""
    if ids.size and int(ids.max()) >= count.item():
        raise InvalidInput(f"the id {int(ids.max())} is not below the number of segments, {count.item()}")


def _unsorted(name: str) -> Indexing:
    return register(
        Indexing(
            f"UNSORTED_SEGMENT_{name}",
            ("data", "index", "index"),
            _TYPES,
            unsorted_segments,
            value_rule=_check_ids,
            index_types=("int32",),
            constant_inputs=(2,),
        )
    )


SEGMENT_SUM = register(
    Indexing(
        "SEGMENT_SUM",
        ("data", "index"),
        _TYPES,
        sorted_segments,
        index_types=("int32",),
        constant_inputs=(1,),
    )
)
UNSORTED_SEGMENT_SUM, UNSORTED_SEGMENT_PROD = _unsorted("SUM"), _unsorted("PROD")
UNSORTED_SEGMENT_MAX, UNSORTED_SEGMENT_MIN = _unsorted("MAX"), _unsorted("MIN")
