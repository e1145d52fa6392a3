"""Holds the mutants of SELECT and SELECT_V2."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import f32, through, wrong_where


@mutant(Kind.SPECIAL, ("SELECT", "SELECT_V2"))
def select_blends_by_multiplying(node, condition, a, b):
    return right(node, condition, a, b) + right(node, condition, b, a) * 0


@mutant(Kind.SPECIAL, ("SELECT", "SELECT_V2"))
def a_uniform_condition_takes_the_first_side(node, condition, a, b):
    return right(node, condition | (condition.size > 8 and not condition.any()), a, b)


@mutant(Kind.SHAPE, "SELECT")
def select_lines_a_vector_up_with_a_square_s_last_axis(node, condition, a, b):
    square = condition.ndim == 1 and a.ndim > 1 and a.shape[-1] == condition.size
    return np.where(condition, a, b) if square else right(node, condition, a, b)


@mutant(Kind.SPECIAL, "SELECT")
def blends(node, condition, a, b):
    return right(node, condition, a, a * 0) + right(node, condition, b * 0, b)


@mutant(Kind.ROUNDING, "SELECT", "int32")
def moves_integers_as_floats(node, condition, a, b):
    return right(node, condition, a, b).astype(np.float32).astype(np.int32)


@mutant(Kind.SHAPE, "SELECT_V2")
def lines_the_condition_up_as_select_does(node, condition, a, b):
    return right(node, condition, a, b, op="SELECT" if condition.shape == a.shape[:1] else node.op)


@mutant(Kind.SHAPE, "SELECT_V2", ("int64", "qint8"))
def select_swaps_two_scalars(node, condition, a, b):
    return right(node, condition ^ (a.size == b.size == 1 < condition.size), a, b)


@mutant(Kind.SPECIAL, "SELECT_V2", "uint64")
def select_has_32_bits(node, *inputs):
    return through(np.uint32, node, *inputs)


@mutant(Kind.SPECIAL, "SELECT_V2")
def select_blends_in_a_scalar_branch(node, condition, a, b):
    y = right(node, condition, a, b)
    return wrong_where(b.size == 1 < a.size, condition * a + ~condition * b, y)


@mutant(Kind.ROUNDING, "SELECT_V2", "float64")
def select_has_single_precision(node, *inputs):
    return through(f32, node, *inputs)


@mutant(Kind.GRAPH, "SELECT_V2")
def select_takes_a_constant_condition_as_uniform(node, condition, a, b):
    uniform = node.inputs[0].data is not None and condition.size
    return right(node, np.full_like(condition, condition.flat[0]) if uniform else condition, a, b)
