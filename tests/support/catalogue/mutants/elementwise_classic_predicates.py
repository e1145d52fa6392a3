"""Well-known slips in comparisons, and in logical, bitwise and selecting operators."""

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.pointwise import f32, f64, through


@mutant(Kind.ROUNDING, "LESS")
def less_includes_ties(node, a, b):
    return a <= b


@mutant(Kind.SPECIAL, "LESS")
def less_negates_for_a_broadcast(node, a, b):
    return ~(a >= b) if a.size < b.size else a < b


@mutant(Kind.SHAPE, "LESS_EQUAL")
def loses_ties_in_a_broadcast(node, a, b):
    return a < b if a.size > b.size else a <= b


@mutant(Kind.SPECIAL, "GREATER_EQUAL")
def subtracts_so_inf_is_below_inf(node, a, b):
    return a - b >= 0


@mutant(Kind.SPECIAL, "GREATER_EQUAL", "int32")
def subtracts_and_wraps(node, a, b):
    return a - b >= 0


@mutant(Kind.SPECIAL, "LESS", "int64")
def less_has_32_bits(node, a, b):
    return through(np.int32, node, a, b)


@mutant(Kind.QUANTIZATION, "LESS", "qint8")
def less_ignores_zero_points(node, a, b):
    return a * node.inputs[0].scale < b * node.inputs[1].scale


@mutant(Kind.SPECIAL, "EQUAL")
def equal_compares_bits(node, a, b):
    return a.view(np.int32) == b.view(np.int32)


@mutant(Kind.ROUNDING, "EQUAL")
def equal_has_a_tolerance(node, a, b):
    return (a == b) | (np.abs(a - b) < 1e-7)


@mutant(Kind.ROUNDING, "EQUAL", "int64")
def equal_goes_through_float64(node, a, b):
    return through(f64, node, a, b)


@mutant(Kind.QUANTIZATION, "EQUAL", "qint8")
def equal_compares_stored_values(node, a, b):
    return a == b


@mutant(Kind.SPECIAL, "NOT_EQUAL")
def not_equal_is_false_for_nan(node, a, b):
    return (a < b) | (a > b)


@mutant(Kind.SPECIAL, "LOGICAL_OR", "bool")
def or_is_exclusive(node, a, b):
    return a ^ b


@mutant(Kind.SHAPE, "LOGICAL_AND", "bool")
def and_reads_one_of_a_broadcast(node, a, b):
    return a & (np.full_like(b, b.flat[0]) if 0 < b.size < a.size else b)


@mutant(Kind.ROUNDING, "BITWISE_XOR", "uint32")
def xor_goes_through_float32(node, a, b):
    return through(f32, node, a, b)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "int32")
def shift_is_logical(node, a, b):
    return right(node, a.view(np.uint32), b).astype(a.dtype)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "uint16")
def shift_is_arithmetic(node, a, b):
    return right(node, a.view(np.int16), b).astype(a.dtype)


@mutant(Kind.ROUNDING, "SELECT_V2", "float64")
def select_has_single_precision(node, *inputs):
    return through(f32, node, *inputs)


@mutant(Kind.SPECIAL, "SELECT_V2", "uint64")
def select_has_32_bits(node, *inputs):
    return through(np.uint32, node, *inputs)
