"""Finds results that lean one way, scatter widely or contradict each other, although each is in bounds."""

import math

import numpy as np

from harness.accuracy.expected import QuantizedRules, Window
from harness.model import Array

# Rounding twice, first to half an LSB, changes only results within 1/4 of a tie. A result nearer than
# that to an integer is "clear": every honest way of rounding agrees on it. 0.01 is left for the
# float32 error in a scale.
_CLEAR = 0.24
# On clear results honest rounding has a mean error of 0 and truncation one of 1/2: the limit is halfway.
_LIMIT = 0.25
_FEWEST = 16


def find_bias(got: Array, window: Window, rules: QuantizedRules) -> str | None:
    limits = np.iinfo(got.dtype)
    rounded = np.rint(window.value)
    if (got == rounded.clip(limits.min, limits.max)).all():
        return None
    with np.errstate(invalid="ignore"):
        # A bound above 1 LSB allows an error before rounding, which uses up the margin.
        width = np.maximum(window.high - window.value, window.value - window.low)
        margin = _CLEAR - np.maximum(width - 1, 0)
        clear = (np.abs(window.value - rounded) < margin) & (limits.min < rounded) & (rounded < limits.max)
    exact, error = window.value[clear], got[clear] - rounded[clear]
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
        ):
            return words
    return None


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


def find_inconsistency(got: Array, window: Window) -> str | None:
    """As when the vector body of a kernel rounds ties to even and its tail rounds them away from zero."""
    codes, exact = got.ravel(), window.value.ravel()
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
    counted = np.isfinite(squares)
    if not counted.any() or (mean := float(squares[counted].mean())) <= 1:
        return None
    if np.unique(exact[counted]).size < 2 * _FEWEST:
        return None
    return (
        f"too much noise: each of {counted.sum()} sums is within its worst case, but their root mean square "
        f"error is {math.sqrt(mean):.2f} times what rounding explains; arithmetic in fewer bits does this"
    )
