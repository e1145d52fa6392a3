"""The constants of quantized sums and products. They depend on the number of terms."""

from typing import NamedTuple

import numpy as np

from harness.backends.quantized.fixed_point import split
from harness.model import Operation


class Scaling(NamedTuple):
    """reductions.cuh has the same fields."""

    low: int
    high: int
    zero_in: int  # for a sum, that of all its terms together
    zero_out: int
    multiplier: int
    shift: int


def sum_scaling(node: Operation, terms: int) -> Scaling:
    """For `rescale`. TFLite takes a mean by dividing the multiplier, and truncates that quotient."""
    x, y, limits = node.inputs[0], node.output, np.iinfo(node.output.dtype)
    multiplier, shift = split(x.scale / y.scale)
    zero_out = y.zero_point
    if node.op == "MEAN" and terms:
        gained = min(terms.bit_length() - 1, 32, 31 + shift)
        multiplier, shift = (multiplier << gained) // terms, shift - gained
    elif node.op == "MEAN":  # there is no answer, and TFLite stores 0
        zero_out = 0
    return Scaling(limits.min, limits.max, x.zero_point * terms, zero_out, multiplier, shift)


def product_scaling(node: Operation, terms: int) -> tuple[Scaling, float, float]:
    """Each factor is scaled by multiplier / 2^shift, with the 15-bit multiplier that TFLite has for it.

    That holds while the shift is above 0 and every partial product fits 32 bits. Otherwise a kernel
    multiplies in float64: the other two results are its gain for each factor, and its start.
    """
    x, y, limits = node.inputs[0], node.output, np.iinfo(node.output.dtype)
    gain = x.scale / y.scale ** (1 / max(terms, 1))
    multiplier, exponent = split(gain)
    short, shift = min((multiplier + (1 << 15)) >> 16, 0x7FFF), max(15 - exponent, 0) if terms else 0
    scaling = Scaling(limits.min, limits.max, x.zero_point, y.zero_point, short, shift)
    return scaling, gain, 1.0 if terms else 1 / y.scale
