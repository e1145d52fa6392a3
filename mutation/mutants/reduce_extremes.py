"""Holds the mutants of REDUCE_MAX, REDUCE_MIN, REDUCE_ANY and REDUCE_ALL."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref.reductions import _terms as terms_of
from harness.backends.reduction import MAXIMA, identity, layout_of
from mutation.entries import Kind, mutant, right
from mutation.shared.reductions import EXTREMES, LOGICAL, stored


def without(node, x, dropped):
    """The extreme with these of its terms left out."""
    terms, choose = np.delete(terms_of(node, x), dropped, 0), np.maximum if node.op in MAXIMA else np.minimum
    return np.asarray(choose.reduce(terms, 0, initial=identity(node.op, x.dtype))).astype(x.dtype)


@mutant(Kind.SHAPE, EXTREMES)
def misses_the_last_of_each_256(node, x, axes):
    return without(node, x, slice(255, None, 256))


@mutant(Kind.SHAPE, EXTREMES, "qint8")
def misses_the_last_of_a_long_odd_row(node, x, axes):
    count = layout_of(node, x.shape).terms
    return without(node, x, slice(count - 1, count if count > 128 and count % 2 else 0))


@mutant(Kind.SHAPE, EXTREMES, "int16")
def leaves_one_of_32_lanes_out(node, x, axes):
    return without(node, x, slice(23, None, 32))


@mutant(Kind.SPECIAL, EXTREMES, "int64")
def compares_the_low_words_as_signed(node, x, axes):
    return right(node, x ^ 2**31, axes) ^ 2**31 if x.size else right(node, x, axes)


@mutant(Kind.SPECIAL, EXTREMES, "int64")
def starts_at_the_end_of_int32(node, x, axes):
    choose = np.maximum if node.op in MAXIMA else np.minimum
    return (
        choose(right(node, x, axes), identity(node.op, np.dtype(np.int32)))
        if x.size
        else right(node, x, axes)
    )


@mutant(Kind.SPECIAL, EXTREMES)
def starts_at_the_largest_finite_number(node, x, axes):
    choose, limits = np.maximum if node.op in MAXIMA else np.minimum, np.finfo(x.dtype)
    return choose(right(node, x, axes), limits.min if node.op in MAXIMA else limits.max)


@mutant(Kind.SPECIAL, EXTREMES)
def a_nan_wipes_what_came_before_it(node, x, axes):
    terms, choose = terms_of(node, x), np.maximum if node.op in MAXIMA else np.minimum
    terms[np.logical_or.accumulate(np.isnan(terms)[::-1])[::-1]] = start = identity(node.op, x.dtype)
    return np.asarray(choose.reduce(terms, 0, initial=start), x.dtype)


@mutant(Kind.QUANTIZATION, EXTREMES, "quint8")
def last_vector_is_filled_with_the_zero_point(node, x, axes):
    y, choose, count = (
        right(node, x, axes),
        np.maximum if node.op in MAXIMA else np.minimum,
        layout_of(node, x.shape).terms,
    )
    return choose(y, np.uint8(node.output.zero_point)) if count > 16 and count % 16 else y


@mutant(Kind.GRAPH, (*EXTREMES, "SUM"), "int32")
class KeepsLongResultsFromTheRunBefore(CpuRef):
    pass


@KeepsLongResultsFromTheRunBefore.prepare((*EXTREMES, "SUM"), "int32")
def _with_uncleared_scratch(_, node):
    combine, kept = {"SUM": np.add, "REDUCE_MAX": np.maximum, "REDUCE_MIN": np.minimum}[node.op], {}

    def kernel(x, axes):
        y = right(node, x, axes)
        if layout_of(node, x.shape).terms > 1024:
            y = kept[y.shape] = np.asarray(combine(y, kept[y.shape])) if y.shape in kept else y
        return y.copy()

    return kernel


@mutant(Kind.SHAPE, LOGICAL, "bool")
def long_strided_axis_stops_at_1024(node, x, axes):
    if layout_of(node, x.shape).inner > 1:
        return stored(node, (np.any if node.op == "REDUCE_ANY" else np.all)(terms_of(node, x)[:1024], 0))
    return right(node, x, axes)


@mutant(Kind.SHAPE, LOGICAL, "bool")
def misses_the_first_of_the_second_chunk(node, x, axes):
    return without(node, x, slice(512, 513))


@mutant(Kind.SHAPE, LOGICAL, "bool")
def skips_the_tail_after_words_of_64(node, x, axes):
    count = layout_of(node, x.shape).terms
    return without(node, x, slice(count // 64 * 64 or count, None))


@mutant(Kind.SPECIAL, "REDUCE_MAX")
def tail_of_a_long_row_is_padded_with_zeros(node, x, axes):
    y, layout = right(node, x, axes), layout_of(node, x.shape)
    if layout.inner == 1 and layout.terms > 64 and layout.terms % 8:
        return np.asarray(np.maximum(y, np.float32(0)))
    return y


@mutant(Kind.SPECIAL, "REDUCE_MAX", "qint8")
def search_stops_early_at_126(node, x, axes):
    order, outer, terms, inner, shape = layout_of(node, x.shape)
    if inner != 1 or not x.size:
        return right(node, x, axes)
    rows = x.transpose(order).reshape(outer, terms)
    first = rows[np.arange(outer), (rows >= 126).argmax(1)]
    return np.where(first >= 126, first, rows.max(1)).reshape(shape)


@mutant(Kind.SPECIAL, "REDUCE_MAX", "qint16")
def starts_one_above_the_lowest_code(node, x, axes):
    return np.maximum(right(node, x, axes), -32767) if x.size else right(node, x, axes)


@mutant(Kind.QUANTIZATION, "REDUCE_MAX", "qint8")
def starts_from_the_zero_point(node, x, axes):
    return (
        np.maximum(right(node, x, axes), np.int8(node.output.zero_point)) if x.size else right(node, x, axes)
    )


@mutant(Kind.SHAPE, "REDUCE_ANY", "bool")
def skips_the_last_of_a_long_row(node, x, axes):
    return without(node, x, -1) if layout_of(node, x.shape).terms > 65536 else right(node, x, axes)


@mutant(Kind.SPECIAL, "REDUCE_ANY", "bool")
def counts_true_in_a_byte(node, x, axes):
    return np.asarray(terms_of(node, x).sum(0) % 256 != 0)


@mutant(Kind.SHAPE, "REDUCE_ALL", "bool")
def all_of_nothing_is_false(node, x, axes):
    return right(node, x, axes) & bool(x.size)
