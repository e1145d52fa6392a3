"""Integer inputs, plain or quantized, as int64 arrays."""

from typing import Any

import numpy as np

from harness.cases.rng import Rng
from harness.model import Array, Shape
from harness.model.limits import limits_of


def every(dtype: np.dtype[Any]) -> Array:
    limits = limits_of(dtype)
    return np.arange(limits.min, limits.max + 1, dtype=np.int64)


def typical(rng: Rng, shape: Shape) -> Array:
    """Non-zero, small enough that no product overflows 16 bits, and often within an activation's limits."""
    magnitude = np.where(rng.rand(*shape) < 0.5, rng.randint(1, 8, shape), rng.randint(8, 128, shape))
    return np.asarray(magnitude * (2 * rng.randint(0, 2, shape) - 1), np.int64)


def _anywhere(rng: Rng, count: int, dtype: np.dtype[Any]) -> Array:
    """Half evenly over the values, half evenly over their bit lengths."""
    limits = limits_of(dtype)
    values = rng.randint(limits.min, limits.max + 1, count, np.int64)
    return np.where(rng.rand(count) < 0.5, values, values >> rng.randint(limits.bits, size=count))


def around_powers(dtype: np.dtype[Any], arity: int) -> tuple[Array, ...]:
    """The powers of two and their neighbours; as pairs, with small numbers and with each other."""
    limits = limits_of(dtype)
    near = {
        sign * 2**bits + step for bits in range(limits.bits + 1) for sign in (1, -1) for step in (-1, 0, 1)
    }
    marks = np.array(sorted(mark for mark in near if limits.min <= mark <= limits.max), np.int64)
    if arity == 1:
        return (marks,)
    wide, small = (x.ravel() for x in np.meshgrid(marks, [n for n in (-3, -1, 1, 2, 7) if n >= limits.min]))
    a, b = np.concatenate([wide, marks[1:]]), np.concatenate([small, marks[:-1]])
    return np.concatenate([a, b, marks]), np.concatenate([b, a, marks])


def pool(rng: Rng, dtype: np.dtype[Any], arity: int) -> tuple[Array, ...]:
    """Every combination if there are at most 2^16; else the ends of the range and a sample."""
    limits = limits_of(dtype)
    if limits.bits * arity <= 16:
        return tuple(grid.ravel() for grid in np.meshgrid(*[every(dtype)] * arity))
    middle = 1 << (limits.bits // 2)
    marks = [limits.min, limits.min + 1, -middle, -2, -1, 0, 1, 2, middle - 1, limits.max - 1, limits.max]
    marks = [mark for mark in marks if mark >= limits.min]
    return tuple(
        np.concatenate([grid.ravel(), _anywhere(rng, 12000, dtype)]) for grid in np.meshgrid(*[marks] * arity)
    )
