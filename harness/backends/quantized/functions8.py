"""The 8-bit functions that TFLite computes in fixed point. Inputs and results are less their zero points."""

import numpy as np

from harness.backends.quantized.fixed_point import (
    INT32_MAX,
    high_multiply,
    inverse_root,
    rescale,
    saturate,
    shift_right,
    split,
)
from harness.backends.rounding import round_half_away
from harness.model import Array

_f32 = np.float32


def _split16(real: np.floating) -> tuple[int, int]:
    multiplier, shift = split(real)
    return min((multiplier + (1 << 15)) >> 16, 32767), shift


def hard_swish(input_scale: float, output_scale: float, x: Array) -> Array:
    """In 16 bits: x at almost the output's scale, times a gate from 0 to 1."""
    fine, fine_scale = x << 7, _f32(input_scale) / 128
    multiplier, shift = _split16(fine_scale / _f32(output_scale))
    gate_multiplier, gate_shift = _split16(fine_scale / _f32(3 / 32768))

    # x / 3, saturated to [-1, 1]. The last bit of a left shift comes last, so that only it saturates.
    gate = high_multiply(saturate(fine << min(max(gate_shift - 1, 0), 16), 16), gate_multiplier, 16)
    gate = saturate(gate << 1, 16) if gate_shift > 0 else shift_right(gate, -gate_shift)
    product = ((gate + 32768) >> 1) * high_multiply(fine, multiplier, 16)
    truncated = np.sign(product) * (np.abs(product) >> 15)  # this cancels the bias of rounding half up
    result = shift_right(truncated, max(-shift, 0))

    # With an output much finer than the input, 16 bits are too few: TFLite drifts past 1 LSB, and from 128
    # times finer it refuses the model. There the table holds the rounded real value.
    real = x * input_scale
    steps = real * np.clip(real / 6 + 0.5, 0, 1) / output_scale
    return np.where((shift <= 0) & (np.abs(result - steps) <= 1), result, round_half_away(steps))


def rsqrt(input_scale: float, output_scale: float, x: Array) -> Array:
    """2^20 / sqrt(x) by five Newton steps from 1, with three integer bits; then to the output's scale."""
    root, root_shift = inverse_root(np.maximum(x, 1))
    inverse = rescale(np.ones_like(root), root, 20 + root_shift)
    multiplier, shift = split(1 / float(np.sqrt(_f32(input_scale)) * _f32(output_scale)))
    return np.where(x > 0, rescale(inverse, multiplier, shift - 20), INT32_MAX)
