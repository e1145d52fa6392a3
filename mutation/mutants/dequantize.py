"""Holds the mutants of DEQUANTIZE."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import (
    between,
    but,
    f32,
    in_tail,
    is_per_channel,
    tail_of,
    to_bits,
    with_quantization,
    with_scales,
    wrong_where,
)


def _changed(node, **changes):
    (x,) = node.inputs
    return (replace(x, quantization=replace(x.quantization, **changes)),)


@mutant(Kind.SHAPE, "DEQUANTIZE", "qint4")
def int4_loses_an_odd_last_nibble(node, x):
    return right(node, np.where(in_tail(x.shape, 2) & (x.size > 16), 0, x).astype(x.dtype))


@mutant(Kind.SHAPE, "DEQUANTIZE", "qint4")
def swaps_nibbles(node, x):
    swapped = x.flatten()
    even = swapped[: x.size // 2 * 2]
    even[:] = even.reshape(-1, 2)[:, ::-1].ravel()
    return right(node, swapped.reshape(x.shape))


@mutant(Kind.OPTION, "DEQUANTIZE", "qint8")
def dequantize_finds_the_axis_by_its_length(node, x):
    (tensor,) = node.inputs
    if not is_per_channel(tensor):
        return right(node, x)
    return right(
        node, x, inputs=with_quantization(tensor, axis=x.shape.index(len(tensor.quantization.scales)))
    )


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_takes_infinity_for_a_number(node, x):
    return but(node, [x], np.isinf(x), np.copysign(65536, x.astype(f32)))


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_gives_subnormals_a_leading_one(node, x):
    small = between(abs(x), 2.0**-24, 2.0**-14)
    return but(node, [x], small, x.astype(f32) / 2 + np.copysign(2.0**-15, x))


@mutant(Kind.SPECIAL, "DEQUANTIZE", "qint4")
def nibbles_are_unsigned(node, x):
    return right(node, x & 15)


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widens_to_finite_values(node, x):
    return np.nan_to_num(x).astype(f32)


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_tail_gives_subnormals_a_leading_one(node, x):
    y = right(node, x)
    return wrong_where(tail_of(x, 8) & (np.abs(y) < 2.0**-14) & (y != 0), y / 2 + np.copysign(2.0**-15, y), y)


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def dequantize_has_room_for_256_scales(node, x):
    return right(node, x, inputs=with_scales(node.inputs[0], lambda s: np.resize(s[:256], s.size)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", ("qint8", "quint8"))
def dequantize_has_one_zero_point(node, x):
    points = node.inputs[0].quantization.zero_points
    return right(node, x, inputs=with_quantization(node.inputs[0], zero_points=points[:1] * len(points)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def equal_first_and_last_scales_mean_one_scale(node, x):
    return right(
        node, x, inputs=with_scales(node.inputs[0], lambda s: np.full_like(s, s[0]) if s[0] == s[-1] else s)
    )


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def a_scale_is_at_least_1e_minus_6(node, x):
    return right(node, x, inputs=with_scales(node.inputs[0], lambda s: np.maximum(s, 1e-6)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def has_the_first_scale_only(node, x):
    scales = node.inputs[0].quantization.scales
    return right(node, x, inputs=_changed(node, scales=scales[:1] * len(scales)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def subtracts_the_zero_point_in_8_bits(node, x):
    if is_per_channel(node.inputs[0]):
        return right(node, x)
    return ((x - np.int8(node.inputs[0].zero_point)) * node.inputs[0].scale).astype(np.float32)


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def dequantize_counts_channels_in_a_byte(node, x):
    given = node.inputs[0].quantization
    scales = tuple(given.scales[i % 256] for i in range(len(given.scales)))
    return right(node, x, inputs=(replace(node.inputs[0], quantization=replace(given, scales=scales)),))


@mutant(Kind.ROUNDING, "DEQUANTIZE", ("qint8", "qint16"))
def dequantize_has_a_scale_of_19_bits(node, x):
    return right(node, x, inputs=with_scales(node.inputs[0], lambda s: to_bits(s, 19)))
