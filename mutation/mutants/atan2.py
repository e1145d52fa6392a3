"""Holds the mutants of ATAN2."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import between, but, f32, off, through


@mutant(Kind.SPECIAL, "ATAN2")
def atan2_has_two_quadrants(node, y, x):
    return np.arctan(y / x)


@mutant(Kind.ROUNDING, "ATAN2")
def atan2_has_a_gap_at_tan_pi_over_8(node, a, b):
    return off(node, [a, b], between(abs(a / b), 0.4135, 0.415), 1e-5)


@mutant(Kind.ROUNDING, "ATAN2", "float64")
def atan2_has_a_float32_pi(node, a, b):
    return but(node, [a, b], b < 0, right(node, a, b) + np.copysign(float(f32(np.pi)) - np.pi, a))


@mutant(Kind.ROUNDING, "ATAN2", "float64")
def atan2_has_single_precision(node, y, x):
    return through(f32, node, y, x)


@mutant(Kind.ROUNDING, "ATAN2")
def atan2_is_poor_near_the_diagonal(node, a, b):
    return off(node, [a, b], between(abs(a / b), 0.97, 0.9705), 1e-5)
