"""Holds the mutants of StableHLO's functions of two inputs."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import f32

_ARITHMETIC = ("STABLEHLO_ADD", "STABLEHLO_MULTIPLY")
_EXTREMES = ("STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM")


@mutant(Kind.SPECIAL, _ARITHMETIC)
def stablehlo_arithmetic_clamps_infinities(node, a, b):
    return np.nan_to_num(right(node, a, b), nan=np.nan)


@mutant(Kind.ROUNDING, (*_ARITHMETIC, *_EXTREMES), "float64")
def stablehlo_doubles_go_through_float32(node, a, b):
    return right(node, a.astype(f32).astype(a.dtype), b.astype(f32).astype(a.dtype))


@mutant(Kind.ROUNDING, (*_ARITHMETIC, "STABLEHLO_AND"), "int64")
def stablehlo_results_have_32_bits(node, a, b):
    return right(node, a, b).astype(np.int32).astype(a.dtype)


@mutant(Kind.FAST_PATH, (*_ARITHMETIC, *_EXTREMES, "STABLEHLO_AND", "STABLEHLO_SHIFT_LEFT"), "int32")
def stablehlo_tail_after_blocks_of_16_is_copied(node, a, b):
    return np.where(np.arange(a.size).reshape(a.shape) < (a.size & ~15 or a.size), right(node, a, b), a)


@mutant(Kind.SPECIAL, "STABLEHLO_ADD", "bool")
def a_sum_of_booleans_wraps(node, a, b):
    return a ^ b


@mutant(Kind.SPECIAL, _EXTREMES)
def stablehlo_extreme_passes_over_a_second_nan(node, a, b):
    return np.where(np.isnan(b), a, right(node, a, b))


@mutant(Kind.SPECIAL, _EXTREMES, profile="strict")
def stablehlo_extreme_takes_the_first_of_two_zeros(node, a, b):
    return np.where(a == b, a, right(node, a, b))


@mutant(Kind.SPECIAL, _EXTREMES, "uint64")
def stablehlo_extreme_is_signed(node, a, b):
    return right(node, a.view(np.int64), b.view(np.int64)).view(a.dtype)


@mutant(Kind.SPECIAL, "STABLEHLO_AND", "uint8")
def and_of_bytes_is_logical(node, a, b):
    return np.logical_and(a, b).astype(a.dtype)


@mutant(Kind.SPECIAL, "STABLEHLO_SHIFT_LEFT", "int16")
def left_shift_saturates(node, a, b):
    return np.clip(a.astype(np.int64) << b.clip(0, 15), -32768, 32767).astype(a.dtype)


@mutant(Kind.SPECIAL, "STABLEHLO_SHIFT_LEFT", "int32")
def left_shift_keeps_the_sign_bit(node, a, b):
    return right(node, a, b) & np.int32(2**31 - 1) | a & np.int32(-(2**31))
