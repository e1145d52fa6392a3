"""Holds the mutants of ADD_N."""

from functools import reduce

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import f32, through


@mutant(Kind.SHAPE, "ADD_N", ("float32", "int32"))
def add_n_drops_the_odd_term_after_groups_of_8(node, *terms):
    return right(node, *(terms[:-1] if len(terms) > 8 and len(terms) % 8 == 1 else terms))


@mutant(Kind.SHAPE, "ADD_N")
def add_n_takes_eight_inputs(node, *terms):
    return reduce(np.add, terms[:8])


@mutant(Kind.ROUNDING, "ADD_N", "int32")
def add_n_goes_through_float32(node, *terms):
    return through(f32, node, *terms)


@mutant(Kind.GRAPH, "ADD_N")
def add_n_keeps_only_the_last_constant(node, *terms):
    constants = [i for i, tensor in enumerate(node.inputs) if tensor.data is not None]
    return right(node, *(term for i, term in enumerate(terms) if i not in constants[:-1]))
