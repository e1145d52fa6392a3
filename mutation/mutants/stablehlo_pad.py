"""Holds the mutants of STABLEHLO_PAD and DILATE."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right

_BOTH = ("STABLEHLO_PAD", "DILATE")


@mutant(Kind.OPTION, _BOTH)
def gaps_are_always_zero(node, x, *rest):
    return right(node, x, *rest[:-1], np.zeros_like(rest[-1]))


@mutant(Kind.SPECIAL, _BOTH)
def padding_is_added_under_a_mask(node, x, *rest):
    mask = right(node, np.zeros_like(x), *rest[:-1], np.ones_like(rest[-1]))
    return right(node, x, *rest[:-1], np.zeros_like(rest[-1])) + mask * rest[-1]


@mutant(Kind.INDEX, _BOTH)
def spread_offsets_have_16_bits(node, x, *rest):
    y = right(node, x, *rest)
    return np.where(np.arange(y.size).reshape(y.shape) < 65536, y, rest[-1])


def _moved(node, x, value, by):
    """The elements lie further on by so much on each axis, and the output keeps its shape."""
    low, high = (np.array(node.options[f"edge_padding_{end}"]) for end in ("low", "high"))
    return misread(node, x, value, edge_padding_low=(*low + by,), edge_padding_high=(*high - by,))


@mutant(Kind.OPTION, "STABLEHLO_PAD")
def a_cut_takes_whole_elements_with_their_gaps(node, x, value):
    low, steps = np.array(node.options["edge_padding_low"]), np.add(node.options["interior_padding"], 1)
    return _moved(node, x, value, -(np.minimum(low, 0) % steps))


@mutant(Kind.OPTION, "STABLEHLO_PAD")
def a_cut_is_always_at_the_high_end(node, x, value):
    return _moved(node, x, value, -np.minimum(node.options["edge_padding_low"], 0))


@mutant(Kind.SHAPE, "DILATE")
def dilation_repeats_elements_on_the_last_axis(node, x, dilations, value):
    y = right(node, x, dilations, value)
    return y[..., np.arange(y.shape[-1]) // dilations[-1] * dilations[-1]]
