"""Sorts a convolution's output pixels into tiles, so that the input is neither padded nor unfolded.

The pixels of a tile have the same taps inside the input, and the tile walks over those alone. That also keeps
0 * inf out of the sums, and gives a transposed convolution no work between its strides.
"""

import math
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from harness.backends.convolution.layout import Axis, ConvolutionLayout
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512
from harness.backends.cpu_acc.runtime.memory import as_constant
from harness.model import Array

ROWS = 8 if HAS_AVX512 else 6  # pixels of a tile. Spare rows repeat the last.
# A tile's row in the table: its pixels, first tap, taps along each axis, and where they read and write.
COUNT, FIRST_TAP, TAPS, READS, WRITES, COLUMNS = 0, 1, 2, 5, 5 + ROWS, 5 + 2 * ROWS
_BAND = 3 << 14  # pixels that are sorted at a time
_SMALL = 1 << 12  # up to this many pixels, a table is cached for all models


class Tiling(NamedTuple):
    table: Array
    # From one tap of a tile to the next, along each axis.
    input_steps: tuple[int, ...]  # in bytes
    tap_steps: tuple[int, ...]


def _steps(axis: Axis) -> tuple[int, int]:
    """Returns how many inputs and how many taps lie between two products of one output."""
    common = math.gcd(axis.dilation, axis.spread)
    return axis.dilation // common, axis.spread // common


def _along(axis: Axis, outputs: Array) -> tuple[Array, Array, Array]:
    """Returns each output's first tap inside the input, its count of such taps, and where the first reads."""
    origin = outputs * axis.stride - axis.before
    if axis.dilation > 0:
        first = np.maximum(-(origin // axis.dilation), 0)
        count = np.minimum(-((origin - axis.size) // axis.dilation), axis.taps) - first
    else:
        # Tap t meets an input where `spread` divides origin + t * dilation, which holds for every `period`th.
        (input_step, period), common = _steps(axis), math.gcd(axis.dilation, axis.spread)
        lowest = np.maximum(-((origin - (axis.size - 1) * axis.spread) // axis.dilation), 0)
        first = lowest + (origin // common % period * pow(-input_step, -1, period) - lowest) % period
        count = ((np.minimum(origin // -axis.dilation, axis.taps - 1) - first) // period + 1) * (
            origin % common == 0
        )
    inside = count > 0
    return first * inside, count * inside, (origin + first * axis.dilation) // axis.spread * inside


def _rows(axes: tuple[Axis, ...], band: Array, input_pitch: int, output_pitch: int) -> Array:
    """Groups the pixels of `band` into tiles, and returns their rows of the table."""
    kind = first_tap = reads = np.zeros(1, np.int64)  # for each pixel; those of one kind have the same taps
    counts = []
    for axis, outputs in zip(axes, np.unravel_index(band, [axis.outputs for axis in axes]), strict=True):
        first, count, at = _along(axis, outputs)
        kind = (kind * (axis.taps + 1) + first) * (axis.taps + 1) + count
        first_tap, reads = first_tap * axis.taps + first, reads * axis.size + at
        counts.append(count)
    order = np.argsort(kind, kind="stable")
    kind = kind[order]
    starts = np.flatnonzero((np.arange(kind.size) - kind.searchsorted(kind)) % ROWS == 0)
    sizes = np.diff(starts, append=kind.size)
    pixels = order[starts[:, None] + np.minimum(np.arange(ROWS), sizes[:, None] - 1)]
    shared = (each[pixels[:, 0]] for each in (first_tap, *counts))
    rows = np.column_stack([sizes, *shared, reads[pixels] * input_pitch, band[pixels] * output_pitch])
    return rows[np.argsort(pixels[:, 0])]


def _tiling(axes: tuple[Axis, ...], input_pitch: int, output_pitch: int) -> Tiling:
    count = math.prod(axis.outputs for axis in axes)
    bands = (np.arange(at, min(at + _BAND, count), dtype=np.int64) for at in range(0, count, _BAND))
    table = np.concatenate([_rows(axes, band, input_pitch, output_pitch) for band in bands])
    (_, height, width), (inputs, taps) = axes, zip(*map(_steps, axes), strict=True)
    input_steps = inputs[0] * height.size * width.size, inputs[1] * width.size, inputs[2]
    tap_steps = taps[0] * height.taps * width.taps, taps[1] * width.taps, taps[2]
    return Tiling(as_constant(table), tuple(step * input_pitch for step in input_steps), tap_steps)


_small_tiling = lru_cache(maxsize=32)(_tiling)
_large_tilings: WeakKeyDictionary[ConvolutionLayout, dict[tuple[int, int], Tiling]] = WeakKeyDictionary()


def tiling(layout: ConvolutionLayout, input_pitch: int, output_pitch: int) -> Tiling:
    """Returns the cached tiling. A pitch is a pixel's bytes. A large table is freed with its layout."""
    if layout.pixels <= _SMALL:
        return _small_tiling(layout.axes, input_pitch, output_pitch)
    kept, pitches = _large_tilings.setdefault(layout, {}), (input_pitch, output_pitch)
    if pitches not in kept:
        kept[pitches] = _tiling(layout.axes, *pitches)
    return kept[pitches]
