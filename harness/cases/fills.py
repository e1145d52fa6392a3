"""A fill is a function that draws one tensor's values for one run. These are the fills for any operator.

It may return float64 or int64 values, flat or in the tensor's shape: the builder stores them in its type.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FLOAT16, FloatFormat
from harness.accuracy.profiles import Profile
from harness.cases import floats
from harness.cases.rng import Rng
from harness.model import Array, Quantization, Shape
from harness.model.graph import bits_of, dtype_of
from harness.model.limits import limits_of
from harness.model.parts import joined, parts


@dataclass(frozen=True)
class Draw:
    """What a fill is asked for."""

    rng: Rng
    profile: Profile
    type: str
    shape: Shape
    run: int = 0
    quantization: Quantization | None = None
    # By name, the parameters of the sample's inputs, and each run's values of those that are drawn already.
    scales: Mapping[str, Quantization] = field(default_factory=dict)
    drawn: Mapping[str, Sequence[Array]] = field(default_factory=dict)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self.type)

    @property
    def format(self) -> FloatFormat:
        """The precision that float values will be rounded to."""
        return self.profile.precision(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def of_shape(self, shape: Shape) -> "Draw":
        """Asks for a part of the tensor."""
        return replace(self, shape=shape)


Fill: TypeAlias = Callable[[Draw], Array]
Places: TypeAlias = Callable[[Draw], Sequence[int] | Array]  # indices into the flattened tensor


def ordinary(draw: Draw) -> Array:
    """Draws floats without hazards, or any values of another type."""
    rng, dtype = draw.rng, draw.dtype
    if dtype.kind == "f":
        return floats.typical(rng, draw.shape, draw.format).astype(dtype)
    if dtype.kind == "c":
        return joined(floats.typical(rng, (*draw.shape, 2), draw.format)).astype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.rand(*draw.shape) < 0.5)
    wide, limits = np.uint64 if dtype == np.uint64 else np.int64, limits_of(dtype)
    values = np.asarray(rng.randint(limits.min, limits.max + 1, draw.shape, wide), dtype)
    return values >> 8 - bits if (bits := bits_of(draw.type)) else values


def landmarks(dtype: np.dtype[Any]) -> Array:
    """Lists the values that kernels take for "none" or treat apart, and that random values miss."""
    if dtype.kind == "f":
        return np.array([0, 1, -1, 6], dtype)
    low, high, *_ = limits_of(dtype)
    return np.array([0, 1, high, *([low, -1] if low else [high // 2 + 1])], dtype)


def with_landmarks(draw: Draw) -> Array:
    """Draws data for an operator that only moves it. It has every landmark if they take at most half."""
    x, rng = np.array(ordinary(draw)), draw.rng
    if x.dtype == np.float64 and not draw.profile.narrow:  # with bits that float32 would lose
        x += np.ldexp(rng.rand(*x.shape), -30)
    if x.dtype.kind != "b" and x.size >= 2 * (marks := landmarks(x.dtype)).size:
        rounds = rng.randint(x.size // marks.size, size=marks.size)
        x.flat[rounds * marks.size + rng.permutation(marks.size)] = marks
    return x


def indices_below(length: int) -> Fill:
    """The indices come in any order and with repeats. Three or more reach both ends."""

    def fill(draw: Draw) -> Array:
        found = np.asarray(draw.rng.randint(0, max(length, 1), draw.shape, np.int64))
        if found.size > 2:
            found.flat[draw.rng.permutation(found.size)[:2]] = 0, length - 1
        return found

    return fill


def in_turn(*fills: Fill) -> Fill:
    """Each run uses the next fill."""
    return lambda draw: fills[draw.run % len(fills)](draw)


def times(fill: Fill, gain: float | Callable[[Draw], Array | float]) -> Fill:
    """Multiplies the values of a float fill by a number, or by what a function of the draw returns."""
    return lambda draw: np.asarray(fill(draw), np.float64) * (gain(draw) if callable(gain) else gain)


def magnitudes(shape: Shape, fmt: FloatFormat) -> Array:
    """Gives powers of two, small and large. Sums of their squares stay within the format's normal range."""
    exponents = (-3, 2, -2, 1) if fmt == FLOAT16 else (-50, 50, -30, 30, -17, 17, -10, 10, -5)
    return np.resize(np.ldexp(1.0, exponents), shape)


def planted(fill: Fill, special: Callable[[FloatFormat], Sequence[float]], places: Places) -> Fill:
    """Puts special values among those of a fill. A tensor of one element has one in every other run."""

    def with_special(draw: Draw) -> Array:
        values = np.array(parts(np.asarray(fill(draw))), np.float64).ravel()
        if values.size > 1 or draw.run % 2 == 0:
            chosen = np.asarray(places(draw), np.int64)
            if draw.dtype.kind == "c":  # either part
                chosen = 2 * chosen + draw.rng.randint(2, size=chosen.size)
            values[chosen] = np.resize(draw.rng.permutation(special(draw.format)), chosen.size)
        return joined(values.reshape(-1, 2)) if draw.dtype.kind == "c" else values

    return with_special


def scattered(share: float) -> Places:
    """Chooses the first element, the last, and this share of the others."""
    return lambda draw: [0, draw.size - 1, *np.flatnonzero(draw.rng.rand(draw.size)[1:-1] < share) + 1]


def ends_and(count: int) -> Places:
    """Chooses the first element, the last and so many more, for results that each read many elements."""
    return lambda draw: [0, draw.size - 1, *draw.rng.randint(draw.size, size=count)]
