"""Holds what the cases share whose offsets or counts go beyond a width that kernels keep them in.

- `beyond_16_bits`: an offset needs more than 16 bits. It is the start or stride of a slice or an update, a
  padding, a part's place in a concatenation or a split, a transposition's stride, the position that a search
  finds, or the offset of a row or a window whose coordinates each fit 16 bits.
- `beyond_24_bits`: most of the same are beyond 2^24, where float32 no longer holds every integer. So are the
  results of a broadcast ADD, the weights of FULLY_CONNECTED, and CONV_2D's im2col matrix.
- `beyond_31_bits`: in int8, CONV_2D's im2col matrix, or the products of FULLY_CONNECTED and BATCH_MATMUL,
  count more than 2^31. No tensor is that large.

The last two run at the thorough depth, or when a `--case` pattern matches nothing else. Each takes up to 4 s
and 1.4 GB to judge on CpuRef, so choose `-n` to suit your memory. On these, a backend that reports a lack of
memory gets `unsupported`. A timeout, or a process that the system kills, gives `not_judged`. Any other crash
or error counts as usual.
"""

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
