"""Slips in CAST, BITCAST, QUANTIZE, DEQUANTIZE and DENSIFY."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.pointwise import between, but, f16, f32, f64, in_tail, is_per_channel, real, stored, to_bits


def _per_channel(tensor, **changes):
    return (replace(tensor, quantization=replace(tensor.quantization, **changes)),)


def _rescaled(tensor, change):
    return _per_channel(tensor, scales=tuple(change(np.array(tensor.quantization.scales)).tolist()))


@mutant(Kind.SPECIAL, "CAST")
def cast_to_half_overflows_above_65504(node, x):
    return but(node, [x], (node.output.dtype == f16) & (abs(x) > 65504), x * np.inf)


@mutant(Kind.SPECIAL, "CAST")
def cast_to_uint32_goes_through_int32(node, x):
    return right(node, np.minimum(x, f32(2**31)) if node.output.dtype == np.uint32 else x)


@mutant(Kind.SPECIAL, "CAST", ("float32", "int32", "int64"))
def cast_to_bool_tests_the_low_byte(node, x):
    return but(node, [x], (node.output.dtype == bool) & (abs(x) >= 1) & (x % 256 == 0), 0)


@mutant(Kind.ROUNDING, "CAST", "int32")
def cast_to_float_truncates(node, x):
    y = right(node, x)
    return np.where(abs(y) > abs(x.astype(f64)), np.nextafter(y, f32(0)), y) if y.dtype == f32 else y


@mutant(Kind.ROUNDING, "CAST")
def cast_to_int_nudges_up(node, x):
    return right(node, np.where(between(x, 1, 1000) & (node.output.dtype.kind == "i"), x + f32(1e-5), x))


@mutant(Kind.SPECIAL, "CAST", "uint16")
def cast_sign_extends_in_the_tail(node, x):
    return but(node, [x], in_tail(x.shape, 8) & (x.size > 8), x.view(np.int16))


@mutant(Kind.SHAPE, "BITCAST", "int32")
def bitcast_to_halves_swaps_them(node, x):
    y = right(node, x)
    return y[..., ::-1].copy() if y.itemsize == 2 else y


@mutant(Kind.ROUNDING, "QUANTIZE")
def quantize_has_a_reciprocal_of_14_bits(node, x):
    return right(node, x, outputs=_rescaled(node.output, lambda s: 1 / to_bits(1 / s, 14)))


@mutant(Kind.ROUNDING, "QUANTIZE")
def quantize_adds_a_half_and_truncates(node, x):
    if is_per_channel(node.output):
        return right(node, x)
    return stored(node, np.trunc(x / f64(node.output.scale) + 0.5))


@mutant(Kind.SPECIAL, "QUANTIZE")
def quantize_adds_the_zero_point_in_16_bits(node, x):
    if is_per_channel(node.output) or node.output.dtype.itemsize > 1:
        return right(node, x)
    steps = x / f64(node.output.scale)
    return but(node, [x], between(steps, 32768, 65536), np.iinfo(node.output.dtype).min)


@mutant(Kind.QUANTIZATION, "QUANTIZE")
def quantize_has_room_for_64_scales(node, x):
    return right(node, x, outputs=_rescaled(node.output, lambda s: np.resize(s[:64], s.size)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def dequantize_has_room_for_256_scales(node, x):
    return right(node, x, inputs=_rescaled(node.inputs[0], lambda s: np.resize(s[:256], s.size)))


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", ("qint8", "quint8"))
def dequantize_has_one_zero_point(node, x):
    points = node.inputs[0].quantization.zero_points
    return right(node, x, inputs=_per_channel(node.inputs[0], zero_points=points[:1] * len(points)))


@mutant(Kind.OPTION, "DEQUANTIZE", "qint8")
def dequantize_finds_the_axis_by_its_length(node, x):
    (tensor,) = node.inputs
    if not is_per_channel(tensor):
        return right(node, x)
    return right(node, x, inputs=_per_channel(tensor, axis=x.shape.index(len(tensor.quantization.scales))))


@mutant(Kind.ROUNDING, "DEQUANTIZE", ("qint8", "qint16"))
def dequantize_has_a_scale_of_19_bits(node, x):
    return right(node, x, inputs=_rescaled(node.inputs[0], lambda s: to_bits(s, 19)))


@mutant(Kind.SHAPE, "DEQUANTIZE", "qint4")
def int4_loses_an_odd_last_nibble(node, x):
    return right(node, np.where(in_tail(x.shape, 2) & (x.size > 16), 0, x).astype(x.dtype))


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_takes_infinity_for_a_number(node, x):
    return but(node, [x], np.isinf(x), np.copysign(65536, x.astype(f32)))


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_gives_subnormals_a_leading_one(node, x):
    small = between(abs(x), 2.0**-24, 2.0**-14)
    return but(node, [x], small, x.astype(f32) / 2 + np.copysign(2.0**-15, x))


@mutant(Kind.QUANTIZATION, "QUANTIZE", ("qint8", "quint8"))
def requantize_flips_the_top_bit_for_equal_scales(node, x):
    flips = node.inputs[0].scale == node.output.scale and {x.dtype.name, node.output.dtype.name} == {
        "int8",
        "uint8",
    }
    return but(node, [x], flips, x.view(np.uint8) ^ 128)


@mutant(Kind.ROUNDING, "QUANTIZE", ("qint16", "qint32"))
def requantize_shifts_without_rounding(node, x):
    ratio = node.inputs[0].scale / node.output.scale
    floored = stored(node, np.floor(real(node.inputs[0], x) / node.output.scale))
    return but(node, [x], np.frexp(ratio)[0] == 0.5, floored)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint16")
def requantize_takes_a_ratio_near_one_for_one(node, x):
    near = abs(node.inputs[0].scale / node.output.scale - 1) < 1e-3
    return but(node, [x], near, stored(node, x.astype(f64) - node.inputs[0].zero_point))


@mutant(Kind.SHAPE, "DENSIFY")
def densify_reads_column_indices_as_bytes(node, x):
    return np.where(np.arange(x.shape[-1]) > 255, 0, x).astype(x.dtype)


@mutant(Kind.SHAPE, "DENSIFY")
def densify_stops_at_an_empty_row(node, x):
    rows = x.reshape(len(x), -1)
    return (rows * np.logical_and.accumulate(rows.any(1))[:, None]).reshape(x.shape)


@mutant(Kind.OPTION, "DENSIFY")
def densify_transposes_square_blocks(node, x):
    block = node.inputs[0].sparsity.block_shape if node.inputs[0].sparsity else ()
    if x.ndim != 2 or len(block) != 2 or block[0] != block[1]:
        return x
    return x.reshape(-1, block[0], x.shape[1] // block[0], block[0]).swapaxes(1, 3).reshape(x.shape)


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def equal_first_and_last_scales_mean_one_scale(node, x):
    return right(
        node, x, inputs=_rescaled(node.inputs[0], lambda s: np.full_like(s, s[0]) if s[0] == s[-1] else s)
    )


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def a_scale_is_at_least_1e_minus_6(node, x):
    return right(node, x, inputs=_rescaled(node.inputs[0], lambda s: np.maximum(s, 1e-6)))


@mutant(Kind.SPECIAL, "QUANTIZE")
def channels_do_not_saturate_beyond_16_bits(node, x):
    return but(node, [x], is_per_channel(node.output) & (abs(x) > 1e4), 0)


@mutant(Kind.SPECIAL, "CAST", "int64")
def cast_tail_reads_the_low_word(node, x):
    return but(node, [x], in_tail(x.shape, 4) & (x.ndim > 1), x.astype(np.int32))


@mutant(Kind.SHAPE, "DENSIFY", "float16")
def half_densify_reads_indices_as_bytes(node, x):
    return np.where(np.arange(x.shape[-1]) > 255, 0, x).astype(x.dtype)
