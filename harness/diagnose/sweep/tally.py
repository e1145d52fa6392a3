"""What a sweep has found. Tallies add up to the same whatever their order."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harness.accuracy.compare import compare
from harness.accuracy.expected import Expected, FloatRules, QuantizedRules
from harness.diagnose.sweep.inputs import Inputs
from harness.diagnose.sweep.spans import Span, spans_of
from harness.diagnose.sweep.values import Operands
from harness.model import Array


class Point(NamedTuple):
    at: int  # the input's index
    magnitude: float  # of the input
    got: bool | int | float
    expected: bool | int | float
    error: int | float  # in ULP or LSB
    share: float  # of the bound


# Among equals, the smallest input is the one to show.
_RANKS = {
    "error": lambda point: (point.error, point.share, -point.magnitude, point.at),
    "share": lambda point: (point.share, point.error, -point.magnitude, point.at),
    "error_inside": lambda point: (point.error, point.share, -point.magnitude, point.at),
}


@dataclass(frozen=True, eq=False)
class Tally:
    # For each bin. The first two are -1 until an input in it is judged.
    errors: Array
    shares: Array
    outside: Array
    judged: int = 0
    worst: dict[str, Point] = field(default_factory=dict)  # by _RANKS
    spans: tuple[Span, ...] = ()  # without the NaNs

    @classmethod
    def empty(cls, bins: int) -> "Tally":
        return cls(np.full(bins, -1.0), np.full(bins, -1.0), np.zeros(bins, np.int64))

    @property
    def wrong(self) -> int:
        return int(self.outside.sum())

    def __add__(self, other: "Tally") -> "Tally":
        worst = {
            name: max(points, key=rank)
            for name, rank in _RANKS.items()
            if (points := [each.worst[name] for each in (self, other) if name in each.worst])
        }
        return Tally(
            np.maximum(self.errors, other.errors),
            np.maximum(self.shares, other.shares),
            self.outside + other.outside,
            self.judged + other.judged,
            worst,
            self.spans + other.spans,
        )


@dataclass(frozen=True, eq=False)
class Judged:
    """Some inputs, in rising order, after the real comparison."""

    indices: Array
    operands: Operands
    got: Array
    expected: Array
    errors: Array
    shares: Array

    @classmethod
    def of(cls, indices: Array, operands: Operands, got: Array, expected: Expected) -> "Judged":
        if isinstance(expected.rules, QuantizedRules):  # bias is judged apart, on all of the range at once
            expected = replace(expected, rules=replace(expected.rules, repeatable=False))
        shares = compare(got, expected).shares
        return cls(indices, operands, got, expected.interval.value, _errors(got, expected, shares), shares)

    def tally(self, inputs: Inputs) -> Tally:
        """Its `judged` is left to the caller, who knows how many more the screen has cleared."""
        tally, is_wrong = Tally.empty(inputs.bins), self.shares > 1
        ends = np.array([0, -1])
        bins = inputs.bin_of(self.indices[ends], tuple(x[ends] for x in self.operands))
        if inputs.pairs or bins[0] != bins[1]:
            bins = inputs.bin_of(self.indices, self.operands)
            np.maximum.at(tally.errors, bins, self.errors)
            np.maximum.at(tally.shares, bins, self.shares)
            np.add.at(tally.outside, bins[is_wrong], 1)
        else:
            tally.errors[bins[0]], tally.shares[bins[0]] = self.errors.max(), self.shares.max()
            tally.outside[bins[0]] = np.count_nonzero(is_wrong)
        worst = {
            "error": self._worst(self.errors, self.shares),
            "share": self._worst(self.shares, self.errors),
        }
        if not is_wrong.any():
            return replace(tally, worst=worst | {"error_inside": worst["error"]})
        if not is_wrong.all():
            worst["error_inside"] = self._worst(np.where(is_wrong, -1, self.errors), self.shares)
        if inputs.pairs:
            spans = spans_of(*(x[is_wrong].astype(np.int64) for x in self.operands))
        else:
            spans = spans_of(self.indices[is_wrong & (self.indices < inputs.numbers)])
        return replace(tally, worst=worst, spans=tuple(spans))

    def _worst(self, first: Array, second: Array) -> Point:
        ties = np.flatnonzero(first == first.max())
        ties = ties[(others := second[ties]) == others.max()]
        magnitudes = np.fmin(sum(np.abs(x[ties].astype(np.float64)) for x in self.operands) * 1.0, 1e300)
        at = ties[magnitudes == magnitudes.min()][-1]
        numbers: Iterable[Array] = self.got, self.expected, self.errors, self.shares
        return Point(int(self.indices[at]), float(magnitudes.min()), *(x[at].item() for x in numbers))


def _errors(got: Array, expected: Expected, shares: Array) -> Array:
    """From the nearest of the defensible answers. What the profile allows outright, such as a flush, is 0."""
    wide, rules = got.astype(np.float64), expected.rules
    errors = np.full(got.shape, np.inf)
    for interval in expected.intervals:
        if isinstance(rules, FloatRules):
            error = np.abs(wide - interval.value) / rules.format.ulp(interval.value)
            if (infinite := np.isinf(wide) & (shares <= 1)).any():  # the bound reaches what rounds to it
                gap = np.fmax(rules.format.overflow - np.abs(interval.value), 0)
                error = np.where(infinite, gap / rules.format.ulp(interval.value), error)
            if rules.may_flush and (zero := wide == 0).any():
                error[zero & (np.abs(interval.value) < rules.format.tiny)] = 0
        elif isinstance(rules, QuantizedRules):
            error = np.abs(wide - interval.value.clip(np.iinfo(got.dtype).min, np.iinfo(got.dtype).max))
        else:
            error = np.abs(wide - interval.value)
        errors = np.fmin(errors, error)
    errors[shares == 0] = 0
    return errors
