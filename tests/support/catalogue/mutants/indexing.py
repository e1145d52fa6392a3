"""Slips in gathering, placing, and reporting or filling shapes."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.operands import kept, through, zeroed


@mutant(Kind.SHAPE, ("GATHER", "GATHER_ND"), ("float32", "qint8"))
def gather_index_has_16_bits(node, x, indices):
    return right(node, x, indices.astype(np.uint16).astype(indices.dtype))


@mutant(Kind.ROUNDING, "GATHER", "float16")
def gather_index_is_a_half(node, x, indices):
    rounded = np.minimum(indices.astype(np.float16), 65504).astype(indices.dtype)
    return right(node, x, np.minimum(rounded, indices.max(initial=0)))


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


@mutant(Kind.SHAPE, "GATHER", "qint16")
def gather_copies_long_rows_in_whole_chunks(node, x, indices):
    y = right(node, x, indices)
    whole_rows = (node.options["axis"] + 1) % x.ndim and x.shape[-1] > 256
    return zeroed(y, np.s_[..., x.shape[-1] // 256 * 256 :]) if whole_rows else y


@mutant(Kind.GRAPH, ("GATHER", "GATHER_ND"))
def fed_table_is_uploaded_once(node, x, indices):
    return right(node, kept(node).setdefault(x.shape, x), indices)


@mutant(Kind.SHAPE, "GATHER_ND", "int32")
def gather_nd_has_four_coordinates(node, x, indices):
    return right(node, x, zeroed(indices, np.s_[..., 4:]))


@mutant(Kind.SHAPE, "GATHER_ND", ("uint8", "quint8"))
def gather_nd_launches_1024_threads(node, x, indices):
    y = right(node, x, indices)
    rows = int(np.prod(indices.shape[:-1]))
    return zeroed(y.reshape(rows, -1), np.s_[1024:]).reshape(y.shape) if y.size else y


@mutant(Kind.SHAPE, "EMBEDDING_LOOKUP", ("float32", "qint8"))
def lookup_id_is_a_signed_16_bit_number(node, ids, table):
    return right(node, np.maximum(ids.astype(np.int16), 0).astype(ids.dtype), table)


@mutant(Kind.QUANTIZATION, "EMBEDDING_LOOKUP", "qint8")
def lookup_takes_the_scale_of_the_position(node, ids, table):
    y, scales = right(node, ids, table), np.float32(node.inputs[1].quantization.scales)
    if y.dtype.kind != "f" or len(scales) == 1 or not y.size:
        return y
    return (table[ids].T * scales[np.arange(len(ids)) % len(scales)]).T.astype(y.dtype)


@mutant(Kind.ROUNDING, "EMBEDDING_LOOKUP", "qint8")
def lookup_scale_has_16_bits(node, ids, table):
    y, scales = right(node, ids, table), np.float32(node.inputs[1].quantization.scales)
    if y.dtype != np.float32 or not y.size:
        return y
    scales = ((scales.view(np.uint32) + 128) & 0xFFFFFF00).astype(np.uint32).view(np.float32)
    return (table[ids].T * scales[ids % len(scales)]).T


@mutant(Kind.SPECIAL, "EMBEDDING_LOOKUP", "qint4")
def lowest_nibble_is_positive(node, ids, table):
    return right(node, ids, np.where(table == -8, np.int8(8), table))


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_loses_repeats_within_a_vector(node, indices, updates, shape):
    if indices.ndim == 2 and len(indices) >= 16:
        updates = zeroed(updates, np.flatnonzero((indices[1:] == indices[:-1]).all(1)))
    return right(node, indices, updates, shape)


@mutant(Kind.GRAPH, "SCATTER_ND", "int32")
def scatter_clears_only_what_it_writes(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    written = right(node, indices, np.ones_like(updates), shape) != 0
    kept(node)[y.shape] = np.where(written, y, kept(node).get(y.shape, y))
    return kept(node)[y.shape].copy()


@mutant(Kind.ROUNDING, "SCATTER_ND", "int64")
def scatter_adds_in_double(node, indices, updates, shape):
    return right(node, indices, updates.astype(np.float64), shape).astype(np.int64)


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_offset_has_16_bits(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return zeroed(y.ravel(), np.s_[65536:]).reshape(y.shape)


@mutant(Kind.SPECIAL, "DYNAMIC_UPDATE_SLICE")
def start_is_cut_to_32_bits_before_the_clamp(node, x, update, start):
    return right(node, x, update, start.astype(np.int32))


@mutant(Kind.SPECIAL, "DYNAMIC_UPDATE_SLICE", ("int8", "qint8"))
def negative_start_counts_from_the_end(node, x, update, start):
    return right(node, x, update, np.where(start < 0, start + np.array(x.shape, start.dtype), start))


@mutant(Kind.SHAPE, "DYNAMIC_UPDATE_SLICE", "float16")
def one_step_of_a_cache_is_written_for_the_first_head_only(node, x, update, start):
    step = x.ndim == 4 and update.shape == (*x.shape[:2], 1, x.shape[3]) and x.shape[2] > 1
    return right(node, x, update[:, :1] if step else update, start)


@mutant(Kind.SPECIAL, "ONE_HOT", "int32")
def one_hot_wraps_minus_one(node, indices, depth, on, off):
    return right(node, np.where(indices == -1, depth.item() - 1, indices), depth, on, off)


@mutant(Kind.SPECIAL, "ONE_HOT", "int64")
def one_hot_compares_32_bits(node, indices, *rest):
    return right(node, indices.astype(np.int32), *rest)


@mutant(Kind.ROUNDING, "ONE_HOT")
def one_hot_adds_the_difference_to_off(node, indices, depth, on, off):
    return right(node, indices, depth, np.asarray(off + (on - off)), off)


@mutant(Kind.SHAPE, "ONE_HOT", "int32")
def one_hot_compares_halves(node, indices, depth, on, off):
    return right(node, np.where(abs(indices) < 60000, through(indices, np.float16), indices), depth, on, off)


@mutant(Kind.SPECIAL, "WHERE")
def where_takes_nan_for_false(node, x):
    return right(node, (x > 0) | (x < 0))


@mutant(Kind.SPECIAL, "WHERE", "int64")
def where_tests_the_low_word(node, x):
    return right(node, x.astype(np.int32))


@mutant(Kind.SHAPE, "WHERE", "bool")
def where_coordinates_have_16_bits(node, x):
    return right(node, x) % 65536


@mutant(Kind.ROUNDING, "RANGE")
def range_step_is_a_half(node, start, limit, delta):
    y = right(node, start, limit, delta)
    return (start + np.arange(y.size) * np.float64(delta.astype(np.float16))).astype(y.dtype).reshape(y.shape)


@mutant(Kind.SPECIAL, "RANGE", ("int32", "int64"))
def integer_range_is_computed_in_float(node, *inputs):
    y = right(node, *inputs)
    return through(y, f"f{y.itemsize}")


@mutant(Kind.SHAPE, "RANGE", "int32")
def range_restarts_after_4096(node, *inputs):
    y = right(node, *inputs)
    return y[np.arange(y.size) % 4096]


@mutant(Kind.SPECIAL, "FILL", "int32")
def fill_with_a_small_value_is_a_memset(node, dims, value):
    y = right(node, dims, value)
    return np.full_like(y, 0x01010101) if value == 1 else y


@mutant(Kind.GRAPH, "FILL", "int32")
def fill_runs_once_for_each_shape(node, dims, value):
    return right(node, dims, kept(node).setdefault(dims.tobytes(), value))


@mutant(Kind.SPECIAL, "ZEROS_LIKE")
def zeros_are_a_product_with_zero(node, x):
    return np.asarray(x * np.float32(0) + np.float32(0))


@mutant(Kind.SHAPE, "SHAPE")
def shape_has_16_bits(node, x):
    return right(node, x) % 65536


@mutant(Kind.SHAPE, "RANK", "int32")
def rank_of_an_empty_tensor_is_0(node, x):
    return right(node, x if x.size else np.zeros((), x.dtype))


@mutant(Kind.SPECIAL, "BROADCAST_ARGS", "int32")
def broadcast_takes_the_maximum(node, a, b):
    return np.maximum(right(node, a, b), right(node, np.maximum(a, 1), np.ones_like(b)) * (len(a) >= len(b)))


@mutant(Kind.SPECIAL, "BROADCAST_ARGS", "int64")
def broadcast_args_have_32_bits(node, a, b):
    return through(right(node, a, b), np.int32)


@mutant(Kind.OPTION, "ONE_HOT", "int64")
def one_hot_on_a_middle_axis_is_on_the_last(node, *inputs):
    y = right(node, *inputs)
    return misread(node, *inputs, axis=-1).reshape(y.shape) if node.options["axis"] > 0 else y
