"""Slips in moving data that need two things at once, or an unusual call."""

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.operands import altered, zeroed


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_has_room_for_32_inputs(node, *xs):
    return right(node, *xs[:32], *map(np.zeros_like, xs[32:]))


@mutant(Kind.SHAPE, "SPLIT")
def split_has_room_for_32_outputs(node, *inputs):
    ys = right(node, *inputs)
    return [*ys[:32], *map(np.zeros_like, ys[32:])] if len(node.outputs) > 32 else ys


@mutant(Kind.SHAPE, "CONCATENATION")
def single_channels_are_interleaved_backwards(node, *xs):
    planes = (
        xs[0].ndim > 1 and all(x.shape[-1] == 1 for x in xs) and (node.options["axis"] + 1) % xs[0].ndim == 0
    )
    return right(node, *(xs[::-1] if planes else xs))


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_of_rank_5_ignores_the_outer_axis(node, *xs):
    y = right(node, *xs)
    return zeroed(y, np.s_[1:]) if y.ndim >= 5 and node.options["axis"] % y.ndim else y


@mutant(Kind.SHAPE, ("PAD", "SLICE", "TRANSPOSE", "TILE"), "qint8")
def bytes_are_moved_in_four_dimensions(node, x, *rest):
    y = right(node, x, *rest)
    return zeroed(y, np.s_[1:]) if x.ndim == 5 else y


@mutant(Kind.SPECIAL, ("CONCATENATION", "PAD", "GATHER"), "float16")
def halves_are_clamped_to_finite(node, *inputs):
    return right(node, *inputs).clip(-65504, 65504)


@mutant(Kind.SHAPE, "TRANSPOSE")
def transpose_leaves_a_rest_after_tiles_of_64(node, x, perm):
    y = right(node, x, perm)
    tiled = y.ndim >= 2 and perm[-1] % y.ndim != y.ndim - 1 and min(y.shape[-1], x.shape[-1]) > 64
    return zeroed(y, np.s_[..., y.shape[-1] // 64 * 64 :]) if tiled else y


@mutant(Kind.SHAPE, "TRANSPOSE")
def transpose_of_axes_of_one_is_a_reshape(node, x, perm):
    y = right(node, x, perm)
    return x.reshape(y.shape) if x.ndim == 3 and x.shape[1] == 1 else y


@mutant(Kind.OPTION, "PAD")
def pad_behind_the_last_row_is_skipped_without_another(node, x, paddings):
    y = right(node, x, paddings)
    only_rows = x.ndim == 4 and paddings[1].any() and not paddings[[0, 2, 3]].any()
    return np.resize(x, y.shape) if only_rows else y


@mutant(Kind.SPECIAL, "PADV2")
def minus_infinity_is_padded_as_the_lowest_value(node, x, paddings, value):
    return right(node, x, paddings, np.maximum(value, np.finfo(np.float32).min))


@mutant(Kind.OPTION, "MIRROR_PAD")
def symmetric_pad_of_the_batch_reflects(node, x, paddings):
    y = np.array(right(node, x, paddings))
    if x.ndim == 4 and node.options["mode"] == "SYMMETRIC" and paddings[0, 0] and len(x) > 1:
        y[paddings[0, 0] - 1] = y[paddings[0, 0] + 1]
    return y


@mutant(Kind.OPTION, "STRIDED_SLICE")
def shrunk_axis_obeys_its_end_mask(node, x, begin, end, strides):
    y, options = right(node, x, begin, end, strides), node.options
    return zeroed(y, ...) if options["shrink_axis_mask"] & options["end_mask"] else y


@mutant(Kind.OPTION, "STRIDED_SLICE")
def two_new_axes_count_as_one(node, *inputs):
    y = right(node, *inputs)
    return np.roll(y, 1) if node.options["new_axis_mask"].bit_count() > 1 else y


@mutant(Kind.OPTION, "STRIDED_SLICE", "qint8")
def stride_is_kept_in_two_bits(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    wide = y.ndim == len(strides) and any(n > 1 and abs(s) > 3 for n, s in zip(y.shape, strides, strict=True))
    return np.roll(y, 1) if wide else y


@mutant(Kind.OPTION, ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"))
def block_size_is_at_most_4(node, x):
    y = right(node, x)
    return x.reshape(y.shape) if node.options["block_size"] > 4 else y


@mutant(Kind.OPTION, "SPACE_TO_BATCH_ND")
def block_of_one_column_is_taken_for_square(node, x, block, paddings):
    y = right(node, x, block, paddings)
    return y[::-1] if block.size == 2 and block[1] == 1 else y


@mutant(Kind.SHAPE, "TILE")
def tile_of_one_channel_copies_rows(node, x, multiples):
    y = right(node, x, multiples)
    return np.resize(x, y.shape) if x.ndim > 1 and x.shape[-1] == 1 and multiples[-1] > 1 else y


@mutant(Kind.SHAPE, "UNPACK")
def unpack_of_a_last_axis_of_one_is_skipped(node, x):
    y = right(node, x)
    return np.zeros_like(y) if len(node.outputs) == 1 and (node.options["axis"] + 1) % x.ndim == 0 else y


@mutant(Kind.GRAPH, "CONCATENATION")
def constant_inputs_are_joined_first(node, *xs):
    order = sorted(range(len(xs)), key=lambda i: node.inputs[i].data is None)
    return right(node, *(xs[i] for i in order))


@mutant(Kind.QUANTIZATION, "CONCATENATION", "qint8")
def constant_input_is_uploaded_as_unsigned(node, *xs):
    return right(node, *(x if t.data is None else ~x for x, t in zip(xs, node.inputs, strict=True)))


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "quint8")
def zero_point_is_a_signed_byte_and_saturates(node, x, *rest):
    y, zero = right(node, x, *rest), node.output.zero_point
    return np.where(right(node, np.full_like(x, zero ^ 1), *rest) == zero, np.uint8(min(zero, 127)), y)


@mutant(Kind.OPTION, "REVERSE_SEQUENCE")
def sequence_axes_that_are_apart_get_half_the_length(node, x, lengths):
    y, o = right(node, x, lengths), node.options
    return altered(node, (x, lengths), 1, lengths // 2) if o["seq_dim"] - o["batch_dim"] > 1 else y
