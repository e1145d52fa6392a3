"""Holds the mutants of LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import in_tail


@mutant(Kind.SHAPE, ("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"), "bool")
def packed_bits_lose_the_last_word(node, *inputs):
    y = right(node, *inputs)
    return y & ~(in_tail(y.shape, 64) & (y.size > 256))


@mutant(Kind.SHAPE, "LOGICAL_AND", "bool")
def and_reads_one_of_a_broadcast(node, a, b):
    return a & (np.full_like(b, b.flat[0]) if 0 < b.size < a.size else b)


@mutant(Kind.SPECIAL, "LOGICAL_OR", "bool")
def or_is_exclusive(node, a, b):
    return a ^ b
