"""Holds the mutants of SCATTER_ND and DYNAMIC_UPDATE_SLICE."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import kept, through, zeroed


def _overwritten(node, indices, updates, shape):
    y = np.zeros(shape, updates.dtype)
    y[tuple(np.moveaxis(indices, -1, 0))] = updates
    return y


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_loses_repeats_within_a_vector(node, indices, updates, shape):
    if indices.ndim == 2 and len(indices) >= 16:
        updates = zeroed(updates, np.flatnonzero((indices[1:] == indices[:-1]).all(1)))
    return right(node, indices, updates, shape)


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_offset_has_16_bits(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return zeroed(y.ravel(), np.s_[65536:]).reshape(y.shape)


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_overwrites(node, *inputs):
    return _overwritten(node, *inputs)


@mutant(Kind.SHAPE, "SCATTER_ND", "bool")
def scatter_overwrites_booleans(node, *inputs):
    return _overwritten(node, *inputs)


@mutant(Kind.SPECIAL, "SCATTER_ND")
def scatter_of_opposite_infinities_keeps_the_last(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return y if np.isnan(updates).any() else np.where(np.isnan(y), np.float32("inf"), y)


@mutant(Kind.ROUNDING, "SCATTER_ND", "int64")
def scatter_adds_in_double(node, indices, updates, shape):
    return right(node, indices, updates.astype(np.float64), shape).astype(np.int64)


@mutant(Kind.ROUNDING, "SCATTER_ND")
def long_sums_are_in_halves(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return through(y, np.float16) if updates.size > 8 * y.size else y


@mutant(Kind.ROUNDING, "SCATTER_ND", "int32")
def scatter_adds_in_float(node, indices, updates, shape):
    return right(node, indices, updates.astype(np.float32), shape).astype(np.int32)


@mutant(Kind.GRAPH, "SCATTER_ND", "int32")
def scatter_clears_only_what_it_writes(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    written = right(node, indices, np.ones_like(updates), shape) != 0
    kept(node)[y.shape] = np.where(written, y, kept(node).get(y.shape, y))
    return kept(node)[y.shape].copy()


@mutant(Kind.GRAPH, "SCATTER_ND", "int8")
def scatter_never_clears_its_output(node, *inputs):
    y = right(node, *inputs)
    kept(node)[y.shape] = y + kept(node).get(y.shape, 0)
    return kept(node)[y.shape].copy()


@mutant(Kind.SHAPE, "DYNAMIC_UPDATE_SLICE", "float16")
def one_step_of_a_cache_is_written_for_the_first_head_only(node, x, update, start):
    step = x.ndim == 4 and update.shape == (*x.shape[:2], 1, x.shape[3]) and x.shape[2] > 1
    return right(node, x, update[:, :1] if step else update, start)


@mutant(Kind.SHAPE, "DYNAMIC_UPDATE_SLICE", "qint8")
def update_start_is_kept_in_a_byte(node, x, update, start):
    room = np.subtract(x.shape, update.shape).astype(start.dtype)
    return right(node, x, update, start.clip(0, room) % 256)


@mutant(Kind.SPECIAL, "DYNAMIC_UPDATE_SLICE")
def start_is_cut_to_32_bits_before_the_clamp(node, x, update, start):
    return right(node, x, update, start.astype(np.int32))


@mutant(Kind.SPECIAL, "DYNAMIC_UPDATE_SLICE", ("int8", "qint8"))
def negative_start_counts_from_the_end(node, x, update, start):
    return right(node, x, update, np.where(start < 0, start + np.array(x.shape, start.dtype), start))


@mutant(Kind.GRAPH, "DYNAMIC_UPDATE_SLICE")
def constant_operand_is_updated_in_place(node, x, update, start):
    if node.inputs[0].data is not None:
        x = kept(node)["x"] = right(node, kept(node).get("x", x), update, start)
    return right(node, x, update, start)
