"""Says what PAD, PADV2 and MIRROR_PAD must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.pad import MIRROR_PAD, PAD, PADV2
from harness.reference.shared.movement import along, moves, stored_value_of_zero


def _padded(x: Array, paddings: Array) -> list[Array]:
    rows = zip(x.shape, paddings.tolist(), strict=True)
    return [np.arange(-before, n + after) for n, (before, after) in rows]


@moves(PAD, PADV2)
def pad(node: Operation, x: Array, paddings: Array, value: Array | None = None) -> Array:
    return along(x, _padded(x, paddings), stored_value_of_zero(node) if value is None else value)


@moves(MIRROR_PAD)
def mirror_pad(node: Operation, x: Array, paddings: Array) -> Array:
    """The mirrors stand on the outermost elements for REFLECT, and half a step beyond them for SYMMETRIC."""
    beyond = int(node.options["mode"] == "SYMMETRIC")
    sources = [
        np.select([i < 0, i >= n], [-beyond - i, 2 * (n - 1) + beyond - i], i)
        for n, i in zip(x.shape, _padded(x, paddings), strict=True)
    ]
    return along(x, sources)
