"""Holds what the cases share whose offsets or counts go beyond a width that kernels keep them in."""

from dataclasses import replace

import numpy as np

from harness.cases import Draw, Sample, Tag
from harness.cases.fills import ordinary
from harness.model import Array, Shape

BEYOND_16_BITS, BEYOND_24_BITS, BEYOND_31_BITS = (f"beyond_{bits}_bits" for bits in (16, 24, 31))
# Each length fits 16 bits, and the offsets of the last rows do not.
PLANE_16: Shape = (283, 271)
# float32 holds no odd number above 2^24, and GPU kernels often count in it.
PLANE_24: Shape = (4261, 4099)
LENGTH_24 = 17_465_839
_DISTINCT = 4093


def with_large_count(sample: Sample, *names: str) -> Sample:
    """Tags the sample and gives it two runs. The named tensors get ordinary values that are cheap to draw."""
    return replace(sample.change(*names, fill=_picked), runs=2).tagged(Tag.LARGE_COUNT)


def _picked(draw: Draw) -> Array:
    """Picks each element among a few thousand ordinary values."""
    return np.asarray(
        ordinary(draw.of_shape((_DISTINCT,)))[draw.rng.randint(_DISTINCT, size=draw.shape, dtype=np.uint16)]
    )
