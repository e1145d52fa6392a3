"""Finds results that lean one way, scatter widely or contradict each other, although each is in bounds.

A quantized result must be within 1 LSB of the real value, taken before rounding or saturation, in every
profile. So a value more than 1 LSB beyond the type's range must give the end of the range.

Truncating instead of rounding stays within 1 LSB, so the errors are also checked for bias. Rounding twice, as
TFLite does, changes only results within 1/4 LSB of a tie. The checks therefore use the results that are
within 0.24 LSB of an integer and not saturated. On those, correct rounding has a mean error of 0, and
truncation one of 0.5. A kernel fails:

- if the mean error of n distinct results, from 16 up, exceeds 0.25 + 0.5/√n. Positive results, negative
  results and each flat stretch (such as RELU6's 0 and 6) are measured apart, because errors towards zero
  would cancel;
- if it misrounds over 95% of the results that are 0.18 to 0.24 LSB from an integer, and there are at least 32
  distinct ones. That finds a lean of 1/3 LSB. A lean of up to 1/4 passes, because rounding twice has one;
- if it misrounds two values in the last 63 elements that it gets right earlier, where it makes no error on
  256 or more. That finds a scalar tail that truncates;
- if a positive mean of four codes that ends in 3/4 is rounded down. A shift by 2 that truncates would pass
  the checks above.

None of these applies to a node of a graph whose inputs are uncertain, since an earlier node's correct
rounding can move all its results one way.
"""

import math
from dataclasses import dataclass

import numpy as np

from harness.accuracy.expected import Interval, QuantizedRules
from harness.accuracy.masks import every, some
from harness.model import Array
from harness.model.limits import Limits, limits_of

# Rounding twice, first to half an LSB, changes only results within 1/4 of a tie. A result nearer than
# that to an integer is "clear": every honest way of rounding agrees on it. 0.01 is left for the
# float32 error in a scale.
_CLEAR = 0.24
TOO_NOISY = "too much noise"  # how the words of `find_noise` start
# On clear results honest rounding has a mean error of 0 and truncation one of 1/2: the limit is halfway.
_LIMIT = 0.25
_FEWEST = 16
# A lean of 1/3 LSB moves only the outermost clear results, but all of those. The error of a short
# multiplier grows from nothing with the result, and so leaves many of them alone.
_OUTERMOST, _NEARLY_ALL = 0.18, 0.95
_TAIL = 63  # the most that vector loops leave to scalar code
_LITTLE_DRIFT = 0.15
_CODES_PER_NODE = 16  # about the most that one segment of a table spans with so little drift


@dataclass(frozen=True)
class TableRules(QuantizedRules):
    """For a function that may be interpolated in a table. The rest of the bound may all lean one way."""

    rounding: float = 0  # the part of the bound that is for roundings, which average out
    stretch: float = 0  # the share of a result by which the table's gain may be off


def find_bias(got: Array, interval: Interval, rules: QuantizedRules) -> str | None:
    got, interval, limits = got.ravel(), interval.flattened(), limits_of(got.dtype)
    rounded = np.rint(interval.value)
    misrounded = np.flatnonzero(got != rounded.clip(float(limits.min), float(limits.max)))
    if not misrounded.size:
        return None
    if isinstance(rules, TableRules):
        with np.errstate(invalid="ignore"):
            drift = _width(interval) - rules.rounding + rules.stretch * np.abs(rounded)
        steady = np.flatnonzero(_unsaturated(rounded, limits) & (drift < _LITTLE_DRIFT))
        return _table_lean(got[steady] - rounded[steady], rounded[steady], drift[steady])
    if not some(_is_clear(interval.take(misrounded), limits)):  # as a rule they are few, and all near ties
        return None
    clear = _is_clear(interval, limits)
    exact, error = interval.value[clear], got[clear] - rounded[clear]
    sloped = np.ones(exact.shape, bool)
    for level in (rules.zero_point, *rules.plateaus):
        flat = exact == level
        sloped &= ~flat
        if words := _lean(error[flat], int(flat.sum()), f"that should be {level:g}"):
            return words
    # Truncating towards zero cancels between the signs, so each sign is measured alone. An error on one
    # value is one piece of evidence however often the value occurs.
    for sign, side in (("positive", exact > rules.zero_point), ("negative", exact < rules.zero_point)):
        group = sloped & side
        if error[group].any() and (
            words := _lean(error[group], np.unique(exact[group]).size, f"that are {sign}")
            or _slight_lean(error[group], exact[group], sign)
        ):
            return words
    return _tail_apart(error, exact, np.flatnonzero(clear) >= got.size - _TAIL)


def _width(interval: Interval) -> Array:
    return np.maximum(interval.high - interval.value, interval.value - interval.low)


def _unsaturated(rounded: Array, limits: Limits) -> Array:
    return (limits.min < rounded) & (rounded < limits.max)


def _is_clear(interval: Interval, limits: Limits) -> Array:
    rounded = np.rint(interval.value)
    with np.errstate(invalid="ignore"):
        # A bound above 1 LSB allows an error before rounding, which uses up the margin.
        margin = _CLEAR - np.maximum(_width(interval) - 1, 0)
        return (np.abs(interval.value - rounded) < margin) & _unsaturated(rounded, limits)


def _lean(error: Array, evidence: int, which: str) -> str | None:
    if evidence < _FEWEST:
        return None
    mean, limit = float(error.mean()), _LIMIT + 0.5 / math.sqrt(evidence)  # plus one standard error
    if abs(mean) <= limit:
        return None
    return (
        f"systematic bias: {error.size} results {which} and not near a tie are on average {mean:+.2f} LSB "
        f"from the correctly rounded value (limit {limit:.2f}); truncation instead of rounding does this"
    )


def _slight_lean(error: Array, exact: Array, sign: str) -> str | None:
    for way, name in ((1, "up"), (-1, "down")):
        outermost = (exact - np.rint(exact)) * way > _OUTERMOST
        moved = np.count_nonzero(error[outermost] == way)
        if moved > _NEARLY_ALL * outermost.sum() and np.unique(exact[outermost]).size >= 2 * _FEWEST:
            return (
                f"systematic bias: {moved} of {outermost.sum()} {sign} results that are about 0.2 LSB from "
                f"an integer are rounded {name}, away from it; a wrong rounding constant does this"
            )
    return None


def _tail_apart(error: Array, exact: Array, in_tail: Array) -> str | None:
    """Too few results to have a mean, but the body of the tensor shows what the kernel can do."""
    body = ~in_tail
    if body.sum() < 16 * _FEWEST or error[body].any():
        return None
    wrong = np.intersect1d(exact[error != 0], exact[body])
    if wrong.size < 2:
        return None
    return (
        f"the result depends on the position: {wrong.size} values that are not near a tie, such as "
        f"{wrong[0]:.9g}, are misrounded in the last {_TAIL} elements alone; a tail that truncates does this"
    )


def _table_lean(error: Array, rounded: Array, drift: Array) -> str | None:
    """Where a table cannot drift far. Each code counts once, since a flat stretch repeats one error."""
    for sign, side in (("positive", rounded > 0), ("negative", rounded < 0)):
        places = np.flatnonzero(side)
        codes = np.abs(rounded[places]).astype(np.intp)
        counts = np.bincount(codes)
        if (nodes := np.count_nonzero(counts) / _CODES_PER_NODE) < _FEWEST / 2:
            continue
        weights = 1 / counts[codes]
        mean, allowed = (np.average(each[places], weights=weights) for each in (error, drift))
        if abs(mean) > (limit := _LIMIT + allowed + 0.25 / math.sqrt(nodes)):
            return (
                f"systematic bias: where the function is nearly flat, {sign} results are on average "
                f"{mean:+.2f} LSB from the correctly rounded value (limit {limit:.2f}); truncation does this"
            )
    return None


def find_inconsistency(got: Array, interval: Interval) -> str | None:
    """As when the vector body of a kernel rounds ties to even and its tail rounds them away from zero."""
    codes, exact = got.ravel(), interval.value.ravel()
    limits = limits_of(got.dtype)
    if every(codes == np.rint(exact).clip(limits.min, limits.max)):  # then it needs no sorting
        return None
    _, firsts, groups = np.unique(exact, return_index=True, return_inverse=True)
    differing = np.flatnonzero(codes != codes[firsts][groups])
    if not differing.size:
        return None
    here, there = int(firsts[groups[differing[0]]]), int(differing[0])
    return (
        f"the result depends on the position: {exact[here]:.9g} becomes {codes[here]} at element {here} "
        f"and {codes[there]} at element {there} of {codes.size}"
    )


def find_noise(got: Array, exact: Array, noise: Array) -> str | None:
    """As when a kernel multiplies in fewer bits, which the worst case of a long sum would hide."""
    with np.errstate(all="ignore"):
        squares = np.square((got - exact) / noise)
    if not some(squares > 1):
        return None
    counted = np.isfinite(squares)
    if not some(counted) or (mean := float(squares[counted].mean())) <= 1:
        return None
    if np.unique(exact[counted]).size < 2 * _FEWEST:
        return None
    return (
        f"{TOO_NOISY}: each of {counted.sum()} sums is within its worst case, but their root mean square "
        f"error is {math.sqrt(mean):.2f} times what rounding explains; arithmetic in fewer bits does this"
    )
