"""Slips in the special paths of convolutions and matrix products, mostly in the rarer types."""

# ruff: noqa: RET503 - a slip returns nothing outside its regime

import numpy as np

from catalogue.entries import Kind
from catalogue.layers import (
    BIASED,
    CONV,
    CONV_3D,
    DENSE,
    DEPTHWISE,
    FUSED,
    MATMUL,
    PLANAR,
    QUANTIZABLE,
    TRANSPOSED,
    cut,
    quantized,
    slip,
)
from harness.backends.cpu_ref import weighted as reference


def _last_channels_unbiased(c, count):
    return c.finish(c.sums() + c.bias * (np.arange(c.channels) < c.channels - count))


@slip(Kind.SHAPE, CONV, "quint8")
def the_rgb_stem_pads_with_the_code_0(c):
    if c.x.shape[3] == 3 and c.window == (3, 3) and c.strides == (2, 2):
        zero = c.x_tensor.zero_point
        return c.finish(
            c.totals() + c.sums(np.full(c.x.shape, zero * 1.0)) - zero * c.centred[1].sum((1, 2, 3))
        )


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL), "qint16")
def a_second_chunk_of_2048_terms_starts_one_late(c):
    if c.layout.depth > 2048:
        return c.without_depth(2048)


@slip(Kind.SHAPE, PLANAR, "qint16")
def the_fifth_image_repeats_the_first(c):
    return c.run(x=c.x[np.arange(len(c.x)) % 4])


@slip(Kind.SHAPE, PLANAR, dynamic=True)
def there_is_room_for_the_steps_of_4_images(c):
    def few(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, steps[np.minimum(np.arange(len(steps)), 3)]

    return c.patched(reference, "_quantized", few)


@slip(Kind.SHAPE, QUANTIZABLE, dynamic=True)
def the_scan_for_the_range_skips_the_tail_after_8(c):
    def scanned(original, units, asymmetric):
        body = units[:, : max(units.shape[1] // 8 * 8, 8)]
        low, high = (each(body, 1, initial=0, keepdims=True) for each in (np.min, np.max))
        return original(units.clip(low, high), asymmetric)

    return c.patched(reference, "_quantized", scanned)


@slip(Kind.SHAPE, (CONV, DEPTHWISE), "float16")
def filters_wider_than_5_lose_their_last_column(c):
    if c.window[1] > 5 and c.options["padding"] == "SAME":
        return c.run(w=c.w * (np.arange(c.window[1]) < c.window[1] - 1)[:, None])


@slip(Kind.SHAPE, DEPTHWISE, "quint8")
def a_multiplier_of_2_interleaves_the_wrong_way(c):
    if c.channels == 2 * c.x.shape[3]:
        return c.run(x=np.tile(c.x, 2))


@slip(Kind.SHAPE, BIASED, "qint8")
def a_tail_of_7_channels_loses_the_last_bias(c):
    if c.channels > 8 and c.channels % 8 == 7:
        return _last_channels_unbiased(c, 1)


@slip(Kind.SHAPE, (*BIASED, CONV_3D))
def a_tail_of_6_channels_loses_two_biases(c):
    if c.channels > 8 and c.channels % 8 == 6:
        return _last_channels_unbiased(c, 2)


@slip(Kind.SHAPE, BIASED)
def the_last_tile_is_empty_when_the_channels_are_a_multiple_of_128(c):
    if c.channels % 128 == 0:
        return _last_channels_unbiased(c, 128)


@slip(Kind.SHAPE, (CONV, TRANSPOSED, DENSE, MATMUL), "qint8")
def a_depth_tail_of_3_reads_2(c):
    if c.layout.depth > 4 and c.layout.depth % 4 == 3:
        return c.without_depth(-1)


@slip(Kind.SHAPE, (CONV, TRANSPOSED, DENSE), "quint8")
def a_depth_tail_of_2_is_dropped(c):
    if c.layout.depth > 16 and c.layout.depth % 4 == 2:
        return c.without_depth(slice(-2, None))


@slip(Kind.SHAPE, CONV)
def a_tall_filter_of_width_1_is_padded_like_a_square(c):
    if c.window[0] >= 5 and c.window[1] == 1 and c.options["padding"] == "SAME":
        return c.run(x=np.roll(c.x, 1, 2))


@slip(Kind.SHAPE, (CONV, DEPTHWISE), "qint8")
def an_image_of_one_column_keeps_the_taps_beside_it(c):
    if c.x.shape[2] == 1 < c.window[1]:
        return c.finish(c.sums(w=np.broadcast_to(c.centred[1].sum(2, keepdims=True), c.w.shape)) + c.bias)


@slip(Kind.SHAPE, DENSE, "qint16")
def a_row_that_spans_axes_is_read_channels_first(c):
    if c.x.ndim == 4 and c.x.shape[-1] != c.terms:
        return c.run(x=c.x.transpose(0, 3, 1, 2).reshape(c.x.shape))


@slip(Kind.SHAPE, MATMUL, "qint16")
def a_left_matrix_for_all_batches_is_used_only_in_the_first(c):
    if np.prod(c.x.shape[:-2]) == 1 < np.prod(c.w.shape[:-2]):
        return c.run(w=np.resize(c.w.reshape(-1, *c.w.shape[-2:])[0], c.w.shape))


@slip(Kind.SHAPE, DENSE, "qint8")
def sparse_column_indices_have_8_bits(c):
    if c.w_tensor.sparsity and c.terms > 256:
        return c.run(x=c.x[..., np.arange(c.terms) % 256])


@slip(Kind.OPTION, CONV)
def the_pointwise_kernel_takes_relu6_for_relu(c):
    if c.window == c.strides == (1, 1) and c.activation == "RELU6":
        return c.run(**{FUSED: "RELU"})


@slip(Kind.OPTION, DEPTHWISE, "qint8")
def the_3x3_kernel_does_not_clamp(c):
    if c.window == (3, 3) and c.strides == c.dilations == (1, 1) and c.channels == c.x.shape[3] >= 16:
        return c.run(**{FUSED: "NONE"})


@slip(Kind.OPTION, DEPTHWISE)
def the_3x3_kernel_is_taken_though_only_the_width_is_dilated(c):
    if c.window == (3, 3) and c.dilations[0] == 1 and c.options["padding"] == "SAME":
        return c.run(dilation_w_factor=1)


@slip(Kind.OPTION, CONV, "quint8")
def the_pointwise_kernel_checks_only_the_stride_of_the_height(c):
    if c.window == (1, 1) and c.strides[0] == 1:
        return c.run(x=c.x[:, :, : c.layout.output[2]], stride_w=1)


@slip(Kind.OPTION, TRANSPOSED, "qint16")
def no_stride_is_a_convolution_without_the_flip(c):
    if c.strides == (1, 1):
        return c.run(w=c.w[:, ::-1, ::-1])


@slip(Kind.SPECIAL, (*BIASED, CONV_3D))
def relu_turns_nan_into_0(c):
    if c.activation == "RELU":
        return np.fmax(c.run(), 0)


@slip(Kind.SPECIAL, (*BIASED, CONV_3D))
def relu_is_a_clamp_at_65504(c):
    if c.activation == "RELU":
        return np.minimum(c.run(), 65504)


@slip(Kind.SPECIAL, (*QUANTIZABLE, CONV_3D))
def inputs_near_0_beside_large_ones_are_skipped(c):
    return c.run(
        x=np.where(np.abs(c.x) < 1e-4 * np.abs(np.nan_to_num(c.x, posinf=0, neginf=0)).max(), 0, c.x)
    )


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


@slip(Kind.QUANTIZATION, MATMUL, "qint8")
def a_positive_zero_point_on_the_right_is_negated(c):
    if (zeros := c.w_tensor.quantization.zero_points)[0] > 0:
        return c.run(w_tensor=quantized(c.w_tensor, zero_points=(-zeros[0],)))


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


@slip(Kind.ROUNDING, (CONV, DEPTHWISE), "qint8")
def padded_pixels_truncate(c):
    inner = c.sums(np.ones(c.x.shape), np.ones(c.w.shape)) == c.terms
    return np.where(inner, c.run(), c.codes(np.floor(c.totals() * c.factors)))


@slip(Kind.ROUNDING, BIASED, "qint16")
def the_sum_keeps_13_bits_before_the_multiplier(c):
    return c.codes(np.rint(cut(c.totals(), 13) * c.factors))


@slip(Kind.ROUNDING, DEPTHWISE)
def the_3x3_kernel_sums_in_18_bits(c):
    if c.window == (3, 3):
        return cut(c.run(), 18).astype(np.float32)


@slip(Kind.ROUNDING, (DENSE, MATMUL))
def the_one_row_kernel_keeps_14_bits_of_its_weights(c):
    if c.rows == 1 and c.terms >= 128:
        return c.run(w=cut(c.w, 14))


@slip(Kind.ROUNDING, CONV)
def winograds_filters_are_stored_in_half_precision(c):
    if c.window == (3, 3) and {*c.strides, *c.dilations} == {1} and min(c.channels, c.layout.depth) >= 32:
        return c.run(w=cut(c.w, 11))


@slip(Kind.GRAPH, QUANTIZABLE, "qint16")
def fed_weights_are_packed_one_run_late(c):
    old, c.memory["w"] = c.memory.get("w", c.w), c.w
    if old.shape == c.w.shape:
        return c.run(w=old)


@slip(Kind.GRAPH, (CONV, DEPTHWISE))
def a_resize_to_as_many_pixels_goes_unnoticed(c):
    old = c.memory.get("shape", c.x.shape)
    c.memory["shape"] = c.x.shape
    if (
        old != c.x.shape
        and np.prod(old) == c.x.size
        and (y := c.run(x=c.x.reshape(old))).size == c.rows * c.channels
    ):
        return y.reshape(c.layout.output)


@slip(Kind.GRAPH, MATMUL)
def a_resize_of_the_depth_keeps_the_old_one(c):
    return c.without_depth(slice(c.memory.setdefault("depth", c.terms), None))
