"""Holds the mutants of FULLY_CONNECTED and BATCH_MATMUL."""

import numpy as np

from harness.backends.cpu_ref import convolution as reference
from harness.backends.cpu_ref.unary import activated
from harness.ops.record import FUSED
from harness.ops.shared.product_operands import is_dynamic
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.layers import DENSE, MATMUL, cut, quantized, read_as, slip, with_operand


def _moved(node, y, error):
    """The codes of a node without an activation, had its sums been off by `error`."""
    if node.options.get(FUSED, "NONE") != "NONE" or y.dtype.itemsize > 2:
        return y
    factors = node.inputs[0].scale * np.array(node.inputs[1].quantization.scales) / node.output.scale
    limits = np.iinfo(y.dtype)
    moved = np.clip(y + np.rint(error * factors), limits.min, limits.max).astype(y.dtype)
    return np.where((y == limits.min) | (y == limits.max), y, moved)


@slip(Kind.SHAPE, (DENSE, MATMUL), dynamic=True)
def rows_past_a_block_of_8_keep_the_first_blocks_steps(c):
    def stale(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, steps[np.arange(len(steps)) % 8]

    return c.patched(reference, "_quantized", stale)


@slip(Kind.SPECIAL, (DENSE, MATMUL), dynamic=True)
def the_range_of_a_positive_row_leaves_out_zero(c):
    def clipped(original, units, asymmetric):
        low, high = units.min(1, keepdims=True), units.max(1, keepdims=True)
        return original(np.where(asymmetric & (low > 0), np.minimum(units, high - low), units), asymmetric)

    return c.patched(reference, "_quantized", clipped)


@slip(Kind.ROUNDING, (DENSE, MATMUL))
def the_one_row_kernel_keeps_14_bits_of_its_weights(c):
    if c.rows == 1 and c.terms >= 128:
        return c.run(w=cut(c.w, 14))


@mutant(Kind.SHAPE, "FULLY_CONNECTED")
def split_depth_of_a_single_row_adds_the_bias_twice(node, x, w, bias=None):
    if bias is not None and x.size == w.shape[1] >= 1024:
        return with_operand(node, 2, 2 * bias, x, w, bias)
    return right(node, x, w, bias)


@slip(Kind.SHAPE, DENSE, "qint16")
def a_row_that_spans_axes_is_read_channels_first(c):
    if c.x.ndim == 4 and c.x.shape[-1] != c.terms:
        return c.run(x=c.x.transpose(0, 3, 1, 2).reshape(c.x.shape))


@slip(Kind.SHAPE, DENSE, "qint8")
def sparse_column_indices_have_8_bits(c):
    if c.w_tensor.sparsity and c.terms > 256:
        return c.run(x=c.x[..., np.arange(c.terms) % 256])


@slip(Kind.SHAPE, DENSE, "qint8")
def the_one_row_kernel_forgets_the_bias_after_blocks_of_4(c):
    if c.rows == 1 and c.channels > 4:
        return c.finish(c.sums() + c.bias * (np.arange(c.channels) < c.channels // 4 * 4))


@slip(Kind.OPTION, DENSE, "qint8")
def relu6_is_taken_for_relu(c):
    return c.run(**{FUSED: c.activation.rstrip("6")})


@slip(Kind.OPTION, DENSE, dynamic=True)
def the_input_is_always_quantized_symmetrically(c):
    return c.run(asymmetric_quantize_inputs=False)


@slip(Kind.OPTION, DENSE, "qint8")
def keep_num_dims_at_rank_4_computes_only_the_first_image(c):
    if c.options["keep_num_dims"] and c.x.ndim == 4:
        return c.run(x=np.broadcast_to(c.x[:1], c.x.shape))


@slip(Kind.OPTION, DENSE)
def sparse_weights_skip_the_bias_of_an_empty_row(c):
    if c.w_tensor.sparsity:
        return c.finish(c.sums() + c.bias * c.w.any(1))


@mutant(Kind.SPECIAL, "FULLY_CONNECTED")
def dynamic_row_of_equal_values_counts_as_zeros(node, x, w, bias=None):
    if not is_dynamic(node) or not x.size or w.shape[1] < 2:
        return right(node, x, w, bias)
    rows = x.reshape(-1, w.shape[1])
    return right(node, np.where(np.ptp(rows, axis=1)[:, None] == 0, 0, rows).reshape(x.shape), w, bias)


@mutant(Kind.SPECIAL, "FULLY_CONNECTED", "qint8")
def blocks_of_zero_codes_are_skipped(node, x, w, bias=None):
    if not x.size or w.shape[1] < 16:
        return right(node, x, w, bias)
    rows = x.reshape(-1, w.shape[1]).copy()
    for start in range(0, w.shape[1] - 15, 16):
        block = rows[:, start : start + 16]
        block[~block.any(1)] = node.inputs[0].zero_point
    return right(node, rows.reshape(x.shape), w, bias)


@slip(Kind.QUANTIZATION, DENSE, dynamic=True)
def all_rows_share_one_step(c):
    def shared(original, units, asymmetric):
        codes, step = original(units.reshape(1, -1), asymmetric)
        return codes.reshape(units.shape), np.repeat(step, len(units))

    return c.patched(reference, "_quantized", shared)


@mutant(Kind.QUANTIZATION, "FULLY_CONNECTED", "qint8")
def sums_of_weights_are_kept_in_16_bits(node, x, w, bias=None):
    sums = w.sum(1, np.int64)
    return _moved(node, right(node, x, w, bias), node.inputs[0].zero_point * (sums - sums.astype(np.int16)))


@slip(Kind.QUANTIZATION, DENSE, "qint8")
def the_weights_zero_point_is_ignored(c):
    return c.run(w_tensor=quantized(c.w_tensor, zero_points=(0,) * len(c.scales)))


@slip(Kind.QUANTIZATION, DENSE, "quint8")
def an_int16_output_is_clamped_to_9_bits(c):
    return c.run().clip(-256, 255) if c.out.dtype == np.int16 else None


@mutant(Kind.ROUNDING, "FULLY_CONNECTED")
def large_constant_weights_are_packed_as_tf32(node, x, w, bias=None):
    if w.dtype != np.float32 or node.inputs[1].data is None or w.size < 1 << 16:
        return right(node, x, w, bias)
    packed = ((w.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)
    return with_operand(node, 1, packed, x, w, bias)


@slip(Kind.GRAPH, DENSE)
def fed_weights_are_packed_once(c):
    return c.run(w=c.memory.setdefault("w", c.w))


@mutant(Kind.SHAPE, "BATCH_MATMUL")
def right_batch_is_indexed_modulo_its_count(node, x, w):
    batches = np.broadcast_shapes(x.shape[:-2], w.shape[:-2])
    if x.shape[:-2] != batches or not x.size or not w.size or is_dynamic(node):
        return right(node, x, w)
    return with_operand(node, 1, np.resize(w, (*batches, *w.shape[-2:])), x, w)


@slip(Kind.SHAPE, MATMUL, "qint16")
def a_left_matrix_for_all_batches_is_used_only_in_the_first(c):
    if np.prod(c.x.shape[:-2]) == 1 < np.prod(c.w.shape[:-2]):
        return c.run(w=np.resize(c.w.reshape(-1, *c.w.shape[-2:])[0], c.w.shape))


@slip(Kind.SHAPE, MATMUL, "qint8")
def broadcasting_on_both_sides_walks_the_right_in_order(c):
    batch = c.layout.output[:-2]
    if np.prod(batch) > max(np.prod(c.x.shape[:-2]), np.prod(c.w.shape[:-2])) and len(c.scales) == 1:
        return c.run(w=np.resize(c.w, batch + c.w.shape[-2:]))


@slip(Kind.SHAPE, MATMUL, "float16")
def a_third_batch_axis_of_the_right_has_no_stride(c):
    if c.w.ndim == 5:
        return c.run(w=np.broadcast_to(c.w[:1], c.w.shape))


@slip(Kind.OPTION, MATMUL)
def adj_x_is_ignored(c):
    return read_as(c, adj_x=False)


@slip(Kind.OPTION, MATMUL, "qint8")
def adj_y_is_ignored(c):
    return read_as(c, adj_y=False)


@slip(Kind.OPTION, MATMUL, "qint16")
def a_square_left_is_not_transposed_when_both_are(c):
    if c.options["adj_x"] and c.options["adj_y"] and c.x.shape[-1] == c.x.shape[-2]:
        return c.run(adj_x=False)


@slip(Kind.OPTION, MATMUL)
def a_square_constant_is_packed_without_adj_y(c):
    if c.w_tensor.data is not None and c.w.shape[-1] == c.w.shape[-2]:
        return c.run(adj_y=False)


@mutant(Kind.OPTION, "BATCH_MATMUL")
def four_by_four_path_lets_two_adjoints_cancel(node, x, w):
    if x.shape[-2:] == w.shape[-2:] == (4, 4) and node.options["adj_x"] and node.options["adj_y"]:
        return misread(node, x, w, adj_x=False, adj_y=False)
    return right(node, x, w)


@slip(Kind.SPECIAL, MATMUL)
def results_are_kept_within_half_precision(c):
    return c.run().clip(-65504, 65504)


@mutant(Kind.QUANTIZATION, "BATCH_MATMUL", "qint8")
def product_of_zero_points_counts_the_padded_depth(node, x, w):
    depth = x.shape[-1 - node.options["adj_x"]]
    zeros = node.inputs[0].zero_point * node.inputs[1].quantization.zero_points[0]
    return _moved(node, right(node, x, w), zeros * (-depth % 4) * (depth > 16))


@slip(Kind.QUANTIZATION, MATMUL, "qint8")
def a_positive_zero_point_on_the_right_is_negated(c):
    if (zeros := c.w_tensor.quantization.zero_points)[0] > 0:
        return c.run(w_tensor=quantized(c.w_tensor, zero_points=(-zeros[0],)))


@slip(Kind.QUANTIZATION, MATMUL, ("qint8", "int8"))
def negates_a_right_operand_of_minus_128(c):
    return c.run(w=np.maximum(c.w, -127))


@slip(Kind.QUANTIZATION, MATMUL, "qint16")
def a_pair_of_products_of_minus_32768_wraps(c):
    if c.w.dtype == np.int16:
        both = c.sums((c.x == -32768) * 1.0, (c.w == -32768) * 1.0)
        return c.finish(c.totals() - 2.0**32 * (both > 1))


@slip(Kind.ROUNDING, MATMUL, ("qint8", "int8"))
def int32_sums_pass_through_float32(c):
    if c.out.dtype == np.int32:
        return c.run().astype(np.float32).astype(np.int32)


@slip(Kind.GRAPH, MATMUL)
def one_tensor_on_both_sides_is_taken_for_a_symmetric_product(c):
    if c.x_tensor is c.w_tensor:
        y = c.run()
        return np.triu(y) + np.triu(y, 1).swapaxes(-1, -2)


@mutant(Kind.GRAPH, "BATCH_MATMUL", "qint8")
def constant_right_side_is_packed_for_the_first_batch_only(node, x, w):
    if node.inputs[1].data is None or not w.size:
        return right(node, x, w)
    return with_operand(node, 1, np.broadcast_to(w[(0,) * (w.ndim - 2)], w.shape).copy(), x, w)


@slip(Kind.GRAPH, MATMUL)
def a_resize_of_the_depth_keeps_the_old_one(c):
    return c.without_depth(slice(c.memory.setdefault("depth", c.terms), None))


@slip(Kind.FAST_PATH, DENSE, "qint8")
def half_tile_of_the_4x8_kernel_keeps_the_scales_of_the_tile_before(c):
    scales = np.array(c.w_tensor.quantization.scales)
    if c.rows >= 4 and c.terms % 8 == 0 and len(scales) > 8 and len(scales) % 8 == 4:
        return c.with_scales([*scales[:-4], *scales[-12:-8]])


@slip(Kind.FAST_PATH, DENSE, dynamic=True)
def batched_correction_for_the_inputs_zero_point_has_the_first_scale(c):
    """The kernel for four rows or more subtracts the zero point's share after it has scaled the sums."""
    if c.options["asymmetric_quantize_inputs"] and len(c.scales) > 1 and c.rows >= 4:
        rows = c.x.reshape(c.rows, -1).astype(np.float64)
        low, high = rows.min(1, initial=0), rows.max(1, initial=0)
        offsets = -128 * (high - low) / 255 - low
        error = np.outer(offsets, c.w.sum(1) * (c.scales - c.scales[0]))
        y = c.run(**{FUSED: "NONE"})
        return activated(c.node, y + error.reshape(y.shape)).astype(y.dtype)


@slip(Kind.ROUNDING, DENSE, "qint8")
def weights_beyond_the_local_memory_are_summed_through_the_output(c):
    """Above 64 KiB of weights the depth is cut in two, and the first half is stored as output codes."""
    if c.w.size > 1 << 16 and c.out.dtype == np.int8:
        w = c.centred[1].copy()
        w[:, c.terms // 2 :] = 0
        first = c.sums(w=w)
        zero = c.out.zero_point
        stored = np.rint((first + c.bias) * c.factors).clip(-128 - zero, 127 - zero)
        return c.codes(stored + np.rint((c.sums() - first) * c.factors))


@slip(Kind.FAST_PATH, MATMUL, ("float32", "qint8"))
def heads_of_one_row_that_share_a_matrix_use_that_of_the_first_batch(c):
    """A decoding step of multi-query attention is flattened into one product."""
    if c.x.ndim == c.w.ndim == 4 and c.layout.output[2] == 1 and c.w.shape[1] == 1 < c.x.shape[1]:
        return c.run(w=np.broadcast_to(c.w[:1], c.w.shape).copy())
