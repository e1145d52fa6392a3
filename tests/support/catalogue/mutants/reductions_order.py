"""Slips in the operators that compare along an axis."""

import numpy as np

from catalogue.entries import Kind, mutant, right
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref.reductions import _terms as terms_of
from harness.backends.reduction import MAXIMA, identity, layout_of

EXTREMES, LOGICAL, SEARCHES = (
    ("REDUCE_MAX", "REDUCE_MIN"),
    ("REDUCE_ANY", "REDUCE_ALL"),
    ("ARG_MAX", "ARG_MIN"),
)


def without(node, x, dropped):
    """The extreme with these of its terms left out."""
    terms, choose = np.delete(terms_of(node, x), dropped, 0), np.maximum if node.op in MAXIMA else np.minimum
    return np.asarray(choose.reduce(terms, 0, initial=identity(node.op, x.dtype))).astype(x.dtype)


def winners(node, x):
    terms = terms_of(node, x)
    return terms == (np.fmax if node.op == "ARG_MAX" else np.fmin).reduce(terms, 0)


def ranked(node, x, k, keys):
    """TOPK_V2 with these keys, of which the last counts most."""
    indices = np.lexsort(keys)[..., : k.item()]
    return [np.take_along_axis(x, indices, -1), indices.astype(node.outputs[1].dtype)]


def falling(x):
    return -x if x.dtype.kind == "f" else ~x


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


@mutant(Kind.SHAPE, LOGICAL, "bool")
def misses_the_first_of_the_second_chunk(node, x, axes):
    return without(node, x, slice(512, 513))


@mutant(Kind.SHAPE, LOGICAL, "bool")
def skips_the_tail_after_words_of_64(node, x, axes):
    count = layout_of(node, x.shape).terms
    return without(node, x, slice(count // 64 * 64 or count, None))


@mutant(Kind.SPECIAL, "REDUCE_ANY", "bool")
def counts_true_in_a_byte(node, x, axes):
    return np.asarray(terms_of(node, x).sum(0) % 256 != 0)


@mutant(Kind.SPECIAL, EXTREMES, "int64")
def starts_at_the_end_of_int32(node, x, axes):
    choose = np.maximum if node.op in MAXIMA else np.minimum
    return (
        choose(right(node, x, axes), identity(node.op, np.dtype(np.int32)))
        if x.size
        else right(node, x, axes)
    )


@mutant(Kind.SPECIAL, "REDUCE_MAX", "qint16")
def starts_one_above_the_lowest_code(node, x, axes):
    return np.maximum(right(node, x, axes), -32767) if x.size else right(node, x, axes)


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


@mutant(Kind.SHAPE, SEARCHES, "qint8")
def index_has_8_bits(node, x, axis):
    return right(node, x, axis) % 256


@mutant(Kind.SHAPE, SEARCHES)
def index_has_16_bits(node, x, axis):
    return right(node, x, axis) % 65536


@mutant(Kind.SHAPE, SEARCHES, "float16")
def index_is_held_in_half_precision(node, x, axis):
    y = right(node, x, axis)
    return np.minimum(y, 65504).astype(np.float16).astype(y.dtype)


@mutant(Kind.ROUNDING, SEARCHES, "quint8")
def lowest_of_16_lanes_wins_a_tie(node, x, axis):
    found = np.moveaxis(winners(node, x), 0, -1)
    order = np.argsort(np.arange(found.shape[-1]) % 16, kind="stable")
    return np.asarray(order[found[..., order].argmax(-1)], node.output.dtype)


@mutant(Kind.ROUNDING, SEARCHES)
def later_chunk_of_1024_wins_a_tie(node, x, axis):
    found = np.moveaxis(winners(node, x), 0, -1)
    order = np.argsort(-(np.arange(found.shape[-1]) // 1024), kind="stable")
    return np.asarray(order[found[..., order].argmax(-1)], node.output.dtype)


@mutant(Kind.ROUNDING, (*SEARCHES, "TOPK_V2"))
def index_is_packed_into_the_low_bits_of_the_key(node, x, axis):
    coarse = np.where(np.isfinite(x), (x.view(np.int32) & ~15).view(np.float32), x)
    return ranked(node, x, axis, [-coarse]) if node.op == "TOPK_V2" else right(node, coarse, axis)


@mutant(Kind.SPECIAL, (*SEARCHES, "TOPK_V2"), "int32")
def compares_integers_as_float32(node, x, axis):
    coarse = x.astype(np.float32).astype(np.int64)
    return ranked(node, x, axis, [-coarse]) if node.op == "TOPK_V2" else right(node, coarse, axis)


@mutant(Kind.SPECIAL, (*SEARCHES, "TOPK_V2"))
def orders_zeros_by_their_sign(node, x, axis):
    keys = np.where((x == 0) & np.signbit(x), -1e-300, x.astype(np.float64))
    return ranked(node, x, axis, [-keys]) if node.op == "TOPK_V2" else right(node, keys, axis)


@mutant(Kind.SPECIAL, "ARG_MIN", "int8")
def minimum_is_the_maximum_of_the_negated(node, x, axis):
    return right(node, np.asarray(-x), axis, op="ARG_MAX")


@mutant(Kind.SPECIAL, SEARCHES, "uint8")
def index_stays_unset_where_nothing_beats_the_start(node, x, axis):
    y = right(node, x, axis)
    return np.where((terms_of(node, x) == (0 if node.op == "ARG_MAX" else 255)).all(0), y - 1, y)


@mutant(Kind.OPTION, "TOPK_V2")
def leaves_a_large_k_unsorted(node, x, k):
    values, indices = right(node, x, k)
    if 64 < k.item() < x.shape[-1]:
        indices = np.sort(indices)
    return [np.take_along_axis(x, indices, -1) if x.size else values, indices]


@mutant(Kind.OPTION, "TOPK_V2", "qint8")
def k_of_one_takes_the_last_of_equals(node, x, k):
    later = -np.indices(x.shape)[-1] if x.size else x
    return ranked(node, x, k, [later, falling(x)]) if k.item() == 1 and x.size else right(node, x, k)


@mutant(Kind.SHAPE, "TOPK_V2")
def keeps_at_most_8_from_each_chunk_of_256(node, x, k):
    if not x.size or x.shape[-1] <= 256:
        return right(node, x, k)
    chunks = np.split(-x, range(256, x.shape[-1], 256), -1)
    places = np.concatenate([chunk.argsort(kind="stable").argsort() for chunk in chunks], -1)
    return ranked(node, x, k, [-x, places >= 8])


@mutant(Kind.SHAPE, "TOPK_V2", "quint8")
def top_indices_are_signed_16_bits(node, x, k):
    values, indices = right(node, x, k)
    return [values, indices.astype(np.int16).astype(indices.dtype)]


@mutant(Kind.SPECIAL, "TOPK_V2", "int16")
def taken_elements_are_marked_with_the_lowest_value(node, x, k):
    values, indices = right(node, x, k)
    return [values, np.where(values == -32768, 0, indices).astype(indices.dtype)]
