"""Holds the mutants of RESHAPE, SQUEEZE and EXPAND_DIMS."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, zeroed


@mutant(Kind.SHAPE, ("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), "qint16")
def copy_counts_bytes_in_16_bits(node, *inputs):
    y = right(node, *inputs)
    return zeroed(y.ravel(), np.s_[y.nbytes % 65536 // 2 :]).reshape(y.shape)


@mutant(Kind.SHAPE, "RESHAPE")
def reshape_keeps_slices_of_four_if_both_depths_fill_them(node, x, *rest):
    y = right(node, x, *rest)
    if x.ndim == y.ndim == 4 and x.size and x.shape[3] % 4 == y.shape[3] % 4 == 0:
        planes = x.reshape(len(x), -1, x.shape[3] // 4, 4).swapaxes(1, 2)
        return planes.reshape(len(y), y.shape[3] // 4, -1, 4).swapaxes(1, 2).reshape(y.shape)
    return y


@mutant(Kind.SHAPE, "RESHAPE", "qint8")
def reshape_loses_a_last_page_that_is_full(node, x, *rest):
    y = right(node, x, *rest).copy()
    if y.size > 4096 and y.size % 4096 == 0:
        y.reshape(-1)[-4096:] = 0
    return y


@mutant(Kind.SHAPE, "RESHAPE")
def reshape_reads_channels_first(node, x, *rest):
    return right(node, np.moveaxis(x, -1, 1).reshape(x.shape) if x.ndim == 4 else x, *rest)


@mutant(Kind.OPTION, "RESHAPE")
def reshape_prefers_its_option(node, x, *rest):
    return (
        x.reshape(node.options["new_shape"]) if rest and node.options["new_shape"] else right(node, x, *rest)
    )


@mutant(Kind.OPTION, "SQUEEZE")
def squeeze_drops_every_one(node, x):
    return x.squeeze()


@mutant(Kind.OPTION, "EXPAND_DIMS")
def expand_dims_miscounts_from_the_back(node, x, axis):
    return altered(node, (x, axis), 1, np.maximum(axis - (axis < 0), -x.ndim - 1))
