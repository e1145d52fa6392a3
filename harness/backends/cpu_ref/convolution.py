"""Convolutions and matrix products: one matrix product for all windows, or else one for each tap."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from harness.backends.convolution import OPS, TYPES, scaling
from harness.backends.convolution.layout import Axis, ConvolutionLayout, kernel_of
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated
from harness.backends.quantized.fixed_point import rescale_once, rescale_twice, saturate
from harness.backends.rounding import round_half_away
from harness.delegate import Kernel
from harness.delegate.kernels import FUSABLE
from harness.model import Array, Operation, Tensor
from harness.ops.shared.product_operands import PRODUCTS

_TINY = float(np.finfo(np.float32).tiny)
_MOST_IN_WINDOWS, _MOST_IN_CACHE = 1 << 22, 1 << 18  # values
_DEEP = 16  # input channels for each output channel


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


@lru_cache(maxsize=64)
def _taps(axes: tuple[Axis, ...]) -> list[tuple[tuple[slice, ...], ...]]:
    """For each tap, its reach on all axes: what it writes, and what it reads."""
    reaches = product(*([_reach(axis, tap) for tap in range(axis.taps)] for axis in axes))
    return [tuple(zip(*reach, strict=True)) for reach in reaches]


@lru_cache(maxsize=64)
def _is_pointwise(axes: tuple[Axis, ...]) -> bool:
    return all(axis == Axis(axis.size, 1, 1, 1, 0, axis.size) for axis in axes)


def _sums(layout: ConvolutionLayout, x: Array, weights: Array) -> Array:
    """As (images, pixels, channels)."""
    groups, depth, width = layout.groups, layout.depth, layout.channels // layout.groups
    if layout.batches[1]:
        left = x.reshape(*layout.batches[0], layout.pixels, depth)
        right = weights.reshape(*layout.batches[1], depth, width)
        return (left @ right).reshape(-1, layout.pixels, width)
    pixels = len(x), *(axis.outputs for axis in layout.axes)
    result = len(x), layout.pixels, layout.channels
    if _is_pointwise(layout.axes) and groups == 1 and weights.dtype != x.dtype:
        parts = np.array_split(weights[0, 0], weights.size // _MOST_IN_CACHE + 1, 1)
        rows = x.reshape(math.prod(pixels), depth)
        return np.concatenate([rows @ part.astype(x.dtype) for part in parts], 1).reshape(result)
    if _is_pointwise(layout.axes):
        return _products(x, weights[0, 0], groups).reshape(result)
    values = math.prod(pixels) * layout.taps * groups * depth
    # A window holds zeros for the padding, and an infinite weight would make NaN of those.
    if groups == 1 and values <= _MOST_IN_WINDOWS and np.isfinite(weights).all():
        rows = _windows(layout, x).reshape(math.prod(pixels), layout.taps * depth)
        return (rows @ weights.reshape(layout.taps * depth, width)).reshape(result)
    if depth == width == 1 and groups >= 32 and values <= _MOST_IN_CACHE and np.isfinite(weights).all():
        return np.einsum("ptc,tc->pc", _windows(layout, x), weights[0, :, 0]).reshape(result)
    total = np.zeros((*pixels, layout.channels), x.dtype)
    if groups == 1 and values > _MOST_IN_WINDOWS and depth >= _DEEP * width:
        return _multiplied_first(layout, x, weights[0], total).reshape(result)
    for matrix, (written, read) in zip(weights[0], _taps(layout.axes), strict=True):
        part = total[:, *written]
        part += _products(x[:, *read], matrix, groups)
    return total.reshape(result)


def _multiplied_first(layout: ConvolutionLayout, x: Array, matrices: Array, total: Array) -> Array:
    """Where the products are far fewer than the inputs, shifting those saves copying x for each tap."""
    taps = _taps(layout.axes)
    for first in range(0, layout.taps, _DEEP):
        products = np.tensordot(x, matrices[first : first + _DEEP], (-1, 1))
        for tap, (written, read) in enumerate(taps[first : first + _DEEP]):
            total[:, *written] += products[..., tap, :][:, *read]
    return total


def _windows(layout: ConvolutionLayout, x: Array) -> Array:
    """What each tap reads, as (pixels, taps, channels)."""
    windows = np.zeros((len(x), *(axis.outputs for axis in layout.axes), layout.taps, x.shape[-1]), x.dtype)
    for tap, (written, read) in enumerate(_taps(layout.axes)):
        windows[..., tap, :][:, *written] = x[:, *read]
    return windows.reshape(len(x) * layout.pixels, layout.taps, x.shape[-1])


def _products(seen: Array, matrix: Array, groups: int) -> Array:
    """What one tap adds to each pixel."""
    (depth, channels), pixels = matrix.shape, seen.shape[:-1]
    if groups == channels and depth == 1:  # repeated for a row of pixels, so that numpy's loop is long
        return seen * matrix.repeat(pixels[-1], 0)
    rows = seen.reshape(math.prod(pixels), groups, depth)
    columns = matrix.reshape(depth, groups, channels // groups)
    if depth == 1:  # many tiny matrix products are slow
        return (rows * columns).reshape(*pixels, channels)
    return (rows.swapaxes(0, 1) @ columns.swapaxes(0, 1)).swapaxes(0, 1).reshape(*pixels, channels)


def _to_steps(k: scaling.Scaling) -> Callable[[Array], Array]:
    """From int64 sums to whole steps of the output, in a new array."""
    if k.method == scaling.IN_DOUBLE:
        return lambda sums: round_half_away(sums * k.factors)
    if k.method == scaling.ROUND_ONCE:
        half, limit = 1 << k.shifts >> 1, scaling.WIDE_SUM
        return lambda sums: (sums.clip(-limit, limit) * k.multipliers + half) >> k.shifts
    if k.method == scaling.SINGLE_ROUNDING:
        return lambda sums: rescale_once(sums, k.multipliers, k.shifts)
    if k.low < k.zero_point or ((k.shifts < -31) | (k.shifts > 0)).any():
        return lambda sums: rescale_twice(saturate(sums), k.multipliers, k.shifts)
    # Nothing below zero is kept, so both of those roundings go half up, and one shift makes them both.
    halves, shifts = (1 << 30) + (1 << -k.shifts >> 1 << 31), 31 - k.shifts

    def rescale_at_once(sums: Array) -> Array:
        steps = saturate(sums) * k.multipliers
        steps += halves
        steps >>= shifts
        return steps

    return rescale_at_once


def _to_output(k: scaling.Scaling) -> Callable[[Array], Array]:
    to_steps, low, high = _to_steps(k), np.int64(k.low), np.int64(k.high)

    def to_codes(sums: Array) -> Array:
        steps = to_steps(sums)
        steps += k.zero_point
        codes = steps.clip(low, high, out=steps).astype(k.table.dtype)
        return k.table[codes] if k.table.size else codes

    return to_codes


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
        step = reach / np.float32(127)
        codes = round_half_away(units * (np.float32(127) / reach)).clip(-127, 127)
    finite = np.isfinite(high - low)
    return np.where(finite, codes, 0), np.where(finite, step, np.nan).astype(np.float64)


def _exact_type(weights: Array, x: Tensor) -> type[np.number[Any]]:
    """The quickest type that holds every sum of these integer weights' products with codes of `x`."""
    limits = np.iinfo(x.dtype)
    reach = max(limits.max - x.zero_point, x.zero_point - limits.min)
    largest = reach * np.abs(weights).sum((1, 2)).max(initial=0)
    return np.float32 if largest < 1 << 24 else np.float64 if largest < 1 << 53 else np.int64


@CpuRef.prepare(OPS, TYPES, fuses=FUSABLE, weight_formats=True)
def convolution(backend: CpuRef, node: Operation) -> Kernel:
    x_zero, weights_zero = scaling.zero_points(node)
    to_codes = None if node.output.dtype.kind == "f" else _to_output(scaling.scaling(node))
    scales = scaling.weight_scales(node) if scaling.quantizes_input(node) else None

    def pack(layout: ConvolutionLayout, weights: Array) -> Array:
        if node.op == "FULLY_CONNECTED" and not to_codes and weights.size > _MOST_IN_WINDOWS:
            return weights  # `_sums` converts a part at a time
        centred = np.subtract(weights, weights_zero, dtype=np.float64, order="C")
        return centred.astype(_exact_type(centred, node.inputs[node.data_input])) if to_codes else centred

    def run(layout: ConvolutionLayout, x: Array, weights: Array, bias: Array | None) -> Array:
        if scales is None:
            sums = _sums(
                layout, np.subtract(x, x_zero, dtype=weights.dtype if to_codes else np.float64), weights
            )
        else:
            per_image = layout.pixels if node.op in PRODUCTS else 1
            units = x.reshape(len(x) * per_image, x[0].size // per_image)
            codes, steps = _quantized(units, scaling.quantizes_asymmetrically(node, layout.groups))
            steps = steps.reshape(len(x), per_image, 1)[layout.pairs[:, 0]]
            sums = _sums(layout, codes.reshape(x.shape), weights) * steps * scales
        if to_codes:
            sums = sums.astype(np.int64)
        if bias is not None:
            bias = bias.clip(-scaling.WIDE_SUM, scaling.WIDE_SUM) if bias.dtype == np.int64 else bias
            sums += bias.astype(sums.dtype)
        y = to_codes(sums) if to_codes else activated(node, sums).astype(x.dtype)
        return y.reshape(layout.output)

    return kernel_of(node, pack, run)
