"""Holds the mutants of GATHER and GATHER_ND."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import kept, through, zeroed


@mutant(Kind.SHAPE, ("GATHER", "GATHER_ND"), ("float32", "qint8"))
def gather_index_has_16_bits(node, x, indices):
    return right(node, x, indices.astype(np.uint16).astype(indices.dtype))


@mutant(Kind.GRAPH, ("GATHER", "GATHER_ND"))
def fed_table_is_uploaded_once(node, x, indices):
    return right(node, kept(node).setdefault(x.shape, x), indices)


@mutant(Kind.SHAPE, "GATHER", "qint16")
def gather_copies_long_rows_in_whole_chunks(node, x, indices):
    y = right(node, x, indices)
    whole_rows = (node.options["axis"] + 1) % x.ndim and x.shape[-1] > 256
    return zeroed(y, np.s_[..., x.shape[-1] // 256 * 256 :]) if whole_rows else y


@mutant(Kind.SHAPE, "GATHER", "qint8")
def gather_on_the_last_axis_skips_a_tail(node, x, indices):
    y = right(node, x, indices)
    last = (node.options["axis"] + 1) % x.ndim == 0 and indices.ndim and indices.shape[-1] > 16
    return zeroed(y, np.s_[..., y.shape[-1] // 16 * 16 :]) if last else y


@mutant(Kind.SHAPE, "GATHER", "qint8")
def gather_holds_a_row_offset_in_16_bits(node, x, indices):
    y = right(node, x, indices)
    if x.ndim == 2 and node.options["axis"] == 0 and x.shape[1] > 1 and y.size:
        starts = indices.astype(np.int64)[..., None] * x.shape[1] % 65536
        return x.ravel()[starts + np.arange(x.shape[1])]
    return y


@mutant(Kind.OPTION, "GATHER")
def sorted_indices_that_span_their_count_become_a_slice(node, x, indices):
    if indices.ndim == 1 and indices.size > 2 and indices[-1] - indices[0] == indices.size - 1:
        indices = np.arange(indices[0], indices[-1] + 1, dtype=indices.dtype)
    return right(node, x, indices)


@mutant(Kind.OPTION, "GATHER", "int32")
def second_batch_axis_shares_its_indices(node, x, indices):
    if node.options["batch_dims"] >= 2:
        indices = np.broadcast_to(indices[:, :1], indices.shape)
    return right(node, x, indices)


@mutant(Kind.OPTION, "GATHER")
def negative_axis_with_batches_counts_from_the_indices(node, x, indices):
    y, options = right(node, x, indices), node.options
    return np.roll(y, 1) if options["axis"] < -1 and options["batch_dims"] > 0 else y


@mutant(Kind.OPTION, "GATHER")
def gather_always_takes_the_first_axis(node, x, indices):
    return right(node, x, indices) if node.options["batch_dims"] else x.take(indices, 0, mode="clip")


@mutant(Kind.OPTION, "GATHER", "qint8")
def first_batch_of_indices_serves_all(node, x, indices):
    batched = node.options["batch_dims"]
    return right(node, x, np.broadcast_to(indices[:1], indices.shape) if batched else indices)


@mutant(Kind.SPECIAL, "GATHER")
def int16_indices_are_read_as_bytes(node, x, indices):
    return right(node, x, indices % 256 if indices.dtype == np.int16 else indices)


@mutant(Kind.SPECIAL, "GATHER")
def int64_indices_are_cut_to_16_bits(node, x, indices):
    return right(node, x, indices % 65536 if indices.dtype == np.int64 else indices)


@mutant(Kind.SPECIAL, "GATHER", "int64")
def gathers_doubles(node, x, indices):
    return right(node, through(x, np.float64), indices)


@mutant(Kind.SPECIAL, "GATHER")
def gather_takes_a_run_by_its_first_and_last_index(node, x, indices):
    flat = indices.ravel()
    if flat.size > 2 and int(flat[-1]) - int(flat[0]) == flat.size - 1:
        indices = (flat[0] + np.arange(flat.size)).astype(indices.dtype).reshape(indices.shape)
    return right(node, x, indices)


@mutant(Kind.ROUNDING, "GATHER", "float16")
def gather_index_is_a_half(node, x, indices):
    rounded = np.minimum(indices.astype(np.float16), 65504).astype(indices.dtype)
    return right(node, x, np.minimum(rounded, indices.max(initial=0)))


@mutant(Kind.SHAPE, "GATHER_ND", "int32")
def gather_nd_has_four_coordinates(node, x, indices):
    return right(node, x, zeroed(indices, np.s_[..., 4:]))


@mutant(Kind.SHAPE, "GATHER_ND", ("uint8", "quint8"))
def gather_nd_launches_1024_threads(node, x, indices):
    y = right(node, x, indices)
    rows = int(np.prod(indices.shape[:-1]))
    return zeroed(y.reshape(rows, -1), np.s_[1024:]).reshape(y.shape) if y.size else y


@mutant(Kind.SHAPE, "GATHER_ND")
def coordinates_of_a_cube_are_reversed(node, x, indices):
    return right(node, x, indices[..., ::-1] if len(set(x.shape)) == 1 else indices)


@mutant(Kind.SHAPE, "GATHER_ND")
def offsets_are_in_the_index_type(node, x, indices):
    if x.ndim == indices.shape[-1] == 2 and indices.dtype == np.int16:
        return x.ravel()[indices[..., 0] * np.int16(x.shape[1]) + indices[..., 1]]
    return right(node, x, indices)
