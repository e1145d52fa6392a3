"""SCATTER_ND, RANGE, and the arithmetic of EMBEDDING_LOOKUP."""

from typing import Any

import numpy as np

from harness.backends import indexing, segments
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.quantized.conversions import scaled_blocks
from harness.delegate.kernels import ANY_TYPE
from harness.model import Array, Operation


def _dequantize_rows(_: CpuRef, rows: Array, table: Array, length: int, dtype: np.dtype[Any]) -> Array:
    """In float32 as TFLite does, also for a float16 result."""
    return scaled_blocks(rows, table).astype(dtype, copy=False)


indexing.add_to(CpuRef, _dequantize_rows)
segments.add_to(CpuRef)


@CpuRef.kernel("SCATTER_ND", ANY_TYPE)
def scatter_nd(node: Operation, indices: Array, updates: Array, shape: Array) -> Array:
    dtype = np.float64 if updates.dtype.kind == "f" else updates.dtype
    total = np.zeros((1, *shape.tolist()), dtype)  # with an axis in front, for indices of no coordinates
    if updates.size:
        np.add.at(
            total, (np.zeros(indices.shape[:-1], int), *np.moveaxis(indices, -1, 0)), updates.astype(dtype)
        )
    return total[0].astype(updates.dtype)


@CpuRef.kernel("RANGE", ANY_TYPE)
def sequence(node: Operation, start: Array, limit: Array, delta: Array) -> Array:
    (count,), wide = indexing.output_shape(node, start, limit, delta), f"{start.dtype.kind}8"
    return (start.astype(wide) + np.arange(count, dtype=wide) * delta.astype(wide)).astype(start.dtype)
