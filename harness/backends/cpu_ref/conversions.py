"""QUANTIZE, DEQUANTIZE and CAST."""

import numpy as np

from harness.backends import levels
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.quantized.conversions import (
    DEQUANTIZED,
    REQUANTIZED,
    channel_table,
    requantizing,
    scaled_blocks,
)
from harness.backends.quantized.fixed_point import shift_right
from harness.backends.rounding import round_half_away
from harness.delegate.kernels import ANY_TYPE, FLOATS, SUB_BYTE
from harness.model import Array, Operation, Tensor


def _parameters(tensor: Tensor, rank: int) -> tuple[Array, Array]:
    """Scales and zero points, lined up with the tensor's channels."""
    given = tensor.quantization
    if given is None or len(given.scales) == 1:
        return np.array(tensor.scale), np.array(tensor.zero_point)
    shape = [-1 if axis == given.axis else 1 for axis in range(rank)]
    return np.reshape(given.scales, shape), np.reshape(given.zero_points, shape)


@CpuRef.kernel("QUANTIZE", FLOATS)
def quantize(node: Operation, x: Array) -> Array:
    """Divides in float32 and takes ties away from zero, as TFLite's reference does. NaN counts as 0."""
    (scale, zero_point), limits = _parameters(node.output, x.ndim), np.iinfo(node.output.dtype)
    steps = np.nan_to_num(round_half_away(x.astype(np.float32) / scale.astype(np.float32)))
    return np.clip(steps + zero_point, limits.min, limits.max).astype(node.output.dtype)


@CpuRef.kernel("QUANTIZE", REQUANTIZED)
def requantize(node: Operation, x: Array) -> Array:
    k = requantizing(node)
    product = ((x.astype(np.int64) - k.zero_in) * k.multiplier + (1 << k.first >> 1)) >> k.first
    return np.clip(shift_right(product, k.second) + k.zero_out, k.low, k.high).astype(node.output.dtype)


@CpuRef.kernel("DEQUANTIZE", DEQUANTIZED, weight_formats=True)
def dequantize(node: Operation, x: Array) -> Array:
    """It rounds once, since float32 holds a code less its zero point exactly."""
    if node.inputs[0].blocks:
        return scaled_blocks(x, channel_table(node.inputs[0]))
    scale, zero_point = _parameters(node.inputs[0], x.ndim)
    y = x.astype(np.float32)
    y -= zero_point.astype(np.float32)
    y *= scale.astype(np.float32)
    return y


@CpuRef.kernel("DEQUANTIZE", "float16")
def widen(node: Operation, x: Array) -> Array:
    return x.astype(np.float32)


@CpuRef.kernel("CAST", (*ANY_TYPE, *SUB_BYTE), weight_formats=True)
def cast(node: Operation, x: Array) -> Array:
    """A float saturates, and NaN becomes the highest integer. An integer wraps."""
    dtype = node.output.dtype
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.real.astype(dtype)
    wide, limits = x.astype(np.float64), np.iinfo(dtype)
    below_the_top = wide < float(limits.max)
    inside = np.where(below_the_top, np.maximum(wide, float(limits.min)), 0).astype(dtype)
    return np.where(below_the_top, inside, dtype.type(limits.max))


levels.add_to(CpuRef)
