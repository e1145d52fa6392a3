"""Holds the mutants of REVERSE_V2 and REVERSE_SEQUENCE."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.operands import altered, kept


@mutant(Kind.SHAPE, "REVERSE_V2", ("uint8", "quint8"))
def reverse_turns_each_vector_but_not_their_order(node, x, axes):
    y = right(node, x, axes)
    if x.size and x.ndim and (axes % x.ndim).tolist() == [x.ndim - 1] and x.shape[-1] % 16 == 0:
        return x.reshape(-1, 16)[:, ::-1].reshape(x.shape)
    return y


@mutant(Kind.SHAPE, "REVERSE_V2")
def offsets_have_16_bits(node, x, axes):
    return right(node, x.ravel()[np.arange(x.size) % 65536].reshape(x.shape), axes)


@mutant(Kind.OPTION, "REVERSE_V2")
def reverse_takes_the_axes_between_too(node, x, axes):
    if axes.size < 2:
        return right(node, x, axes)
    return np.flip(x, tuple(range(min(axes % x.ndim), max(axes % x.ndim) + 1)))


@mutant(Kind.GRAPH, "REVERSE_V2")
def fed_axes_are_read_once(node, x, axes):
    return altered(node, (x, axes), 1, kept(node).setdefault("axes", axes))


@mutant(Kind.OPTION, "REVERSE_SEQUENCE", "int32")
def sequence_of_full_length_loses_its_last_step(node, x, lengths):
    full = (lengths == x.shape[node.options["seq_dim"]]) & (
        node.options["batch_dim"] > node.options["seq_dim"]
    )
    return altered(node, (x, lengths), 1, np.maximum(lengths - full, 0))


@mutant(Kind.OPTION, "REVERSE_SEQUENCE")
def sequence_axes_that_are_apart_get_half_the_length(node, x, lengths):
    y, o = right(node, x, lengths), node.options
    return altered(node, (x, lengths), 1, lengths // 2) if o["seq_dim"] - o["batch_dim"] > 1 else y


@mutant(Kind.OPTION, "REVERSE_SEQUENCE")
def all_lengths_are_the_longest(node, x, lengths):
    return altered(node, (x, lengths), 1, np.full_like(lengths, lengths.max()))


@mutant(Kind.SPECIAL, "REVERSE_SEQUENCE")
def sequence_lengths_are_read_as_bytes(node, x, lengths):
    return altered(node, (x, lengths), 1, lengths % 256)


@mutant(Kind.GRAPH, "REVERSE_SEQUENCE")
def sequence_lengths_are_cached(node, x, lengths):
    return altered(node, (x, lengths), 1, kept(node).setdefault(x.shape, lengths))
