"""The one comparison of an output with its expectation."""

from dataclasses import dataclass

import numpy as np

from harness.accuracy.bias import find_bias
from harness.accuracy.expected import Expected, FloatRules, QuantizedRules, Window
from harness.model import Array


@dataclass(frozen=True)
class Comparison:
    shares: Array  # each element's error as a share of its bound: above 1 is wrong
    bias: str | None = None  # words for a systematic error of quantized results that are each within bounds

    @property
    def wrong(self) -> int:
        return int(np.count_nonzero(self.shares > 1))

    @property
    def ok(self) -> bool:
        return self.bias is None and self.wrong == 0

    @property
    def bound_used(self) -> float:
        return float(self.shares.max(initial=0))


def compare(got: Array, expected: Expected) -> Comparison:
    """`got` must already have the expected shape and dtype."""
    with np.errstate(all="ignore"):
        shares = _shares(got, expected.window, expected)
        for other in expected.others:
            shares = np.minimum(shares, _shares(got, other, expected))
    comparison = Comparison(np.asarray(shares))
    if isinstance(expected.rules, QuantizedRules) and comparison.ok:
        return Comparison(comparison.shares, find_bias(got, expected.window, expected.rules))
    return comparison


def _shares(got: Array, window: Window, expected: Expected) -> Array:
    if isinstance(expected.rules, FloatRules):
        return _float_shares(got.astype(np.float64), window, expected.rules)
    if isinstance(expected.rules, QuantizedRules):
        limits = np.iinfo(got.dtype)
        # The end of the range stands for everything beyond it.
        saturated = (got == limits.max) & (window.value > got) | (got == limits.min) & (window.value < got)
        return np.where(saturated, 0, _distance(got, window))
    return np.where((window.low <= got) & (got <= window.high), 0, np.inf)


def _distance(got: Array, window: Window) -> Array:
    error = got - window.value
    shares = np.abs(error / (np.where(error > 0, window.high, window.low) - window.value))
    return np.where(got == window.value, 0, np.where(np.isnan(shares), np.inf, shares))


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
