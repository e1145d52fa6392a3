"""Says what StableHLO's functions of two inputs must give.

The maximum and minimum are IEEE 754's: a NaN on either side is the result, and -0 is below 0. A shift by a
count that is negative, or not below the type's width, is open: it gives 0, or anything, since the
specification does not say and C++ leaves it undefined.
"""

import numpy as np

from harness.model import Array
from harness.ops.stablehlo_elementwise import (
    STABLEHLO_ADD,
    STABLEHLO_AND,
    STABLEHLO_MAXIMUM,
    STABLEHLO_MINIMUM,
    STABLEHLO_MULTIPLY,
    STABLEHLO_SHIFT_LEFT,
)
from harness.reference.bitwise import count_outside
from harness.reference.shared import bounds
from harness.reference.shared.elementwise import define


def _maximum(a: Array, b: Array) -> Array:
    """This is IEEE 754's maximum: a NaN is the result, and -0 is below 0, as it is in their sum."""
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def _shifted(a: Array, b: Array, bits: int) -> Array:
    """Bits that leave the type are lost, and that is no overflow."""
    half = 2 ** (bits - 1)
    return np.where(count_outside(a, b, bits), 0, (a * 2 ** np.clip(b, 0, bits - 1) + half) % 2**bits - half)


define(STABLEHLO_ADD, lambda a, b: a + b, bounds.ROUNDED, monotonic=True)
define(STABLEHLO_MULTIPLY, lambda a, b: a * b, bounds.ROUNDED, monotonic=True)
define(STABLEHLO_MAXIMUM, _maximum, bounds.EXACT, monotonic=True)
define(STABLEHLO_MINIMUM, lambda a, b: -_maximum(-a, -b), bounds.EXACT, monotonic=True)
define(STABLEHLO_AND, lambda a, b: (a | b) - (a ^ b), bounds.EXACT)
define(STABLEHLO_SHIFT_LEFT, _shifted, bounds.EXACT, takes_bits=True, undefined=count_outside)
