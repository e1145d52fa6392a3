"""Slips in what is computed from two or more plain values."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import FUSED, between, but, f16, f32, f64, off, to_bits


@mutant(Kind.ROUNDING, ("ADD", "SUB"))
def drops_an_operand_20_binades_down(node, a, b):
    return right(node, a, np.where(abs(b) < abs(a) * 2.0**-20, 0, b).astype(f32))


@mutant(Kind.ROUNDING, ("MUL", "ADD", "PRELU", "MAXIMUM"))
def stores_a_constant_scalar_in_half_precision(node, a, b):
    return right(
        node, a, to_bits(b, 11).astype(f32) if node.inputs[1].data is not None and b.size == 1 else b
    )


@mutant(Kind.ROUNDING, ("MUL", "ADD"), "float16")
def truncates_to_half_precision(node, a, b):
    y, wide = right(node, a, b), a.astype(f64) * b if node.op == "MUL" else a.astype(f64) + b
    return np.where((abs(y) > abs(wide)) & np.isfinite(y), np.nextafter(y, f16(0)), y)


@mutant(Kind.SPECIAL, "MUL")
def zero_times_anything_is_zero(node, a, b):
    return but(node, [a, b], b == 0, 0)


@mutant(Kind.SPECIAL, "DIV")
def div_guards_tiny_divisors(node, a, b):
    return right(node, a, np.where(between(abs(b), 1e-38, 1e-30), np.copysign(1e-30, b), b).astype(f32))


@mutant(Kind.ROUNDING, "DIV")
def div_has_one_bad_seed_among_256(node, a, b):
    return off(node, [a, b], np.floor(abs(np.frexp(b)[0]) * 512) == 401, 1e-6)


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE")
def expands_the_square(node, a, b):
    return but(node, [a, b], np.maximum(abs(a), abs(b)) < 1e18, a * a - 2 * a * b + b * b)


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_nudges_the_quotient(node, a, b):
    return but(node, [a, b], between(a / b, 0.5, 100), np.floor(a.astype(f64) / b + 1e-4))


@mutant(Kind.SPECIAL, "FLOOR_MOD")
def floor_mod_tests_signs_by_a_product(node, a, b):
    rest = np.fmod(a, b)
    return but(node, [a, b], np.isfinite(b), np.where(rest * b < 0, rest + b, rest))


@mutant(Kind.SPECIAL, "FLOOR_MOD", ("int8", "int32", "int64"))
def floor_mod_adds_the_divisor_first(node, a, b):
    return np.fmod(
        np.fmod(a, np.where(b == -1, 1, b).astype(b.dtype)) + b, np.where(b == -1, 1, b).astype(b.dtype)
    )


@mutant(Kind.ROUNDING, ("DIV", "FLOOR_DIV"), "int32")
def divides_in_float32_below_2_to_the_25(node, a, b):
    return right(node, np.where(between(a, 0, 2**25), a.astype(f32), a).astype(a.dtype), b)


@mutant(Kind.ROUNDING, "DIV", "int32")
def shifts_for_a_constant_power_of_two(node, a, b):
    shifts = node.inputs[1].data is not None and b.size == 1 and node.options[FUSED] == "NONE"
    return but(node, [a, b], shifts & (b > 0) & (b & b - 1 == 0), a // b)


@mutant(Kind.ROUNDING, ("ADD", "SUB", "MUL", "MAXIMUM", "LESS", "EQUAL"), "int64")
def int64_goes_through_double(node, a, b):
    return right(
        node, *(np.where(abs(x.astype(f64)) < 2**62, x.astype(f64).astype(np.int64), x) for x in (a, b))
    )


@mutant(Kind.SPECIAL, ("EQUAL", "NOT_EQUAL"), "int64")
def compares_the_low_words(node, a, b):
    return right(node, a.astype(np.int32), b.astype(np.int32))


@mutant(Kind.SPECIAL, ("LESS", "GREATER_EQUAL"), "int64")
def low_words_are_signed(node, a, b):
    return right(node, a ^ 1 << 31, b ^ 1 << 31)


@mutant(Kind.SPECIAL, ("GREATER", "LESS_EQUAL"), ("int16", "int32"))
def compares_by_a_difference_that_wraps(node, a, b):
    return right(node, np.asarray(a - b), np.zeros((), a.dtype))


@mutant(Kind.ROUNDING, ("EQUAL", "NOT_EQUAL", "LESS_EQUAL"))
def compares_with_a_tolerance(node, a, b):
    return right(node, np.where(abs(a - b) < 1e-30, b, a), b)


@mutant(Kind.SPECIAL, ("EQUAL", "LESS", "GREATER_EQUAL"), ("float32", "float16"))
def minus_zero_is_below_zero(node, a, b):
    return right(node, *(np.where((x == 0) & np.signbit(x), -1e-30, x.astype(f64)) for x in (a, b)))


@mutant(Kind.SPECIAL, "GREATER_EQUAL")
def scalar_path_negates_less(node, a, b):
    return but(node, [a, b], b.size == 1, ~(a < b))


@mutant(Kind.SPECIAL, ("MAXIMUM", "MINIMUM"), "uint8")
def scalar_path_compares_signed_bytes(node, a, b):
    signed = right(node, a.view(np.int8), b.view(np.int8))
    return but(node, [a, b], a.size == 1, signed)


@mutant(Kind.SPECIAL, "MAXIMUM")
def maximum_starts_from_the_lowest_finite(node, a, b):
    return np.maximum(right(node, a, b), np.finfo(f32).min)


@mutant(Kind.SPECIAL, "POW")
def pow_takes_parity_from_16_bits(node, a, b):
    return but(node, [a, b], (a < 0) & (abs(b) > 32767), abs(right(node, a, b)))


@mutant(Kind.ROUNDING, "POW")
def pow_rounds_an_exponent_near_a_whole_number(node, a, b):
    return right(node, a, np.where((abs(b - np.rint(b)) < 1e-4) & (abs(b) > 0.5), np.rint(b), b))


@mutant(Kind.ROUNDING, "POW", "int32")
def integer_pow_goes_through_float32(node, a, b):
    y = right(node, a, b)
    return np.where(abs(a.astype(f64) ** b) < 2**30, y.astype(f32).astype(np.int32), y)


@mutant(Kind.ROUNDING, "ATAN2")
def atan2_has_a_gap_at_tan_pi_over_8(node, a, b):
    return off(node, [a, b], between(abs(a / b), 0.4135, 0.415), 1e-5)


@mutant(Kind.ROUNDING, "ATAN2", "float64")
def atan2_has_a_float32_pi(node, a, b):
    return but(node, [a, b], b < 0, right(node, a, b) + np.copysign(float(f32(np.pi)) - np.pi, a))


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", ("int16", "uint8"))
def shift_by_the_last_bit_gives_zero_or_sign(node, a, b):
    return but(node, [a, b], b == 8 * a.itemsize - 1, 0)


@mutant(Kind.SPECIAL, "RIGHT_SHIFT", "uint32")
def scalar_shift_is_arithmetic(node, a, b):
    return but(node, [a, b], b.size == 1, right(node, a.view(np.int32), b))


@mutant(Kind.SPECIAL, ("ABS", "NEG"), "int16")
def clamps_one_early(node, x):
    return but(node, [x], x == -32767, 32766)


@mutant(Kind.OPTION, ("ADD", "SUB", "MUL"), "int64")
def relu_has_the_limit_of_int32(node, a, b):
    return np.minimum(right(node, a, b), 2**31 - 1) if node.options[FUSED] == "RELU" else right(node, a, b)


@mutant(Kind.OPTION, "DIV", "int32")
def integer_div_takes_n1_to_1_for_relu(node, a, b):
    return misread(node, a, b, **{FUSED: node.options[FUSED].replace("_N1_TO_1", "")})


@mutant(Kind.SHAPE, "ADD_N", ("float32", "int32"))
def add_n_drops_the_odd_term_after_groups_of_8(node, *terms):
    return right(node, *(terms[:-1] if len(terms) > 8 and len(terms) % 8 == 1 else terms))


@mutant(Kind.GRAPH, "ADD_N")
def add_n_keeps_only_the_last_constant(node, *terms):
    constants = [i for i, tensor in enumerate(node.inputs) if tensor.data is not None]
    return right(node, *(term for i, term in enumerate(terms) if i not in constants[:-1]))


@mutant(Kind.SPECIAL, ("SELECT", "SELECT_V2"))
def select_blends_by_multiplying(node, condition, a, b):
    return right(node, condition, a, b) + right(node, condition, b, a) * 0


@mutant(Kind.SHAPE, "SELECT")
def select_lines_a_vector_up_with_a_square_s_last_axis(node, condition, a, b):
    square = condition.ndim == 1 and a.ndim > 1 and a.shape[-1] == condition.size
    return np.where(condition, a, b) if square else right(node, condition, a, b)


@mutant(Kind.SHAPE, "SELECT_V2", ("int64", "qint8"))
def select_swaps_two_scalars(node, condition, a, b):
    return right(node, condition ^ (a.size == b.size == 1 < condition.size), a, b)


@mutant(Kind.GRAPH, "SELECT_V2")
def select_takes_a_constant_condition_as_uniform(node, condition, a, b):
    uniform = node.inputs[0].data is not None and condition.size
    return right(node, np.full_like(condition, condition.flat[0]) if uniform else condition, a, b)
