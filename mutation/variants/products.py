"""Convolutions and matrix products in other honest arithmetic. The variants share the operators out."""

from itertools import product

import ml_dtypes
import numpy as np

from harness.backends.convolution import TYPES
from harness.backends.convolution.layout import kernel_of
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref import convolution as reference
from harness.backends.quantized.fixed_point import rescale, saturate, split
from harness.model.blocks import block_length, per_block
from mutation.entries import right, variant
from mutation.shared.layers import (
    CONV,
    CONV_3D,
    DENSE,
    DEPTHWISE,
    MATMUL,
    TRANSPOSED,
    TRANSPOSED_3D,
    Product,
    cut,
)

f16, f32 = np.float16, np.float32


def _factors(layout, x, weights):
    """Both as (terms, images, pixels, groups, channels of a group). The padding is zeros."""
    columns = np.zeros((layout.taps, len(x), *(axis.outputs for axis in layout.axes), x.shape[-1]), x.dtype)
    reaches = product(*([reference._reach(axis, tap) for tap in range(axis.taps)] for axis in layout.axes))
    for column, reach in zip(columns, reaches, strict=True):
        written, read = zip(*reach, strict=True)
        column[:, *written] = x[:, *read]
    terms, groups = layout.taps * layout.depth, layout.groups
    columns = np.moveaxis(columns.reshape(layout.taps, len(x), layout.pixels, groups, layout.depth), 4, 1)
    left = columns.reshape(terms, len(x), layout.pixels, groups, 1)[:, layout.pairs[:, 0]]
    return left, weights.reshape(len(weights), terms, 1, groups, -1).swapaxes(0, 1)[:, layout.pairs[:, 1]]


def _flushed(values):
    return values * (abs(values) >= ml_dtypes.finfo(values.dtype).tiny)


def one_by_one(x, w, bias):
    """From the bias on, with each product rounded and with subnormals flushed."""
    products = _flushed(_flushed(x) * _flushed(w))
    products[0] += _flushed(bias)
    return _flushed(np.add.accumulate(products)[-1])


def fused_lanes(x, w, bias):
    """Backwards, in up to 64 lanes, with fused multiply-adds."""
    count = min(len(x) // 4 + 1, 64)
    lanes = np.zeros((count, *np.broadcast_shapes(x.shape[1:], w.shape[1:])), x.dtype)
    for start in reversed(range(0, len(x), count)):
        exact = x[start : start + count].astype(np.float64) * w[start : start + count]
        lanes[: len(exact)] = lanes[: len(exact)] + exact
    return np.add.accumulate(lanes)[-1] + bias


def _pairwise(x, w, bias):
    sums = x * w
    while len(sums) > 1:
        half = len(sums) // 2
        sums = np.concatenate([sums[:half] + sums[half : 2 * half], sums[2 * half :]])
    return sums[0] + bias


def _floats(c, add, dtype):
    """Dynamic-range weights are dequantized."""

    def run(layout, x, weights, _):
        x, w = _factors(layout, x.astype(dtype), (weights * c.scales.astype(f32)).astype(dtype))
        return add(x, w, c.bias.astype(dtype).reshape(layout.groups, -1)).reshape(layout.output)

    return c.finish(kernel_of(c.node, lambda _, weights: weights, run)(*c.inputs).astype(np.float64))


def _in_float32(totals, factors):
    return np.rint(totals.astype(f32) * factors.astype(f32))


def _rounded_once(totals, factors):
    return np.floor(totals * factors + 0.5)


def _rounded_twice(totals, factors):
    if abs(totals).max() >= 2**31:  # only 32-bit sums are scaled in this way
        return _rounded_once(totals, factors)
    return rescale(saturate(totals.astype(np.int64)), *np.array([split(each) for each in factors]).T)


def with_kernels(ops, add, requantize=None, *, asymmetric=False, precision=None):
    def kernel(node, *inputs):
        c = Product(node, inputs)
        if c.empty or c.out.dtype == np.int32:
            return right(node, *inputs)
        if c.dynamic and asymmetric:  # whatever the option says, as XNNPACK does
            return c.patched(reference, "_quantized", lambda original, units, _: original(units, True))
        if c.out.dtype.kind == "f":
            return _floats(c, add, precision or c.out.dtype)
        return c.codes(requantize(c.totals(), c.factors))

    def add_to(backend):
        backend.kernel(ops, TYPES if requantize else "float32", weight_formats=True)(kernel)
        return backend

    return add_to


@variant()
@with_kernels((CONV, DENSE), one_by_one, _in_float32)
class SequentialAndFlushing(CpuRef):
    """It requantizes in float32, with ties to even."""


@variant()
@with_kernels((DEPTHWISE, MATMUL), fused_lanes, _rounded_once, asymmetric=True)
class FusedLanes(CpuRef):
    """It rounds once when it requantizes."""


@variant()
@with_kernels((TRANSPOSED, CONV_3D, TRANSPOSED_3D), _pairwise, _rounded_twice)
class Pairwise(CpuRef):
    """It rounds twice when it requantizes, also for int16."""


@variant(profile="fp16")
@with_kernels((DEPTHWISE, DENSE), one_by_one, precision=f16)
class InHalfPrecision(CpuRef):
    pass


def _winograd(node, inputs, dtype):
    """F(4x4, 3x3) on the points 0, ±1, ±2 and infinity. It does not pay on fewer than 4 channels."""
    c = Product(node, inputs)
    usual = c.window == (3, 3) and {*c.strides, *c.dilations, c.layout.groups} == {1}
    if c.empty or c.dynamic or not usual or c.layout.depth < 4:
        return right(node, *inputs)
    powers = np.vander([0, 1, -1, 2, -2], 6, increasing=True)
    inverse = np.linalg.inv(np.vstack([powers, np.eye(6)[5]])).T
    outputs, taps = (np.vstack([powers[:, :n], np.eye(n)[-1]]) for n in (4, 3))

    def both_sides(matrix, tiles):
        return (matrix.astype(dtype) @ tiles.astype(dtype)) @ matrix.T.astype(dtype)

    (batch, height, width, _), edge = c.layout.output, int(c.options["padding"] == "SAME")
    x = np.pad(c.x, [(0, 0), (edge, edge + -height % 4), (edge, edge + -width % 4), (0, 0)])
    tiles = both_sides(inverse, np.lib.stride_tricks.sliding_window_view(x, (6, 6), (1, 2))[:, ::4, ::4])
    filters = both_sides(taps, c.w.transpose(0, 3, 1, 2))
    sums = sum(tiles[:, :, :, None, channel] * filters[:, channel] for channel in range(x.shape[3]))
    y = both_sides(outputs.T, sums).transpose(0, 1, 4, 2, 5, 3).reshape(batch, x.shape[1] - 2, -1, c.channels)
    return c.finish((y[:, :height, :width] + c.bias.astype(dtype)).astype(np.float64))


@variant()
class Winograd(CpuRef):
    pass


@variant(profile="fp16")
class WinogradInHalfPrecision(CpuRef):
    pass


Winograd.kernel(CONV)(lambda node, *inputs: _winograd(node, inputs, f32))
WinogradInHalfPrecision.kernel(CONV)(lambda node, *inputs: _winograd(node, inputs, f16))


def _by_blocks(node, inputs, quantized, scale_of):
    """Sums each block's codes as integers, and then the scaled blocks in float32."""
    c = Product(node, inputs)
    if c.empty or not (blocks := c.w_tensor.blocks):
        return right(node, *inputs)
    length = block_length(c.w_tensor)
    codes, steps = quantized(c.x.reshape(c.rows, -1, length))
    w = c.w.reshape(c.channels, -1, length).astype(np.float64)
    w -= per_block(blocks.zero_points, c.w_tensor)[..., None] if blocks.zero_points else 0
    scales = scale_of(per_block(blocks.scales, c.w_tensor).astype(f32))
    sums = np.einsum("rbk,cbk->rcb", codes, w).astype(f32) * scales * steps.astype(f32)[:, None]
    return c.finish((np.add.accumulate(sums, -1)[..., -1] + c.bias.astype(f32)).reshape(c.layout.output))


def _each_block_symmetric(x):
    codes, steps = reference._quantized(x.reshape(-1, x.shape[2]), False)
    return codes.reshape(x.shape), steps.reshape(x.shape[:2])


def _each_row_asymmetric(x):
    codes, steps = reference._quantized(x.reshape(len(x), -1), True)
    return codes.reshape(x.shape), steps


def _truncated_to_bfloat16(scales):
    return (scales.view(np.uint32) & np.uint32(0xFFFF0000)).view(f32)


@variant()
class InputsInBlocks(CpuRef):
    """It quantizes each block of a row on its own, and rounds the weights' scales to bfloat16."""


@variant()
class TruncatedBlockScales(CpuRef):
    pass


InputsInBlocks.kernel(DENSE, weight_formats=True)(
    lambda node, *xs: _by_blocks(node, xs, _each_block_symmetric, lambda s: cut(s, 8).astype(f32))
)
TruncatedBlockScales.kernel(DENSE, weight_formats=True)(
    lambda node, *xs: _by_blocks(node, xs, _each_row_asymmetric, _truncated_to_bfloat16)
)
