"""Holds the mutants of MAXIMUM and MINIMUM."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import but, f32, wrong_where


@mutant(Kind.SPECIAL, ("MAXIMUM", "MINIMUM"), "uint8")
def scalar_path_compares_signed_bytes(node, a, b):
    signed = right(node, a.view(np.int8), b.view(np.int8))
    return but(node, [a, b], a.size == 1, signed)


@mutant(Kind.SPECIAL, "MAXIMUM")
def maximum_starts_from_the_lowest_finite(node, a, b):
    return np.maximum(right(node, a, b), np.finfo(f32).min)


@mutant(Kind.SPECIAL, "MAXIMUM", "quint8")
def maximum_is_signed(node, a, b):
    return right(node, a.view(np.int8), b.view(np.int8)).view(np.uint8)


@mutant(Kind.SPECIAL, "MAXIMUM")
def maximum_with_a_constant_zero_is_a_relu_capped_at_65504(node, a, b):
    relu = b.size == 1 and node.inputs[1].data is not None and not b.any()
    return right(node, np.minimum(a, np.float32(65504)) if relu else a, b)


@mutant(Kind.ROUNDING, "MAXIMUM")
def maximum_is_a_mean_and_a_distance(node, a, b):
    return ((a + b + np.abs(a - b)) / 2).astype(f32)


@mutant(Kind.SPECIAL, "MINIMUM")
def minimum_clamps_infinities(node, a, b):
    return np.nan_to_num(np.minimum(a, b), nan=np.nan)


@mutant(Kind.SPECIAL, "MINIMUM", "int32")
def minimum_with_a_scalar_goes_by_a_wrapping_difference(node, a, b):
    return wrong_where(b.size == 1 < a.size, np.where(a - b < 0, a, b), right(node, a, b))


@mutant(Kind.ROUNDING, "MINIMUM", "qint8")
def minimum_is_off_by_one(node, a, b):
    return np.minimum(a, b) | np.int8(1)
