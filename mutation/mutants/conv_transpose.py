"""Holds the mutants of TRANSPOSE_CONV and CONV_3D_TRANSPOSE."""

from dataclasses import replace

import numpy as np

from harness.ops.record import FUSED
from harness.ops.shared.product_operands import strides
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.layers import TRANSPOSED, TRANSPOSED_3D, inputs_with, slip, with_operand
from mutation.shared.operands import altered


@mutant(Kind.SHAPE, "TRANSPOSE_CONV")
def four_by_four_upsampler_swaps_two_taps(node, shape, w, x, bias=None):
    if w.shape[1:3] == (4, 4) and strides(node) == (2, 2):
        return with_operand(node, 1, w[:, :, [0, 3, 2, 1]], shape, w, x, bias)
    return right(node, shape, w, x, bias)


@mutant(Kind.SHAPE, "TRANSPOSE_CONV", "qint8")
def two_scratch_images_are_cleared_only_once(node, shape, w, x, bias=None):
    zero, summed = node.inputs[2].zero_point, x.astype(np.int32)
    summed[2:] += summed[:-2] - zero
    return right(node, shape, w, summed.clip(-128, 127).astype(x.dtype), bias)


@slip(Kind.SHAPE, TRANSPOSED, "qint8")
def the_2x2_upsampling_kernel_transposes_its_taps(c):
    if c.window == c.strides == (2, 2):
        return c.run(w=c.w.swapaxes(1, 2))


@slip(Kind.OPTION, TRANSPOSED)
def the_padding_is_always_same(c):
    return c.run(padding="SAME")


@slip(Kind.OPTION, TRANSPOSED, "quint8")
def the_width_takes_the_heights_stride(c):
    return c.run(stride_w=c.strides[0])


@slip(Kind.OPTION, TRANSPOSED)
def the_filter_is_upside_down(c):
    return c.run(w=c.w[:, ::-1])


@slip(Kind.OPTION, TRANSPOSED, "quint8")
def outputs_that_no_tap_reaches_get_no_bias(c):
    reached = c.sums(np.ones(c.x.shape), np.ones(c.w.shape)) > 0
    return c.finish(c.sums() + c.bias * reached)


@mutant(Kind.OPTION, "TRANSPOSE_CONV")
def pixels_between_the_taps_skip_the_activation(node, shape, w, x, bias=None):
    y = right(node, shape, w, x, bias)
    if bias is None or not any(s > k for s, k in zip(strides(node), w.shape[1:3], strict=True)):
        return y
    plain = misread(node, shape, w, x, bias, **{FUSED: "NONE"})
    return np.where((plain == bias).all(-1, keepdims=True), plain, y)


@slip(Kind.OPTION, TRANSPOSED, "qint16")
def no_stride_is_a_convolution_without_the_flip(c):
    if c.strides == (1, 1):
        return c.run(w=c.w[:, ::-1, ::-1])


@mutant(Kind.QUANTIZATION, "TRANSPOSE_CONV", "quint8")
def stride_equal_to_filter_assumes_weights_centred_on_128(node, shape, w, x, bias=None):
    if strides(node) == w.shape[1:3] != (1, 1):
        quantization = replace(node.inputs[1].quantization, zero_points=(128,))
        return right(node, shape, w, x, bias, inputs=inputs_with(node, 1, quantization=quantization))
    return right(node, shape, w, x, bias)


@slip(Kind.FAST_PATH, TRANSPOSED, ("float32", "qint8"))
def upsampler_pads_as_if_the_output_were_twice_the_input(c):
    """It is wrong where a decoder returns to an odd size."""
    batch, height, width, channels = c.layout.output
    halves = -(-height // 2), -(-width // 2)
    if c.options["padding"] == "SAME" and tuple(c.strides) == (2, 2) and halves == c.x.shape[1:3]:
        return altered(c.node, c.inputs, 0, [batch, 2 * halves[0], 2 * halves[1], channels])[
            :, :height, :width
        ].copy()


@slip(Kind.OPTION, TRANSPOSED_3D)
def the_filter_is_reversed_in_depth(c):
    return c.run(w=c.w[::-1])


@slip(Kind.SHAPE, TRANSPOSED_3D)
def the_channels_are_in_the_order_of_conv_3d(c):
    return c.run(w=c.w.reshape(*c.w.shape[:3], c.w.shape[4], -1).swapaxes(3, 4))


@slip(Kind.OPTION, TRANSPOSED_3D)
def a_stride_cancels_the_dilation(c):
    if c.options["padding"] == "SAME":
        return c.run(**{f"dilation_{axis}_factor": 1 for axis in "dhw" if c.options[f"stride_{axis}"] > 1})


@slip(Kind.OPTION, TRANSPOSED_3D)
def voxels_that_no_tap_reaches_get_no_bias(c):
    return c.finish(c.sums() + c.bias * (c.sums(np.ones(c.x.shape), np.ones(c.w.shape)) > 0))


@slip(Kind.OPTION, TRANSPOSED_3D)
def the_activation_comes_with_the_bias_or_not_at_all(c):
    if c.b is None:
        return c.run(**{FUSED: "NONE"})
