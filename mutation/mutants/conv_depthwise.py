"""Holds the mutants of DEPTHWISE_CONV_2D."""

from dataclasses import replace

import numpy as np

from harness.backends.convolution import layout
from harness.ops.record import FUSED
from harness.ops.shared.product_operands import is_dynamic
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.layers import (
    DEPTHWISE,
    cut,
    inputs_with,
    is_same_and_undilated,
    read_as,
    same_padding,
    slip,
    with_operand,
    with_weight_scales,
)


@mutant(Kind.SHAPE, "DEPTHWISE_CONV_2D", "quint8")
def depth_8_multiplier_2_repeats_the_vector_instead_of_zipping(node, x, w, bias=None):
    if x.shape[3] % 8 == 0 and w.shape[3] == 2 * x.shape[3]:
        blocks = np.arange(x.shape[3]).reshape(-1, 8)
        return with_operand(node, 0, x[..., np.tile(blocks, 2).ravel()], x, w, bias)
    return right(node, x, w, bias)


@slip(Kind.SHAPE, DEPTHWISE, "quint8")
def a_multiplier_of_2_interleaves_the_wrong_way(c):
    if c.channels == 2 * c.x.shape[3]:
        return c.run(x=np.tile(c.x, 2))


@slip(Kind.SHAPE, DEPTHWISE, "qint8")
def the_3x3_stride_2_kernel_pads_an_even_image_in_front(c):
    usual = c.window == (3, 3) and c.strides == (2, 2) and c.dilations == (1, 1)
    if usual and c.channels == c.x.shape[3] and c.channels % 8 == 0 and c.options["padding"] == "SAME":
        x = np.pad(c.x, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=c.x_tensor.zero_point)
        return c.run(x=x, padding="VALID")


@slip(Kind.SHAPE, DEPTHWISE)
def the_5x5_kernel_has_24_taps(c):
    if c.window == (5, 5) and c.channels == c.x.shape[3]:
        w = c.w.copy()
        w[0, 4, 4] = 0
        return c.run(w=w)


@slip(Kind.SHAPE, DEPTHWISE, "quint8")
def a_second_pass_over_taps_past_25_is_missing(c):
    if c.layout.taps > 25:
        w = c.w.reshape(-1, c.channels).copy()
        w[25:] = c.w_tensor.zero_point
        return c.run(w=w.reshape(c.w.shape))


@slip(Kind.SHAPE, DEPTHWISE, "qint8")
def a_multiplier_of_8_swaps_the_halves_of_its_vector(c):
    if c.channels == 8 * c.x.shape[3]:
        return c.run(w=c.w[..., np.arange(c.channels) ^ 4])


@slip(Kind.OPTION, DEPTHWISE)
def the_width_takes_the_heights_dilation(c):
    return read_as(c, dilation_w_factor=c.dilations[0])


@slip(Kind.OPTION, DEPTHWISE, "quint8")
def the_odd_cell_of_the_padding_is_in_front(c):
    def in_front(original, padding, size, taps, stride, dilation):
        axis = original(padding, size, taps, stride, dilation)
        return axis._replace(
            before=max((axis.outputs - 1) * stride + (taps - 1) * dilation + 2 - size, 0) // 2
        )

    return c.patched(layout, "slide", in_front)


@mutant(Kind.OPTION, "DEPTHWISE_CONV_2D")
def five_by_five_path_ignores_dilation(node, x, w, bias=None):
    if w.shape[1:3] == (5, 5) and node.options["padding"] == "SAME":
        return misread(node, x, w, bias, dilation_h_factor=1, dilation_w_factor=1)
    return right(node, x, w, bias)


@mutant(Kind.OPTION, "DEPTHWISE_CONV_2D")
def first_pass_of_25_taps_is_clamped(node, x, w, bias=None):
    y = right(node, x, w, bias)
    if w.shape[1] * w.shape[2] <= 25 or node.options[FUSED] not in ("RELU", "RELU6") or is_dynamic(node):
        return y
    first = w * (np.arange(w.shape[1] * w.shape[2]) < 25).reshape(1, *w.shape[1:3], 1)
    plain = replace(node, options={**node.options, FUSED: "NONE"})
    part, top = with_operand(plain, 1, first, x, w, bias), 6 if node.options[FUSED] == "RELU6" else np.inf
    return (right(plain, x, w, bias) + (part.clip(0, top) - part)).clip(0, top)


@slip(Kind.OPTION, DEPTHWISE, "qint8")
def the_3x3_kernel_does_not_clamp(c):
    if c.window == (3, 3) and c.strides == c.dilations == (1, 1) and c.channels == c.x.shape[3] >= 16:
        return c.run(**{FUSED: "NONE"})


@slip(Kind.OPTION, DEPTHWISE)
def the_3x3_kernel_is_taken_though_only_the_width_is_dilated(c):
    if c.window == (3, 3) and c.dilations[0] == 1 and c.options["padding"] == "SAME":
        return c.run(dilation_w_factor=1)


@slip(Kind.QUANTIZATION, DEPTHWISE, "qint8")
def all_channels_take_the_first_scale(c):
    return c.with_scales(c.scales[:1])


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D", "qint8")
def three_by_three_path_negates_the_zero_point_in_8_bits(node, x, w, bias=None):
    if w.shape[1:3] == (3, 3) and w.shape[3] == x.shape[3] >= 8 and node.inputs[0].zero_point == -128:
        quantization = replace(node.inputs[0].quantization, zero_points=(-127,))
        return right(node, x, w, bias, inputs=inputs_with(node, 0, quantization=quantization))
    return right(node, x, w, bias)


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D", "quint8")
def centred_weights_saturate_to_int8(node, x, w, bias=None):
    zero = node.inputs[1].zero_point
    return with_operand(node, 1, w.clip(max(zero - 128, 0), min(zero + 127, 255)), x, w, bias)


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D")
def dynamic_scales_go_by_the_input_channel(node, x, w, bias=None):
    if not is_dynamic(node) or len(scales := node.inputs[1].quantization.scales) == 1:
        return right(node, x, w, bias)
    return with_weight_scales(
        node, (scales[c * x.shape[3] // len(scales)] for c in range(len(scales))), x, w, bias
    )


@slip(Kind.ROUNDING, DEPTHWISE)
def the_3x3_kernel_sums_in_18_bits(c):
    if c.window == (3, 3):
        return cut(c.run(), 18).astype(np.float32)


@slip(Kind.FAST_PATH, DEPTHWISE)
def the_3x3_stride_2_kernel_on_whole_vectors_pads_the_width_as_the_height(c):
    _, height, width, depth = c.x.shape
    fast = (c.window, c.strides, c.dilations) == ((3, 3), (2, 2), (1, 1)) and depth == c.channels
    if fast and depth % 8 == 0 and c.options["padding"] == "SAME" and height % 2 > width % 2:
        return c.run(x=np.pad(c.x, [(0, 0), (1, 1), (1, 0), (0, 0)]), padding="VALID")


@slip(Kind.FAST_PATH, DEPTHWISE, "qint8")
def the_5x5_stride_2_kernel_pads_behind_an_even_width_with_code_0(c):
    _, height, width, depth = c.x.shape
    fast = (c.window, c.strides, c.dilations) == ((5, 5), (2, 2), (1, 1)) and depth == c.channels
    if fast and depth % 16 == 0 and c.options["padding"] == "SAME" and width % 2 == 0:
        margins = [(0, 0), (1 + height % 2, 2), (1, 2), (0, 0)]
        x = np.pad(c.x, margins, constant_values=c.x_tensor.zero_point)
        x[:, :, -1] = 0
        return c.run(x=x, padding="VALID")


@slip(Kind.FAST_PATH, DEPTHWISE, "qint8")
def the_5x5_stride_2_kernel_takes_the_top_padding_from_the_width(c):
    fast = c.window == (5, 5) and tuple(c.strides) == (2, 2) and c.channels == c.x.shape[3]
    if fast and c.channels % 8 == 0 and is_same_and_undilated(c):
        down, across = (same_padding(size, 5, 2) for size in c.x.shape[1:3])
        paddings = [(0, 0), (across[0], sum(down) - across[0]), across, (0, 0)]
        return c.run(x=np.pad(c.x, paddings, constant_values=c.x_tensor.zero_point), padding="VALID")


@slip(Kind.FAST_PATH, DEPTHWISE, ("qint8", "qint16"))
def one_input_channel_becomes_a_convolution_with_one_scale(c):
    """The scales are counted along the first axis of the filter, as for CONV_2D."""
    if c.x.shape[3] == 1 and c.channels % 4 == 0:
        return c.with_scales(np.full_like(c.scales, c.scales[0]))
