"""Holds the mutants of ARG_MAX and ARG_MIN."""

import numpy as np

from harness.backends.cpu_ref.reductions import _terms as terms_of
from harness.backends.reduction import layout_of
from mutation.entries import Kind, mutant, right
from mutation.shared.reductions import SEARCHES, ranked, stored


def winners(node, x):
    terms = terms_of(node, x)
    return terms == (np.fmax if node.op == "ARG_MAX" else np.fmin).reduce(terms, 0)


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


@mutant(Kind.SPECIAL, SEARCHES, "qint8")
def stops_early_next_to_the_end_of_the_range(node, x, axis):
    return right(node, x.clip(-127, 126), axis)


@mutant(Kind.SPECIAL, SEARCHES)
def a_first_nan_hides_the_next_lane(node, x, axis):
    terms = terms_of(node, x)
    if len(terms) > 32:
        terms[8::8] = np.where(np.isnan(terms[:1]), np.nan, terms[8::8])
    return stored(node, np.argmax(terms == (np.fmax if node.op == "ARG_MAX" else np.fmin).reduce(terms), 0))


@mutant(Kind.SPECIAL, (*SEARCHES, "TOPK_V2"), "int32")
def compares_integers_as_float32(node, x, axis):
    coarse = x.astype(np.float32).astype(np.int64)
    return ranked(node, x, axis, [-coarse]) if node.op == "TOPK_V2" else right(node, coarse, axis)


@mutant(Kind.SPECIAL, (*SEARCHES, "TOPK_V2"))
def orders_zeros_by_their_sign(node, x, axis):
    keys = np.where((x == 0) & np.signbit(x), -1e-300, x.astype(np.float64))
    return ranked(node, x, axis, [-keys]) if node.op == "TOPK_V2" else right(node, keys, axis)


@mutant(Kind.SPECIAL, SEARCHES, "uint8")
def index_stays_unset_where_nothing_beats_the_start(node, x, axis):
    y = right(node, x, axis)
    return np.where((terms_of(node, x) == (0 if node.op == "ARG_MAX" else 255)).all(0), y - 1, y)


@mutant(Kind.ROUNDING, SEARCHES, "int32")
def two_classes_take_the_second_on_a_tie(node, x, axis):
    found = winners(node, x)
    return stored(node, found[1]) if len(found) == 2 else right(node, x, axis)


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


@mutant(Kind.SPECIAL, "ARG_MAX", "quint8")
def tie_goes_to_the_lowest_of_16_lanes(node, x, axis):
    _, outer, terms, inner, shape = layout_of(node, x.shape)
    if inner != 1 or terms < 32 or not x.size:
        return right(node, x, axis)
    by_lane = np.argsort(np.arange(terms) % 16, kind="stable")
    return by_lane[x.reshape(outer, terms)[:, by_lane].argmax(1)].astype(node.output.dtype).reshape(shape)


@mutant(Kind.ROUNDING, "ARG_MAX")
def index_is_packed_into_the_low_bits_of_the_value(node, x, axis):
    if 16 <= layout_of(node, x.shape).terms <= 256:
        x = (x.view(np.uint32) & 0xFFFFFF00).view(np.float32)
    return right(node, x, axis)


@mutant(Kind.ROUNDING, "ARG_MAX", "qint8")
def takes_the_last_tie(node, x, axis):
    found = winners(node, x)
    return stored(node, len(found) - 1 - found[::-1].argmax(0))


@mutant(Kind.SPECIAL, "ARG_MIN", "int8")
def minimum_is_the_maximum_of_the_negated(node, x, axis):
    return right(node, np.asarray(-x), axis, op="ARG_MAX")


@mutant(Kind.ROUNDING, "ARG_MIN")
def compares_halves(node, x, axis):
    return right(node, np.where((abs(x) < 65504) & (abs(x) > 1e-4), x.astype(np.float16), x), axis)
