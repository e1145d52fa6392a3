"""Holds the mutants of LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL and NOT_EQUAL."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import but, f32, f64, through, wrong_where


@mutant(Kind.SPECIAL, ("LESS", "GREATER_EQUAL"), "int64")
def low_words_are_signed(node, a, b):
    return right(node, a ^ 1 << 31, b ^ 1 << 31)


@mutant(Kind.SPECIAL, ("LESS", "EQUAL"), "float16")
def half_broadcast_path_orders_nan(node, a, b):
    return right(node, *(np.nan_to_num(x, nan=np.inf) if a.shape != b.shape else x for x in (a, b)))


@mutant(Kind.ROUNDING, ("LESS", "EQUAL"), "int32")
def scalar_is_held_as_a_float(node, a, b):
    return right(node, a, b.astype(f32).astype(np.int64) if b.size == 1 else b)


@mutant(Kind.SPECIAL, ("GREATER", "LESS_EQUAL"), ("int16", "int32"))
def compares_by_a_difference_that_wraps(node, a, b):
    return right(node, np.asarray(a - b), np.zeros((), a.dtype))


@mutant(Kind.SPECIAL, ("EQUAL", "NOT_EQUAL"), "int64")
def compares_the_low_words(node, a, b):
    return right(node, a.astype(np.int32), b.astype(np.int32))


@mutant(Kind.SPECIAL, ("EQUAL", "LESS", "GREATER_EQUAL"), ("float32", "float16"))
def minus_zero_is_below_zero(node, a, b):
    return right(node, *(np.where((x == 0) & np.signbit(x), -1e-30, x.astype(f64)) for x in (a, b)))


@mutant(Kind.ROUNDING, ("EQUAL", "NOT_EQUAL", "LESS_EQUAL"))
def compares_with_a_tolerance(node, a, b):
    return right(node, np.where(abs(a - b) < 1e-30, b, a), b)


@mutant(Kind.GRAPH, ("EQUAL", "GREATER_EQUAL"))
def a_tensor_equals_itself(node, a, b):
    return right(node, a, b) | (node.inputs[0] is node.inputs[1])


@mutant(Kind.SHAPE, "LESS", "int32")
def less_of_a_row_and_a_column_is_mirrored_to_greater_equal(node, a, b):
    y = right(node, a, b)
    return wrong_where(y.size > max(a.size, b.size), a <= b, y)


@mutant(Kind.SPECIAL, "LESS")
def less_negates_for_a_broadcast(node, a, b):
    return ~(a >= b) if a.size < b.size else a < b


@mutant(Kind.SPECIAL, "LESS", "int64")
def less_has_32_bits(node, a, b):
    return through(np.int32, node, a, b)


@mutant(Kind.QUANTIZATION, "LESS", "qint8")
def less_ignores_zero_points(node, a, b):
    return a * node.inputs[0].scale < b * node.inputs[1].scale


@mutant(Kind.ROUNDING, "LESS")
def less_includes_ties(node, a, b):
    return a <= b


@mutant(Kind.SHAPE, "LESS_EQUAL")
def loses_ties_in_a_broadcast(node, a, b):
    return a < b if a.size > b.size else a <= b


@mutant(Kind.SPECIAL, "GREATER")
def is_not_less_or_equal(node, a, b):
    return ~(a <= b)


@mutant(Kind.QUANTIZATION, "GREATER", "qint8")
def compares_stored_values(node, a, b):
    return a > b


@mutant(Kind.ROUNDING, "GREATER", "int32")
def compares_as_floats(node, a, b):
    return a.astype(np.float32) > b.astype(np.float32)


@mutant(Kind.SPECIAL, "GREATER_EQUAL")
def scalar_path_negates_less(node, a, b):
    return but(node, [a, b], b.size == 1, ~(a < b))


@mutant(Kind.SPECIAL, "GREATER_EQUAL")
def subtracts_so_inf_is_below_inf(node, a, b):
    return a - b >= 0


@mutant(Kind.SPECIAL, "GREATER_EQUAL", "int32")
def subtracts_and_wraps(node, a, b):
    return a - b >= 0


@mutant(Kind.SPECIAL, "EQUAL")
def equal_compares_bits(node, a, b):
    return a.view(np.int32) == b.view(np.int32)


@mutant(Kind.QUANTIZATION, "EQUAL", "qint8")
def equal_compares_stored_values(node, a, b):
    return a == b


@mutant(Kind.ROUNDING, "EQUAL")
def equal_has_a_tolerance(node, a, b):
    return (a == b) | (np.abs(a - b) < 1e-7)


@mutant(Kind.ROUNDING, "EQUAL", "int64")
def equal_goes_through_float64(node, a, b):
    return through(f64, node, a, b)


@mutant(Kind.SPECIAL, "NOT_EQUAL")
def not_equal_is_false_for_nan(node, a, b):
    return (a < b) | (a > b)
