"""The limit on what a model may make the harness allocate."""

import math
from typing import Any

import numpy as np

from harness.errors import TooLarge, UsageError
from harness.model.graph import Shape

DEFAULT_LIMIT = 2 << 30


def checked_limit(limit: object) -> int:
    if isinstance(limit, bool) or not isinstance(limit, int | float) or not 1 <= limit < math.inf:
        raise UsageError(f"the option memory_limit must be a number of bytes from 1 up, not {limit!r}")
    return int(limit)


def size_in_bytes(shape: Shape, dtype: np.dtype[Any]) -> int:
    return math.prod(shape) * dtype.itemsize


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(
            f"{what} needs {size:,} bytes, above the memory limit of {limit:,}; "
            "the backend option memory_limit raises it"
        )


def check_tensor(name: str, shape: Shape, dtype: np.dtype[Any], limit: int) -> None:
    """An axis of length 0 counts as 1: kernels still walk the other axes, and keep tables for them."""
    size = math.prod(filter(None, shape)) * dtype.itemsize
    if size > limit:
        check_size(f"tensor {name!r} ({dtype} {list(shape)})", size, limit)
