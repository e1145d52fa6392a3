"""Mutants of STRIDED_SLICE, CONCATENATION and TRANSPOSE."""

from dataclasses import replace

import numpy as np

from harness.ops.slice import part
from mutation.entries import Kind, mutant, right


@mutant(Kind.OPTION, "STRIDED_SLICE", ("float32", "qint8"))
def an_open_backward_slice_is_a_forward_slice_reversed(node, x, *operands):
    """x[::-2] becomes x[::2][::-1], which is the same only for an odd length."""
    y, slices = right(node, x, *operands), list(part(node, x.shape).slices)
    for axis, each in enumerate(slices):
        if (each.step or 1) < -1 and each.start == x.shape[axis] - 1 and each.stop is None:
            slices[axis] = slice(each.start - each.start % -each.step, None, each.step)
    return np.array(x[tuple(slices)]).reshape(y.shape)


@mutant(Kind.SHAPE, "CONCATENATION", ("float32", "qint8"))
def a_tensor_that_comes_back_later_in_the_list_is_written_once(node, *xs):
    """Neighbouring repeats are one tiled copy, and the offsets of the copies are kept by tensor."""
    xs, tensors = list(xs), node.inputs
    for place, tensor in enumerate(tensors[:-1]):
        if tensors[place + 1] is not tensor and tensor in tensors[place + 2 :]:
            xs[place] = np.zeros_like(xs[place])
    return right(node, *xs, inputs=tuple(replace(each, data=None) for each in tensors))


@mutant(Kind.SHAPE, "TRANSPOSE", ("float32", "qint8"))
def long_rows_that_stay_whole_are_copied_in_whole_vectors(node, x, permutation):
    """Above 64 bytes, a last axis that stays in place is moved 16 bytes at a time."""
    y = np.array(right(node, x, permutation))
    order = [int(axis) % x.ndim for axis in permutation.ravel()]
    if x.ndim > 2 and order != sorted(order) and order[-1] == x.ndim - 1 and x.shape[-1] * x.itemsize > 64:
        lanes = 16 // x.itemsize
        y[..., x.shape[-1] // lanes * lanes :] = 0
    return y
