"""Computes the usual depthwise convolutions: a constant filter that is 3 or 5 wide, at a stride of 1 or 2.

A tile is a few pixels of one output row, whose windows overlap, so it loads each input vector once for all
the taps that meet it. Under dilation its pixels lie that far apart. It finds its inputs in a table of
addresses, where the padding is one pixel of real zeros. Bytes are multiplied as float32, which is exact.
"""

from functools import cache, partial
from typing import NamedTuple

import numba
import numpy as np

from harness.backends.convolution.layout import ConvolutionLayout
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.primitives import i64, u64
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, staged, switch_on_size
from harness.backends.cpu_acc.kernels import output_stage
from harness.backends.cpu_acc.kernels.output_stage import OutputStage
from harness.backends.cpu_acc.runtime.memory import allocate, allocate_aligned, as_constant
from harness.model import Array, Operation

_PIXELS = 4, 8  # of a short tile and of a long one
_VECTOR = 4 * LANES  # bytes
# Within 2^22 of this float, the bits count up with the integers. So a sum that starts here needs no cast.
_ORIGIN = np.float32(3 << 22)
_MAX_TAPS = (1 << 22) // (255 * 255)


class _Variant(NamedTuple):
    """Holds what a loop is compiled for."""

    dtype: str
    taps: int  # along the width
    stride: int
    rectified: bool


class Filter(NamedTuple):
    """Holds, for each vector of channels, the rows of the output stage and then a row for each tap."""

    values: Array
    padding: Array
    variant: _Variant


def fits(node: Operation, layout: ConvolutionLayout, weights: Array) -> bool:
    """Tells whether this file can compute the layer. An infinite weight would turn the padding into NaN."""
    across = layout.axes[2]
    return (
        node.op == "DEPTHWISE_CONV_2D"
        and all(each.data is not None for each in node.inputs[1:])
        and layout.groups == layout.channels >= LANES
        and across.taps in (3, 5)
        and across.stride <= 2
        and layout.taps <= _MAX_TAPS
        and bool(np.isfinite(weights).all())
    )


def _tile(
    variant: _Variant, table: Value, table_pitch: Value, filter_rows: Value, weights: Value, channels: Value,
    out: Value, out_pitch: Value, count: Value, stage: OutputStage,
) -> None:  # fmt: skip
    """Computes all channels of up to `count` pixels. The last vector may overlap the one before it."""
    dtype, taps, stride, rectified = variant
    on_floats, size = dtype == "float32", np.dtype(dtype).itemsize
    header = 1 if on_floats else output_stage.ROWS
    for pixels in switch_on_size(count, _PIXELS):
        for i in repeat(lanes.vectors_for(channels)):
            at = lanes.function("smin", i * LANES, channels - LANES) * size
            own = weights + i * (filter_rows * taps + header) * _VECTOR
            bias = lanes.load(own, np.float32)
            totals = [Variable(bias if on_floats else bias.like(float(_ORIGIN))) for _ in range(pixels)]
            for row in repeat(lanes.at_least_one(filter_rows)):
                first = own + (row * taps + header) * _VECTOR
                factors = [lanes.load(first + tap * _VECTOR, np.float32) for tap in range(taps)]
                for column in range((pixels - 1) * stride + taps):
                    x = lanes.load(lanes.number(table + row * table_pitch + 8 * column) + at, dtype)
                    x = lanes.converted(x, np.float32, dtype == "uint8")
                    for pixel, total in enumerate(totals):
                        if 0 <= (tap := column - pixel * stride) < taps:
                            total.set(lanes.add_products(total.get(), x, factors[tap]))
            sums = [total.get() for total in totals]
            if on_floats:
                results = [output_stage.clamped(each, stage) for each in sums]
            else:
                bias, *constants = (lanes.load(own + row * _VECTOR, np.int32) for row in range(header))
                rescaled = output_stage.rescaler(constants, rectified)
                steps = [rescaled(lanes.bits_as(each, np.int32) + bias) for each in sums]
                results = output_stage.as_bytes(steps, stage)
            for pixel in reversed(range(pixels)):  # the last pixel overwrites the spare ones
                to = out + lanes.function("smin", count - 1, count.like(pixel)) * out_pitch
                lanes.store(results[pixel], to + at)


@cache
def _loop(variant: _Variant) -> Loop:
    tile, size = staged(partial(_tile, variant)), np.dtype(variant.dtype).itemsize
    taps, stride, longest = variant.taps, variant.stride, _PIXELS[-1]

    def loop(
        start: int, stop: int, x: int, weights: int, padding: int, out: int, channels: int,
        down: tuple[int, ...], across: tuple[int, ...], stage: OutputStage,
    ) -> None:  # fmt: skip
        """Computes a range of output rows."""
        height, filter_rows, row_stride, row_dilation, top, out_height, _ = down
        width, _, _, dilation, left, out_width, _ = across
        pitch, length = channels * size, ((out_width - 1) // dilation + longest) * stride + taps
        table = np.empty(filter_rows * length, np.int64)
        image, line = divmod(start, out_height)
        for unit in range(start, stop):
            for phase in range(min(dilation, out_width)):
                for row in range(filter_rows):
                    y = line * row_stride + row * row_dilation - top
                    inside = width * pitch if 0 <= y < height else 0
                    first, at = x + (image * height + y) * width * pitch, (phase * stride - left) * pitch
                    for place in range(u64(row * length), u64((row + 1) * length)):
                        table[place] = first + at if u64(at) < u64(inside) else padding
                        at += dilation * pitch
                count, step = (out_width - phase + dilation - 1) // dilation, dilation * pitch
                for pixel in range(0, count, longest):
                    reads = i64(table.ctypes.data) + 8 * stride * pixel
                    to = out + (unit * out_width + phase) * pitch + pixel * step
                    tile(reads, 8 * length, filter_rows, weights, channels, to, step, count - pixel, stage)
            image, line = (image + 1, 0) if line + 1 == out_height else (image, line + 1)

    axis, stage = numba.types.UniTuple(numba.int64, 7), output_stage.numba_type(variant.dtype == "float32")
    name = "_".join(["depthwise", *map(str, variant)])
    return compile_parallel(loop, name, *[ADDRESS] * 4, numba.int64, axis, axis, stage)


def _filter(layout: ConvolutionLayout, rows: list[Array], padding: Array, rectified: bool) -> Filter:
    channels, across = layout.channels, layout.axes[2]
    # Beside the products of a wider filter, the shorter rounding does not pay for compiling another loop.
    variant = _Variant(padding.dtype.name, across.taps, across.stride, rectified and across.taps == 3)
    _loop(variant)  # compiles at load
    columns = np.minimum(np.arange(0, channels, LANES), channels - LANES)[:, None] + np.arange(LANES)
    words = np.concatenate([each.view(np.int32) for each in rows])[:, columns].swapaxes(0, 1)
    values = allocate_aligned(words.shape, words.dtype)
    values[...] = words
    return Filter(as_constant(values), as_constant(np.full(channels, padding)), variant)


def float_filter(layout: ConvolutionLayout, weights: Array, bias: Array) -> Filter:
    rows = np.broadcast_to(bias, (1, layout.channels)), weights[0, :, 0]
    return _filter(layout, [each.astype(np.float32) for each in rows], np.zeros((), np.float32), False)


def byte_filter(
    layout: ConvolutionLayout, weights: Array, rows: Array, zero: Array, rectified: bool
) -> Filter:
    """Packs weights less their zero point, and `requantization_rows`. `zero` is the input's zero point."""
    factors, rows = weights[0, :, 0], rows.copy()
    rows[0] -= factors.sum(0, np.int32) * zero + _ORIGIN.view(np.int32)  # may wrap, and the sum wraps back
    return _filter(layout, [rows, factors.astype(np.float32)], zero, rectified)


def convolved(
    backend: CpuAcc, layout: ConvolutionLayout, x: Array, packed: Filter, stage: OutputStage
) -> Array:
    values, padding, variant = packed
    if (x.dtype, x.shape) != (padding.dtype, layout.input):
        raise TypeError(f"{x.dtype}{x.shape} does not fit {variant} and {layout}")
    y, (_, down, across) = allocate(layout.output, x.dtype), layout.axes
    arguments = x, values, padding, y, layout.channels, down, across, stage
    backend.parallel_for(_loop(variant), len(x) * down.outputs, y.size * (4 + layout.taps) / 16, *arguments)
    return y
