"""Slips of convolutions and matrix products with some values or quantization parameters."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import (
    BIASED,
    CONV,
    CONV_3D,
    DENSE,
    DEPTHWISE,
    MATMUL,
    QUANTIZABLE,
    TRANSPOSED,
    quantized,
    slip,
    wrapped,
)
from harness.backends.cpu_ref import weighted as reference


@slip(Kind.SPECIAL, (*QUANTIZABLE, CONV_3D))
def skips_weights_of_zero_so_that_nan_is_lost(c):
    if not np.isfinite(c.x).all():
        spoiled = c.sums(~np.isfinite(c.x) * 1.0, (c.w != 0) * 1.0) > 0
        return np.where(spoiled, c.run(), c.run(x=np.where(np.isfinite(c.x), c.x, 0)))


@slip(Kind.SPECIAL, (*BIASED, CONV_3D))
def relu6_turns_nan_into_6(c):
    if c.activation == "RELU6":
        return np.fmin(c.run(), 6)


@slip(Kind.SPECIAL, (*QUANTIZABLE, CONV_3D))
def nan_in_the_weights_is_packed_as_zero(c):
    return c.run(w=np.where(np.isnan(c.w), 0, c.w))


@slip(Kind.SPECIAL, (*BIASED, CONV_3D))
def an_infinite_bias_becomes_the_largest_float(c):
    if c.b is not None:
        return c.run(b=np.nan_to_num(c.b, nan=np.nan))


@slip(Kind.SPECIAL, (*QUANTIZABLE, CONV_3D))
def no_activation_means_a_clamp_at_1e30(c):
    y = c.run()
    return np.where(np.isfinite(y), y.clip(-1e30, 1e30), y)


@slip(Kind.SPECIAL, (*QUANTIZABLE, CONV_3D))
def prunes_weights_below_a_millionth(c):
    return c.run(w=np.where(np.abs(c.w) < 1e-6, 0, c.w))


@slip(Kind.SPECIAL, (CONV, DENSE, MATMUL))
def the_depths_padding_reads_the_next_row_and_multiplies_by_zero(c):
    if c.layout.depth % 4 and c.layout.taps == 1 and not c.options.get("adj_x") and c.layout.groups == 1:
        x = c.x.reshape(-1, c.layout.depth).copy()
        x[:-1, -1] += 0 * x[1:, 0]
        return c.run(x=x.reshape(c.x.shape))


@slip(Kind.SPECIAL, QUANTIZABLE, dynamic=True)
def a_row_of_zeros_divides_by_its_range(c):
    def divided(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, np.where(units.any(1, keepdims=True), steps, np.nan)

    return c.patched(reference, "_quantized", divided)


@slip(Kind.SPECIAL, QUANTIZABLE, dynamic=True)
def the_range_of_a_row_is_at_least_a_thousandth(c):
    def floored(original, units, asymmetric):
        codes, steps = original(np.pad(units, [(0, 0), (0, 1)], constant_values=1e-3), asymmetric)
        return codes[:, :-1], steps

    return c.patched(reference, "_quantized", floored)


@slip(Kind.SPECIAL, (DENSE, MATMUL), dynamic=True)
def the_range_of_a_positive_row_leaves_out_zero(c):
    def clipped(original, units, asymmetric):
        low, high = units.min(1, keepdims=True), units.max(1, keepdims=True)
        return original(np.where(asymmetric & (low > 0), np.minimum(units, high - low), units), asymmetric)

    return c.patched(reference, "_quantized", clipped)


@slip(Kind.QUANTIZATION, MATMUL, ("qint8", "int8"))
def negates_a_right_operand_of_minus_128(c):
    return c.run(w=np.maximum(c.w, -127))


@slip(Kind.QUANTIZATION, MATMUL, "qint16")
def a_pair_of_products_of_minus_32768_wraps(c):
    if c.w.dtype == np.int16:
        both = c.sums((c.x == -32768) * 1.0, (c.w == -32768) * 1.0)
        return c.finish(c.totals() - 2.0**32 * (both > 1))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def an_input_of_minus_128_is_read_as_minus_127(c):
    return c.run(x=np.maximum(c.x, -127))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint16")
def an_input_of_minus_32768_is_read_as_minus_32767(c):
    return c.run(x=np.maximum(c.x, -32767))


@slip(Kind.QUANTIZATION, BIASED, "quint8")
def centred_weights_are_saturated_to_int8(c):
    return c.finish(c.sums(w=c.centred[1].clip(-128, 127)) + c.bias)


@slip(Kind.QUANTIZATION, (CONV, DEPTHWISE, DENSE), "qint8")
def an_int4_weight_of_minus_8_loses_its_sign(c):
    if c.w_tensor.int4:
        return c.run(w=np.where(c.w == -8, 0, c.w))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def the_negated_zero_point_is_kept_in_int8(c):
    if c.x_tensor.zero_point == -128:
        return c.run(x_tensor=quantized(c.x_tensor, zero_points=(128,)))


@slip(Kind.QUANTIZATION, BIASED, "quint8")
def a_weight_zero_point_of_0_is_taken_for_unset(c):
    if c.w_tensor.zero_point == 0:
        return c.run(w_tensor=quantized(c.w_tensor, zero_points=(128,)))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def a_left_shift_is_dropped(c):
    if c.out.dtype != np.int32:
        return c.codes(np.rint(c.totals() * np.where(c.factors >= 1, np.frexp(c.factors)[0], c.factors)))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint16")
def a_shift_of_0_is_taken_for_1(c):
    if (unshifted := np.frexp(c.factors)[1] == 0).any():
        return c.with_scales(c.scales / (1 + unshifted))


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def the_right_shift_stops_at_20(c):
    if (exponents := np.frexp(c.factors)[1]).min() < -20:
        return c.with_scales(c.scales * 2.0 ** np.maximum(-20 - exponents, 0))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def a_multiplier_that_rounds_up_to_a_power_of_two_overflows(c):
    if (near := np.frexp(c.factors)[0] > 1 - 2.0**-16).any():
        return c.with_scales(c.scales / (1 + near))


@slip(Kind.QUANTIZATION, BIASED, "qint16")
def an_int64_bias_is_cut_to_32_bits(c):
    return c.finish(c.sums() + wrapped(c.bias, 32))


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def the_bias_is_packed_in_24_bits(c):
    return c.finish(c.sums() + wrapped(c.bias, 24))


@slip(Kind.QUANTIZATION, (CONV, TRANSPOSED, DENSE, MATMUL), "qint16")
def the_accumulator_of_16x8_has_32_bits(c):
    if c.w.dtype == np.int8 and (c.b is None or c.b.dtype == np.int64):
        return c.finish(wrapped(c.sums(), 32) + c.bias)


@slip(Kind.QUANTIZATION, (CONV, DENSE), "qint8")
def the_sum_of_a_channels_weights_has_16_bits(c):
    sums = c.centred[1].reshape(c.channels, -1).sum(1)
    return c.finish(c.totals() + c.x_tensor.zero_point * (sums - wrapped(sums, 16)))


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def the_scaled_sum_wraps_in_16_bits_before_the_clamp(c):
    if c.out.dtype != np.int32:
        steps = np.rint(c.totals() * c.factors)
        return np.where(np.abs(steps) > 32767, c.codes(wrapped(steps, 16)), c.run())


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def scales_within_a_hundredth_are_taken_for_one(c):
    if len(c.scales) > 1 and np.allclose(c.scales, c.scales[0], 0.01, 0):
        return c.with_scales(np.full(c.channels, c.scales[0]))


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def a_limit_of_relu6_beyond_the_type_wraps(c):
    if c.activation == "RELU6":
        return np.minimum(c.run(), wrapped(round(6 / c.out.scale) + c.out.zero_point, 8)).astype(np.int8)


@slip(Kind.QUANTIZATION, DENSE, "qint8")
def the_weights_zero_point_is_ignored(c):
    return c.run(w_tensor=quantized(c.w_tensor, zero_points=(0,) * len(c.scales)))


@slip(Kind.QUANTIZATION, DENSE, "quint8")
def an_int16_output_is_clamped_to_9_bits(c):
    return c.run().clip(-256, 255) if c.out.dtype == np.int16 else None
