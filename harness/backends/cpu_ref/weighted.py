"""Convolutions and matrix products: one matrix product for each tap."""

from itertools import product

import numpy as np

from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated
from harness.backends.quantized.fixed_point import rescale, round_half_away, saturate
from harness.backends.weighted import OPS, TYPES, scaling
from harness.backends.weighted.layout import Axis, Layout, kernel_of
from harness.delegate import Kernel
from harness.delegate.kernels import FUSABLE
from harness.model import Array, Operation
from harness.ops.weighted.operands import PRODUCTS, is_dynamic

_TINY = float(np.finfo(np.float32).tiny)


def _reach(axis: Axis, tap: int) -> tuple[slice, slice]:
    """The outputs for which this tap is not in the padding, and the inputs that it reads for them."""
    offset = tap * axis.dilation - axis.before
    if axis.spread == 1:
        return _overlap(axis.outputs, axis.size, axis.stride, offset)
    return _overlap(axis.size, axis.outputs, axis.spread, -offset)[::-1]


def _overlap(count: int, length: int, step: int, offset: int) -> tuple[slice, slice]:
    """Those i below `count` for which i * step + offset lies in an axis of this length, and those places."""
    first, stop = max(-(offset // step), 0), min((length - 1 - offset) // step + 1, count)
    if stop <= first:
        return slice(0), slice(0)
    return slice(first, stop), slice(first * step + offset, (stop - 1) * step + offset + 1, step)


def _sums(layout: Layout, x: Array, weights: Array) -> Array:
    """As (images, pixels, channels)."""
    groups, depth, width = layout.groups, layout.depth, layout.channels // layout.groups
    if layout.batches[1]:
        left = x.reshape(*layout.batches[0], layout.pixels, depth)
        right = weights.reshape(*layout.batches[1], depth, width)
        return (left @ right).reshape(-1, layout.pixels, width)
    total = np.zeros((len(x), *(axis.outputs for axis in layout.axes), layout.channels), x.dtype)
    reaches = product(*([_reach(axis, tap) for tap in range(axis.taps)] for axis in layout.axes))
    for matrix, reach in zip(weights[0], reaches, strict=True):
        written, read = zip(*reach, strict=True)
        seen, part = x[:, *read], total[:, *written]
        rows = seen.reshape(part.size // layout.channels, groups, depth)
        if depth == 1:  # many tiny matrix products are slow
            part += (rows * matrix.reshape(groups, width)).reshape(part.shape)
        else:
            by_group = rows.swapaxes(0, 1) @ matrix.reshape(depth, groups, width).swapaxes(0, 1)
            part += by_group.swapaxes(0, 1).reshape(part.shape)
    return total.reshape(len(x), layout.pixels, layout.channels)


def _to_output(sums: Array, k: scaling.Scaling) -> Array:
    if k.method == scaling.IN_DOUBLE:
        steps = round_half_away(sums * k.factors)
    elif k.method == scaling.ROUND_ONCE:
        steps = (
            sums.clip(-scaling.WIDE_SUM, scaling.WIDE_SUM) * k.multipliers + (1 << k.shifts >> 1)
        ) >> k.shifts
    else:
        steps = rescale(saturate(sums), k.multipliers, k.shifts)
    codes = np.clip(steps + k.zero_point, k.low, k.high).astype(k.table.dtype)
    return k.table[codes] if k.table.size else codes


def _quantized(units: Array, asymmetric: bool) -> tuple[Array, Array]:
    """Each row's codes less their zero point, and its step. It rounds to float32 wherever TFLite does."""
    low, high = (each(units, 1, initial=0, keepdims=True).astype(np.float64) for each in (np.min, np.max))
    if asymmetric:
        exact = np.maximum((high - low) / 255, _TINY)
        from_low = 128 - low / exact < 127 + high / exact  # the end that float64 knows better
        zero = round_half_away(np.where(from_low, -128 - low / exact, 127 - high / exact)).clip(-128, 127)
        step = exact.astype(np.float32)
        codes = round_half_away(zero.astype(np.float32) + units * (1 / step)).clip(-128, 127) - zero
    else:
        reach = np.maximum(np.maximum(high, -low), 127 * _TINY).astype(np.float32)
        step, codes = (
            reach / np.float32(127),
            round_half_away(units * (np.float32(127) / reach)).clip(-127, 127),
        )
    finite = np.isfinite(high - low)
    return np.where(finite, codes, 0), np.where(finite, step, np.nan).astype(np.float64)


@CpuRef.prepare(OPS, TYPES, fuses=FUSABLE)
def weighted(backend: CpuRef, node: Operation) -> Kernel:
    x_zero, weights_zero = scaling.zero_points(node)
    k = None if node.output.dtype.kind == "f" else scaling.scaling(node)
    scales = scaling.weight_scales(node) if is_dynamic(node) else None

    def pack(layout: Layout, weights: Array) -> Array:
        # float64 is much faster than int64, and exact up to 2^23 products of two int16 values.
        exact = k is None or layout.taps * layout.depth < 1 << 23
        return np.ascontiguousarray(weights, np.float64 if exact else np.int64) - weights_zero

    def run(layout: Layout, x: Array, weights: Array, bias: Array | None) -> Array:
        if scales is None:
            sums = _sums(layout, x.astype(weights.dtype) - x_zero, weights)
        else:
            per_image = layout.pixels if node.op in PRODUCTS else 1
            units = x.reshape(len(x) * per_image, x[0].size // per_image)
            codes, steps = _quantized(units, scaling.quantizes_asymmetrically(node, layout.groups))
            steps = steps.reshape(len(x), per_image, 1)[layout.pairs[:, 0]]
            sums = _sums(layout, codes.reshape(x.shape), weights) * steps * scales
        if k is not None:
            offset = 0 if bias is None else bias.astype(np.int64).clip(-scaling.WIDE_SUM, scaling.WIDE_SUM)
            return _to_output(sums.astype(np.int64) + offset, k).reshape(layout.output)
        return activated(node, sums if bias is None else sums + bias).reshape(layout.output).astype(x.dtype)

    return kernel_of(node, pack, run)
