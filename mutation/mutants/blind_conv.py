"""Mutants of the convolutions."""

import numpy as np

from mutation.entries import Kind
from mutation.shared.layers import CONV, CONV_3D, DEPTHWISE, TRANSPOSED, slip
from mutation.shared.operands import altered


def _same_padding(size, taps, stride):
    total = max((-(-size // stride) - 1) * stride + taps - size, 0)
    return total // 2, total - total // 2


def _is_same_and_undilated(c):
    return c.options["padding"] == "SAME" and tuple(c.dilations) == (1, 1)


@slip(Kind.SHAPE, CONV, "qint8")
def the_1xn_kernel_counts_its_right_border_from_the_left_padding(c):
    """With an odd padding, the last window reads the pixel that follows the row in memory."""
    one_row = c.x.shape[1] == c.window[0] == 1 and c.layout.groups == 1 and c.x.shape[3] % 4 == 0
    left, right = _same_padding(c.x.shape[2], c.window[1], c.strides[1])
    if one_row and _is_same_and_undilated(c) and left != right:
        x = np.pad(c.x, [(0, 0), (0, 0), (left, right), (0, 0)], constant_values=c.x_tensor.zero_point)
        x[:-1, :, -1], x[-1, :, -1] = c.x[1:, :, 0], 0
        return c.run(x=x, padding="VALID")


@slip(Kind.SHAPE, CONV, ("float32", "qint8"))
def a_dilation_beyond_the_height_leaves_only_the_centre_tap(c):
    """The shortcut for atrous pyramids does not look at the width."""
    atrous = c.window == (3, 3) and tuple(c.strides) == (1, 1) and min(c.dilations) > 1
    if atrous and c.options["padding"] == "SAME" and c.dilations[0] >= c.x.shape[1]:
        w = np.zeros_like(c.w)
        w[:, 1, 1] = c.w[:, 1, 1]
        return c.run(w=w)


@slip(Kind.SHAPE, CONV)
def four_output_channels_read_the_group_of_the_first(c):
    """The kernel checks that a group's inputs fill slices of four, but not that its outputs do."""
    groups, depth = c.layout.groups, c.w.shape[3]
    width = c.channels // groups
    if groups > 1 and depth % 4 == 0 and width > 4 and width % 4:
        channels = np.arange(c.channels)
        late = channels // 4 * 4 // width != channels // width
        return np.where(late, c.run(x=np.roll(c.x, depth, 3)), c.run())


@slip(Kind.SPECIAL, CONV)
def pruned_pointwise_filter_tests_one_weight_of_each_pair(c):
    """A filter that is two thirds zeros is packed in blocks of two output channels."""
    packed = c.window == (1, 1) and c.w_tensor.data is not None and c.layout.groups == 1
    if packed and c.channels % 2 == 0 and 3 * np.count_nonzero(c.w) <= c.w.size:
        w = c.w.copy()
        w[1::2][w[::2] == 0] = 0
        return c.run(w=w)


@slip(Kind.QUANTIZATION, CONV, "qint8")
def leftover_pixel_and_channel_take_the_multiplier_before(c):
    """The pointwise kernel for depths of whole vectors works on two pixels and two channels at a time."""
    pointwise = c.window == (1, 1) and tuple(c.strides) == (1, 1) and c.layout.groups == 1
    if pointwise and c.w.shape[3] % 16 == 0 and c.rows % 2 and c.channels % 2 and len(c.scales) > 1:
        y = c.run().copy()
        y[-1, -1, -1, -1] = c.with_scales(np.roll(c.scales, 1))[-1, -1, -1, -1]
        return y


@slip(Kind.SHAPE, DEPTHWISE, "qint8")
def the_5x5_stride_2_kernel_takes_the_top_padding_from_the_width(c):
    fast = c.window == (5, 5) and tuple(c.strides) == (2, 2) and c.channels == c.x.shape[3]
    if fast and c.channels % 8 == 0 and _is_same_and_undilated(c):
        down, across = (_same_padding(size, 5, 2) for size in c.x.shape[1:3])
        paddings = [(0, 0), (across[0], sum(down) - across[0]), across, (0, 0)]
        return c.run(x=np.pad(c.x, paddings, constant_values=c.x_tensor.zero_point), padding="VALID")


@slip(Kind.QUANTIZATION, DEPTHWISE, ("qint8", "qint16"))
def one_input_channel_becomes_a_convolution_with_one_scale(c):
    """The scales are counted along the first axis of the filter, as for CONV_2D."""
    if c.x.shape[3] == 1 and c.channels % 4 == 0:
        return c.with_scales(np.full_like(c.scales, c.scales[0]))


@slip(Kind.OPTION, TRANSPOSED, ("float32", "qint8"))
def upsampler_pads_as_if_the_output_were_twice_the_input(c):
    """It is wrong where a decoder returns to an odd size."""
    batch, height, width, channels = c.layout.output
    halves = -(-height // 2), -(-width // 2)
    if c.options["padding"] == "SAME" and tuple(c.strides) == (2, 2) and halves == c.x.shape[1:3]:
        return altered(c.node, c.inputs, 0, [batch, 2 * halves[0], 2 * halves[1], channels])[
            :, :height, :width
        ].copy()


@slip(Kind.OPTION, CONV_3D)
def a_filter_of_one_frame_runs_as_2d_without_the_frame_stride(c):
    if c.w.shape[0] == 1 and c.options["stride_d"] > 1 and c.w.shape[1:3] != (1, 1):
        return c.run(stride_d=1)[:, : c.layout.output[1]].copy()
