"""Says what TILE and BROADCAST_TO must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.tile import BROADCAST_TO, TILE
from harness.reference.shared.movement import along, coordinates, moves, taken


@moves(TILE)
def tile(node: Operation, x: Array, multiples: Array) -> Array:
    return along(x, [np.arange(n * k) % max(n, 1) for n, k in zip(x.shape, multiples.tolist(), strict=True)])


@moves(BROADCAST_TO)
def broadcast_to(node: Operation, x: Array, shape: Array) -> Array:
    last = coordinates(shape.tolist())[shape.size - x.ndim :]
    return taken(x, shape.tolist(), [0 if n == 1 else i for n, i in zip(x.shape, last, strict=True)])
