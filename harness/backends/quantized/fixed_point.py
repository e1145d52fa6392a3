"""TFLite's fixed-point primitives on int64 arrays. Where its 32-bit arithmetic overflows, these saturate."""

import math
from typing import TypeAlias

import numpy as np

from harness.backends.quantized.roundings import SINGLE, rounding
from harness.model import Array

Integers: TypeAlias = Array | int
INT32_MAX = (1 << 31) - 1
ROOT_HALF = round(0.5**0.5 * 2**31)
# The line from which Newton's steps to a reciprocal start, with two integer bits.
LINE = round(48 / 17 * 2**29), round(-32 / 17 * 2**29)
_FEW = 1000  # values; for more, looking at them is quicker than making two copies


def saturate(values: Array, bits: int = 32) -> Array:
    """Returns `values` itself if all fit, as they nearly always do."""
    low, high = -(1 << bits - 1), (1 << bits - 1) - 1
    if np.size(values) > _FEW and low <= values.min() and values.max() <= high:
        return values
    return np.minimum(np.maximum(values, low), high)


def split(real: float | np.floating) -> tuple[int, int]:
    """(multiplier, shift) such that real = multiplier * 2^(shift - 31), with a 31-bit multiplier."""
    fraction, shift = math.frexp(min(max(float(real), -1e300), 1e300))  # a float32 ratio can be infinite
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    if multiplier == 2**31:
        multiplier, shift = multiplier // 2, shift + 1
    return (0, 0) if shift < -31 else (multiplier, shift)


def high_multiply(a: Integers, b: Integers, bits: int = 32) -> Array:
    """The product of two fractions of this width, rounded half up."""
    product = np.asarray(a, np.int64) * b
    product += 1 << bits - 2
    product >>= bits - 1
    return product


def shift_right(values: Array, shift: Integers) -> Array:
    """Division by 2^shift, rounded half away from zero."""
    shift = np.minimum(shift, 62).astype(np.int64)
    raised = np.asarray(values, np.int64) >> 63 & -np.minimum(shift, 1)  # -1 takes a tie below zero down
    raised += values
    raised += 1 << shift >> 1
    raised >>= shift
    return raised


def rescale(values: Array, multiplier: Integers, shift: Integers) -> Array:
    """values * multiplier * 2^(shift - 31), as TFLite's MultiplyByQuantizedMultiplier rounds it."""
    return (rescale_once if rounding() == SINGLE else rescale_twice)(values, multiplier, shift)


def rescale_once(values: Array, multiplier: Integers, shift: Integers) -> Array:
    """With TFLITE_SINGLE_ROUNDING, the whole product is rounded half up."""
    right = np.clip(31 - np.asarray(shift, np.int64), 1, 64)
    product: Array = saturate(np.asarray(values, np.int64)) * multiplier
    return saturate((product >> right - 1) + 1 >> 1)


def rescale_twice(values: Array, multiplier: Integers, shift: Integers) -> Array:
    """By default, the product's upper half is rounded half up, and its shift half away from zero."""
    left, right = np.minimum(np.maximum(shift, 0), 31), np.maximum(np.negative(shift), 0)
    raised = np.asarray(values, np.int64) << left if left.any() else np.asarray(values, np.int64)
    return shift_right(high_multiply(saturate(raised), multiplier), right)


def bit_length(values: Array) -> Array:
    return np.frexp(values)[1].astype(np.int64)


def half_reciprocal(x: Array) -> Array:
    """1 / 2x of a normalized x, by three Newton steps."""
    estimate = LINE[0] + high_multiply(x, LINE[1])
    for _ in range(3):
        estimate += high_multiply(estimate, (1 << 29) - high_multiply(x, estimate)) << 2
    return saturate(estimate << 1)


def inverse_root(x: Array, round_input: bool = False) -> tuple[Array, Array]:
    """Returns 1 / sqrt(x) as a multiplier and a shift, by five Newton steps from 1 with three integer bits.

    A large x loses its lowest bits first. They are cut off, or with `round_input` rounded.
    """
    pairs = (29 - bit_length(x)) // 2
    scaled = x << np.maximum(2 * pairs, 0) >> np.maximum(-2 * pairs, 0)
    half, root = (scaled + 2 if round_input else scaled) >> 2, np.full_like(x, 1 << 28)
    for _ in range(5):
        cube = saturate(high_multiply(high_multiply(root, root), root) << 6)
        root = saturate(high_multiply(3 << 27, root) - high_multiply(half, cube) << 3)
    root = high_multiply(root, ROOT_HALF) << np.maximum(pairs - 11, 0)
    return np.where(x > 1, root, INT32_MAX), np.minimum(pairs - 11, 0)
