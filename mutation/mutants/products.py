"""Holds the mutants that convolutions and matrix products share, on floats."""

import numpy as np

from mutation.entries import Kind
from mutation.shared.layers import (
    BIASED,
    CONV,
    CONV_3D,
    DENSE,
    DEPTHWISE,
    GEMMS,
    MATMUL,
    QUANTIZABLE,
    TRANSPOSED_3D,
    cut,
    last_channels_unbiased,
    slip,
)


@slip(Kind.SHAPE, (*BIASED, CONV_3D, TRANSPOSED_3D))
def a_tail_of_6_channels_loses_two_biases(c):
    if c.channels > 8 and c.channels % 8 == 6:
        return last_channels_unbiased(c, 2)


@slip(Kind.SHAPE, BIASED)
def the_last_tile_is_empty_when_the_channels_are_a_multiple_of_128(c):
    if c.channels % 128 == 0:
        return last_channels_unbiased(c, 128)


@slip(Kind.SHAPE, (*GEMMS, CONV_3D, TRANSPOSED_3D))
def drops_the_depth_after_blocks_of_64(c):
    if (depth := c.layout.depth) > 64:
        return c.without_depth(slice(depth - depth % 64, None))


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL))
def loses_a_term_at_the_border_of_a_chunk_of_1024(c):
    if c.layout.depth > 1024:
        return c.without_depth(1024)


@slip(Kind.SHAPE, (*BIASED, CONV_3D, TRANSPOSED_3D))
def channels_past_32_take_the_first_tiles_bias(c):
    if c.channels > 32:
        return c.finish(c.sums() + c.bias[np.arange(c.channels) % 32])


@slip(Kind.SHAPE, (*QUANTIZABLE, CONV_3D, TRANSPOSED_3D))
def a_partial_tile_of_256_rows_repeats_its_last_but_one(c):
    if c.rows > 256 and c.rows % 256:
        y = c.run().reshape(c.rows, -1).copy()
        y[-1] = y[-2]
        return y.reshape(c.layout.output)


@slip(Kind.SHAPE, (CONV, DEPTHWISE, DENSE, MATMUL))
def the_inputs_offset_has_16_bits(c):
    if c.x.size > 65536:
        return c.run(x=np.resize(c.x.ravel()[:65536], c.x.shape))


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


@slip(Kind.ROUNDING, (*QUANTIZABLE, CONV_3D))
def multiplies_in_two_bfloat16_parts(c):
    return c.run(x=cut(c.x, 16), w=cut(c.w, 16))


@slip(Kind.ROUNDING, (CONV, DENSE, MATMUL))
def large_products_take_tensor_float_32(c):
    if min(c.rows, c.channels, c.layout.depth) >= 16:
        return c.run(x=cut(c.x, 11), w=cut(c.w, 11))


@slip(Kind.ROUNDING, (CONV, DENSE, MATMUL))
def long_rows_of_weights_are_stored_in_half_precision(c):
    if c.terms >= 1024:
        return c.run(w=cut(c.w, 11))


@slip(Kind.ROUNDING, (*BIASED, CONV_3D))
def the_bias_is_stored_in_half_precision(c):
    if c.b is not None:
        return c.run(b=cut(c.b, 11))


@slip(Kind.ROUNDING, (*QUANTIZABLE, CONV_3D), "float16")
def half_precision_goes_through_bfloat16(c):
    return c.run(w=cut(c.w, 8), x=cut(c.x, 8))


@slip(Kind.GRAPH, (*BIASED, CONV_3D))
def a_fed_bias_is_packed_with_constant_weights(c):
    if c.b is not None and c.w_tensor.data is not None:
        return c.run(b=c.memory.setdefault("b", c.b))


@slip(Kind.GRAPH, (*QUANTIZABLE, CONV_3D))
def the_old_output_is_multiplied_by_a_beta_of_0(c):
    y = c.run()
    if (old := c.memory.get("y")) is not None and old.shape == y.shape:
        y = y + 0 * old
    c.memory["y"] = y
    return y
