"""Slips in indexing that need two things at once, or an unusual call."""

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.operands import kept, zeroed


@mutant(Kind.OPTION, "GATHER")
def negative_axis_with_batches_counts_from_the_indices(node, x, indices):
    y, options = right(node, x, indices), node.options
    return np.roll(y, 1) if options["axis"] < -1 and options["batch_dims"] > 0 else y


@mutant(Kind.SHAPE, "GATHER", "qint8")
def gather_on_the_last_axis_skips_a_tail(node, x, indices):
    y = right(node, x, indices)
    last = (node.options["axis"] + 1) % x.ndim == 0 and indices.ndim and indices.shape[-1] > 16
    return zeroed(y, np.s_[..., y.shape[-1] // 16 * 16 :]) if last else y


@mutant(Kind.SPECIAL, "GATHER")
def int16_indices_are_read_as_bytes(node, x, indices):
    return right(node, x, indices % 256 if indices.dtype == np.int16 else indices)


@mutant(Kind.SPECIAL, "GATHER")
def int64_indices_are_cut_to_16_bits(node, x, indices):
    return right(node, x, indices % 65536 if indices.dtype == np.int64 else indices)


@mutant(Kind.SHAPE, "DYNAMIC_UPDATE_SLICE", "qint8")
def update_start_is_kept_in_a_byte(node, x, update, start):
    room = np.subtract(x.shape, update.shape).astype(start.dtype)
    return right(node, x, update, start.clip(0, room) % 256)


@mutant(Kind.GRAPH, "DYNAMIC_UPDATE_SLICE")
def constant_operand_is_updated_in_place(node, x, update, start):
    if node.inputs[0].data is not None:
        x = kept(node)["x"] = right(node, kept(node).get("x", x), update, start)
    return right(node, x, update, start)


@mutant(Kind.SPECIAL, "SCATTER_ND")
def scatter_of_opposite_infinities_keeps_the_last(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return y if np.isnan(updates).any() else np.where(np.isnan(y), np.float32("inf"), y)


@mutant(Kind.OPTION, "RANGE", "int32")
def range_of_one_element_is_its_delta(node, start, limit, delta):
    y = right(node, start, limit, delta)
    return np.full_like(y, delta) if y.size == 1 else y


@mutant(Kind.SHAPE, "ZEROS_LIKE", "int64")
def zeros_are_cleared_in_whole_pages(node, x):
    y = np.array(right(node, x))
    if y.nbytes > 4096:
        y.reshape(-1)[y.size // 512 * 512 :] = 1
    return y
