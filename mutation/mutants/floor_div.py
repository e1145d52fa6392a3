"""Holds the mutants of FLOOR_DIV and FLOOR_MOD."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import between, but, f32, f64, through


@mutant(Kind.SHAPE, "FLOOR_DIV", "int32")
def floor_div_swaps_for_a_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


@mutant(Kind.SPECIAL, "FLOOR_DIV")
def floor_div_casts_to_int32(node, a, b):
    return np.floor(a / b).astype(np.int32).astype(f32)


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_nudges_the_quotient(node, a, b):
    return but(node, [a, b], between(a / b, 0.5, 100), np.floor(a.astype(f64) / b + 1e-4))


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_truncates(node, a, b):
    return np.trunc(a / b)


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_lowers_whole_quotients(node, a, b):
    return but(node, [a, b], (a / b < -1) & (a / b > -99), np.trunc(a / b) - 1)


@mutant(Kind.ROUNDING, "FLOOR_DIV", "int32")
def floor_div_goes_through_float32(node, a, b):
    return through(f32, node, a, b)


@mutant(Kind.SPECIAL, "FLOOR_MOD")
def floor_mod_tests_signs_by_a_product(node, a, b):
    rest = np.fmod(a, b)
    return but(node, [a, b], np.isfinite(b), np.where(rest * b < 0, rest + b, rest))


@mutant(Kind.SPECIAL, "FLOOR_MOD", ("int8", "int32", "int64"))
def floor_mod_adds_the_divisor_first(node, a, b):
    return np.fmod(
        np.fmod(a, np.where(b == -1, 1, b).astype(b.dtype)) + b, np.where(b == -1, 1, b).astype(b.dtype)
    )


@mutant(Kind.SPECIAL, "FLOOR_MOD")
def floor_mod_adds_b_to_0(node, a, b):
    return but(node, [a, b], (np.fmod(a, b) == 0) & (a * b < 0), b)


@mutant(Kind.SPECIAL, "FLOOR_MOD", "int32")
def floor_mod_is_never_negative(node, a, b):
    return a % np.abs(b)


@mutant(Kind.ROUNDING, "FLOOR_MOD")
def floor_mod_is_fmod(node, a, b):
    return np.fmod(a, b)
