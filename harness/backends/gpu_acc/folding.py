"""The geometry of kernels that fold many elements into one, in two launches."""

import math
from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import CudaBackend
from harness.backends.reduction import reduced_axes
from harness.model import Operation, Shape


def part_count(terms: int) -> int:
    """Then each of the two launches handles about as many numbers in a row."""
    return max(math.isqrt(terms), 1)


def axis_rows(backend: CudaBackend, node: Operation, shape: Shape) -> tuple[Any, int, int]:
    """The kernels' `rows`, `kept` and `reduced`."""
    axes = reduced_axes(node, len(shape))
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows = [(shape[axis], math.prod(shape[axis + 1 :])) for axis in (*kept[::-1], *axes[::-1])]
    return backend.to_device(np.array(rows or [(1, 1)], np.int64)), len(kept), len(axes)
