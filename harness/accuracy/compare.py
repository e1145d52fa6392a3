"""The one comparison of an output with its expectation."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from harness.accuracy.bias import find_bias, find_inconsistency, find_noise
from harness.accuracy.expected import Expected, FloatRules, QuantizedRules, Window
from harness.model import Array

_BLOCK = 1 << 13  # elements at a time, so that the temporaries stay in the cache


@dataclass(frozen=True)
class Comparison:
    shares: Array  # each element's error as a share of its bound: above 1 is wrong
    bias: str | None = None  # words for a systematic error of results that are each within bounds

    @cached_property
    def wrong(self) -> int:
        return int(np.count_nonzero(self.shares > 1))

    @property
    def ok(self) -> bool:
        return self.bias is None and self.wrong == 0

    @cached_property
    def bound_used(self) -> float:
        return float(self.shares.max(initial=0))


def compare(got: Array, expected: Expected) -> Comparison:
    """`got` must already have the expected shape and dtype."""
    flat, shares = got.ravel(), np.empty(got.size)
    windows = [window.flattened() for window in expected.windows]
    with np.errstate(all="ignore"):
        for start in range(0, got.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            shares[block] = reduce(
                np.minimum, (_shares(flat[block], w.take(block), expected) for w in windows)
            )
    comparison = Comparison(shares.reshape(got.shape))
    if isinstance(expected.rules, QuantizedRules) and comparison.ok:
        bias = find_bias(got, expected.window, expected.rules)
        if bias is None and expected.rules.repeatable:
            bias = find_inconsistency(got, expected.window)
        return replace(comparison, bias=bias)
    if expected.noise is not None and comparison.ok:
        return replace(comparison, bias=find_noise(got, expected.window.value, expected.noise))
    return comparison


def _shares(got: Array, window: Window, expected: Expected) -> Array:
    if isinstance(expected.rules, FloatRules):
        return _float_shares(got.astype(np.float64), window, expected.rules)
    if isinstance(expected.rules, QuantizedRules):
        limits = np.iinfo(got.dtype)
        # The end of the range stands for everything beyond it.
        shares = _distance(got.astype(np.float64), window)
        shares[got == window.value.clip(limits.min, limits.max)] = 0
        return shares
    return np.where((window.low <= got) & (got <= window.high), 0, np.inf)


def _distance(got: Array, window: Window) -> Array:
    if np.array_equal(got, window.value):
        return np.zeros(got.shape)
    error = got - window.value
    above, below = np.abs(window.high - window.value), np.abs(window.value - window.low)
    # Only the side of the error gives a positive quotient. This is several times faster than choosing a side.
    shares: Array = np.fmax(error / above, -error / below)
    if not (shares >= 0).all():  # 0 / 0, or a NaN or an infinity in the window
        shares = np.where(got == window.value, 0, np.where(shares >= 0, shares, np.inf))
    return shares


def _float_shares(got: Array, window: Window, rules: FloatRules) -> Array:
    fmt, value = rules.format, window.value
    if not np.isfinite(got).all():
        # An infinity stands for everything that rounds to it, so it is judged as the nearest of those.
        got = np.where(got == np.inf, np.fmax(value, fmt.overflow), got)
        got = np.where(got == -np.inf, np.fmin(value, -fmt.overflow), got)
        shares = np.where(np.isnan(got) & np.isnan(value), 0, _distance(got, window))
    else:
        shares = _distance(got, window)
    if rules.may_flush and (shares > 1).any():
        flushed = (np.abs(got) < fmt.tiny) & (window.low < fmt.tiny) & (window.high > -fmt.tiny)
        shares = np.where(flushed & (shares > 1), 0, shares)
    if rules.signed_zero:
        shares = np.where((got == 0) & (value == 0) & (np.signbit(got) != np.signbit(value)), np.inf, shares)
    return shares
