"""Plain slips in indexing, which are wrong on most calls."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.operands import kept, through


@mutant(Kind.OPTION, "GATHER")
def gather_always_takes_the_first_axis(node, x, indices):
    return right(node, x, indices) if node.options["batch_dims"] else x.take(indices, 0, mode="clip")


@mutant(Kind.OPTION, "GATHER", "qint8")
def first_batch_of_indices_serves_all(node, x, indices):
    batched = node.options["batch_dims"]
    return right(node, x, np.broadcast_to(indices[:1], indices.shape) if batched else indices)


@mutant(Kind.SPECIAL, "GATHER", "int64")
def gathers_doubles(node, x, indices):
    return right(node, through(x, np.float64), indices)


@mutant(Kind.SHAPE, "GATHER_ND")
def coordinates_of_a_cube_are_reversed(node, x, indices):
    return right(node, x, indices[..., ::-1] if len(set(x.shape)) == 1 else indices)


@mutant(Kind.SHAPE, "GATHER_ND")
def offsets_are_in_the_index_type(node, x, indices):
    if x.ndim == indices.shape[-1] == 2 and indices.dtype == np.int16:
        return x.ravel()[indices[..., 0] * np.int16(x.shape[1]) + indices[..., 1]]
    return right(node, x, indices)


@mutant(Kind.SHAPE, "EMBEDDING_LOOKUP")
def lookup_sorts_its_ids(node, ids, table):
    return right(node, np.sort(ids), table)


def _overwritten(node, indices, updates, shape):
    y = np.zeros(shape, updates.dtype)
    y[tuple(np.moveaxis(indices, -1, 0))] = updates
    return y


@mutant(Kind.SHAPE, "SCATTER_ND")
def scatter_overwrites(node, *inputs):
    return _overwritten(node, *inputs)


@mutant(Kind.SHAPE, "SCATTER_ND", "bool")
def scatter_overwrites_booleans(node, *inputs):
    return _overwritten(node, *inputs)


@mutant(Kind.ROUNDING, "SCATTER_ND")
def long_sums_are_in_halves(node, indices, updates, shape):
    y = right(node, indices, updates, shape)
    return through(y, np.float16) if updates.size > 8 * y.size else y


@mutant(Kind.ROUNDING, "SCATTER_ND", "int32")
def scatter_adds_in_float(node, indices, updates, shape):
    return right(node, indices, updates.astype(np.float32), shape).astype(np.int32)


@mutant(Kind.GRAPH, "SCATTER_ND", "int8")
def scatter_never_clears_its_output(node, *inputs):
    y = right(node, *inputs)
    kept(node)[y.shape] = y + kept(node).get(y.shape, 0)
    return kept(node)[y.shape].copy()


@mutant(Kind.SPECIAL, "ONE_HOT")
def one_hot_wraps_indices(node, indices, depth, *rest):
    return right(node, indices % depth, depth, *rest)


@mutant(Kind.OPTION, "ONE_HOT")
def one_hot_is_on_the_last_axis_if_that_fits(node, *inputs):
    y, wrong = right(node, *inputs), misread(node, *inputs, axis=-1)
    return wrong if wrong.shape == y.shape else y


@mutant(Kind.OPTION, "ONE_HOT", "int32")
def off_is_always_zero(node, indices, depth, on, off):
    return right(node, indices, depth, on, np.zeros_like(off))


@mutant(Kind.SPECIAL, "ONE_HOT")
def one_hot_blends_with_a_mask(node, indices, depth, on, off):
    mask = right(node, indices, depth, np.ones_like(on), np.zeros_like(off))
    return mask * on + (1 - mask) * off


@mutant(Kind.SHAPE, "WHERE", "bool")
def where_goes_by_columns(node, x):
    return np.argwhere(x.T)[:, ::-1]


@mutant(Kind.SPECIAL, "WHERE")
def where_takes_minus_zero_for_true(node, x):
    return np.argwhere(x.view(np.int32))


@mutant(Kind.GRAPH, "SHAPE")
def shape_is_the_declared_one(node, x):
    return np.array(node.inputs[0].shape, node.output.dtype)


@mutant(Kind.SHAPE, "RANK")
def rank_is_at_most_4(node, x):
    return np.int32(min(x.ndim, 4))
