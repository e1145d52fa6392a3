"""Holds the mutants of SEGMENT_SUM and the UNSORTED_SEGMENT operators."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import kept, through, zeroed

_SORTED = "SEGMENT_SUM"
_UNSORTED = _SUM, _PROD, _MAX, _MIN = [f"UNSORTED_SEGMENT_{name}" for name in ("SUM", "PROD", "MAX", "MIN")]


@mutant(Kind.SHAPE, _SORTED)
def a_last_segment_of_one_row_is_not_written(node, x, ids):
    y = right(node, x, ids)
    return zeroed(y, -1) if ids.size > 1 and ids[-1] != ids[-2] else y


@mutant(Kind.SHAPE, _SORTED, "int32")
def a_segment_starts_again_at_each_block_of_256_rows(node, x, ids):
    for border in range(256, len(x), 256):
        x = zeroed(x, np.flatnonzero(ids[:border] == ids[border]))
    return right(node, x, ids)


@mutant(Kind.INDEX, (_SORTED, *_UNSORTED))
def segment_ids_have_16_bits(node, x, ids, *count):
    return right(node, x, np.where(ids > 0, ids % 65536, ids), *count)


@mutant(Kind.ROUNDING, (_SORTED, _SUM, _MAX, _MIN), "int32")
def integer_segments_go_through_float(node, x, *rest):
    return right(node, through(x, np.float32), *rest)


@mutant(Kind.ROUNDING, (_SORTED, _SUM, _PROD))
def segments_are_combined_in_halves(node, *inputs):
    return through(right(node, *inputs), np.float16)


@mutant(Kind.SPECIAL, _UNSORTED)
def a_negative_id_counts_as_0(node, x, ids, count):
    return right(node, x, np.asarray(np.maximum(ids, 0)), count)


@mutant(Kind.SPECIAL, _UNSORTED, "int32")
def only_an_id_of_minus_1_is_dropped(node, x, ids, count):
    return right(node, x, np.where(ids < -1, ids % count, ids), count)


@mutant(Kind.SHAPE, _UNSORTED)
def only_the_first_axis_of_the_ids_is_read(node, x, ids, count):
    return right(node, x, np.broadcast_to(ids[:, :1], ids.shape) if ids.ndim == 2 else ids, count)


@mutant(Kind.SPECIAL, (_PROD, _MAX, _MIN), "int32")
def an_empty_segment_is_0(node, x, ids, count):
    return zeroed(right(node, x, ids, count), np.setdiff1d(np.arange(count.item()), ids))


@mutant(Kind.SPECIAL, (_MAX, _MIN))
def an_empty_segment_is_infinite(node, *inputs):
    y = right(node, *inputs)
    return np.where(
        (abs(y) == np.finfo(y.dtype).max) & np.isfinite(inputs[0]).all(), y * np.float32("inf"), y
    )


@mutant(Kind.SPECIAL, _MAX)
def a_maximum_starts_from_the_smallest_positive_float(node, *inputs):
    y = right(node, *inputs)
    return np.maximum(y, np.finfo(y.dtype).tiny)


@mutant(Kind.GRAPH, _UNSORTED)
def the_ids_are_sorted_only_once(node, x, ids, count):
    return right(node, x, kept(node).setdefault((ids.shape, count.item()), ids.copy()), count)
