"""Turns a convolution's sums into results while they are in registers. Most of this is staged code.

Floats are clamped. Integers are requantized to bytes with TFLite's two roundings, bit for bit.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends.convolution.scaling import Scaling
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX2, LANES
from harness.backends.cpu_acc.jit.staging import Value
from harness.model import Array

ROWS = 6  # of `requantization_rows`


class OutputStage(NamedTuple):
    """Holds the output's zero point, and the limits of its activation."""

    zero_point: Any
    low: Any
    high: Any


def numba_type(on_floats: bool) -> Any:
    limit = numba.float32 if on_floats else numba.int64
    return numba.types.BaseTuple.from_types((numba.int64, limit, limit), OutputStage)


def requantization_rows(k: Scaling, bias: Array, channels: int) -> Array:
    """Returns a row of int32 for the bias, and one for each constant of `rescaler`.

    x * multiplier * 2^(shift - 31) is rounded to an integer before a right shift, and again after it. One
    64-bit sum holds the product and both halves that round it, and its high word is then shifted by the rest.
    Without a right shift, x is doubled instead.
    """
    right = np.maximum(-k.shifts, 0)
    left, halves = np.where(right, 0, k.shifts + 1), (1 << 30) + (1 << 30 + right)
    constants = bias, left, k.multipliers, halves, halves >> 32, np.maximum(right - 1, 0)
    return np.stack([np.broadcast_to(each, channels) for each in constants]).astype(np.int32)


def is_rectified(k: Scaling) -> bool:
    """Tells whether every negative result is clamped, so that it does not matter how one is rounded."""
    return k.low >= k.zero_point


def _widened(vector: Value) -> list[Value]:
    """Sign-extends int32 to int64. On x86 that gives the even lanes and the odd ones, which it multiplies."""
    if not HAS_AVX2:
        return [lanes.converted(vector, np.int64)]
    odd = lanes.shuffled(vector, vector, [lane | 1 for lane in range(LANES)])
    return [lanes.bits_as(each, np.int64) << 32 >> 32 for each in (vector, odd)]


def _from_words(low: Value, high: Value) -> list[Value]:
    """Joins two vectors of int32 into int64, in the order of `_widened`."""
    parts = [range(0, LANES, 2), range(1, LANES, 2)] if HAS_AVX2 else [range(LANES)]
    orders = ([word for lane in part for word in (lane, LANES + lane)] for part in parts)
    return [lanes.bits_as(lanes.shuffled(low, high, order), np.int64) for order in orders]


def _high_words(parts: list[Value]) -> Value:
    if not HAS_AVX2:
        return lanes.converted(parts[0] >> 32, np.int32)
    even, odd = (lanes.bits_as(each, np.int32) for each in parts)
    return lanes.shuffled(even, odd, [(lane | 1) + lane % 2 * LANES for lane in range(LANES)])


def rescaler(constants: Sequence[Value], rectified: bool) -> Callable[[Value], Value]:
    """Returns a function that rescales a vector of sums. Nothing may overflow.

    `constants` holds a vector from each of the `requantization_rows` after the bias.
    """
    left, multiplier, low_word, high_word, right = constants
    multipliers, halves = _widened(multiplier), _from_words(low_word, high_word)
    # In the second rounding, where there is one, a negative tie goes down.
    signs = _from_words((left > 0).choose(left.like(0), -(1 << 31)), left.like(0))

    def rescaled(sums: Value) -> Value:
        parts = zip(_widened(sums << left), multipliers, halves, signs, strict=True)
        totals = [x * by + half if rectified else x * by + half - (x & sign) for x, by, half, sign in parts]
        return _high_words(totals) >> right

    return rescaled


def _saturated(vector: Value, dtype: Any) -> Value:
    limits = np.iinfo(dtype)
    vector = lanes.function("smin", vector, vector.like(limits.max))
    return lanes.converted(lanes.function("smax", vector, vector.like(limits.min)), dtype)


def as_bytes(vectors: list[Value], stage: OutputStage) -> list[Value]:
    """Adds the zero point to vectors of int32, clamps them and narrows them to bytes.

    Four vectors at a time share the work, in narrower lanes. uint8 is computed as int8, less 128.
    """
    flip = (stage.high > 127).choose(stage.high.like(128), 0)
    zero_point = lanes.splat(lanes.converted(stage.zero_point - flip, np.int16), 4 * LANES)
    low, high, flip = (
        lanes.splat(lanes.converted(each, np.int8), 4 * LANES)
        for each in (stage.low - flip, stage.high - flip, flip)
    )
    results: list[Value] = []
    for at in range(0, len(vectors), 4):
        four = (vectors[at : at + 4] * 4)[:4]
        pairs = (_saturated(lanes.joined(*pair), np.int16) for pair in (four[:2], four[2:]))
        codes = _saturated(lanes.function("sadd.sat", reduce(lanes.joined, pairs), zero_point), np.int8)
        codes = lanes.function("smin", lanes.function("smax", codes, low), high) ^ flip
        results += (quarter for half in lanes.halves(codes) for quarter in lanes.halves(half))
    return results[: len(vectors)]


def clamped(vector: Value, stage: OutputStage) -> Value:
    return lanes.clamped(vector, lanes.splat(stage.low), lanes.splat(stage.high))
