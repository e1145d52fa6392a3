"""TFLite's fixed-point primitives on int64 arrays. Where its 32-bit arithmetic overflows, these saturate."""

import math
from typing import TypeAlias

import numpy as np

from harness.model import Array

Integers: TypeAlias = Array | int
INT32_MAX = (1 << 31) - 1


def round_half_away(values: Array) -> Array:
    wide = np.asarray(values, np.float64)
    return np.trunc(wide + np.copysign(0.5, wide))


def saturate(values: Array, bits: int = 32) -> Array:
    return np.minimum(np.maximum(values, -(1 << bits - 1)), (1 << bits - 1) - 1)


def split(real: float | np.floating) -> tuple[int, int]:
    """(multiplier, shift) such that real = multiplier * 2^(shift - 31), with a 31-bit multiplier."""
    fraction, shift = math.frexp(min(max(float(real), -1e300), 1e300))  # a float32 ratio can be infinite
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    if multiplier == 2**31:
        multiplier, shift = multiplier // 2, shift + 1
    return (0, 0) if shift < -31 else (multiplier, shift)


def high_multiply(a: Integers, b: Integers, bits: int = 32) -> Array:
    """The product of two fractions of this width, rounded half up."""
    return (np.asarray(a, np.int64) * b + (1 << bits - 2)) >> bits - 1


def shift_right(values: Array, shift: Integers) -> Array:
    """Division by 2^shift, rounded half away from zero."""
    shift = np.minimum(shift, 62).astype(np.int64)
    return np.sign(values) * ((np.abs(values) + ((1 << shift) >> 1)) >> shift)


def rescale(values: Array, multiplier: Integers, shift: Integers) -> Array:
    """values * multiplier * 2^(shift - 31), with TFLite's two roundings."""
    raised = saturate(values << np.minimum(np.maximum(shift, 0), 31))
    return shift_right(high_multiply(raised, multiplier), np.maximum(np.negative(shift), 0))


def bit_length(values: Array) -> Array:
    return np.frexp(values)[1].astype(np.int64)
