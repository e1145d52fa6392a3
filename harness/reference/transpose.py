"""Says what TRANSPOSE must give."""

from harness.model import Array, Operation
from harness.ops.transpose import TRANSPOSE
from harness.reference.shared.movement import coordinates, moves, taken


@moves(TRANSPOSE)
def transpose(node: Operation, x: Array, permutation: Array) -> Array:
    order = [axis % x.ndim for axis in permutation.tolist()]
    shape = [x.shape[axis] for axis in order]
    grid = coordinates(shape)
    return taken(x, shape, [grid[order.index(axis)] for axis in range(x.ndim)])
