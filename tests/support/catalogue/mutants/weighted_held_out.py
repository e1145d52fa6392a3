"""Slips in convolutions and products, written without sight of the cases or of the other mutants."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.ops.shared.product_operands import dilations, is_dynamic, strides

ACTIVATION = "fused_activation_function"


def _with(node, position, **changes):
    """The node's inputs, with these fields of one changed."""
    return tuple(replace(t, **changes) if i == position else t for i, t in enumerate(node.inputs))


def _using(node, position, values, *inputs):
    """CpuRef's result with other values for one operand, be it constant or fed."""
    data = None if node.inputs[position].data is None else values
    fed = (*inputs[:position], values, *inputs[position + 1 :])
    return right(node, *fed, inputs=_with(node, position, data=data, shape=values.shape))


def _rescaled(node, scales, *inputs):
    quantization = replace(node.inputs[1].quantization, scales=tuple(scales))
    return right(node, *inputs, inputs=_with(node, 1, quantization=quantization))


def _moved(node, y, error):
    """The codes of a node without an activation, had its sums been off by `error`."""
    if node.options.get(ACTIVATION, "NONE") != "NONE" or y.dtype.itemsize > 2:
        return y
    factors = node.inputs[0].scale * np.array(node.inputs[1].quantization.scales) / node.output.scale
    limits = np.iinfo(y.dtype)
    moved = np.clip(y + np.rint(error * factors), limits.min, limits.max).astype(y.dtype)
    return np.where((y == limits.min) | (y == limits.max), y, moved)


def _dense(node):
    return strides(node) == dilations(node) == (1, 1)


@mutant(Kind.SHAPE, "CONV_2D")
def winograd_half_tile_has_no_bias(node, x, w, bias=None):
    y = right(node, x, w, bias)
    wide = min(w.shape[0], w.shape[3]) >= 16
    if bias is not None and wide and w.shape[1:3] == (3, 3) and _dense(node) and y.shape[2] % 2:
        y[:, :, -1] = _using(node, 2, 0 * bias, x, w, bias)[:, :, -1]
    return y


@mutant(Kind.OPTION, "CONV_2D")
def pointwise_path_checks_only_the_vertical_stride(node, x, w, bias=None):
    y = right(node, x, w, bias)
    if w.shape[1:3] == (1, 1) and strides(node)[0] == 1:
        return misread(node, x, w, bias, stride_w=1)[:, :, : y.shape[2]].copy()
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
    return _rescaled(node, (scales[c % 256] for c in range(len(scales))), x, w, bias)


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint8")
def equal_first_and_last_scales_mean_per_tensor(node, x, w, bias=None):
    scales = node.inputs[1].quantization.scales
    return _rescaled(node, scales[:1] * len(scales) if scales[0] == scales[-1] else scales, x, w, bias)


@mutant(Kind.SHAPE, "CONV_2D", "quint8")
def pointwise_pixel_tail_repeats_the_pixel_before(node, x, w, bias=None):
    y = right(node, x, w, bias)
    pixels = int(np.prod(y.shape[:3]))
    if w.shape[1:3] == (1, 1) and pixels > 4 and pixels % 4 == 3 and y.shape[2] > 1:
        y[-1, -1, -1] = y[-1, -1, -2]
    return y


@mutant(Kind.QUANTIZATION, "CONV_2D", "qint16")
def wide_bias_is_packed_into_32_bits(node, x, w, bias=None):
    if bias is None:
        return right(node, x, w, bias)
    return _using(node, 2, bias.astype(np.int32).astype(bias.dtype), x, w, bias)


@mutant(Kind.QUANTIZATION, "CONV_2D")
def dynamic_range_scan_misses_the_last_values(node, x, w, bias=None):
    if not is_dynamic(node) or not x.size or x[0].size < 16:
        return right(node, x, w, bias)
    rows = x.reshape(len(x), -1)
    reach = np.abs(rows[:, : rows.shape[1] // 8 * 8]).max(1, keepdims=True)
    return right(node, rows.clip(-reach, reach).reshape(x.shape), w, bias)


@mutant(Kind.OPTION, "CONV_2D", "float16")
def grouped_path_takes_relu6_for_relu(node, x, w, bias=None):
    if x.shape[3] > w.shape[3] and node.options[ACTIVATION] == "RELU6":
        return misread(node, x, w, bias, **{ACTIVATION: "RELU"})
    return right(node, x, w, bias)


@mutant(Kind.OPTION, "DEPTHWISE_CONV_2D")
def five_by_five_path_ignores_dilation(node, x, w, bias=None):
    if w.shape[1:3] == (5, 5) and node.options["padding"] == "SAME":
        return misread(node, x, w, bias, dilation_h_factor=1, dilation_w_factor=1)
    return right(node, x, w, bias)


@mutant(Kind.OPTION, "DEPTHWISE_CONV_2D")
def first_pass_of_25_taps_is_clamped(node, x, w, bias=None):
    y = right(node, x, w, bias)
    if w.shape[1] * w.shape[2] <= 25 or node.options[ACTIVATION] not in ("RELU", "RELU6") or is_dynamic(node):
        return y
    first = w * (np.arange(w.shape[1] * w.shape[2]) < 25).reshape(1, *w.shape[1:3], 1)
    plain = replace(node, options={**node.options, ACTIVATION: "NONE"})
    part, top = _using(plain, 1, first, x, w, bias), 6 if node.options[ACTIVATION] == "RELU6" else np.inf
    return (right(plain, x, w, bias) + (part.clip(0, top) - part)).clip(0, top)


@mutant(Kind.SHAPE, "DEPTHWISE_CONV_2D", "quint8")
def depth_8_multiplier_2_repeats_the_vector_instead_of_zipping(node, x, w, bias=None):
    if x.shape[3] % 8 == 0 and w.shape[3] == 2 * x.shape[3]:
        blocks = np.arange(x.shape[3]).reshape(-1, 8)
        return _using(node, 0, x[..., np.tile(blocks, 2).ravel()], x, w, bias)
    return right(node, x, w, bias)


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D", "qint8")
def three_by_three_path_negates_the_zero_point_in_8_bits(node, x, w, bias=None):
    if w.shape[1:3] == (3, 3) and w.shape[3] == x.shape[3] >= 8 and node.inputs[0].zero_point == -128:
        quantization = replace(node.inputs[0].quantization, zero_points=(-127,))
        return right(node, x, w, bias, inputs=_with(node, 0, quantization=quantization))
    return right(node, x, w, bias)


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D", "quint8")
def centred_weights_saturate_to_int8(node, x, w, bias=None):
    zero = node.inputs[1].zero_point
    return _using(node, 1, w.clip(max(zero - 128, 0), min(zero + 127, 255)), x, w, bias)


@mutant(Kind.QUANTIZATION, "DEPTHWISE_CONV_2D")
def dynamic_scales_go_by_the_input_channel(node, x, w, bias=None):
    if not is_dynamic(node) or len(scales := node.inputs[1].quantization.scales) == 1:
        return right(node, x, w, bias)
    return _rescaled(node, (scales[c * x.shape[3] // len(scales)] for c in range(len(scales))), x, w, bias)


@mutant(Kind.SHAPE, "TRANSPOSE_CONV")
def four_by_four_upsampler_swaps_two_taps(node, shape, w, x, bias=None):
    if w.shape[1:3] == (4, 4) and strides(node) == (2, 2):
        return _using(node, 1, w[:, :, [0, 3, 2, 1]], shape, w, x, bias)
    return right(node, shape, w, x, bias)


@mutant(Kind.OPTION, "TRANSPOSE_CONV")
def pixels_between_the_taps_skip_the_activation(node, shape, w, x, bias=None):
    y = right(node, shape, w, x, bias)
    if bias is None or not any(s > k for s, k in zip(strides(node), w.shape[1:3], strict=True)):
        return y
    plain = misread(node, shape, w, x, bias, **{ACTIVATION: "NONE"})
    return np.where((plain == bias).all(-1, keepdims=True), plain, y)


@mutant(Kind.SHAPE, "TRANSPOSE_CONV", "qint8")
def two_scratch_images_are_cleared_only_once(node, shape, w, x, bias=None):
    zero, summed = node.inputs[2].zero_point, x.astype(np.int32)
    summed[2:] += summed[:-2] - zero
    return right(node, shape, w, summed.clip(-128, 127).astype(x.dtype), bias)


@mutant(Kind.QUANTIZATION, "TRANSPOSE_CONV", "quint8")
def stride_equal_to_filter_assumes_weights_centred_on_128(node, shape, w, x, bias=None):
    if strides(node) == w.shape[1:3] != (1, 1):
        quantization = replace(node.inputs[1].quantization, zero_points=(128,))
        return right(node, shape, w, x, bias, inputs=_with(node, 1, quantization=quantization))
    return right(node, shape, w, x, bias)


@mutant(Kind.SHAPE, "FULLY_CONNECTED")
def split_depth_of_a_single_row_adds_the_bias_twice(node, x, w, bias=None):
    if bias is not None and x.size == w.shape[1] >= 1024:
        return _using(node, 2, 2 * bias, x, w, bias)
    return right(node, x, w, bias)


@mutant(Kind.ROUNDING, "FULLY_CONNECTED")
def large_constant_weights_are_packed_as_tf32(node, x, w, bias=None):
    if w.dtype != np.float32 or node.inputs[1].data is None or w.size < 1 << 16:
        return right(node, x, w, bias)
    packed = ((w.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
    return _using(node, 1, packed, x, w, bias)


@mutant(Kind.SPECIAL, "FULLY_CONNECTED")
def dynamic_row_of_equal_values_counts_as_zeros(node, x, w, bias=None):
    if not is_dynamic(node) or not x.size or w.shape[1] < 2:
        return right(node, x, w, bias)
    rows = x.reshape(-1, w.shape[1])
    return right(node, np.where(np.ptp(rows, axis=1)[:, None] == 0, 0, rows).reshape(x.shape), w, bias)


@mutant(Kind.QUANTIZATION, "FULLY_CONNECTED", "qint8")
def sums_of_weights_are_kept_in_16_bits(node, x, w, bias=None):
    sums = w.sum(1, np.int64)
    return _moved(node, right(node, x, w, bias), node.inputs[0].zero_point * (sums - sums.astype(np.int16)))


@mutant(Kind.SPECIAL, "FULLY_CONNECTED", "qint8")
def blocks_of_zero_codes_are_skipped(node, x, w, bias=None):
    if not x.size or w.shape[1] < 16:
        return right(node, x, w, bias)
    rows = x.reshape(-1, w.shape[1]).copy()
    for start in range(0, w.shape[1] - 15, 16):
        block = rows[:, start : start + 16]
        block[~block.any(1)] = node.inputs[0].zero_point
    return right(node, rows.reshape(x.shape), w, bias)


@mutant(Kind.SHAPE, "BATCH_MATMUL")
def right_batch_is_indexed_modulo_its_count(node, x, w):
    batches = np.broadcast_shapes(x.shape[:-2], w.shape[:-2])
    if x.shape[:-2] != batches or not x.size or not w.size or is_dynamic(node):
        return right(node, x, w)
    return _using(node, 1, np.resize(w, (*batches, *w.shape[-2:])), x, w)


@mutant(Kind.OPTION, "BATCH_MATMUL")
def four_by_four_path_lets_two_adjoints_cancel(node, x, w):
    if x.shape[-2:] == w.shape[-2:] == (4, 4) and node.options["adj_x"] and node.options["adj_y"]:
        return misread(node, x, w, adj_x=False, adj_y=False)
    return right(node, x, w)


@mutant(Kind.QUANTIZATION, "BATCH_MATMUL", "qint8")
def product_of_zero_points_counts_the_padded_depth(node, x, w):
    depth = x.shape[-1 - node.options["adj_x"]]
    zeros = node.inputs[0].zero_point * node.inputs[1].quantization.zero_points[0]
    return _moved(node, right(node, x, w), zeros * (-depth % 4) * (depth > 16))


@mutant(Kind.GRAPH, "BATCH_MATMUL", "qint8")
def constant_right_side_is_packed_for_the_first_batch_only(node, x, w):
    if node.inputs[1].data is None or not w.size:
        return right(node, x, w)
    return _using(node, 1, np.broadcast_to(w[(0,) * (w.ndim - 2)], w.shape).copy(), x, w)
