"""Slips in padding and slicing."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.operands import altered, if_it_fits, kept, through, zeroed


def _border(x, paddings):
    return np.pad(np.zeros(x.shape, bool), paddings, constant_values=True) if x.ndim else np.zeros((), bool)


@mutant(Kind.QUANTIZATION, "PAD", "qint8")
def pad_drops_the_sign_of_the_lowest_zero_point(node, x, paddings):
    y = right(node, x, paddings)
    return np.where(_border(x, paddings), np.int8(127), y) if node.output.zero_point == -128 else y


@mutant(Kind.QUANTIZATION, "PAD", "quint8")
def pad_of_images_fills_with_code_0(node, x, paddings):
    y = right(node, x, paddings)
    return zeroed(y, _border(x, paddings)) if x.ndim == 4 and not paddings[[0, 3]].any() else y


@mutant(Kind.SHAPE, "PAD")
def pad_of_channels_alone_puts_all_behind(node, x, paddings):
    if x.ndim == 4 and not paddings[:3].any():
        return altered(node, (x, paddings), 1, [(0, sum(pair)) for pair in paddings])
    return right(node, x, paddings)


@mutant(Kind.GRAPH, "PAD")
def pad_clears_its_border_once_for_each_output_shape(node, x, paddings):
    y = right(node, x, paddings)
    kept(node)[y.shape] = np.where(_border(x, paddings), kept(node).get(y.shape, y), y)
    return kept(node)[y.shape].copy()


@mutant(Kind.SHAPE, "PAD", "int32")
def paddings_are_kept_in_a_byte(node, x, paddings):
    before = paddings.reshape(-1, 2)[:, 0] % 256
    return altered(node, (x, paddings), 1, np.stack([before, paddings.reshape(-1, 2).sum(1) - before], 1))


@mutant(Kind.SPECIAL, "PADV2")
def infinite_pad_value_becomes_finite(node, x, paddings, value):
    return right(node, x, paddings, np.clip(value, -np.finfo("f4").max, np.finfo("f4").max))


@mutant(Kind.ROUNDING, "PADV2", "int32")
def pad_value_is_kept_as_a_float(node, x, paddings, value):
    return right(node, x, paddings, through(value, np.float32))


@mutant(Kind.OPTION, "PADV2", "qint16")
def pad_value_is_set_by_memset(node, x, paddings, value):
    return right(node, x, paddings, np.asarray((value.astype(np.int32) & 255) * 257).astype(np.int16))


@mutant(Kind.GRAPH, "PADV2", "qint8")
def fed_pad_value_is_cached(node, x, paddings, value):
    return right(node, x, paddings, kept(node).setdefault("value", value))


@mutant(Kind.QUANTIZATION, "PADV2", "qint8")
def pad_value_of_code_0_means_none(node, x, paddings, value):
    return right(node, x, paddings, value if value.any() else np.full_like(value, node.output.zero_point))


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


@mutant(Kind.SHAPE, "SLICE")
def slice_of_whole_vectors_rounds_its_start_down(node, x, begin, size):
    y = right(node, x, begin, size)
    if x.ndim and y.size and y.shape[-1] % 4 == 0 and x.shape[-1] % 4 == 0:
        return if_it_fits(altered(node, (x, begin, size), 1, [*begin[:-1], begin[-1] // 4 * 4]), y)
    return y


@mutant(Kind.SHAPE, "SLICE", "qint8")
def slice_offset_has_16_bits(node, x, begin, size):
    places = right(node, np.arange(x.size).reshape(x.shape), begin, size)
    return x.ravel()[places - (places.min() >> 16 << 16 if places.size else 0)]


@mutant(Kind.OPTION, "SLICE", "int64")
def size_of_minus_one_starts_at_zero(node, x, begin, size):
    y = right(node, x, begin, size)
    return x[(*(slice(b, b + n) for b, n in zip(np.where(size < 0, 0, begin), y.shape, strict=True)), ...)]


@mutant(Kind.GRAPH, "SLICE")
def slice_start_is_cached_until_the_shape_changes(node, x, begin, size):
    y = right(node, x, begin, size)
    first = kept(node).setdefault((x.shape, y.shape, size.tobytes()), begin)
    return altered(node, (x, begin, size), 1, first)


@mutant(Kind.OPTION, "STRIDED_SLICE")
def unit_strides_in_size_are_copied_forwards(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    return (
        y[..., ::-1]
        if y.ndim and strides.size == x.ndim and (strides[-1:] == -1).all() and (abs(strides) == 1).all()
        else y
    )


@mutant(Kind.OPTION, "STRIDED_SLICE", "qint8")
def begin_mask_has_four_bits(node, *inputs):
    y = right(node, *inputs)
    masked = [i for i in range(4, len(inputs[1])) if node.options["begin_mask"] >> i & 1]
    return np.roll(y, 1, -1) if masked and y.ndim and any(inputs[1][masked]) else y


@mutant(Kind.SPECIAL, "STRIDED_SLICE", "int32")
def end_of_int_max_overflows_with_the_stride(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    used = [not node.options["end_mask"] >> i & 1 for i in range(len(end))]
    return zeroed(y, ...) if (np.array(used, bool) & (end >= 2**31 - 1) & (strides > 1)).any() else y


@mutant(Kind.OPTION, "STRIDED_SLICE")
def shrunk_axis_at_minus_one_takes_the_first(node, x, begin, end, strides):
    y, inputs = right(node, x, begin, end, strides), (x, begin, end, strides)
    shrunk = np.array([node.options["shrink_axis_mask"] >> i & 1 for i in range(len(begin))], bool)
    return altered(node, inputs, 1, np.where(shrunk & (begin == -1), 0, begin)) if y.size else y


@mutant(Kind.SHAPE, "STRIDED_SLICE", "float16")
def every_second_element_loses_the_odd_last_one(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    fast = y.ndim and len(strides) == x.ndim and strides[-1] == 2 and y.shape[-1] > 8
    return zeroed(y, np.s_[..., y.shape[-1] // 8 * 8 :]) if fast else y
