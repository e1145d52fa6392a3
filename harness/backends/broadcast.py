"""Broadcast geometry for kernels that walk flat arrays, and for the condition of SELECT and SELECT_V2."""

from functools import lru_cache

import numpy as np

from harness.model import Array, Operation, Shape

SELECTS = ("SELECT", "SELECT_V2")


@lru_cache(maxsize=256)
def geometry(a: Shape, b: Shape) -> tuple[Shape, Array]:
    """The output's shape, and a row (size, stride in a, stride in b) per dimension, innermost first.

    A stride is 0 where that operand is broadcast. Neighbouring dimensions that broadcast alike are merged,
    so operands of one shape are a single row. There is always at least one row.
    """
    rank = max(len(a), len(b))
    a, b = (1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b
    shape = tuple(m if n == 1 else n for m, n in zip(a, b, strict=True))
    rows: list[list[int]] = []
    stride_a = stride_b = 1
    for size, m, n in zip(shape[::-1], a[::-1], b[::-1], strict=True):
        if size == 1:
            continue
        if rows and (rows[-1][1] != 0, rows[-1][2] != 0) == (m != 1, n != 1):
            rows[-1][0] *= size
        else:
            rows.append([size, 0 if m == 1 else stride_a, 0 if n == 1 else stride_b])
        stride_a, stride_b = stride_a * m, stride_b * n
    table = np.array(rows or [[1, 1, 1]], np.int64)
    table.flags.writeable = False
    return shape, table


def condition_shape(node: Operation, shape: Shape, rank: int) -> Shape:
    """As it broadcasts. SELECT lines its condition up with the first axis, not the last."""
    return shape + (1,) * (rank - len(shape)) if node.op == "SELECT" else shape
