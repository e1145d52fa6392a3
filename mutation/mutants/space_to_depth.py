"""Holds the mutants of DEPTH_TO_SPACE and SPACE_TO_DEPTH."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import zeroed


@mutant(Kind.OPTION, ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"))
def block_size_is_at_most_4(node, x):
    y = right(node, x)
    return x.reshape(y.shape) if node.options["block_size"] > 4 else y


@mutant(Kind.SHAPE, "DEPTH_TO_SPACE")
def depth_to_one_channel_swaps_rows_and_columns(node, x):
    size = node.options["block_size"]
    if x.shape[3] == size * size:
        x = x.reshape(*x.shape[:3], size, size).swapaxes(3, 4).reshape(x.shape)
    return right(node, x)


@mutant(Kind.OPTION, "DEPTH_TO_SPACE", "qint8")
def depth_to_space_of_block_4_is_two_of_block_2(node, x):
    y = right(node, x)
    if node.options["block_size"] != 4 or not y.size:
        return y
    return misread(node, misread(node, x, block_size=2), block_size=2)


@mutant(Kind.OPTION, "DEPTH_TO_SPACE")
def pixel_shuffle_to_rgb_reads_channels_first(node, x):
    y, size = right(node, x), node.options["block_size"]
    if y.shape[3] == 3 and size > 2 and y.size:
        return x.reshape(*x.shape[:3], 3, size, size).transpose(0, 1, 4, 2, 5, 3).reshape(y.shape)
    return y


@mutant(Kind.OPTION, "DEPTH_TO_SPACE")
def depth_is_the_slow_part(node, x):
    blocks = x.reshape(*x.shape[:3], -1, node.options["block_size"] ** 2)
    return right(node, blocks.swapaxes(3, 4).reshape(x.shape))


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH", "quint8")
def space_to_depth_copies_sixteen_channels_at_most(node, x):
    return right(node, zeroed(x, np.s_[..., 16:]))


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH", "quint8")
def space_to_depth_of_one_channel_transposes_blocks_of_four(node, x):
    y = right(node, x)
    if x.shape[3] == 1 and node.options["block_size"] == 4 and y.size:
        return y.reshape(-1, 4, 4).swapaxes(1, 2).reshape(y.shape)
    return y


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH")
def blocks_are_transposed(node, x):
    return right(node, x.swapaxes(1, 2)).swapaxes(1, 2)
