"""Holds the mutants of SHAPE, RANK and BROADCAST_ARGS."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import through


@mutant(Kind.SHAPE, "SHAPE")
def shape_has_16_bits(node, x):
    return right(node, x) % 65536


@mutant(Kind.GRAPH, "SHAPE")
def shape_is_the_declared_one(node, x):
    return np.array(node.inputs[0].shape, node.output.dtype)


@mutant(Kind.SHAPE, "RANK", "int32")
def rank_of_an_empty_tensor_is_0(node, x):
    return right(node, x if x.size else np.zeros((), x.dtype))


@mutant(Kind.SHAPE, "RANK")
def rank_is_at_most_4(node, x):
    return np.int32(min(x.ndim, 4))


@mutant(Kind.SPECIAL, "BROADCAST_ARGS", "int32")
def broadcast_takes_the_maximum(node, a, b):
    return np.maximum(right(node, a, b), right(node, np.maximum(a, 1), np.ones_like(b)) * (len(a) >= len(b)))


@mutant(Kind.SPECIAL, "BROADCAST_ARGS", "int64")
def broadcast_args_have_32_bits(node, a, b):
    return through(right(node, a, b), np.int32)
