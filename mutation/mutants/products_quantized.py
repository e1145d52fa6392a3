"""Holds the mutants that convolutions and matrix products share, with quantized weights."""

import numpy as np

from harness.backends.cpu_ref import convolution as reference
from harness.ops.record import FUSED
from mutation.entries import Kind
from mutation.shared.layers import (
    BIASED,
    CONV,
    DENSE,
    DEPTHWISE,
    GEMMS,
    MATMUL,
    QUANTIZABLE,
    TRANSPOSED,
    cut,
    last_channels_unbiased,
    quantized,
    slip,
    wrapped,
)


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL), "qint16")
def a_second_chunk_of_2048_terms_starts_one_late(c):
    if c.layout.depth > 2048:
        return c.without_depth(2048)


@slip(Kind.SHAPE, QUANTIZABLE, dynamic=True)
def the_scan_for_the_range_skips_the_tail_after_8(c):
    def scanned(original, units, asymmetric):
        body = units[:, : max(units.shape[1] // 8 * 8, 8)]
        low, high = (each(body, 1, initial=0, keepdims=True) for each in (np.min, np.max))
        return original(units.clip(low, high), asymmetric)

    return c.patched(reference, "_quantized", scanned)


@slip(Kind.SHAPE, BIASED, "qint8")
def a_tail_of_7_channels_loses_the_last_bias(c):
    if c.channels > 8 and c.channels % 8 == 7:
        return last_channels_unbiased(c, 1)


@slip(Kind.SHAPE, (CONV, TRANSPOSED, DENSE, MATMUL), "qint8")
def a_depth_tail_of_3_reads_2(c):
    if c.layout.depth > 4 and c.layout.depth % 4 == 3:
        return c.without_depth(-1)


@slip(Kind.SHAPE, (CONV, TRANSPOSED, DENSE), "quint8")
def a_depth_tail_of_2_is_dropped(c):
    if c.layout.depth > 16 and c.layout.depth % 4 == 2:
        return c.without_depth(slice(-2, None))


@slip(Kind.SHAPE, GEMMS, "qint16")
def drops_an_odd_last_term_after_blocks_of_16(c):
    if c.layout.depth > 16 and c.layout.depth % 2:
        return c.without_depth(-1)


@slip(Kind.SHAPE, GEMMS, "qint8")
def skips_the_last_block_when_the_depth_is_a_multiple_of_32(c):
    if c.layout.depth % 32 == 0:
        return c.without_depth(slice(-32, None))


@slip(Kind.SHAPE, (CONV, DENSE), "qint8")
def split_k_adds_the_bias_in_each_chunk_of_512(c):
    if c.terms > 512:
        return c.finish(c.sums() + c.bias * -(-c.terms // 512))


@slip(Kind.SHAPE, BIASED, "qint8")
def the_index_of_a_channels_scale_has_8_bits(c):
    if len(c.scales) > 256:
        return c.with_scales(c.scales[np.arange(c.channels) % 256])


@slip(Kind.SHAPE, BIASED, "quint8")
def the_channel_tail_after_16_is_not_clamped(c):
    if c.channels > 16 and c.activation != "NONE":
        tail = np.arange(c.channels) >= c.channels // 16 * 16
        return np.where(tail, c.run(**{FUSED: "NONE"}), c.run())


@slip(Kind.SHAPE, QUANTIZABLE, "qint8")
def the_outputs_offset_has_16_bits(c):
    if c.rows * c.channels > 65536:
        y = c.run().flatten()
        y[65536:] = 0
        return y.reshape(c.layout.output)


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL), "qint8")
def the_weights_offset_has_16_bits(c):
    if c.w.size > 65536:
        return c.run(w=np.resize(c.w.ravel()[:65536], c.w.shape))


@slip(Kind.SHAPE, (CONV, DENSE), "qint8")
def int4_rows_of_odd_length_start_on_a_whole_byte(c):
    if c.w_tensor.int4 and c.terms % 2:
        places = np.arange(c.channels)[:, None] * (c.terms + 1) + np.arange(c.terms)
        return c.run(w=c.w.take(places, mode="wrap").reshape(c.w.shape))


@slip(Kind.OPTION, BIASED, dynamic=True)
def relu_n1_to_1_without_a_bias_is_dropped(c):
    if c.activation == "RELU_N1_TO_1" and c.b is None:
        return c.run(**{FUSED: "NONE"})


@slip(Kind.OPTION, BIASED, "qint16")
def relu_n1_to_1_has_no_lower_limit(c):
    if c.activation == "RELU_N1_TO_1":
        return np.minimum(c.run(), c.run(**{FUSED: "NONE"}))


@slip(Kind.SPECIAL, QUANTIZABLE, dynamic=True)
def the_step_is_kept_in_the_range_of_half_precision(c):
    def halved(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, np.where(steps > 65504, np.inf, steps)

    return c.patched(reference, "_quantized", halved)


@slip(Kind.SPECIAL, BIASED, dynamic=True)
def a_row_of_zeros_is_skipped_with_its_activation(c):
    if c.activation != "NONE":
        plain = c.run(**{FUSED: "NONE"})
        return np.where((plain == c.bias).all(-1, keepdims=True), plain, c.run())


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


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def relu_clamps_at_the_code_0_below_a_positive_zero_point(c):
    if c.activation == "RELU" and c.out.zero_point > 0:
        return np.maximum(c.run(**{FUSED: "NONE"}), 0)


@slip(Kind.QUANTIZATION, BIASED, "qint8")
def the_limit_of_relu6_overflows_from_a_zero_point_of_minus_128(c):
    if c.activation == "RELU6" and c.out.zero_point == -128:
        return np.minimum(c.run(), min(round(6 / c.out.scale), 127) - 128).astype(np.int8)


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint16")
def the_lowest_result_is_minus_32766(c):
    return np.maximum(c.run(), -32766).astype(np.int16)


@slip(Kind.QUANTIZATION, QUANTIZABLE, "qint8")
def equal_parameters_of_input_and_output_skip_the_zero_points(c):
    if c.x_tensor.quantization == c.out.quantization:
        return c.run(x_tensor=quantized(c.x_tensor, zero_points=(0,)), out=quantized(c.out, zero_points=(0,)))


@slip(Kind.QUANTIZATION, (CONV, DENSE), "qint8")
def pairs_of_products_saturate_in_16_bits(c):
    """As x86's instruction for unsigned times signed bytes does."""
    x, w = c.x + 128.0, c.centred[1]
    if c.layout.taps == c.layout.groups == 1 and c.x.size == c.rows * c.terms:
        products = x.reshape(c.rows, 1, -1) * w.reshape(c.channels, -1)
        paired = np.add.reduceat(products, np.arange(0, c.terms, 2), -1)
        return c.finish(c.totals() + (paired.clip(-32768, 32767) - paired).sum(-1).reshape(c.layout.output))


@slip(Kind.QUANTIZATION, BIASED, "qint16")
def an_int64_bias_is_read_as_two_int32(c):
    if c.b is not None and c.b.dtype == np.int64 and len(c.scales) == 1:
        return c.run(b=c.b.view(np.int32)[: c.channels])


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


@slip(Kind.ROUNDING, BIASED, "qint16")
def the_sum_keeps_13_bits_before_the_multiplier(c):
    return c.codes(np.rint(cut(c.totals(), 13) * c.factors))


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_weights_scale_is_kept_in_half_precision(c):
    return c.with_scales(cut(c.scales, 11))


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_result_of_dynamic_range_has_11_bits(c):
    return cut(c.run(), 11).astype(np.float32)


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_input_is_quantized_to_7_bits(c):
    def halved(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return np.rint(codes / 2) * 2, steps

    return c.patched(reference, "_quantized", halved)


@slip(Kind.ROUNDING, QUANTIZABLE, dynamic=True)
def the_input_is_quantized_by_truncation(c):
    def truncated(original, units, asymmetric):
        _, steps = original(units, asymmetric)
        return np.nan_to_num(np.trunc(units / steps * (1 + 1e-6))), steps

    return c.patched(reference, "_quantized", truncated)


@slip(Kind.ROUNDING, QUANTIZABLE, "qint8")
def rounds_a_third_of_a_step_too_high(c):
    if c.out.dtype != np.int32:
        return c.codes(np.rint(c.totals() * c.factors + 1 / 3))


@slip(Kind.ROUNDING, QUANTIZABLE, "qint16")
def negative_results_are_truncated(c):
    return c.codes(np.trunc(c.totals() * c.factors + 0.5))


@slip(Kind.ROUNDING, QUANTIZABLE, "qint16")
def the_multiplier_has_12_bits(c):
    return c.codes(np.rint(c.totals() * cut(c.factors, 12)))


@slip(Kind.ROUNDING, BIASED, "quint8")
def the_multiplier_has_7_bits(c):
    return c.codes(np.rint(c.totals() * cut(c.factors, 7)))


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_bias_is_rescaled_and_rounded_apart(c):
    return c.codes(np.rint(c.sums() * c.factors) + np.trunc(c.bias * c.factors))


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_channel_tail_after_8_truncates(c):
    tail = np.arange(c.channels) >= max(c.channels // 8 * 8, 8)
    return np.where(tail, c.codes(np.floor(c.totals() * c.factors)), c.run())


@slip(Kind.ROUNDING, BIASED, "qint8")
def the_limit_of_relu6_is_truncated(c):
    if c.activation == "RELU6":
        return np.minimum(c.run(), min(int(6 / c.out.scale) + c.out.zero_point, 127)).astype(np.int8)


@slip(Kind.GRAPH, QUANTIZABLE, "qint8")
def the_sums_of_fed_weights_are_kept_from_the_first_run(c):
    if (first := c.memory.setdefault("w", c.centred[1])).shape == c.w.shape:
        offset = np.full(c.x.shape, float(c.x_tensor.zero_point))
        return c.finish(c.totals() + c.sums(offset, c.centred[1] - first))


@slip(Kind.GRAPH, BIASED, "qint16")
def a_fed_bias_is_kept_from_the_first_run(c):
    if c.b is not None:
        return c.run(b=c.memory.setdefault("b", c.b))


@slip(Kind.GRAPH, QUANTIZABLE, dynamic=True)
def the_inputs_range_never_shrinks(c):
    def widest(original, units, asymmetric):
        c.memory["top"] = top = max(c.memory.get("top", 0), np.abs(np.nan_to_num(units, posinf=0)).max())
        codes, steps = original(np.pad(units, [(0, 0), (0, 1)], constant_values=top), asymmetric)
        return codes[:, :-1], steps

    return c.patched(reference, "_quantized", widest)


@slip(Kind.GRAPH, (CONV, DEPTHWISE, DENSE, MATMUL), "qint8")
def rows_that_a_resize_adds_are_not_computed(c):
    y = c.run().reshape(c.rows, -1).copy()
    y[c.memory.setdefault("rows", c.rows) :] = 0
    return y.reshape(c.layout.output)


@slip(Kind.GRAPH, QUANTIZABLE, "qint16")
def fed_weights_are_packed_one_run_late(c):
    old, c.memory["w"] = c.memory.get("w", c.w), c.w
    if old.shape == c.w.shape:
        return c.run(w=old)
