"""Slips in the float functions of one input: polynomials, thresholds and range reduction."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import between, but, f16, f32, f64, in_tail, off, to_bits


@mutant(Kind.ROUNDING, "EXP")
def exp_has_one_bad_entry_among_64(node, x):
    return off(node, [x], np.rint(x * f64(64 / np.log(2))) % 64 == 37, 4e-6)


@mutant(Kind.ROUNDING, "EXP")
def exp_reduces_with_a_short_ln2(node, x):
    n = np.clip(np.nan_to_num(np.rint(x / np.log(2))), -200, 200)
    return (right(node, x) * np.exp(n * (np.log(2) - 0.693147))).astype(f32)


@mutant(Kind.SPECIAL, "EXP")
def exp_overflows_at_88_7(node, x):
    return but(node, [x], x > 88.7, np.inf)


@mutant(Kind.SPECIAL, "EXP")
def exp_underflows_at_minus_86_5(node, x):
    return but(node, [x], x < -86.5, 0)


@mutant(Kind.ROUNDING, "EXP")
def exp_is_linear_below_a_500th(node, x):
    return but(node, [x], abs(x) < 2e-3, 1 + x)


@mutant(Kind.ROUNDING, "LOG")
def log_is_poor_where_the_mantissa_is_folded(node, x):
    return but(node, [x], between(np.frexp(x)[0], 0.7070, 0.7072), right(node, x) + 3e-5)


@mutant(Kind.ROUNDING, "LOG")
def log_is_linear_near_one(node, x):
    return but(node, [x], abs(x - 1) < 1e-3, x - 1)


@mutant(Kind.SPECIAL, "LOG")
def log_clamps_at_1e_minus_37(node, x):
    return right(node, np.where(x > 0, np.maximum(x, f32(1e-37)), x))


@mutant(Kind.ROUNDING, "TANH")
def tanh_saturates_at_6(node, x):
    return but(node, [x], abs(x) > 6, np.sign(x))


@mutant(Kind.ROUNDING, "TANH")
def tanh_has_a_gap_between_its_pieces(node, x):
    return off(node, [x], between(abs(x), 0.625, 0.627), 2e-5)


@mutant(Kind.SPECIAL, "TANH")
def tanh_divides_two_overflowed_exponentials(node, x):
    return but(node, [x], between(x, 44.4, 45), np.nan)


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_exp_below_minus_11(node, x):
    return but(node, [x], x < -11, np.exp(x.astype(f64)))


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_one_from_12(node, x):
    return but(node, [x], x > 12, 1)


@mutant(Kind.ROUNDING, ("LOGISTIC", "EXP", "SQRT", "RSQRT", "SOFTSIGN", "SQUARE"))
def is_wrong_in_one_far_binade(node, x):
    return off(node, [x], between(x, 2.0**-41, 2.0**-40), 3e-6)


@mutant(Kind.ROUNDING, ("SIN", "COS", "TAN"))
def reduces_by_a_short_pi_from_100(node, x):
    turns = np.rint(x / f64(2 * np.pi))
    return but(node, [x], between(abs(x), 100, 1e5), right(node, (x - turns * 6.28318).astype(f32)))


@mutant(Kind.SPECIAL, ("SIN", "COS"))
def counts_quadrants_in_16_bits(node, x):
    return right(node, np.where(np.isfinite(x), np.clip(x, -51471, 51471), x).astype(f32))


@mutant(Kind.ROUNDING, "SIN")
def sin_is_x_below_a_32nd(node, x):
    return but(node, [x], abs(x) < 1 / 32, x)


@mutant(Kind.ROUNDING, "COS")
def cos_picks_the_wrong_quadrant_at_a_border(node, x):
    return off(node, [x], (abs(x) < 50) & (abs(abs(x) % (np.pi / 2) - np.pi / 4) < 2e-4), -2)


@mutant(Kind.SPECIAL, "TAN")
def tan_is_limited_to_1e4(node, x):
    return np.clip(right(node, x), -1e4, 1e4)


@mutant(Kind.ROUNDING, ("SQRT", "RSQRT"))
def newton_step_is_short_at_the_top_of_odd_binades(node, x):
    fraction, exponent = np.frexp(x)
    return off(node, [x], (fraction > 0.998) & (exponent % 2 == 1), 1e-6)


@mutant(Kind.SPECIAL, "SQRT")
def sqrt_of_infinity_is_nan(node, x):
    return but(node, [x], x == np.inf, np.nan)


@mutant(Kind.SPECIAL, "RSQRT")
def rsqrt_adds_1e_minus_40(node, x):
    return but(node, [x], x > 0, 1 / np.sqrt(x.astype(f64) + 1e-40))


@mutant(Kind.ROUNDING, ("ELU", "SELU"))
def takes_its_limit_from_minus_13(node, x):
    return right(node, np.where(x < -13, -np.inf, x).astype(f32))


@mutant(Kind.OPTION, "GELU")
def gelu_takes_tanh_for_large_inputs(node, x):
    return but(node, [x], x > 4, misread(node, x, approximate=True))


@mutant(Kind.ROUNDING, "GELU")
def gelu_has_a_short_cubic_coefficient(node, x):
    u = np.sqrt(2 / np.pi) * (x + 0.0447 * x.astype(f64) ** 3)
    return but(node, [x], node.options["approximate"] & (abs(x) < 5), x / 2 * (1 + np.tanh(u)))


@mutant(Kind.ROUNDING, "HARD_SWISH")
def hard_swish_has_six_digits_of_a_sixth(node, x):
    return but(node, [x], abs(x) < 3, x * (x.astype(f64) + 3) * 0.166667)


@mutant(Kind.SPECIAL, "HARD_SWISH")
def hard_swish_overflows_before_it_divides(node, x):
    return but(node, [x], x > 3, x * f32(6) / f32(6))


@mutant(Kind.ROUNDING, "ROUND")
def round_adds_a_half_to_large_odd_integers(node, x):
    return but(node, [x], between(abs(x), 2**23, 2**24), np.trunc(x + np.copysign(f32(0.5), x)))


@mutant(Kind.ROUNDING, "ROUND")
def round_takes_ties_away_in_the_tail(node, x):
    tie = (abs(x) % 1 == 0.5) & in_tail(x.shape, 4)
    return but(node, [x], tie, x + np.copysign(0.5, x))


@mutant(Kind.SPECIAL, ("FLOOR", "CEIL", "ROUND"))
def takes_all_from_2_to_the_22_as_whole(node, x):
    return but(node, [x], abs(x) >= 2**22, x)


@mutant(Kind.SPECIAL, ("FLOOR", "CEIL"))
def goes_through_int32_up_to_2_to_the_32(node, x):
    return but(node, [x], between(x, 2**31, 2**32), -(2**31))


@mutant(Kind.ROUNDING, "FLOOR", "float16")
def floor_rounds_x_less_a_half(node, x):
    return but(node, [x], between(x, 512, 1024), np.rint(x - f16(0.5)))


@mutant(Kind.SPECIAL, "SIGN", "float64")
def sign_goes_through_float32(node, x):
    return np.sign(x.astype(f32)).astype(f64)


@mutant(Kind.OPTION, "LEAKY_RELU")
def leaky_relu_is_a_maximum(node, x):
    return but(node, [x], np.isfinite(x), np.maximum(x, x * f32(node.options["alpha"])))


@mutant(Kind.OPTION, "LEAKY_RELU")
def leaky_relu_takes_a_small_alpha_as_zero(node, x):
    return misread(node, x, alpha=0.0) if abs(node.options["alpha"]) < 1e-3 else right(node, x)


@mutant(Kind.ROUNDING, ("RELU", "RELU6", "ABS", "NEG", "IDENTITY"))
def loses_the_last_bit_of_large_tensors(node, x):
    return but(node, [x], (x.size > 16384) & (abs(x) < 1e30), to_bits(right(node, x), 23))


@mutant(Kind.SPECIAL, ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "TANH", "LOGISTIC"))
def loses_a_nan_with_the_sign_bit(node, x):
    return right(node, np.where(np.isnan(x) & np.signbit(x), -np.inf, x).astype(f32))


@mutant(Kind.SPECIAL, ("RELU6", "EXP"))
def loses_nan_in_the_tail(node, x):
    return but(node, [x], np.isnan(x) & in_tail(x.shape, 8) & (x.size > 8), 0)


@mutant(Kind.SPECIAL, ("TANH", "EXP", "SQRT"), "float16")
def half_table_has_one_bad_row(node, x):
    return right(node, np.where(x.view(np.uint16) >> 3 == 0x3A58 >> 3, f16(0.75), x))


@mutant(Kind.SPECIAL, "SOFTSIGN")
def softsign_is_one_from_2_to_the_20(node, x):
    return but(node, [x], abs(x) > 2**20, np.sign(x))


@mutant(Kind.OPTION, "SELU")
def selu_takes_a_near_alpha_for_the_default(node, x):
    near = abs(node.options["alpha"] - 1.67326) < 0.01
    return misread(node, x, alpha=1.6732632) if near else right(node, x)


@mutant(Kind.OPTION, "SELU_GRAD")
def selu_grad_has_the_default_gamma_below_zero(node, gradient, x):
    return but(node, [gradient, x], x < 0, misread(node, gradient, x, gamma=1.050701))
