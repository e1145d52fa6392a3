"""Says what UNPACK, SPLIT and SPLIT_V must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.split import SPLIT, SPLIT_V, UNPACK
from harness.reference.shared.movement import along, in_order, moves


def _pieces(x: Array, axis: int, sizes: list[int]) -> list[Array]:
    sources, pieces = [np.arange(n) for n in x.shape], []
    for count, size in enumerate(sizes):
        start = sum(sizes[:count])
        sources[axis] = np.arange(start, start + size)
        pieces.append(along(x, sources))
    return pieces


@moves(UNPACK)
def unpack(node: Operation, x: Array) -> list[Array]:
    axis, shape = node.options["axis"], list(x.shape)
    return [in_order(piece, shape) for piece in _pieces(x, axis, [1] * shape.pop(axis))]


@moves(SPLIT)
def split(node: Operation, axis: Array, x: Array) -> list[Array]:
    count = node.options["num_splits"]
    return _pieces(x, axis.item(), [x.shape[axis.item()] // count] * count)


@moves(SPLIT_V)
def split_v(node: Operation, x: Array, sizes: Array, axis: Array) -> list[Array]:
    rest = x.shape[axis.item()] - sizes.sum() - 1
    return _pieces(x, axis.item(), np.where(sizes < 0, rest, sizes).tolist())
