"""Holds the mutants of SPARSE_TO_DENSE."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import kept, through, zeroed

_OP = "SPARSE_TO_DENSE"


@mutant(Kind.OPTION, _OP, "int32")
def the_default_is_set_byte_by_byte(node, indices, shape, values, default):
    return right(node, indices, shape, values, np.full(4, default & 255, np.uint8).view(np.int32))


@mutant(Kind.SHAPE, _OP)
def one_value_goes_only_to_the_first_index(node, indices, shape, values, default):
    return right(node, indices[:1] if indices.ndim and not values.ndim else indices, shape, values, default)


@mutant(Kind.SHAPE, _OP)
def the_indices_are_taken_to_be_in_order(node, indices, shape, values, default):
    return right(node, np.unique(indices, axis=0) if indices.ndim == 2 else indices, shape, values, default)


@mutant(Kind.INDEX, _OP)
def a_dense_offset_has_16_bits(node, *inputs):
    y = right(node, *inputs)
    return zeroed(y.ravel(), np.s_[65536:]).reshape(y.shape)


@mutant(Kind.ROUNDING, _OP, "int64")
def sparse_values_have_32_bits(node, indices, shape, values, default):
    return right(node, indices, shape, through(values, np.int32), default)


@mutant(Kind.GRAPH, _OP, "qint8")
def the_default_is_read_only_once(node, indices, shape, values, default):
    return right(node, indices, shape, values, kept(node).setdefault("default", default.copy()))
