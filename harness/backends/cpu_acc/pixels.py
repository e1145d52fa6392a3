"""Sorts a convolution's output pixels into tiles, so that the input is neither padded nor unfolded.

The pixels of a tile have the same taps inside the input, and the tile walks over those alone. That also keeps
0 * inf out of the sums, and gives a transposed convolution no work between its strides.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from harness.backends.cpu_acc.lanes import HAS_AVX512
from harness.backends.cpu_acc.launch import fixed
from harness.backends.weighted.layout import Axis
from harness.model import Array

ROWS = 8 if HAS_AVX512 else 6  # pixels of a tile. Spare rows repeat the last.
# A tile's row in the table: its pixels, first tap, taps along each axis, and where they read and write.
COUNT, FIRST_TAP, TAPS, READS, WRITES, COLUMNS = 0, 1, 2, 5, 5 + ROWS, 5 + 2 * ROWS


class Tiling(NamedTuple):
    table: Array
    # From one tap of a tile to the next, along each axis.
    input_steps: tuple[int, ...]  # in bytes
    tap_steps: tuple[int, ...]


def _along(axis: Axis) -> tuple[Array, Array, Array]:
    """For each output: its first tap inside the input, how many there are, and where the first reads."""
    origin = np.arange(axis.outputs, dtype=np.int64) * axis.stride - axis.before
    if axis.dilation > 0:
        first = np.maximum(-(origin // axis.dilation), 0)
        count = np.minimum(-((origin - axis.size) // axis.dilation), axis.taps) - first
    else:
        first = np.maximum(origin % axis.spread, origin - (axis.size - 1) * axis.spread)
        count = (np.minimum(origin, axis.taps - 1) - first) // axis.spread + 1
    inside = count > 0
    return first * inside, count * inside, (origin + first * axis.dilation) // axis.spread * inside


@lru_cache(maxsize=16)
def tiling(axes: tuple[Axis, ...], input_pitch: int, output_pitch: int) -> Tiling:
    """A pitch is the bytes of one pixel."""
    kind = first_tap = reads = np.zeros(1, np.int64)  # for each pixel; those of one kind have the same taps
    counts = []
    for axis in axes:
        first, count, at = _along(axis)
        kind = np.add.outer(kind * (axis.taps + 1) ** 2, first * (axis.taps + 1) + count).ravel()
        first_tap = np.add.outer(first_tap * axis.taps, first).ravel()
        reads = np.add.outer(reads * axis.size, at).ravel()
        counts.append(count)
    order = np.argsort(kind, kind="stable")
    kind = kind[order]
    starts = np.flatnonzero((np.arange(kind.size) - kind.searchsorted(kind)) % ROWS == 0)
    sizes = np.diff(starts, append=kind.size)
    pixels = order[starts[:, None] + np.minimum(np.arange(ROWS), sizes[:, None] - 1)]
    leaders = pixels[:, 0]
    places = np.unravel_index(leaders, [axis.outputs for axis in axes])
    taps = [count[place] for count, place in zip(counts, places, strict=True)]
    table = np.column_stack(
        [sizes, first_tap[leaders], *taps, reads[pixels] * input_pitch, pixels * output_pitch]
    )
    depth, height, width = axes
    input_steps = depth.dilation * height.size * width.size, height.dilation * width.size, width.dilation
    tap_steps = depth.spread * height.taps * width.taps, height.spread * width.taps, width.spread
    return Tiling(
        fixed(table[np.argsort(leaders)]), tuple(step * input_pitch for step in input_steps), tap_steps
    )
