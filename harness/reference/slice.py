"""Says what SLICE and STRIDED_SLICE must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.slice import SLICE, STRIDED_SLICE
from harness.reference.shared.movement import along, in_order, moves


@moves(SLICE)
def slice_(node: Operation, x: Array, begin: Array, size: Array) -> Array:
    rows = zip(x.shape, begin.tolist(), size.tolist(), strict=True)
    return along(x, [np.arange(first, n if count < 0 else first + count) for n, first, count in rows])


@moves(STRIDED_SLICE)
def strided_slice(node: Operation, x: Array, begin: Array, end: Array, strides: Array) -> Array:
    def has(mask: str, i: int) -> bool:
        return bool(node.options[f"{mask}_mask"] & 1 << i)

    def positions(i: int, n: int) -> Array:
        step, first, stop = int(strides[i]), int(begin[i]), int(end[i])
        low, high = (0, n) if step > 0 else (-1, n - 1)
        first = (
            (low if step > 0 else high) if has("begin", i) else min(max(first + n * (first < 0), low), high)
        )
        stop += first if node.options["offset"] else n * (stop < 0)
        stop = (high if step > 0 else low) if has("end", i) else min(max(stop, low), high)
        return np.array([first]) if has("shrink_axis", i) else np.arange(first, stop, step)

    real = [i for i in range(begin.size) if not has("ellipsis", i) and not has("new_axis", i)]
    lengths, sources, shape = list(x.shape), [], []
    for i in range(begin.size + 1):
        if i in real:
            sources.append(positions(i, lengths.pop(0)))
            shape += [] if has("shrink_axis", i) else [sources[-1].size]
        elif i == begin.size or has("ellipsis", i):
            while len(lengths) > sum(later > i for later in real):
                shape.append(lengths.pop(0))
                sources.append(np.arange(shape[-1]))
        else:
            shape.append(1)
    return in_order(along(x, sources), shape)
