"""Slips in reshaping, reordering, joining and splitting."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.operands import altered, if_it_fits, kept, through, zeroed


@mutant(Kind.SHAPE, "RESHAPE")
def reshape_keeps_slices_of_four_if_both_depths_fill_them(node, x, *rest):
    y = right(node, x, *rest)
    if x.ndim == y.ndim == 4 and x.size and x.shape[3] % 4 == y.shape[3] % 4 == 0:
        planes = x.reshape(len(x), -1, x.shape[3] // 4, 4).swapaxes(1, 2)
        return planes.reshape(len(y), y.shape[3] // 4, -1, 4).swapaxes(1, 2).reshape(y.shape)
    return y


@mutant(Kind.SHAPE, ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), "qint16")
def copy_counts_bytes_in_16_bits(node, *inputs):
    y = right(node, *inputs)
    return zeroed(y.ravel(), np.s_[y.nbytes % 65536 // 2 :]).reshape(y.shape)


@mutant(Kind.SPECIAL, ("RESHAPE", "TRANSPOSE", "PACK", "TILE"), "int64")
def moves_int64_as_double(node, *inputs):
    return through(right(node, *inputs), np.float64)


@mutant(Kind.SPECIAL, ("SQUEEZE", "REVERSE_V2", "DEPTH_TO_SPACE", "MIRROR_PAD"), "int32")
def moves_int32_in_a_float_texture(node, *inputs):
    return through(right(node, *inputs), np.float32)


@mutant(Kind.SPECIAL, ("CONCATENATION", "TRANSPOSE", "SLICE", "PAD"))
def copy_goes_through_a_clamp_to_finite(node, *inputs):
    return np.clip(right(node, *inputs), -np.finfo("f4").max, np.finfo("f4").max)


@mutant(Kind.SPECIAL, ("SPACE_TO_DEPTH", "TRANSPOSE"))
def moves_by_a_product_with_a_permutation(node, *inputs):
    y = right(node, *inputs)
    return (
        np.where(np.isinf(y).any(-1, keepdims=True) & np.isfinite(y), np.float32("nan"), y) if y.ndim else y
    )


@mutant(Kind.ROUNDING, ("EXPAND_DIMS", "BROADCAST_TO", "BATCH_TO_SPACE_ND"))
def drops_the_last_bit(node, *inputs):
    return (right(node, *inputs).view(np.uint32) & np.uint32(0xFFFFFFFE)).view(np.float32)


@mutant(Kind.QUANTIZATION, ("RESHAPE", "CONCATENATION", "STRIDED_SLICE"), "qint8")
def copy_clamps_to_a_symmetric_range(node, *inputs):
    return np.maximum(right(node, *inputs), np.int8(-127))


@mutant(Kind.SHAPE, "TRANSPOSE", "qint8")
def transpose_skips_the_corner_after_tiles_of_16(node, x, perm):
    y = right(node, x, perm)
    if x.ndim == 2 and perm[0] % 2 == 1 and min(x.shape) > 16:
        return zeroed(y, np.s_[y.shape[0] // 16 * 16 :, y.shape[1] // 16 * 16 :])
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def square_matrix_is_not_transposed(node, x, perm):
    return x if x.ndim == 2 and x.shape[0] == x.shape[1] else right(node, x, perm)


@mutant(Kind.OPTION, "TRANSPOSE", ("int16", "qint16"))
def transpose_inverts_permutations_of_rank_5(node, x, perm):
    y = right(node, x, perm)
    return x.transpose(np.argsort(perm % 5)).reshape(y.shape) if x.ndim == 5 else y


@mutant(Kind.OPTION, "TRANSPOSE")
def transpose_takes_0213_for_0231(node, x, perm):
    y = right(node, x, perm)
    return x.transpose(0, 2, 3, 1).reshape(y.shape) if perm.tolist() == [0, 2, 1, 3] else y


@mutant(Kind.SHAPE, "TRANSPOSE", "quint8")
def three_channels_to_planes_swaps_red_and_blue(node, x, perm):
    return right(node, x[..., ::-1] if perm.tolist() == [0, 3, 1, 2] and x.shape[3] == 3 else x, perm)


@mutant(Kind.SHAPE, "CONCATENATION")
def concatenation_has_room_for_eight_inputs(node, *xs):
    return right(node, *xs[:8], *map(np.zeros_like, xs[8:]))


@mutant(Kind.SHAPE, "CONCATENATION", "float16")
def aligned_depths_are_joined_in_the_first_batch_only(node, *xs):
    y = right(node, *xs)
    aligned = y.ndim == 4 and node.options["axis"] % 4 == 3 and all(x.shape[3] % 4 == 0 for x in xs)
    return zeroed(y, np.s_[1:]) if aligned and len(xs) > 1 else y


@mutant(Kind.SHAPE, "CONCATENATION", "int32")
def concatenation_stops_at_an_empty_input(node, *xs):
    end = next((i for i, x in enumerate(xs) if not x.size), len(xs))
    return right(node, *xs[:end], *map(np.zeros_like, xs[end:]))


@mutant(Kind.OPTION, "CONCATENATION")
def concatenation_activates_on_the_last_axis_only(node, *xs):
    last = (node.options["axis"] + 1) % max(xs[0].ndim, 1) == 0
    return right(node, *xs) if last else misread(node, *xs, fused_activation_function="NONE")


def _copied_if(node, xs, same):
    tensors = tuple(node.output if same(t, node.output) else t for t in node.inputs)
    return right(node, *xs, inputs=tensors)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_compares_scales_only(node, *xs):
    return _copied_if(node, xs, lambda x, y: x.scale == y.scale)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_compares_zero_points_only(node, *xs):
    return _copied_if(node, xs, lambda x, y: x.zero_point == y.zero_point)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_takes_close_scales_for_equal(node, *xs):
    return _copied_if(
        node, xs, lambda x, y: x.zero_point == y.zero_point and abs(x.scale / y.scale - 1) < 0.05
    )


@mutant(Kind.SHAPE, "PACK", "qint8")
def pack_interleaves_four_inputs_as_two_pairs(node, *xs):
    if len(xs) == 4 and (node.options["axis"] + 1) % (xs[0].ndim + 1) == 0:
        xs = (xs[0], xs[2], xs[1], xs[3])
    return right(node, *xs)


@mutant(Kind.OPTION, "PACK", "int32")
def pack_counts_a_negative_axis_from_the_inputs_rank(node, *xs):
    y, axis = right(node, *xs), node.options["axis"]
    return np.stack(xs, max(axis + xs[0].ndim, 0)).reshape(y.shape) if axis < -1 else y


@mutant(Kind.SHAPE, "UNPACK")
def unpack_of_pairs_skips_the_tail(node, x):
    ys = right(node, x)
    if len(node.outputs) == 2 and (node.options["axis"] + 1) % x.ndim == 0 and x.size > 16:
        return [zeroed(y.ravel(), np.s_[y.size // 8 * 8 :]).reshape(y.shape) for y in ys]
    return ys


@mutant(Kind.SHAPE, "SPLIT", "qint8")
def split_in_three_repeats_the_second_offset(node, axis, x):
    ys = right(node, axis, x)
    return [ys[0], ys[1], ys[1]] if len(node.outputs) == 3 and axis.item() % x.ndim else ys


@mutant(Kind.OPTION, "SPLIT_V")
def inferred_size_in_the_middle_does_not_advance(node, x, sizes, axis):
    ys, sizes = right(node, x, sizes, axis), sizes.tolist()
    if -1 not in sizes[1:-1]:
        return ys
    starts, axis = np.cumsum([0, *np.maximum(sizes, 0)]), axis.item()
    return [x.take(start + np.arange(y.shape[axis]), axis) for start, y in zip(starts, ys, strict=False)]


@mutant(Kind.SHAPE, "SPLIT_V", ("int16", "qint16"))
def split_keeps_offsets_in_a_byte(node, x, sizes, axis):
    axis_length = x.shape[axis.item()]
    return right(node, x.take(np.arange(axis_length) % 256, axis.item()), sizes, axis)


@mutant(Kind.SHAPE, "TILE")
def tile_by_doubling_misses_the_remainder(node, x, multiples):
    y = right(node, x, multiples)
    if x.ndim and multiples[-1] > 4:
        return zeroed(y, np.s_[..., x.shape[-1] << int(multiples[-1]).bit_length() - 1 :])
    return y


@mutant(Kind.SHAPE, "TILE", "bool")
def tile_repeats_elements_on_the_first_axis(node, x, multiples):
    y = right(node, x, multiples)
    return np.tile(x.repeat(multiples[0], 0), [1, *multiples[1:]]) if x.ndim > 3 else y


@mutant(Kind.SHAPE, "BROADCAST_TO", "int32")
def broadcast_merges_two_stretched_axes_across_a_kept_one(node, x, shape):
    y = right(node, x, shape)
    pattern = "".join("sk"[a > 1] for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False) if b > 1)
    return np.resize(x, y.shape) if "sksk" in pattern or "ksks" in pattern else y


@mutant(Kind.SHAPE, "REVERSE_V2", ("uint8", "quint8"))
def reverse_turns_each_vector_but_not_their_order(node, x, axes):
    y = right(node, x, axes)
    if x.size and x.ndim and (axes % x.ndim).tolist() == [x.ndim - 1] and x.shape[-1] % 16 == 0:
        return x.reshape(-1, 16)[:, ::-1].reshape(x.shape)
    return y


@mutant(Kind.OPTION, "REVERSE_V2")
def reverse_takes_the_axes_between_too(node, x, axes):
    if axes.size < 2:
        return right(node, x, axes)
    return np.flip(x, tuple(range(min(axes % x.ndim), max(axes % x.ndim) + 1)))


@mutant(Kind.SPECIAL, "REVERSE_SEQUENCE")
def sequence_lengths_are_read_as_bytes(node, x, lengths):
    return altered(node, (x, lengths), 1, lengths % 256)


@mutant(Kind.OPTION, "REVERSE_SEQUENCE", "int32")
def sequence_of_full_length_loses_its_last_step(node, x, lengths):
    full = (lengths == x.shape[node.options["seq_dim"]]) & (
        node.options["batch_dim"] > node.options["seq_dim"]
    )
    return altered(node, (x, lengths), 1, np.maximum(lengths - full, 0))


@mutant(Kind.GRAPH, "REVERSE_SEQUENCE")
def sequence_lengths_are_cached(node, x, lengths):
    return altered(node, (x, lengths), 1, kept(node).setdefault(x.shape, lengths))


@mutant(Kind.OPTION, "DEPTH_TO_SPACE", "qint8")
def depth_to_space_of_block_4_is_two_of_block_2(node, x):
    y = right(node, x)
    if node.options["block_size"] != 4 or not y.size:
        return y
    return misread(node, misread(node, x, block_size=2), block_size=2)


@mutant(Kind.SHAPE, "DEPTH_TO_SPACE")
def depth_to_one_channel_swaps_rows_and_columns(node, x):
    size = node.options["block_size"]
    if x.shape[3] == size * size:
        x = x.reshape(*x.shape[:3], size, size).swapaxes(3, 4).reshape(x.shape)
    return right(node, x)


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH", "quint8")
def space_to_depth_copies_sixteen_channels_at_most(node, x):
    return right(node, zeroed(x, np.s_[..., 16:]))


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "qint8")
def space_to_batch_of_rank_3_pads_with_code_0(node, x, *rest):
    y = right(node, x, *rest)
    real = right(node, np.full_like(x, ~node.output.zero_point), *rest) != node.output.zero_point
    return zeroed(y, ~real) if x.ndim == 3 else y


@mutant(Kind.OPTION, "SPACE_TO_BATCH_ND")
def space_to_batch_pads_less_than_a_block_in_front(node, x, block, paddings):
    before = paddings[:, 0] % block
    return altered(node, (x, block, paddings), 2, np.stack([before, paddings.sum(1) - before], 1))


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND", "qint8")
def batch_to_space_crops_less_than_a_block_in_front(node, x, block, crops):
    before = crops[:, 0] % block
    return altered(node, (x, block, crops), 2, np.stack([before, crops.sum(1) - before], 1))


@mutant(Kind.SHAPE, "BATCH_TO_SPACE_ND", "int32")
def batch_to_space_takes_the_batch_for_the_outer_index(node, x, block, crops):
    y = right(node, x, block, crops)
    if not y.size:
        return y
    return if_it_fits(
        right(node, x.reshape(len(y), -1, x[0].size).swapaxes(0, 1).reshape(x.shape), block, crops), y
    )
