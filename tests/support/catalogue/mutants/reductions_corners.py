"""Slips along an axis that need two conditions at once."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.mutants.reductions_order import EXTREMES, LOGICAL, SEARCHES, falling, ranked, winners
from catalogue.mutants.reductions_sums import SUMS, codes, divisor, rescaling, stored, terms_of
from harness.backends.reduction import layout_of, reduced_axes


@mutant(Kind.OPTION, (*SUMS, *EXTREMES), "int32")
def no_axes_means_all_axes(node, x, axes):
    y = right(node, x, axes)
    return np.full_like(y, x.max()) if x.size and not axes.size else y


@mutant(Kind.OPTION, "MEAN", "quint8")
def image_path_needs_its_axes_in_order(node, x, axes):
    swapped = x.ndim == 4 and axes.ravel().tolist() == [2, 1]
    return right(node, np.broadcast_to(x[:, :1], x.shape) if swapped else x, axes)


@mutant(Kind.SHAPE, (*SUMS, *EXTREMES, "REDUCE_PROD"))
def merges_reduced_axes_across_a_kept_one(node, x, axes):
    if x.ndim == 3 and reduced_axes(node, 3) == (0, 2):
        x = x.reshape(x.shape[1], x.shape[0], x.shape[2]).swapaxes(0, 1)
    return right(node, x, axes)


@mutant(Kind.SHAPE, (*SUMS, *EXTREMES))
def whole_tensor_path_drops_its_tail(node, x, axes):
    if x.ndim > 1 and len(reduced_axes(node, x.ndim)) == x.ndim and x.size > 1024:
        x = x.copy()
        x.flat[x.size // 256 * 256 :] = x.flat[0]
    return right(node, x, axes)


@mutant(Kind.SHAPE, LOGICAL, "bool")
def long_strided_axis_stops_at_1024(node, x, axes):
    if layout_of(node, x.shape).inner > 1:
        return stored(node, (np.any if node.op == "REDUCE_ANY" else np.all)(terms_of(node, x)[:1024], 0))
    return right(node, x, axes)


@mutant(Kind.SPECIAL, (*SUMS, "REDUCE_PROD"))
def strided_path_skips_nan(node, x, axes):
    strided = layout_of(node, x.shape).inner >= 8
    return right(node, np.where(np.isnan(x), np.float32(1), x) if strided else x, axes)


@mutant(Kind.ROUNDING, SUMS)
def strided_path_multiplies_by_ones_in_tf32(node, x, axes):
    if layout_of(node, x.shape).inner >= 64:
        x = np.where(np.isfinite(x), (x.view(np.int32) + 4096 & ~8191).view(np.float32), x)
    return right(node, x, axes)


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def product_is_the_exp_of_a_sum_of_logarithms(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, np.sign(terms).prod(0) * np.exp(np.log(abs(terms)).astype(np.float32).sum(0)))


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def mean_of_four_shifts_without_rounding(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor) if ratio == 1 / 4 and len(terms) == 4 else None


@rescaling(Kind.ROUNDING, SUMS, "qint8")
def long_sums_truncate(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor) if len(terms) > 256 else None


@rescaling(Kind.SPECIAL, SUMS, "quint8")
def strided_lanes_of_16_bits_take_258_rows(node, terms, ratio):
    if len(node.inputs[0].shape) - 1 in reduced_axes(node, len(node.inputs[0].shape)):
        return None
    zero = node.inputs[0].zero_point
    parts = np.add.reduceat(terms + zero, range(0, len(terms), 258)).astype(np.uint16)
    return codes(node, (parts.sum(0, np.int64) - zero * len(terms)) * ratio)


@mutant(Kind.SPECIAL, "SUM", "int32")
def integer_sum_of_small_values_is_16_bits(node, x, axes):
    terms = terms_of(node, x)
    small = abs(terms).max(initial=0) < 2**15
    return (
        stored(node, terms.sum(0).astype(np.int16) // divisor(node, terms)) if small else right(node, x, axes)
    )


@mutant(Kind.SPECIAL, EXTREMES, "int64")
def compares_the_low_words_as_signed(node, x, axes):
    return right(node, x ^ 2**31, axes) ^ 2**31 if x.size else right(node, x, axes)


@mutant(Kind.SPECIAL, SEARCHES, "qint8")
def stops_early_next_to_the_end_of_the_range(node, x, axis):
    return right(node, x.clip(-127, 126), axis)


@mutant(Kind.SPECIAL, SEARCHES)
def a_first_nan_hides_the_next_lane(node, x, axis):
    terms = terms_of(node, x)
    if len(terms) > 32:
        terms[8::8] = np.where(np.isnan(terms[:1]), np.nan, terms[8::8])
    return stored(node, np.argmax(terms == (np.fmax if node.op == "ARG_MAX" else np.fmin).reduce(terms), 0))


@mutant(Kind.ROUNDING, SEARCHES, "int32")
def two_classes_take_the_second_on_a_tie(node, x, axis):
    found = winners(node, x)
    return stored(node, found[1]) if len(found) == 2 else right(node, x, axis)


@mutant(Kind.OPTION, "CUMSUM", "int64")
def reverse_alone_is_lost_on_inner_rows(node, x, axis):
    lost = not node.options["exclusive"] and axis.item() % x.ndim == x.ndim - 1
    return misread(node, x, axis, reverse=False) if lost else right(node, x, axis)


@mutant(Kind.SHAPE, "CUMSUM")
def carry_between_blocks_of_32_is_half_precision(node, x, axis):
    y = right(node, x, axis)
    if x.size and x.shape[axis.item()] > 32 and not any(node.options.values()):
        lines = y.swapaxes(0, axis.item())
        lines[32:] += np.where(abs(lines[31]) < 65504, lines[31].astype(np.float16) - lines[31], 0)
    return y


@mutant(Kind.ROUNDING, "TOPK_V2", "int32")
def full_sort_is_not_stable(node, x, k):
    full = x.size and k.item() == x.shape[-1]
    return ranked(node, x, k, [-np.indices(x.shape)[-1], falling(x)]) if full else right(node, x, k)


@mutant(Kind.SHAPE, "TOPK_V2", "quint8")
def rank_3_indices_count_from_the_start_of_a_matrix(node, x, k):
    values, indices = right(node, x, k)
    if x.ndim == 3 and x.size:
        indices = indices + (np.arange(x.shape[1]) * x.shape[2])[:, None].astype(indices.dtype)
    return [values, indices]
