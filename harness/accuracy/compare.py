"""The one comparison of an output with its expectation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.accuracy.bias import find_bias, find_inconsistency, find_noise
from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules
from harness.accuracy.masks import every, some
from harness.model import Array
from harness.model.limits import limits_of
from harness.model.parts import parts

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
        return self.bias is None and self.bound_used <= 1

    @cached_property
    def bound_used(self) -> float:
        return float(np.maximum.reduce(self.shares, None, initial=0))


def compare(got: Array, expected: Expected) -> Comparison:
    """`got` must already have the expected shape and dtype. A complex one has a share for each part."""
    got, expected = parts(got), expected.parts()
    comparison = Comparison(shares_of(got, expected))
    bias = _systematic_error(got, expected) if comparison.ok else None
    return comparison if bias is None else Comparison(comparison.shares, bias)


def shares_of(got: Array, expected: Expected) -> Array:
    """Each element's error as a share of its own bound, without the checks on the output as a whole."""
    got, expected = parts(got), expected.parts()
    flat, shares = got.ravel(), np.zeros(got.size)
    intervals = [interval.flattened() for interval in expected.intervals]
    with np.errstate(all="ignore"):
        for start in range(0, got.size, _BLOCK):
            block = slice(start, start + _BLOCK)
            chosen = intervals if got.size <= _BLOCK else [interval.take(block) for interval in intervals]
            if (least := _least_shares(flat[block], chosen, expected)) is not None:
                shares[block] = least
    return shares.reshape(got.shape)


def _least_shares(got: Array, intervals: list[Interval], expected: Expected) -> Array | None:
    """Judges each element by the answer that it is nearest to. None stands for all zeros."""
    least = None
    for interval in intervals:
        if (shares := _shares(got, interval, expected)) is None:
            return None
        least = shares if least is None else np.minimum(least, shares)
    return least


def _systematic_error(got: Array, expected: Expected) -> str | None:
    if isinstance(expected.rules, QuantizedRules):
        bias = find_bias(got, expected.interval, expected.rules) if expected.rules.unbiased else None
        if bias is None and expected.rules.repeatable:
            return find_inconsistency(got, expected.interval)
        return bias
    return None if expected.noise is None else find_noise(got, expected.interval.value, expected.noise)


def _shares(got: Array, interval: Interval, expected: Expected) -> Array | None:
    """None may stand for all zeros, which saves the arithmetic where results are exact."""
    if isinstance(expected.rules, FloatRules):
        got = got.astype(np.float64)
        if got.tobytes() == interval.value.tobytes():
            return None
        return _float_shares(got, interval, expected.rules)
    if isinstance(expected.rules, QuantizedRules):
        limits, got = limits_of(got.dtype), got.astype(np.float64)
        # The end of the range stands for everything beyond it.
        missed = got != interval.value.clip(float(limits.min), float(limits.max))
        return _only_where(missed, _quotients(got, interval)) if some(missed) else None
    inside = (
        got == interval.low
        if interval.low is interval.high
        else (interval.low <= got) & (got <= interval.high)
    )
    return None if every(inside) else np.where(inside, 0, np.inf)


def _quotients(got: Array, interval: Interval) -> Array:
    """Shares, but NaN or negative for 0 / 0 and where the interval has a NaN or an infinity."""
    error = got - interval.value
    above, below = np.abs(interval.high - interval.value), np.abs(interval.value - interval.low)
    # Only the side of the error gives a positive quotient. This is several times faster than choosing a side.
    return np.fmax(error / above, -error / below)


def _only_where(missed: Array, quotients: Array) -> Array:
    """The shares of the elements that missed their value, and 0 for the others.

    It multiplies, because choosing by a mask without a pattern takes ten times as long.
    """
    shares: Array = np.fmax(quotients * missed, np.zeros(missed.size))  # also turns NaN into 0
    if some(unbounded := missed & ~(quotients >= 0)):
        shares[unbounded] = np.inf
    return shares


def _distance(got: Array, interval: Interval) -> Array:
    quotients = _quotients(got, interval)
    return quotients if every(quotients >= 0) else _only_where(got != interval.value, quotients)


def _float_shares(got: Array, interval: Interval, rules: FloatRules) -> Array:
    fmt, value = rules.format, interval.value
    if not every(np.isfinite(got)):
        # An infinity stands for everything that rounds to it, so it is judged as the nearest of those.
        got = np.where(got == np.inf, np.fmax(value, fmt.overflow), got)
        got = np.where(got == -np.inf, np.fmin(value, -fmt.overflow), got)
        shares = np.where(np.isnan(got) & np.isnan(value), 0, _distance(got, interval))
    else:
        shares = _distance(got, interval)
    if rules.may_flush and some(shares > 1):
        flushed = (np.abs(got) < fmt.tiny) & (interval.low < fmt.tiny) & (interval.high > -fmt.tiny)
        shares = np.where(flushed & (shares > 1), 0, shares)
    if rules.signed_zero and some(flipped := np.signbit(got) != np.signbit(value)):
        shares = np.where((got == 0) & (value == 0) & flipped, np.inf, shares)
    return shares
