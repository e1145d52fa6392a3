"""The constants of quantized comparisons.

TFLite rounds both real values to 1/256 and compares those. That is too coarse for fine scales, so our
kernels take its answer only for near-ties, where either is right.
"""

from typing import NamedTuple

from harness.backends.quantized.fixed_point import split
from harness.model import Operation

FRACTION_BITS = 8


class Scales(NamedTuple):
    """GpuAcc's `Scales` struct has the same fields in the same order."""

    near: float  # real values at most this far apart are compared in fixed point; negative for none
    scale_a: float
    zero_a: int
    multiplier_a: int
    shift_a: int
    scale_b: float
    zero_b: int
    multiplier_b: int
    shift_b: int


def scales(node: Operation) -> Scales:
    a, b = node.inputs
    coarser = max(a.scale, b.scale)
    # TFLite has no right answer for a scale of 1 or more, and orders int16 values without their scales.
    imitated = coarser < 1 and (node.type != "qint16" or node.op in ("EQUAL", "NOT_EQUAL"))
    near = coarser / 2 if imitated else -1.0
    return Scales(near, a.scale, a.zero_point, *split(a.scale), b.scale, b.zero_point, *split(b.scale))
