"""What counts as a right answer for one output."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.accuracy.masks import every
from harness.model import Array, Shape

# The allowed error: one width for both sides, or (below, above).
Width: TypeAlias = Array | float | tuple[Array, Array]


@dataclass(frozen=True)
class Window:
    """The exact result of each element, and the lowest and highest that are accepted."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def exactly(cls, value: Array) -> "Window":
        return cls(value, value, value)

    @classmethod
    def around(cls, value: Array, width: Width) -> "Window":
        return cls(value, value, value).widened(width)

    def widened(self, width: Width) -> "Window":
        """Infinities and NaN stay exact."""
        below, above = width if isinstance(width, tuple) else (width, width)
        finite = np.isfinite(self.value)
        with np.errstate(invalid="ignore"):
            low, high = self.low - below, self.high + above
        if every(finite):
            return Window(self.value, np.asarray(low), np.asarray(high))
        return Window(self.value, np.where(finite, low, self.low), np.where(finite, high, self.high))

    def flattened(self) -> "Window":
        if self.low is self.value is self.high:
            return Window.exactly(self.value.ravel())
        return Window(self.value.ravel(), self.low.ravel(), self.high.ravel())

    def take(self, indices: Array | slice) -> "Window":
        if self.low is self.value is self.high:
            return Window.exactly(self.value[indices])
        return Window(self.value[indices], self.low[indices], self.high[indices])

    def through(self, monotonic: Callable[[Array], Array]) -> "Window":
        ends = monotonic(self.low), monotonic(self.high)
        return Window(*map(np.asarray, (monotonic(self.value), np.minimum(*ends), np.maximum(*ends))))


def hull(first: Window, *rest: Window) -> Window:
    """The first window's value, with room for the numbers that any of them accepts."""
    low, high = first.low, first.high
    for window in rest:
        low, high = np.fmin(low, window.low), np.fmax(high, window.high)
    return Window(first.value, np.asarray(low), np.asarray(high))


@dataclass(frozen=True)
class FloatRules:
    format: FloatFormat
    may_flush: bool  # any subnormal result may be zero
    signed_zero: bool  # an exact zero must have the right sign


@dataclass(frozen=True)
class QuantizedRules:
    """The window is in output codes, neither rounded nor saturated."""

    zero_point: int
    plateaus: tuple[float, ...] = ()  # codes at which the function is flat, such as the 6 of RELU6
    repeatable: bool = False  # a tie may go either way, but equal values must get equal codes


@dataclass(frozen=True)
class Expected:
    dtype: np.dtype[Any]
    window: Window
    rules: FloatRules | QuantizedRules | None = None  # None: plain integers, which are exact
    others: tuple[Window, ...] = ()  # answers that are defensible too
    noise: Array | None = None  # for sums: in these units, the errors' mean square must be at most 1

    @property
    def shape(self) -> Shape:
        return self.window.value.shape

    @property
    def windows(self) -> tuple[Window, ...]:
        return (self.window, *self.others)

    def flattened(self) -> "Expected":
        window, *others = (each.flattened() for each in self.windows)
        noise = None if self.noise is None else np.broadcast_to(self.noise, self.shape).ravel()
        return Expected(self.dtype, window, self.rules, tuple(others), noise)

    def take(self, indices: Array) -> "Expected":
        """The expectation for these elements of a one-dimensional output."""
        window, *others = (each.take(indices) for each in self.windows)
        noise = None if self.noise is None else self.noise[indices]
        return Expected(self.dtype, window, self.rules, tuple(others), noise)

    def through(self, monotonic: Callable[[Array], Array]) -> "Expected":
        """The expectation after a further step that makes no error of its own."""
        window, *others = (w.through(monotonic) for w in self.windows)
        if isinstance(self.rules, QuantizedRules):  # every quantized result has at least its 1 LSB
            value = window.value
            window = Window(value, np.minimum(window.low, value - 1), np.maximum(window.high, value + 1))
        # A clamp at 0 may return either zero.
        rules = replace(self.rules, signed_zero=False) if isinstance(self.rules, FloatRules) else self.rules
        return Expected(self.dtype, window, rules, tuple(others))
