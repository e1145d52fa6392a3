"""Slips of convolutions and matrix products in one regime of size."""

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
    slip,
)
from harness.backends.cpu_ref import weighted as reference

GEMMS = (CONV, TRANSPOSED, DENSE, MATMUL)


@slip(Kind.SHAPE, (*GEMMS, CONV_3D))
def drops_the_depth_after_blocks_of_64(c):
    if (depth := c.layout.depth) > 64:
        return c.without_depth(slice(depth - depth % 64, None))


@slip(Kind.SHAPE, GEMMS, "qint16")
def drops_an_odd_last_term_after_blocks_of_16(c):
    if c.layout.depth > 16 and c.layout.depth % 2:
        return c.without_depth(-1)


@slip(Kind.SHAPE, GEMMS, "qint8")
def skips_the_last_block_when_the_depth_is_a_multiple_of_32(c):
    if c.layout.depth % 32 == 0:
        return c.without_depth(slice(-32, None))


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL))
def loses_a_term_at_the_border_of_a_chunk_of_1024(c):
    if c.layout.depth > 1024:
        return c.without_depth(1024)


@slip(Kind.SHAPE, (CONV, DENSE), "qint8")
def split_k_adds_the_bias_in_each_chunk_of_512(c):
    if c.terms > 512:
        return c.finish(c.sums() + c.bias * -(-c.terms // 512))


@slip(Kind.SHAPE, (*BIASED, CONV_3D))
def channels_past_32_take_the_first_tiles_bias(c):
    if c.channels > 32:
        return c.finish(c.sums() + c.bias[np.arange(c.channels) % 32])


@slip(Kind.SHAPE, BIASED, "qint8")
def the_index_of_a_channels_scale_has_8_bits(c):
    if len(c.scales) > 256:
        return c.with_scales(c.scales[np.arange(c.channels) % 256])


@slip(Kind.SHAPE, BIASED, "quint8")
def the_channel_tail_after_16_is_not_clamped(c):
    if c.channels > 16 and c.activation != "NONE":
        tail = np.arange(c.channels) >= c.channels // 16 * 16
        return np.where(tail, c.run(**{FUSED: "NONE"}), c.run())


@slip(Kind.SHAPE, (*QUANTIZABLE, CONV_3D))
def a_partial_tile_of_256_rows_repeats_its_last_but_one(c):
    if c.rows > 256 and c.rows % 256:
        y = c.run().reshape(c.rows, -1).copy()
        y[-1] = y[-2]
        return y.reshape(c.layout.output)


@slip(Kind.SHAPE, QUANTIZABLE, "qint8")
def the_outputs_offset_has_16_bits(c):
    if c.rows * c.channels > 65536:
        y = c.run().flatten()
        y[65536:] = 0
        return y.reshape(c.layout.output)


@slip(Kind.SHAPE, (CONV, DEPTHWISE, DENSE, MATMUL))
def the_inputs_offset_has_16_bits(c):
    if c.x.size > 65536:
        return c.run(x=np.resize(c.x.ravel()[:65536], c.x.shape))


@slip(Kind.SHAPE, (CONV, DENSE, MATMUL), "qint8")
def the_weights_offset_has_16_bits(c):
    if c.w.size > 65536:
        return c.run(w=np.resize(c.w.ravel()[:65536], c.w.shape))


@slip(Kind.SHAPE, (CONV, DEPTHWISE))
def a_tile_of_64_columns_lacks_its_halo(c):
    if c.layout.output[2] > 64 and c.window[1] > 1 and c.strides[1] == 1:
        x, y = c.x.copy(), c.run().copy()
        x[:, :, 64:] = 0
        y[:, :, :64] = c.run(x=x)[:, :, :64]
        return y


@slip(Kind.SHAPE, CONV)
def winograd_skips_an_odd_last_column(c):
    usual = c.window == (3, 3) and {*c.strides, *c.dilations, c.layout.groups} == {1}
    if usual and min(c.channels, c.layout.depth) >= 8 and c.layout.output[2] % 2:
        y = c.run().copy()
        y[:, :, -1] = 0
        return y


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


@slip(Kind.SHAPE, DENSE, "qint8")
def the_one_row_kernel_forgets_the_bias_after_blocks_of_4(c):
    if c.rows == 1 and c.channels > 4:
        return c.finish(c.sums() + c.bias * (np.arange(c.channels) < c.channels // 4 * 4))


@slip(Kind.SHAPE, (DENSE, MATMUL), dynamic=True)
def rows_past_a_block_of_8_keep_the_first_blocks_steps(c):
    def stale(original, units, asymmetric):
        codes, steps = original(units, asymmetric)
        return codes, steps[np.arange(len(steps)) % 8]

    return c.patched(reference, "_quantized", stale)


@slip(Kind.SHAPE, (*PLANAR, CONV_3D))
def images_past_the_fourth_repeat_it(c):
    if len(c.x) > 4:
        return c.run(x=c.x[np.minimum(np.arange(len(c.x)), 3)])


@slip(Kind.SHAPE, MATMUL, "qint8")
def broadcasting_on_both_sides_walks_the_right_in_order(c):
    batch = c.layout.output[:-2]
    if np.prod(batch) > max(np.prod(c.x.shape[:-2]), np.prod(c.w.shape[:-2])) and len(c.scales) == 1:
        return c.run(w=np.resize(c.w, batch + c.w.shape[-2:]))


@slip(Kind.SHAPE, MATMUL, "float16")
def a_third_batch_axis_of_the_right_has_no_stride(c):
    if c.w.ndim == 5:
        return c.run(w=np.broadcast_to(c.w[:1], c.w.shape))


@slip(Kind.SHAPE, TRANSPOSED, "qint8")
def the_2x2_upsampling_kernel_transposes_its_taps(c):
    if c.window == c.strides == (2, 2):
        return c.run(w=c.w.swapaxes(1, 2))


@slip(Kind.SHAPE, CONV, "qint16")
def groups_share_the_first_groups_scales(c):
    if len(c.scales) > 1:
        return c.with_scales(np.resize(c.scales[: c.channels // c.layout.groups], c.channels))


@slip(Kind.SHAPE, (CONV, DENSE), "qint8")
def int4_rows_of_odd_length_start_on_a_whole_byte(c):
    if c.w_tensor.int4 and c.terms % 2:
        places = np.arange(c.channels)[:, None] * (c.terms + 1) + np.arange(c.terms)
        return c.run(w=c.w.take(places, mode="wrap").reshape(c.w.shape))
