"""Holds the mutants of TRANSPOSE."""

import numpy as np

from harness.ops.checks import constant_values
from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, zeroed


def _order(node, x):
    return tuple(axis % x.ndim for axis in constant_values(node.inputs[1]))


@mutant(Kind.SHAPE, "TRANSPOSE", "qint8")
def transpose_skips_the_corner_after_tiles_of_16(node, x, perm):
    y = right(node, x, perm)
    if x.ndim == 2 and perm[0] % 2 == 1 and min(x.shape) > 16:
        return zeroed(y, np.s_[y.shape[0] // 16 * 16 :, y.shape[1] // 16 * 16 :])
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def square_matrix_is_not_transposed(node, x, perm):
    return x if x.ndim == 2 and x.shape[0] == x.shape[1] else right(node, x, perm)


@mutant(Kind.SHAPE, "TRANSPOSE", "quint8")
def three_channels_to_planes_swaps_red_and_blue(node, x, perm):
    return right(node, x[..., ::-1] if perm.tolist() == [0, 3, 1, 2] and x.shape[3] == 3 else x, perm)


@mutant(Kind.SHAPE, "TRANSPOSE")
def transpose_leaves_a_rest_after_tiles_of_64(node, x, perm):
    y = right(node, x, perm)
    tiled = y.ndim >= 2 and perm[-1] % y.ndim != y.ndim - 1 and min(y.shape[-1], x.shape[-1]) > 64
    return zeroed(y, np.s_[..., y.shape[-1] // 64 * 64 :]) if tiled else y


@mutant(Kind.SHAPE, "TRANSPOSE")
def transpose_of_axes_of_one_is_a_reshape(node, x, perm):
    y = right(node, x, perm)
    return x.reshape(y.shape) if x.ndim == 3 and x.shape[1] == 1 else y


@mutant(Kind.SHAPE, "TRANSPOSE", "qint8")
def batched_transpose_takes_the_corner_tile_from_the_first_matrix(node, x, order):
    y = right(node, x, order).copy()
    if _order(node, x) == (0, 2, 1) and min(y.shape[1:]) > 16:
        rows, columns = (n - n % 16 for n in y.shape[1:])
        y[:, rows:, columns:] = y[:1, rows:, columns:]
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def head_transpose_is_skipped_if_the_shape_stays(node, x, order):
    y = right(node, x, order)
    return x.copy() if _order(node, x) == (0, 2, 1, 3) and x.shape == y.shape else y


@mutant(Kind.SHAPE, "TRANSPOSE", "quint8")
def planar_rgb_tail_swaps_red_and_blue(node, x, order):
    y = right(node, x, order).copy()
    if _order(node, x) == (0, 3, 1, 2) and x.shape[3] == 3 and y.size and y[0, 0].size > 16:
        planes = y.reshape(len(y), 3, -1)
        done = planes.shape[2] // 16 * 16
        planes[:, :, done:] = planes[:, ::-1, done:].copy()
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def window_partition_merges_axes_that_are_not_neighbours(node, x, order):
    y = right(node, x, order)
    return x.reshape(y.shape).copy() if _order(node, x) == (0, 1, 3, 2, 4, 5) else y


@mutant(Kind.OPTION, "TRANSPOSE", ("int16", "qint16"))
def transpose_inverts_permutations_of_rank_5(node, x, perm):
    y = right(node, x, perm)
    return x.transpose(np.argsort(perm % 5)).reshape(y.shape) if x.ndim == 5 else y


@mutant(Kind.OPTION, "TRANSPOSE")
def transpose_takes_0213_for_0231(node, x, perm):
    y = right(node, x, perm)
    return x.transpose(0, 2, 3, 1).reshape(y.shape) if perm.tolist() == [0, 2, 1, 3] else y


@mutant(Kind.OPTION, "TRANSPOSE")
def transpose_inverts_its_permutation(node, x, perm):
    y = right(node, x, perm)
    wrong = altered(node, (x, perm), 1, np.argsort(perm % max(x.ndim, 1)))
    return wrong if wrong.shape == y.shape else y


@mutant(Kind.SPECIAL, "TRANSPOSE")
def nan_becomes_zero(node, x, perm):
    return right(node, np.where(np.isnan(x), np.float32(0), x), perm)


@mutant(Kind.FAST_PATH, "TRANSPOSE", ("float32", "qint8"))
def long_rows_that_stay_whole_are_copied_in_whole_vectors(node, x, permutation):
    """Above 64 bytes, a last axis that stays in place is moved 16 bytes at a time."""
    y = np.array(right(node, x, permutation))
    order = [int(axis) % x.ndim for axis in permutation.ravel()]
    if x.ndim > 2 and order != sorted(order) and order[-1] == x.ndim - 1 and x.shape[-1] * x.itemsize > 64:
        lanes = 16 // x.itemsize
        y[..., x.shape[-1] // lanes * lanes :] = 0
    return y
