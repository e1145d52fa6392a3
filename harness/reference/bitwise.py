"""Says what BITWISE_XOR and RIGHT_SHIFT must give.

RIGHT_SHIFT by a count that is negative, or not below the type's width, is open. `strict` clamps the count, as
TFLite does. The other profiles take anything, because TensorFlow leaves it to the implementation, and
processors take the count modulo the width.
"""

import numpy as np

from harness.model import Array
from harness.ops.bitwise import BITWISE_XOR, RIGHT_SHIFT
from harness.reference.shared import bounds
from harness.reference.shared.elementwise import define

define(BITWISE_XOR, lambda a, b: (a | b) - (a & b), bounds.EXACT)


def count_outside(a: Array, b: Array, bits: int) -> Array:
    return (b < 0) | (b >= bits)


define(
    RIGHT_SHIFT,
    # TFLite clamps the count to the type's bits, where a processor would take it modulo their number.
    lambda a, b, bits: a // 2 ** np.clip(b, 0, bits - 1),
    bounds.EXACT,
    takes_bits=True,
    undefined=count_outside,  # TensorFlow leaves it to the implementation
)
