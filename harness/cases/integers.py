"""Integer inputs, plain or quantized, as int64 arrays."""

from typing import Any

import numpy as np

from harness.cases.case import Rng
from harness.model import Array, Shape


def every(dtype: np.dtype[Any]) -> Array:
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1, dtype=np.int64)


def typical(rng: Rng, shape: Shape) -> Array:
    """Non-zero, small enough that no product overflows 16 bits, and often within an activation's limits."""
    magnitude = np.where(rng.rand(*shape) < 0.5, rng.randint(1, 8, shape), rng.randint(8, 128, shape))
    return np.asarray(magnitude * rng.choice([-1, 1], shape), np.int64)


def _anywhere(rng: Rng, count: int, dtype: np.dtype[Any]) -> Array:
    """Half evenly over the values, half evenly over their bit lengths."""
    limits = np.iinfo(dtype)
    values = rng.randint(limits.min, limits.max + 1, count, np.int64)
    return np.where(rng.rand(count) < 0.5, values, values >> rng.randint(limits.bits, size=count))


def pool(rng: Rng, dtype: np.dtype[Any], arity: int) -> tuple[Array, ...]:
    """Every combination if there are at most 2^16; else the ends of the range and a sample."""
    limits = np.iinfo(dtype)
    if limits.bits * arity <= 16:
        return tuple(grid.ravel() for grid in np.meshgrid(*[every(dtype)] * arity))
    middle = 1 << (limits.bits // 2)
    marks = [limits.min, limits.min + 1, -middle, -2, -1, 0, 1, 2, middle - 1, limits.max - 1, limits.max]
    marks = [mark for mark in marks if mark >= limits.min]
    return tuple(
        np.concatenate([grid.ravel(), _anywhere(rng, 12000, dtype)]) for grid in np.meshgrid(*[marks] * arity)
    )
