"""Finds, for each element of an output, where in the input it comes from.

Kernels reshape, transpose and slice. References only compute indices, and work out their own shapes.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from harness.accuracy.masks import some
from harness.model import Array, Operation
from harness.reference.shared.results import exact_reference

Index = Any  # an integer, or an array of them that broadcasts to the output


def coordinates(shape: Sequence[int]) -> list[Array]:
    """An output element's position on each axis."""
    return [np.arange(n).reshape(-1, *[1] * (len(shape) - 1 - axis)) for axis, n in enumerate(shape)]


def taken(x: Array, shape: Sequence[int], source: Sequence[Index], outside: Any = 0) -> Array:
    """`source` has a position for each axis of x. Where that is not in x, the value is `outside`."""
    offset: Index = np.int64(0)
    beyond = []
    for length, index in zip(x.shape, source, strict=True):
        offset = offset * length + index
        if some(out := (index < 0) | (index >= length)):
            beyond.append(out)
    values = x.ravel()
    if beyond:
        offset = np.where(reduce(np.logical_or, beyond), x.size, offset)
        values = np.append(values, np.array(outside, x.dtype))
    return np.asarray(values[offset if offset.shape == tuple(shape) else np.broadcast_to(offset, shape)])


def along(x: Array, sources: Sequence[Sequence[int] | Array], outside: Any = 0) -> Array:
    """Where each axis has its own list of the input's positions."""
    shape = [len(each) for each in sources]
    source = [np.asarray(each, np.int64)[i] for each, i in zip(sources, coordinates(shape), strict=True)]
    return taken(x, shape, source, outside)


def spread_out(length: int, step: int, low: int = 0, high: int = 0) -> Array:
    """Lists the positions on an axis whose elements are put `step` apart, with -1 in the gaps.

    The list starts `low` earlier than the elements, and ends `high` later.
    """
    at = np.arange(-low, length + max(length - 1, 0) * (step - 1) + high)
    return np.where(at % step == 0, at // step, -1)


def in_order(x: Array, shape: Sequence[int]) -> Array:
    """The same elements in the same order."""
    position: Index = np.int64(0)
    for length, index in zip(shape, coordinates(shape), strict=True):
        position = position * length + index
    return np.asarray(x.ravel()[position])


moves = partial(exact_reference, monotonic=True)


def stored_value_of_zero(node: Operation) -> int:
    quantization = node.output.quantization
    return quantization.zero_points[0] if quantization and node.output.dtype.kind in "iu" else 0


def with_axis_of_one(x: Array, axis: int) -> Array:
    shape = list(x.shape)
    shape.insert(axis % (x.ndim + 1), 1)
    return in_order(x, shape)
