"""What counts as a right answer for one output."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.accuracy.masks import every
from harness.model import Array, Shape
from harness.model.parts import joined, parts

# The allowed error: one width for both sides, or (below, above).
Width: TypeAlias = Array | float | tuple[Array, Array]


@dataclass(frozen=True)
class Interval:
    """The exact result of each element, and the lowest and highest that are accepted.

    For complex results the real and the imaginary part each have their own limits. Arithmetic on the limits
    goes through `parts` and `joined`.
    """

    value: Array
    low: Array
    high: Array

    @classmethod
    def exactly(cls, value: Array) -> "Interval":
        return cls(value, value, value)

    @classmethod
    def around(cls, value: Array, width: Width) -> "Interval":
        return cls(value, value, value).widened(width)

    @property
    def is_complex(self) -> bool:
        return self.value.dtype.kind == "c"

    def parts(self) -> "Interval":
        return self._rearranged(parts)

    def joined(self) -> "Interval":
        return self._rearranged(joined)

    def _rearranged(self, move: Callable[[Array], Array]) -> "Interval":
        if self.low is self.value is self.high:
            return Interval.exactly(move(self.value))
        return Interval(move(self.value), move(self.low), move(self.high))

    def widened(self, width: Width) -> "Interval":
        """Infinities and NaN stay exact."""
        below, above = width if isinstance(width, tuple) else (width, width)
        finite = np.isfinite(self.value)
        with np.errstate(invalid="ignore"):
            low, high = self.low - below, self.high + above
        if every(finite):
            return Interval(self.value, np.asarray(low), np.asarray(high))
        return Interval(self.value, np.where(finite, low, self.low), np.where(finite, high, self.high))

    def flattened(self) -> "Interval":
        return self if self.value.ndim == 1 else self._rearranged(lambda values: values.ravel())

    def take(self, indices: Array | slice) -> "Interval":
        if self.low is self.value is self.high:
            return Interval.exactly(self.value[indices])
        return Interval(self.value[indices], self.low[indices], self.high[indices])

    def through(self, monotonic: Callable[[Array], Array]) -> "Interval":
        ends = monotonic(self.low), monotonic(self.high)
        return Interval(*map(np.asarray, (monotonic(self.value), np.minimum(*ends), np.maximum(*ends))))


def hull(first: Interval, *rest: Interval) -> Interval:
    """The first interval's value, with room for the numbers that any of them accepts."""
    if first.is_complex:
        return hull(first.parts(), *(interval.parts() for interval in rest)).joined()
    low, high = first.low, first.high
    for interval in rest:
        low, high = np.fmin(low, interval.low), np.fmax(high, interval.high)
    return Interval(first.value, np.asarray(low), np.asarray(high))


@dataclass(frozen=True)
class FloatRules:
    format: FloatFormat
    may_flush: bool  # any subnormal result may be zero
    signed_zero: bool  # an exact zero must have the right sign


@dataclass(frozen=True)
class QuantizedRules:
    """The interval is in output codes, neither rounded nor saturated."""

    zero_point: int
    plateaus: tuple[float, ...] = ()  # codes at which the function is flat, such as the 6 of RELU6
    repeatable: bool = False  # a tie may go either way, but equal values must get equal codes
    # Its inputs are exact. Otherwise an earlier node's honest rounding can make all results lean one way.
    unbiased: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Expected:
    dtype: np.dtype[Any]
    interval: Interval
    rules: FloatRules | QuantizedRules | None = None  # None: plain integers, which are exact
    others: tuple[Interval, ...] = ()  # answers that are defensible too
    noise: Array | None = None  # for sums: in these units, the errors' mean square must be at most 1

    @property
    def shape(self) -> Shape:
        return self.interval.value.shape

    @property
    def intervals(self) -> tuple[Interval, ...]:
        return (self.interval, *self.others)

    def parts(self) -> "Expected":
        """For a complex output, the expectation of the floats that `parts` gives. Others stay the same."""
        if not self.interval.is_complex:
            return self
        interval, *others = (each.parts() for each in self.intervals)
        noise = None if self.noise is None else self.noise[..., None]
        return Expected(np.dtype(np.float32), interval, self.rules, tuple(others), noise)

    def joined(self) -> "Expected":
        """Undoes `parts`."""
        interval, *others = (each.joined() for each in self.intervals)
        noise = None if self.noise is None else self.noise[..., 0]
        return Expected(np.dtype(np.complex64), interval, self.rules, tuple(others), noise)

    def flattened(self) -> "Expected":
        interval, *others = (each.flattened() for each in self.intervals)
        noise = self.noise
        if noise is not None:
            noise = (noise if noise.shape == self.shape else np.broadcast_to(noise, self.shape)).ravel()
        return Expected(self.dtype, interval, self.rules, tuple(others), noise)

    def take(self, indices: Array) -> "Expected":
        """The expectation for these elements of a one-dimensional output."""
        interval, *others = (each.take(indices) for each in self.intervals)
        noise = None if self.noise is None else self.noise[indices]
        return Expected(self.dtype, interval, self.rules, tuple(others), noise)

    def through(self, monotonic: Callable[[Array], Array]) -> "Expected":
        """The expectation after a further step that makes no error of its own."""
        interval, *others = (w.through(monotonic) for w in self.intervals)
        if isinstance(self.rules, QuantizedRules):  # every quantized result has at least its 1 LSB
            value = interval.value
            interval = Interval(
                value, np.minimum(interval.low, value - 1), np.maximum(interval.high, value + 1)
            )
        # A clamp at 0 may return either zero.
        rules = replace(self.rules, signed_zero=False) if isinstance(self.rules, FloatRules) else self.rules
        return Expected(self.dtype, interval, rules, tuple(others))
