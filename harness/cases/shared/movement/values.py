"""Data for operators that only move it."""

from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Rng
from harness.cases.building import draw
from harness.model import Array, Shape
from harness.model.limits import limits_of

# Those that models mostly have: with float32, one for each width and kind that kernels tell apart.
FREQUENT = ("float16", "int32", "quint8", "qint16")


def landmarks(dtype: np.dtype[Any]) -> Array:
    """What kernels take for "none" or treat apart, and random values miss."""
    if dtype.kind == "f":
        return np.array([0, 1, -1, 6], dtype)
    low, high, *_ = limits_of(dtype)
    return np.array([0, 1, high, *([low, -1] if low else [high // 2 + 1])], dtype)


def moved_values(rng: Rng, profile: Profile, type_name: str, shape: Shape) -> Array:
    """A tensor has each landmark if they take at most half of it."""
    x = np.array(draw(rng, profile, type_name, shape))
    if x.dtype == np.float64 and not profile.half:  # with bits that float32 would lose
        x += np.ldexp(rng.rand(*shape), -30)
    if x.dtype.kind != "b" and x.size >= 2 * (marks := landmarks(x.dtype)).size:
        rounds = rng.randint(x.size // marks.size, size=marks.size)
        x.flat[rounds * marks.size + rng.permutation(marks.size)] = marks
    return x
