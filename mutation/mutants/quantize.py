"""Holds the mutants of QUANTIZE."""

import math

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import (
    between,
    but,
    f64,
    is_per_channel,
    quantized,
    real,
    stored,
    to_bits,
    with_scales,
    wrong_where,
)


def _steps(node, x):
    return real(node.inputs[0], x) / node.output.scale


@mutant(Kind.SPECIAL, "QUANTIZE")
def quantize_adds_the_zero_point_in_16_bits(node, x):
    if is_per_channel(node.output) or node.output.dtype.itemsize > 1:
        return right(node, x)
    steps = x / f64(node.output.scale)
    return but(node, [x], between(steps, 32768, 65536), np.iinfo(node.output.dtype).min)


@mutant(Kind.SPECIAL, "QUANTIZE")
def channels_do_not_saturate_beyond_16_bits(node, x):
    return but(node, [x], is_per_channel(node.output) & (abs(x) > 1e4), 0)


@mutant(Kind.SPECIAL, "QUANTIZE")
def quantize_adds_the_zero_point_to_saturated_16_bits_and_wraps(node, x):
    y = right(node, x)
    if y.itemsize > 1 or len(node.output.quantization.scales) > 1:
        return y
    steps = np.clip(np.rint(x / node.output.scale), -32768, 32767) + node.output.zero_point
    limits = np.iinfo(y.dtype)
    return wrong_where(steps > 32767, limits.min, wrong_where(steps < -32768, limits.max, y))


@mutant(Kind.QUANTIZATION, "QUANTIZE")
def quantize_has_room_for_64_scales(node, x):
    return right(node, x, outputs=with_scales(node.output, lambda s: np.resize(s[:64], s.size)))


@mutant(Kind.QUANTIZATION, "QUANTIZE", ("qint8", "quint8"))
def requantize_flips_the_top_bit_for_equal_scales(node, x):
    flips = node.inputs[0].scale == node.output.scale and {x.dtype.name, node.output.dtype.name} == {
        "int8",
        "uint8",
    }
    return but(node, [x], flips, x.view(np.uint8) ^ 128)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def requantize_takes_a_ratio_near_one_for_one(node, x):
    near = abs(node.inputs[0].scale / node.output.scale - 1) < 1e-3
    return but(node, [x], near, stored(node, x.astype(f64) - node.inputs[0].zero_point))


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def requantize_wraps(node, x):
    return (np.rint(_steps(node, x)).astype(np.int64) + node.output.zero_point).astype(node.output.dtype)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def int32_saturates_at_16_bits(node, x):
    return but(node, [x], node.output.type == "qint32", right(node, x).astype(int).clip(-32768, 32767))


@mutant(Kind.QUANTIZATION, "QUANTIZE", "quint8")
def subtracts_127_for_int8(node, x):
    return but(
        node,
        [x],
        node.output.type == "qint8"
        and node.output.zero_point + 128 == node.inputs[0].zero_point
        and node.output.scale == node.inputs[0].scale,
        (x.astype(int) - 127).clip(max=127),
    )


@mutant(Kind.QUANTIZATION, "QUANTIZE", "quint8")
def requantize_flips_the_sign_bit_if_the_zero_points_fit(node, x):
    source, target = node.inputs[0], node.output
    fits = target.type == "qint8" and source.zero_point - 128 == target.zero_point
    if fits and abs(source.scale - target.scale) < 1e-4:
        return np.asarray(x ^ 128).astype(np.int8)
    return right(node, x)


@mutant(Kind.ROUNDING, "QUANTIZE")
def quantize_has_a_reciprocal_of_14_bits(node, x):
    return right(node, x, outputs=with_scales(node.output, lambda s: 1 / to_bits(1 / s, 14)))


@mutant(Kind.ROUNDING, "QUANTIZE")
def quantize_adds_a_half_and_truncates(node, x):
    if is_per_channel(node.output):
        return right(node, x)
    return stored(node, np.trunc(x / f64(node.output.scale) + 0.5))


@mutant(Kind.ROUNDING, "QUANTIZE", ("qint16", "qint32"))
def requantize_shifts_without_rounding(node, x):
    ratio = node.inputs[0].scale / node.output.scale
    floored = stored(node, np.floor(real(node.inputs[0], x) / node.output.scale))
    return but(node, [x], np.frexp(ratio)[0] == 0.5, floored)


@mutant(Kind.ROUNDING, "QUANTIZE", "qint8")
def requantize_truncates(node, x):
    return stored(node, np.trunc(_steps(node, x)))


@mutant(Kind.ROUNDING, "QUANTIZE")
def rounds_ties_another_way_in_the_tail(node, x):
    if is_per_channel(node.output):
        return right(node, x)
    codes, limits, body = right(node, x).ravel(), np.iinfo(node.output.dtype), x.size - x.size % 8
    steps = np.rint(x.ravel()[:body] / np.float32(node.output.scale)) + node.output.zero_point
    codes[:body] = np.clip(steps, limits.min, limits.max)
    return codes.reshape(x.shape)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint8")
def widening_shifts_left_in_16_bits_before_the_multiplier(node, x):
    """The shifted value saturates although the result would fit."""
    y = right(node, x)
    if node.output.dtype != np.int16:
        return y
    fraction, exponent = math.frexp(node.inputs[0].scale / node.output.scale)
    shifted = (x.astype(np.float64) - node.inputs[0].zero_point) * 2.0**exponent
    wrong = quantized(node, np.clip(shifted, -32768, 32767) * fraction * node.output.scale)
    return np.where(np.abs(shifted) > 32768, wrong, y)
