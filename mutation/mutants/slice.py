"""Holds the mutants of SLICE and STRIDED_SLICE."""

import numpy as np

from harness.errors import InvalidModel
from harness.ops.checks import constant_values
from harness.ops.slice import part
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import altered, if_it_fits, kept, zeroed


def _ignoring(option):
    def kernel(node, *inputs):
        try:
            return misread(node, *inputs, **{option: 0})
        except InvalidModel:  # the index has too many items then
            return right(node, *inputs)

    kernel.__name__ = f"{option}_is_ignored"
    globals()[kernel.__name__] = mutant(Kind.OPTION, "STRIDED_SLICE", ("qint8", "float32"))(kernel)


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


@mutant(Kind.SHAPE, "SLICE")
def slice_of_one_token_ignores_the_batch_stride(node, x, *rest):
    y = right(node, x, *rest)
    if x.ndim == 3 and y.size and y.shape == (len(x), 1, x.shape[2]):
        start = constant_values(node.inputs[1])[1] * x.shape[2]
        return x.ravel()[start : start + y.size].reshape(y.shape).copy()
    return y


@mutant(Kind.OPTION, "SLICE", "int64")
def size_of_minus_one_starts_at_zero(node, x, begin, size):
    y = right(node, x, begin, size)
    return x[(*(slice(b, b + n) for b, n in zip(np.where(size < 0, 0, begin), y.shape, strict=True)), ...)]


@mutant(Kind.SPECIAL, "SLICE")
def finite_values_have_the_range_of_halves(node, x, *rest):
    return right(node, np.where(np.isfinite(x), x.clip(-65504, 65504), x), *rest)


@mutant(Kind.GRAPH, "SLICE")
def slice_start_is_cached_until_the_shape_changes(node, x, begin, size):
    y = right(node, x, begin, size)
    first = kept(node).setdefault((x.shape, y.shape, size.tobytes()), begin)
    return altered(node, (x, begin, size), 1, first)


@mutant(Kind.SHAPE, "STRIDED_SLICE", "float16")
def every_second_element_loses_the_odd_last_one(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    fast = y.ndim and len(strides) == x.ndim and strides[-1] == 2 and y.shape[-1] > 8
    return zeroed(y, np.s_[..., y.shape[-1] // 8 * 8 :]) if fast else y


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


@mutant(Kind.OPTION, "STRIDED_SLICE")
def shrunk_axis_at_minus_one_takes_the_first(node, x, begin, end, strides):
    y, inputs = right(node, x, begin, end, strides), (x, begin, end, strides)
    shrunk = np.array([node.options["shrink_axis_mask"] >> i & 1 for i in range(len(begin))], bool)
    return altered(node, inputs, 1, np.where(shrunk & (begin == -1), 0, begin)) if y.size else y


@mutant(Kind.OPTION, "STRIDED_SLICE", "qint8")
def deinterleaving_blocks_always_take_the_even_lanes(node, x, *rest):
    y, slices = right(node, x, *rest), part(node, x.shape).slices
    taken = range(*slices[-1].indices(x.shape[-1])) if x.ndim else range(0)
    if taken.step == 2 and taken.start % 2 and len(taken) >= 16:
        at = np.array(taken) - (np.arange(len(taken)) < len(taken) // 16 * 16)
        return x[(*slices[:-1], at)].reshape(y.shape).copy()
    return y


@mutant(Kind.OPTION, "STRIDED_SLICE")
def subsampling_by_two_starts_columns_where_rows_start(node, x, *rest):
    y, slices = right(node, x, *rest), part(node, x.shape).slices
    if x.ndim == 4:
        rows, columns = (range(*slices[i].indices(x.shape[i])) for i in (1, 2))
        if rows.step == columns.step == 2 and y.size:
            at = np.minimum(np.array(columns) - columns.start + rows.start, x.shape[2] - 1)
            return x[slices[0], slices[1], :, slices[3]][:, :, at].reshape(y.shape).copy()
    return y


@mutant(Kind.SPECIAL, "STRIDED_SLICE", "int32")
def end_of_int_max_overflows_with_the_stride(node, x, begin, end, strides):
    y = right(node, x, begin, end, strides)
    used = [not node.options["end_mask"] >> i & 1 for i in range(len(end))]
    return zeroed(y, ...) if (np.array(used, bool) & (end >= 2**31 - 1) & (strides > 1)).any() else y


for _option in ("offset", "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"):
    _ignoring(_option)


@mutant(Kind.OPTION, "STRIDED_SLICE", ("float32", "qint8"))
def an_open_backward_slice_is_a_forward_slice_reversed(node, x, *operands):
    """x[::-2] becomes x[::2][::-1], which is the same only for an odd length."""
    y, slices = right(node, x, *operands), list(part(node, x.shape).slices)
    for axis, each in enumerate(slices):
        if (each.step or 1) < -1 and each.start == x.shape[axis] - 1 and each.stop is None:
            slices[axis] = slice(each.start - each.start % -each.step, None, each.step)
    return np.array(x[tuple(slices)]).reshape(y.shape)
