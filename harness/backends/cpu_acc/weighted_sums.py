"""The sums of convolutions and matrix products: weights packed in panels, and the walk over the tiles."""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends.cpu_acc.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.lanes import LANES, load
from harness.backends.cpu_acc.primitives import i64
from harness.backends.cpu_acc.tiles import (
    OUTPUTS,
    ROWS,
    SPREAD,
    add_depth,
    add_lanewise,
    fill_table,
    reads_of,
    store_tile,
)
from harness.backends.weighted.layout import Layout
from harness.model import Array

_TILES = 8  # these share a panel of weights while it is in the cache
_INT64 = np.dtype(np.int64)


class Panels(NamedTuple):
    """Weights as (matrices, groups, panels, taps, steps, LANES * numbers per step), with zeros to fill up."""

    values: Array
    loop: Loop
    dtype: np.dtype[Any]  # of the sums
    rows: int  # of a tile
    zeros: Array  # as long as the input's channels and one more
    no_bias: Array


def panels_of(layout: Layout, weights: Array, sums: np.dtype[Any], finite: bool) -> Panels:
    """`weights` is (matrices, taps, depth, channels), in float32 or int16 as the input will be."""
    lanewise = layout.depth == 1 and layout.groups == layout.channels > 1
    groups, per_step = 1 if lanewise else layout.groups, 2 if sums == np.int32 and not lanewise else 1
    width, steps = layout.channels // groups, -(-layout.depth // per_step)
    outer, count = (len(weights), layout.taps), -(-width // LANES)
    filled = np.zeros((*outer, steps * per_step, groups, count * LANES), weights.dtype)
    filled[:, :, : layout.depth, :, :width] = weights.reshape(*outer, layout.depth, groups, width)
    ordered = filled.reshape(*outer, steps, per_step, groups, count, LANES).transpose(0, 4, 5, 1, 2, 6, 3)
    values = _aligned(ordered).reshape(*ordered.shape[:5], LANES * per_step)
    # A pixel that is alone in its tile skips the padding, and so keeps 0 * inf out of its sum.
    rows, zeros = ROWS if finite else 1, np.zeros(layout.input[-1] + 1, weights.dtype)
    return Panels(values, _loop(sums, lanewise), sums, rows, zeros, np.zeros(layout.channels, sums))


def _aligned(values: Array) -> Array:
    """A copy that starts a cache line, so that no row of a panel lies in two."""
    room = np.empty(values.nbytes + 64, np.uint8)
    copy = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


@cache
def _loop(dtype: np.dtype[Any], lanewise: bool) -> Loop:
    add_tap, element = add_lanewise if lanewise else add_depth, np.dtype("f4" if dtype.kind == "f" else "i2")
    x_bytes, sum_bytes = element.itemsize, dtype.itemsize

    def loop(
        x: Array, weights: Array, bias: Array, zeros: Array, axes: Array, pairs: Array,
        rows: int, first: int, low: float, high: float, out: Array,
    ) -> None:  # fmt: skip
        """`out` is (pixels, channels), and starts at the pixel `first` of all images."""
        _, groups, panels, taps, steps, _ = weights.shape
        pixels, step = axes[0, OUTPUTS] * axes[1, OUTPUTS] * axes[2, OUTPUTS], axes[2, SPREAD]
        width, depth, pitch = out.shape[1] // groups, x.shape[4] // groups, out.shape[1] * sum_bytes
        tables, lengths, done = np.empty((_TILES, taps, ROWS + 1), np.int64), np.empty(_TILES, np.int64), 0
        while done < len(out):
            # In a transposed convolution, pixels `step` apart have the same taps, so they share a tile.
            image, pixel = divmod(first + done, pixels)
            span = min(_TILES * rows * step, pixels - pixel, len(out) - done)
            start = i64(x.ctypes.data) + pairs[image, 0] * x.strides[0]
            matrix = i64(weights.ctypes.data) + pairs[image, 1] * weights.strides[0]
            for phase in range(min(step, span)):
                count = (span - phase + step - 1) // step
                tiles = (count + rows - 1) // rows
                for tile in range(tiles):
                    at, own = pixel + phase + tile * rows * step, min(rows, count - tile * rows)
                    lengths[tile] = fill_table(
                        axes, at, own, start, x.shape[4] * x_bytes, i64(zeros.ctypes.data), tables[tile]
                    )
                for group in range(groups):
                    for panel in range(panels):
                        channel, lanes = group * width + panel * LANES, width - panel * LANES
                        skip = (channel if lanewise else group * depth) * x_bytes
                        own_weights = matrix + (group * panels + panel) * weights.strides[2]
                        offset = load(bias, i64(bias.ctypes.data) + channel * sum_bytes, lanes)
                        to = i64(out.ctypes.data) + (done + phase) * pitch + channel * sum_bytes
                        for tile in range(tiles):
                            sums = offset, offset, offset, offset, offset, offset
                            for used in range(lengths[tile]):
                                reads = reads_of(tables, tile, used, skip)
                                tap = own_weights + tables[tile, used, ROWS] * weights.strides[3]
                                sums = add_tap(sums, reads, x, tap, steps, lanes)
                            own = min(rows, count - tile * rows)
                            store_tile(
                                sums, own, to + tile * rows * step * pitch, step * pitch, lanes, low, high
                            )
            done += span

    arrays = source(element, 5), source(element, 6), source(dtype), source(element), *[source(_INT64, 2)] * 2
    scalars = numba.int64, numba.int64, numba.float32, numba.float32
    return compile_loop(loop, f"{add_tap.__name__}_{dtype}", *arrays, *scalars, target(dtype, 2))
