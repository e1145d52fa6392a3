"""Holds the mutants of BITWISE_XOR and RIGHT_SHIFT."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import but, f32, through


@mutant(Kind.ROUNDING, "BITWISE_XOR", "uint32")
def xor_goes_through_float32(node, a, b):
    return through(f32, node, a, b)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", ("int16", "uint8"))
def shift_by_the_last_bit_gives_zero_or_sign(node, a, b):
    return but(node, [a, b], b == 8 * a.itemsize - 1, 0)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "uint32")
def scalar_shift_is_arithmetic(node, a, b):
    return but(node, [a, b], b.size == 1, right(node, a.view(np.int32), b))


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "int32")
def shift_is_logical(node, a, b):
    return right(node, a.view(np.uint32), b).astype(a.dtype)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "uint16")
def shift_is_arithmetic(node, a, b):
    return right(node, a.view(np.int16), b).astype(a.dtype)
