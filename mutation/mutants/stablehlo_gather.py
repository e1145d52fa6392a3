"""Holds the mutants of STABLEHLO_GATHER and STABLEHLO_SCATTER."""

import numpy as np

from harness.ops.shared.stablehlo import function_of
from harness.ops.stablehlo_gather import AXIS_OPTIONS, slices
from mutation.entries import Kind, misread, mutant, right

_BOTH = tuple(AXIS_OPTIONS)


def _limits(node, x, indices, *updates):
    """Gives the length of the axis and that of a slice for each index, in shapes that broadcast."""
    layout = slices(node, x.shape, indices.shape, *(each.shape for each in updates))
    shape = (-1, *[1] * (indices.ndim - 1 - layout.vector_axis))
    return (np.take(each, layout.start_axes).reshape(shape) for each in (x.shape, layout.sizes))


@mutant(Kind.OPTION, _BOTH)
def coordinates_are_taken_in_the_order_of_the_axes(node, *inputs):
    option = AXIS_OPTIONS[node.op][2]
    return misread(node, *inputs, **{option: tuple(sorted(node.options[option]))})


@mutant(Kind.OPTION, _BOTH)
def index_vectors_are_always_last(node, x, indices, *updates):
    if (axis := node.options["index_vector_dim"]) < indices.ndim:
        indices = np.moveaxis(indices.reshape(np.moveaxis(indices, axis, -1).shape), -1, axis)
    return right(node, x, indices, *updates)


@mutant(Kind.SPECIAL, _BOTH)
def a_negative_start_counts_from_the_end(node, x, indices, *updates):
    lengths, _ = _limits(node, x, indices, *updates)
    return right(node, x, np.where(indices < 0, indices + lengths, indices), *updates)


@mutant(Kind.INDEX, _BOTH)
def starts_are_cut_to_32_bits(node, x, indices, *updates):
    return right(node, x, indices.astype(np.int32), *updates)


@mutant(Kind.INDEX, _BOTH)
def starts_are_cut_to_16_bits_unless_they_are_far(node, x, indices, *updates):
    return right(node, x, np.where((indices > 0) & (indices < 2**20), indices & 65535, indices), *updates)


@mutant(Kind.OPTION, "STABLEHLO_GATHER")
def offset_axes_are_always_last(node, x, indices):
    shape, count = right(node, x, indices).shape, len(node.options["offset_dims"])
    return misread(node, x, indices, offset_dims=tuple(range(len(shape) - count, len(shape)))).reshape(shape)


@mutant(Kind.SPECIAL, "STABLEHLO_SCATTER")
def scatter_clamps_like_a_gather(node, x, indices, updates):
    lengths, sizes = _limits(node, x, indices, updates)
    return right(node, x, indices.clip(0, lengths - sizes), updates)


@mutant(Kind.SPECIAL, "STABLEHLO_SCATTER")
def scatter_skips_a_slice_that_sticks_out(node, x, indices, updates):
    lengths, sizes = _limits(node, x, indices, updates)
    return right(node, x, np.where((indices < 0) | (indices > lengths - sizes), lengths, indices), updates)


@mutant(Kind.OPTION, "STABLEHLO_SCATTER", "int32")
def scatter_adds_to_zeros(node, x, indices, updates):
    return right(node, np.zeros_like(x) if function_of(node) == "ADD" else x, indices, updates)


@mutant(Kind.SPECIAL, "STABLEHLO_SCATTER")
def scattered_extremes_pass_over_nan(node, x, indices, updates):
    far = {"MAXIMUM": -np.inf, "MINIMUM": np.inf}.get(function_of(node), np.nan)
    return right(node, x, indices, np.where(np.isnan(updates), np.float32(far), updates))
