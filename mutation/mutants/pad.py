"""Holds the mutants of PAD, PADV2 and MIRROR_PAD."""

import numpy as np

from harness.ops.shared.movement_operands import pairs
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import altered, kept, through, zeroed


def _border(x, paddings):
    return np.pad(np.zeros(x.shape, bool), paddings, constant_values=True) if x.ndim else np.zeros((), bool)


@mutant(Kind.SHAPE, "PAD")
def pad_of_channels_alone_puts_all_behind(node, x, paddings):
    if x.ndim == 4 and not paddings[:3].any():
        return altered(node, (x, paddings), 1, [(0, sum(pair)) for pair in paddings])
    return right(node, x, paddings)


@mutant(Kind.SHAPE, "PAD", "int32")
def paddings_are_kept_in_a_byte(node, x, paddings):
    before = paddings.reshape(-1, 2)[:, 0] % 256
    return altered(node, (x, paddings), 1, np.stack([before, paddings.reshape(-1, 2).sum(1) - before], 1))


@mutant(Kind.SHAPE, "PAD")
def pad_of_three_channels_copies_four_lanes(node, x, paddings):
    y, rows = right(node, x, paddings).copy(), pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and x.size and x.shape[3] == 3 and not np.any((rows[0], rows[3])) and rows[2][1]:
        top, left = rows[1][0], rows[2][0]
        y[:, top : top + x.shape[1] - 1, left + x.shape[2], 0] = x[:, 1:, 0, 0]
    return y


@mutant(Kind.OPTION, "PAD")
def pad_behind_the_last_row_is_skipped_without_another(node, x, paddings):
    y = right(node, x, paddings)
    only_rows = x.ndim == 4 and paddings[1].any() and not paddings[[0, 2, 3]].any()
    return np.resize(x, y.shape) if only_rows else y


@mutant(Kind.OPTION, "PAD")
def pad_swaps_before_and_after(node, x, paddings):
    return altered(node, (x, paddings), 1, paddings[:, ::-1])


@mutant(Kind.QUANTIZATION, "PAD", "qint8")
def pad_drops_the_sign_of_the_lowest_zero_point(node, x, paddings):
    y = right(node, x, paddings)
    return np.where(_border(x, paddings), np.int8(127), y) if node.output.zero_point == -128 else y


@mutant(Kind.QUANTIZATION, "PAD", "quint8")
def pad_of_images_fills_with_code_0(node, x, paddings):
    y = right(node, x, paddings)
    return zeroed(y, _border(x, paddings)) if x.ndim == 4 and not paddings[[0, 3]].any() else y


@mutant(Kind.QUANTIZATION, "PAD", "qint8")
def channel_padding_of_whole_vectors_is_zeroed(node, x, paddings):
    rows = pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and not np.any(rows[:3]) and rows[3][1] >= 16:
        return np.pad(x, rows)
    return right(node, x, paddings)


@mutant(Kind.GRAPH, "PAD")
def pad_clears_its_border_once_for_each_output_shape(node, x, paddings):
    y = right(node, x, paddings)
    kept(node)[y.shape] = np.where(_border(x, paddings), kept(node).get(y.shape, y), y)
    return kept(node)[y.shape].copy()


@mutant(Kind.OPTION, "PADV2", "qint16")
def pad_value_is_set_by_memset(node, x, paddings, value):
    return right(node, x, paddings, np.asarray((value.astype(np.int32) & 255) * 257).astype(np.int16))


@mutant(Kind.OPTION, "PADV2", "bool")
def pad_value_is_ignored(node, x, paddings, _):
    return right(node, x, paddings)


@mutant(Kind.SPECIAL, "PADV2")
def minus_infinity_is_padded_as_the_lowest_value(node, x, paddings, value):
    return right(node, x, paddings, np.maximum(value, np.finfo(np.float32).min))


@mutant(Kind.SPECIAL, "PADV2")
def infinite_pad_value_becomes_finite(node, x, paddings, value):
    return right(node, x, paddings, np.clip(value, -np.finfo("f4").max, np.finfo("f4").max))


@mutant(Kind.QUANTIZATION, "PADV2", "qint8")
def pad_value_of_code_0_means_none(node, x, paddings, value):
    return right(node, x, paddings, value if value.any() else np.full_like(value, node.output.zero_point))


@mutant(Kind.ROUNDING, "PADV2", "int32")
def pad_value_is_kept_as_a_float(node, x, paddings, value):
    return right(node, x, paddings, through(value, np.float32))


@mutant(Kind.GRAPH, "PADV2", "qint8")
def fed_pad_value_is_cached(node, x, paddings, value):
    return right(node, x, paddings, kept(node).setdefault("value", value))


@mutant(Kind.OPTION, "MIRROR_PAD")
def symmetric_pad_of_the_batch_reflects(node, x, paddings):
    y = np.array(right(node, x, paddings))
    if x.ndim == 4 and node.options["mode"] == "SYMMETRIC" and paddings[0, 0] and len(x) > 1:
        y[paddings[0, 0] - 1] = y[paddings[0, 0] + 1]
    return y


@mutant(Kind.OPTION, "MIRROR_PAD", "qint8")
def symmetric_pad_of_the_whole_length_stops_one_short(node, x, paddings):
    y = np.array(right(node, x, paddings))
    if y.size and x.ndim and paddings[-1, 1] == x.shape[-1] > 1:
        y[..., -1] = y[..., -2]
    return y


@mutant(Kind.OPTION, "MIRROR_PAD")
def reflection_by_one_around_an_image_repeats_the_edge(node, x, paddings):
    fast = paddings.tolist() == [[0, 0], [1, 1], [1, 1], [0, 0]]
    return misread(node, x, paddings, mode="SYMMETRIC") if fast else right(node, x, paddings)


@mutant(Kind.OPTION, "MIRROR_PAD")
def mirror_pad_reverses_rgb_pixels_by_the_element(node, x, paddings):
    y, rows = right(node, x, paddings).copy(), pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and x.shape[3] == 3 and not any(rows[3]):
        y[:, :, : rows[2][0]] = y[:, :, : rows[2][0], ::-1].copy()
    return y


@mutant(Kind.OPTION, "MIRROR_PAD", "qint16")
def mirror_pad_always_reflects(node, *inputs):
    return misread(node, *inputs, mode="REFLECT")
