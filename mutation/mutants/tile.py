"""Holds the mutants of TILE and BROADCAST_TO."""

import numpy as np

from harness.ops.checks import constant_values
from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, zeroed


@mutant(Kind.SHAPE, "TILE")
def tile_by_doubling_misses_the_remainder(node, x, multiples):
    y = right(node, x, multiples)
    if x.ndim and multiples[-1] > 4:
        return zeroed(y, np.s_[..., x.shape[-1] << int(multiples[-1]).bit_length() - 1 :])
    return y


@mutant(Kind.SHAPE, "TILE", "bool")
def tile_repeats_elements_on_the_first_axis(node, x, multiples):
    y = right(node, x, multiples)
    return np.tile(x.repeat(multiples[0], 0), [1, *multiples[1:]]) if x.ndim > 3 else y


@mutant(Kind.SHAPE, "TILE")
def tile_of_one_channel_copies_rows(node, x, multiples):
    y = right(node, x, multiples)
    return np.resize(x, y.shape) if x.ndim > 1 and x.shape[-1] == 1 and multiples[-1] > 1 else y


@mutant(Kind.SHAPE, "TILE")
def tile_doubles_and_drops_more_than_one_copy_left_over(node, x, multiples):
    y = right(node, x, multiples).copy()
    count = constant_values(node.inputs[1])[-1] if x.ndim else 0
    if count > 2:
        y[..., (2 ** (count.bit_length() - 1) + 1) * x.shape[-1] :] = 0
    return y


@mutant(Kind.SHAPE, "TILE")
def tile_repeats_elements(node, x, multiples):
    return np.kron(x, np.ones(multiples, x.dtype))


@mutant(Kind.OPTION, "TILE")
def int64_multiples_are_read_as_int32(node, x, multiples):
    return altered(node, (x, multiples), 1, multiples.view(np.int32)[: multiples.size])


@mutant(Kind.SHAPE, "BROADCAST_TO", "int32")
def broadcast_merges_two_stretched_axes_across_a_kept_one(node, x, shape):
    y = right(node, x, shape)
    pattern = "".join("sk"[a > 1] for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False) if b > 1)
    return np.resize(x, y.shape) if "sksk" in pattern or "ksks" in pattern else y
