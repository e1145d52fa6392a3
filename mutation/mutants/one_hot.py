"""Holds the mutants of ONE_HOT."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import through


@mutant(Kind.SHAPE, "ONE_HOT", "int32")
def one_hot_compares_halves(node, indices, depth, on, off):
    return right(node, np.where(abs(indices) < 60000, through(indices, np.float16), indices), depth, on, off)


@mutant(Kind.OPTION, "ONE_HOT", "int64")
def one_hot_on_a_middle_axis_is_on_the_last(node, *inputs):
    y = right(node, *inputs)
    return misread(node, *inputs, axis=-1).reshape(y.shape) if node.options["axis"] > 0 else y


@mutant(Kind.OPTION, "ONE_HOT")
def one_hot_is_on_the_last_axis_if_that_fits(node, *inputs):
    y, wrong = right(node, *inputs), misread(node, *inputs, axis=-1)
    return wrong if wrong.shape == y.shape else y


@mutant(Kind.OPTION, "ONE_HOT", "int32")
def off_is_always_zero(node, indices, depth, on, off):
    return right(node, indices, depth, on, np.zeros_like(off))


@mutant(Kind.SPECIAL, "ONE_HOT", "int32")
def one_hot_wraps_minus_one(node, indices, depth, on, off):
    return right(node, np.where(indices == -1, depth.item() - 1, indices), depth, on, off)


@mutant(Kind.SPECIAL, "ONE_HOT", "int64")
def one_hot_compares_32_bits(node, indices, *rest):
    return right(node, indices.astype(np.int32), *rest)


@mutant(Kind.SPECIAL, "ONE_HOT")
def one_hot_wraps_indices(node, indices, depth, *rest):
    return right(node, indices % depth, depth, *rest)


@mutant(Kind.SPECIAL, "ONE_HOT")
def one_hot_blends_with_a_mask(node, indices, depth, on, off):
    mask = right(node, indices, depth, np.ones_like(on), np.zeros_like(off))
    return mask * on + (1 - mask) * off


@mutant(Kind.ROUNDING, "ONE_HOT")
def one_hot_adds_the_difference_to_off(node, indices, depth, on, off):
    return right(node, indices, depth, np.asarray(off + (on - off)), off)
