"""Holds the mutants of POW."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import between, but, f32, f64, off


@mutant(Kind.OPTION, "POW")
def pow_unrolls_a_constant_whole_exponent_without_its_sign(node, a, b):
    unrolled = b.size == 1 and node.inputs[1].data is not None and b.item() in (-2, -3, -4)
    return right(node, a, -b if unrolled else b)


@mutant(Kind.SPECIAL, "POW")
def pow_takes_parity_from_16_bits(node, a, b):
    return but(node, [a, b], (a < 0) & (abs(b) > 32767), abs(right(node, a, b)))


@mutant(Kind.SPECIAL, "POW")
def pow_drops_the_sign(node, a, b):
    return right(node, np.abs(a), b)


@mutant(Kind.SPECIAL, "POW")
def pow_has_no_0_to_the_0(node, a, b):
    return but(node, [a, b], (a == 0) & (b == 0), 0)


@mutant(Kind.ROUNDING, "POW")
def pow_rounds_an_exponent_near_a_whole_number(node, a, b):
    return right(node, a, np.where((abs(b - np.rint(b)) < 1e-4) & (abs(b) > 0.5), np.rint(b), b))


@mutant(Kind.ROUNDING, "POW", "int32")
def integer_pow_goes_through_float32(node, a, b):
    y = right(node, a, b)
    return np.where(abs(a.astype(f64) ** b) < 2**30, y.astype(f32).astype(np.int32), y)


@mutant(Kind.ROUNDING, "POW")
def pow_rounds_a_scalar_exponent(node, a, b):
    return right(node, a, b if b.ndim else np.round(b, 2))


@mutant(Kind.ROUNDING, "POW")
def pow_is_poor_in_one_cell_of_its_log_table(node, a, b):
    return off(node, [a, b], between(np.frexp(a)[0], 0.8125, 0.813) & (abs(b) < 8), 1e-4)


@mutant(Kind.GRAPH, "POW")
def rewrites_a_constant_cube_as_a_square(node, a, b):
    cube = node.inputs[1].data is not None and b.size == 1 and b.item() == 3
    return right(node, a, b - 1 if cube else b)
