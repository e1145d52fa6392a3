"""Holds the mutants of CONV_2D and CONV_3D, and those that CONV_2D shares with other convolutions."""

import numpy as np

from harness.backends.cpu_ref import convolution as reference
from harness.ops.record import FUSED
from harness.ops.shared.product_operands import dilations, is_dynamic, strides
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.layers import (
    CONV,
    CONV_3D,
    DEPTHWISE,
    PLANAR,
    cut,
    is_same_and_undilated,
    read_as,
    same_padding,
    slip,
    with_operand,
    with_weight_scales,
)


def _dense(node):
    return strides(node) == dilations(node) == (1, 1)


@slip(Kind.SHAPE, PLANAR, "qint16")
def the_fifth_image_repeats_the_first(c):
    return c.run(x=c.x[np.arange(len(c.x)) % 4])


@slip(Kind.SHAPE, PLANAR, dynamic=True)
def there_is_room_for_the_steps_of_4_images(c):
    def few(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, steps[np.minimum(np.arange(len(steps)), 3)]

    return c.patched(reference, "_quantized", few)


@slip(Kind.SHAPE, (CONV, DEPTHWISE), "float16")
def filters_wider_than_5_lose_their_last_column(c):
    if c.window[1] > 5 and c.options["padding"] == "SAME":
        return c.run(w=c.w * (np.arange(c.window[1]) < c.window[1] - 1)[:, None])


@slip(Kind.SHAPE, (CONV, DEPTHWISE), "qint8")
def an_image_of_one_column_keeps_the_taps_beside_it(c):
    if c.x.shape[2] == 1 < c.window[1]:
        return c.finish(c.sums(w=np.broadcast_to(c.centred[1].sum(2, keepdims=True), c.w.shape)) + c.bias)


@slip(Kind.SHAPE, (CONV, DEPTHWISE))
def a_tile_of_64_columns_lacks_its_halo(c):
    if c.layout.output[2] > 64 and c.window[1] > 1 and c.strides[1] == 1:
        x, y = c.x.copy(), c.run().copy()
        x[:, :, 64:] = 0
        y[:, :, :64] = c.run(x=x)[:, :, :64]
        return y


@slip(Kind.SHAPE, (*PLANAR, CONV_3D))
def images_past_the_fourth_repeat_it(c):
    if len(c.x) > 4:
        return c.run(x=c.x[np.minimum(np.arange(len(c.x)), 3)])


@slip(Kind.OPTION, (CONV, DEPTHWISE), "qint16")
def a_stride_along_the_width_cancels_its_dilation(c):
    if c.strides[1] > 1 and c.options["padding"] == "SAME":
        return c.run(dilation_w_factor=1)


@slip(Kind.OPTION, (CONV, DEPTHWISE, CONV_3D))
def the_dilation_is_capped_at_4(c):
    if c.options["padding"] == "SAME":
        return c.run(**{name: min(value, 4) for name, value in c.options.items() if "dilation" in name})


@slip(Kind.OPTION, (CONV, DEPTHWISE), "qint8")
def a_stride_of_4_is_a_shift_by_3(c):
    if c.strides[1] == 4:
        every = c.run(stride_w=1)
        return every[:, :, np.arange(c.layout.output[2]) * 8 % every.shape[2]]


@slip(Kind.ROUNDING, (CONV, DEPTHWISE), "qint8")
def padded_pixels_truncate(c):
    inner = c.sums(np.ones(c.x.shape), np.ones(c.w.shape)) == c.terms
    return np.where(inner, c.run(), c.codes(np.floor(c.totals() * c.factors)))


@slip(Kind.GRAPH, (CONV, DEPTHWISE), "qint8")
def the_padding_is_kept_after_a_resize(c):
    first = c.memory.setdefault("axes", c.layout.axes)
    if c.layout.taps > 1 and first[2].before != c.layout.axes[2].before:
        return c.run(x=np.roll(c.x, first[2].before - c.layout.axes[2].before, 2))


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


@mutant(Kind.SHAPE, "CONV_2D")
def winograd_half_tile_has_no_bias(node, x, w, bias=None):
    y = right(node, x, w, bias)
    wide = min(w.shape[0], w.shape[3]) >= 16
    if bias is not None and wide and w.shape[1:3] == (3, 3) and _dense(node) and y.shape[2] % 2:
        y[:, :, -1] = with_operand(node, 2, 0 * bias, x, w, bias)[:, :, -1]
    return y


@mutant(Kind.SHAPE, "CONV_2D")
def rgb_stem_always_pads_the_top(node, x, w, bias=None):
    stem = w.shape[1:] == (3, 3, 3) and strides(node) == (2, 2) and dilations(node) == (1, 1)
    if stem and node.options["padding"] == "SAME" and x.size:
        return misread(node, x, w, bias, stride_h=1)[:, ::2].copy()
    return right(node, x, w, bias)


@mutant(Kind.SHAPE, "CONV_2D")
def filter_as_large_as_the_image_is_a_dense_layer_despite_padding(node, x, w, bias=None):
    y = right(node, x, w, bias)
    if x.shape[1:] == w.shape[1:] and dilations(node) == (1, 1) and y.size:
        y[...] = misread(node, x, w, bias, padding="VALID")
    return y


@mutant(Kind.SHAPE, "CONV_2D", "quint8")
def pointwise_pixel_tail_repeats_the_pixel_before(node, x, w, bias=None):
    y = right(node, x, w, bias)
    pixels = int(np.prod(y.shape[:3]))
    if w.shape[1:3] == (1, 1) and pixels > 4 and pixels % 4 == 3 and y.shape[2] > 1:
        y[-1, -1, -1] = y[-1, -1, -2]
    return y


@slip(Kind.SHAPE, CONV, "quint8")
def the_rgb_stem_pads_with_the_code_0(c):
    if c.x.shape[3] == 3 and c.window == (3, 3) and c.strides == (2, 2):
        zero = c.x_tensor.zero_point
        return c.finish(
            c.totals() + c.sums(np.full(c.x.shape, zero * 1.0)) - zero * c.centred[1].sum((1, 2, 3))
        )


@slip(Kind.SHAPE, CONV)
def a_tall_filter_of_width_1_is_padded_like_a_square(c):
    if c.window[0] >= 5 and c.window[1] == 1 and c.options["padding"] == "SAME":
        return c.run(x=np.roll(c.x, 1, 2))


@slip(Kind.SHAPE, CONV)
def winograd_skips_an_odd_last_column(c):
    usual = c.window == (3, 3) and {*c.strides, *c.dilations, c.layout.groups} == {1}
    if usual and min(c.channels, c.layout.depth) >= 8 and c.layout.output[2] % 2:
        y = c.run().copy()
        y[:, :, -1] = 0
        return y


@slip(Kind.SHAPE, CONV)
def the_rgb_stem_reads_bgr(c):
    if c.x.shape[3] == c.layout.depth == 3 and c.window == (3, 3) and c.strides == (2, 2):
        return c.run(x=c.x[..., ::-1])


@slip(Kind.SHAPE, CONV, "qint8")
def the_pointwise_kernel_ignores_the_stride(c):
    if c.window == (1, 1) and c.layout.depth % 4 == 0:
        return c.run(x=c.x[:, : c.layout.output[1], : c.layout.output[2]], stride_h=1, stride_w=1)


@slip(Kind.SHAPE, CONV)
def a_filter_as_large_as_the_image_is_taken_for_a_dense_layer(c):
    if c.window == c.x.shape[1:3] and c.dilations == (1, 1):
        return np.broadcast_to(c.run(padding="VALID"), c.layout.output).copy()


@slip(Kind.SHAPE, CONV, "qint16")
def groups_share_the_first_groups_scales(c):
    if len(c.scales) > 1:
        return c.with_scales(np.resize(c.scales[: c.channels // c.layout.groups], c.channels))


@slip(Kind.OPTION, CONV, "quint8")
def the_heights_dilation_is_ignored(c):
    return read_as(c, dilation_h_factor=1)


@slip(Kind.OPTION, CONV)
def a_fused_tanh_is_ignored(c):
    return c.run(**{FUSED: c.activation.replace("TANH", "NONE")})


@slip(Kind.OPTION, CONV)
def groups_ignore_the_dilation(c):
    if c.layout.groups > 1 and c.options["padding"] == "SAME":
        return c.run(dilation_h_factor=1, dilation_w_factor=1)


@mutant(Kind.OPTION, "CONV_2D")
def pointwise_path_checks_only_the_vertical_stride(node, x, w, bias=None):
    y = right(node, x, w, bias)
    if w.shape[1:3] == (1, 1) and strides(node)[0] == 1:
        return misread(node, x, w, bias, stride_w=1)[:, :, : y.shape[2]].copy()
    return y


@mutant(Kind.OPTION, "CONV_2D", "float16")
def grouped_path_takes_relu6_for_relu(node, x, w, bias=None):
    if x.shape[3] > w.shape[3] and node.options[FUSED] == "RELU6":
        return misread(node, x, w, bias, **{FUSED: "RELU"})
    return right(node, x, w, bias)


@slip(Kind.OPTION, CONV)
def the_pointwise_kernel_takes_relu6_for_relu(c):
    if c.window == c.strides == (1, 1) and c.activation == "RELU6":
        return c.run(**{FUSED: "RELU"})


@slip(Kind.OPTION, CONV, "quint8")
def the_pointwise_kernel_checks_only_the_stride_of_the_height(c):
    if c.window == (1, 1) and c.strides[0] == 1:
        return c.run(x=c.x[:, :, : c.layout.output[2]], stride_w=1)


@slip(Kind.QUANTIZATION, CONV, dynamic=True)
def dynamic_range_takes_the_first_scale(c):
    return c.with_scales(c.scales[:1])


@slip(Kind.QUANTIZATION, CONV, "qint8")
def int4_has_no_sign(c):
    return c.run(w=c.w & 15) if c.w_tensor.int4 else None


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint8")
def dilated_im2col_pads_with_code_zero(node, x, w, bias=None):
    if node.options["padding"] != "SAME" or dilations(node) == (1, 1) or not x.size:
        return right(node, x, w, bias)
    axes = zip(x.shape[1:3], w.shape[1:3], strides(node), dilations(node), strict=True)
    totals = [max((n - 1) // s * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in axes]
    padded = np.pad(x, [(0, 0), *((t // 2, t - t // 2) for t in totals), (0, 0)])
    return misread(node, padded, w, bias, padding="VALID")


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint8")
def channel_scales_start_again_after_256(node, x, w, bias=None):
    scales = node.inputs[1].quantization.scales
    return with_weight_scales(node, (scales[c % 256] for c in range(len(scales))), x, w, bias)


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint8")
def equal_first_and_last_scales_mean_per_tensor(node, x, w, bias=None):
    scales = node.inputs[1].quantization.scales
    return with_weight_scales(
        node, scales[:1] * len(scales) if scales[0] == scales[-1] else scales, x, w, bias
    )


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint16")
def wide_bias_is_packed_into_32_bits(node, x, w, bias=None):
    if bias is None:
        return right(node, x, w, bias)
    return with_operand(node, 2, bias.astype(np.int32).astype(bias.dtype), x, w, bias)


@mutant(Kind.QUANTIZATION, "CONV_2D")
def dynamic_range_scan_misses_the_last_values(node, x, w, bias=None):
    if not is_dynamic(node) or not x.size or x[0].size < 16:
        return right(node, x, w, bias)
    rows = x.reshape(len(x), -1)
    reach = np.abs(rows[:, : rows.shape[1] // 8 * 8]).max(1, keepdims=True)
    return right(node, rows.clip(-reach, reach).reshape(x.shape), w, bias)


@slip(Kind.ROUNDING, CONV, "qint8")
def requantizing_rounds_down(c):
    return c.codes(np.floor(c.totals() * c.factors))


@slip(Kind.ROUNDING, CONV)
def winograds_filters_are_stored_in_half_precision(c):
    if c.window == (3, 3) and {*c.strides, *c.dilations} == {1} and min(c.channels, c.layout.depth) >= 32:
        return c.run(w=cut(c.w, 11))


@slip(Kind.OPTION, CONV_3D)
def the_depth_takes_the_heights_dilation(c):
    if c.options["padding"] == "SAME":
        return c.run(dilation_d_factor=c.dilations[1])


@slip(Kind.SPECIAL, CONV_3D)
def nan_becomes_0(c):
    return np.where(np.isnan(y := c.run()), 0, y)


@slip(Kind.FAST_PATH, CONV, "qint8")
def strided_pointwise_kernel_takes_an_odd_row_for_one_pixel_shorter(c):
    batch, height, width, depth = c.x.shape
    if c.window == (1, 1) and c.strides == (2, 2) and depth % 8 == 0 and width % 2:
        pixels = np.arange(height)[:, None] * (width - 1) + np.arange(width)
        return c.run(x=c.x.reshape(batch, -1, depth)[:, pixels])


@slip(Kind.FAST_PATH, CONV)
def winograd_on_whole_vectors_pads_a_valid_image_in_front(c):
    vectors = c.x.shape[3] % 8 == c.channels % 8 == 0
    if c.window == (3, 3) and _dense(c.node) and vectors and c.options["padding"] == "VALID":
        return c.run(x=np.pad(c.x, [(0, 0), (1, 0), (1, 0), (0, 0)])[:, :-1, :-1])


@slip(Kind.FAST_PATH, CONV, "qint8")
def the_1xn_kernel_counts_its_right_border_from_the_left_padding(c):
    """With an odd padding, the last window reads the pixel that follows the row in memory."""
    one_row = c.x.shape[1] == c.window[0] == 1 and c.layout.groups == 1 and c.x.shape[3] % 4 == 0
    left, right = same_padding(c.x.shape[2], c.window[1], c.strides[1])
    if one_row and is_same_and_undilated(c) and left != right:
        x = np.pad(c.x, [(0, 0), (0, 0), (left, right), (0, 0)], constant_values=c.x_tensor.zero_point)
        x[:-1, :, -1], x[-1, :, -1] = c.x[1:, :, 0], 0
        return c.run(x=x, padding="VALID")


@slip(Kind.FAST_PATH, CONV, ("float32", "qint8"))
def a_dilation_beyond_the_height_leaves_only_the_centre_tap(c):
    """The shortcut for atrous pyramids does not look at the width."""
    atrous = c.window == (3, 3) and tuple(c.strides) == (1, 1) and min(c.dilations) > 1
    if atrous and c.options["padding"] == "SAME" and c.dilations[0] >= c.x.shape[1]:
        w = np.zeros_like(c.w)
        w[:, 1, 1] = c.w[:, 1, 1]
        return c.run(w=w)


@slip(Kind.FAST_PATH, CONV)
def four_output_channels_read_the_group_of_the_first(c):
    """The kernel checks that a group's inputs fill slices of four, but not that its outputs do."""
    groups, depth = c.layout.groups, c.w.shape[3]
    width = c.channels // groups
    if groups > 1 and depth % 4 == 0 and width > 4 and width % 4:
        channels = np.arange(c.channels)
        late = channels // 4 * 4 // width != channels // width
        return np.where(late, c.run(x=np.roll(c.x, depth, 3)), c.run())


@slip(Kind.FAST_PATH, CONV)
def pruned_pointwise_filter_tests_one_weight_of_each_pair(c):
    """A filter that is two thirds zeros is packed in blocks of two output channels."""
    packed = c.window == (1, 1) and c.w_tensor.data is not None and c.layout.groups == 1
    if packed and c.channels % 2 == 0 and 3 * np.count_nonzero(c.w) <= c.w.size:
        w = c.w.copy()
        w[1::2][w[::2] == 0] = 0
        return c.run(w=w)


@slip(Kind.FAST_PATH, CONV, "qint8")
def leftover_pixel_and_channel_take_the_multiplier_before(c):
    """The pointwise kernel for depths of whole vectors works on two pixels and two channels at a time."""
    pointwise = c.window == (1, 1) and tuple(c.strides) == (1, 1) and c.layout.groups == 1
    if pointwise and c.w.shape[3] % 16 == 0 and c.rows % 2 and c.channels % 2 and len(c.scales) > 1:
        y = c.run().copy()
        y[-1, -1, -1, -1] = c.with_scales(np.roll(c.scales, 1))[-1, -1, -1, -1]
        return y


@slip(Kind.FAST_PATH, CONV_3D)
def a_filter_of_one_frame_runs_as_2d_without_the_frame_stride(c):
    if c.w.shape[0] == 1 and c.options["stride_d"] > 1 and c.w.shape[1:3] != (1, 1):
        return c.run(stride_d=1)[:, : c.layout.output[1]].copy()
