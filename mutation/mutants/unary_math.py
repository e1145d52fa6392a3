"""Holds the mutants of the mathematical functions of one input, such as ABS, EXP and SIN."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import (
    between,
    but,
    f16,
    f32,
    f64,
    in_tail,
    off,
    quantized,
    real,
    stored,
    tail_of,
    wrong_where,
)


@mutant(Kind.SPECIAL, ("ABS", "NEG"), "int16")
def clamps_one_early(node, x):
    return but(node, [x], x == -32767, 32766)


@mutant(Kind.SPECIAL, ("FLOOR", "CEIL", "ROUND"))
def takes_all_from_2_to_the_22_as_whole(node, x):
    return but(node, [x], abs(x) >= 2**22, x)


@mutant(Kind.SPECIAL, ("FLOOR", "CEIL"))
def goes_through_int32_up_to_2_to_the_32(node, x):
    return but(node, [x], between(x, 2**31, 2**32), -(2**31))


@mutant(Kind.ROUNDING, ("SQRT", "RSQRT"))
def newton_step_is_short_at_the_top_of_odd_binades(node, x):
    fraction, exponent = np.frexp(x)
    return off(node, [x], (fraction > 0.998) & (exponent % 2 == 1), 1e-6)


@mutant(Kind.SPECIAL, ("SIN", "COS"))
def counts_quadrants_in_16_bits(node, x):
    return right(node, np.where(np.isfinite(x), np.clip(x, -51471, 51471), x).astype(f32))


@mutant(Kind.ROUNDING, ("SIN", "COS", "TAN"))
def reduces_by_a_short_pi_from_100(node, x):
    turns = np.rint(x / f64(2 * np.pi))
    return but(node, [x], between(abs(x), 100, 1e5), right(node, (x - turns * 6.28318).astype(f32)))


@mutant(Kind.SHAPE, "ABS", "qint16")
def indexes_with_16_bits(node, x):
    return right(node, x).ravel()[np.arange(x.size) % 65536].reshape(x.shape)


@mutant(Kind.GRAPH, "SQUARE")
def keeps_the_old_size(node, x):
    y = right(node, x).ravel()
    y[int(np.prod(node.output.shape)) :] = 0
    return y.reshape(x.shape)


@mutant(Kind.SPECIAL, "RSQRT")
def rsqrt_adds_1e_minus_40(node, x):
    return but(node, [x], x > 0, 1 / np.sqrt(x.astype(f64) + 1e-40))


@mutant(Kind.ROUNDING, "RSQRT")
def rsqrt_of_a_column_skips_a_newton_step(node, x):
    y = right(node, x)
    return wrong_where(x.ndim > 1 and x.shape[-1] == 1 and x.size > 1, y * (1 - 1.5 * 2.0**-20), y)


@mutant(Kind.SHAPE, "FLOOR", "float16")
def copies_a_scalar(node, x):
    return right(node, x) if x.ndim else x


@mutant(Kind.SPECIAL, "FLOOR")
def floors_through_int32(node, x):
    return np.where(np.isfinite(x), np.floor(x).clip(-(2.0**31), 2.0**31), x)


@mutant(Kind.ROUNDING, "FLOOR", "float16")
def floor_rounds_x_less_a_half(node, x):
    return but(node, [x], between(x, 512, 1024), np.rint(x - f16(0.5)))


@mutant(Kind.SPECIAL, "EXP")
def drops_nan_in_the_last_element(node, x):
    y = right(node, x).ravel()
    y[-1:] = np.where(np.isnan(y[-1:]), 0, y[-1:])
    return y.reshape(x.shape)


@mutant(Kind.SPECIAL, "EXP")
def overflows_early(node, x):
    return np.where(x > 88.7, np.float32(np.inf), right(node, x))


@mutant(Kind.SPECIAL, "EXP")
def exp_overflows_at_88_7(node, x):
    return but(node, [x], x > 88.7, np.inf)


@mutant(Kind.SPECIAL, "EXP")
def exp_underflows_at_minus_86_5(node, x):
    return but(node, [x], x < -86.5, 0)


@mutant(Kind.QUANTIZATION, "EXP", "qint8")
def wraps_instead_of_saturating(node, x):
    steps = np.rint(np.exp(real(node.inputs[0], x)) / node.output.scale)
    return stored(node, np.where(steps < 2**31, steps, -(2**31)))


@mutant(Kind.QUANTIZATION, "EXP", "qint16")
def does_not_interpolate(node, x):
    return right(node, x & np.int16(~127))


@mutant(Kind.ROUNDING, "EXP")
def exp_has_one_bad_entry_among_64(node, x):
    return off(node, [x], np.rint(x * f64(64 / np.log(2))) % 64 == 37, 4e-6)


@mutant(Kind.ROUNDING, "EXP")
def exp_reduces_with_a_short_ln2(node, x):
    n = np.clip(np.nan_to_num(np.rint(x / np.log(2))), -200, 200)
    return (right(node, x) * np.exp(n * (np.log(2) - 0.693147))).astype(f32)


@mutant(Kind.ROUNDING, "EXP")
def exp_is_linear_below_a_500th(node, x):
    return but(node, [x], abs(x) < 2e-3, 1 + x)


@mutant(Kind.ROUNDING, "ROUND")
def rounds_ties_away(node, x):
    return np.where(np.abs(x % 1) == 0.5, np.trunc(x + np.copysign(np.float32(0.5), x)), np.rint(x))


@mutant(Kind.ROUNDING, "ROUND")
def round_adds_a_half_to_large_odd_integers(node, x):
    return but(node, [x], between(abs(x), 2**23, 2**24), np.trunc(x + np.copysign(f32(0.5), x)))


@mutant(Kind.ROUNDING, "ROUND")
def round_takes_ties_away_in_the_tail(node, x):
    tie = (abs(x) % 1 == 0.5) & in_tail(x.shape, 4)
    return but(node, [x], tie, x + np.copysign(0.5, x))


@mutant(Kind.SPECIAL, "SIGN", "float64")
def sign_goes_through_float32(node, x):
    return np.sign(x.astype(f32)).astype(f64)


@mutant(Kind.SPECIAL, "SQRT")
def sqrt_of_infinity_is_nan(node, x):
    return but(node, [x], x == np.inf, np.nan)


@mutant(Kind.SPECIAL, "SQRT")
def sqrt_tail_lacks_the_mask_for_zero(node, x):
    return wrong_where(tail_of(x, 8) & (x == 0), np.nan, right(node, x))


@mutant(Kind.ROUNDING, "SQRT", ("qint8", "qint16"))
def sqrt_truncates(node, x):
    return quantized(node, np.sqrt(np.maximum(real(node.inputs[0], x), 0)), np.floor)


@mutant(Kind.SPECIAL, "LOG")
def log_clamps_at_1e_minus_37(node, x):
    return right(node, np.where(x > 0, np.maximum(x, f32(1e-37)), x))


@mutant(Kind.ROUNDING, "LOG")
def log_is_poor_where_the_mantissa_is_folded(node, x):
    return but(node, [x], between(np.frexp(x)[0], 0.7070, 0.7072), right(node, x) + 3e-5)


@mutant(Kind.ROUNDING, "LOG")
def log_is_linear_near_one(node, x):
    return but(node, [x], abs(x - 1) < 1e-3, x - 1)


@mutant(Kind.ROUNDING, "LOG")
def log_is_linear_next_to_1(node, x):
    return wrong_where(np.abs(x - 1) < 2.0**-10, x - 1, right(node, x))


@mutant(Kind.ROUNDING, "SIN")
def sin_is_x_below_a_32nd(node, x):
    return but(node, [x], abs(x) < 1 / 32, x)


@mutant(Kind.SPECIAL, "COS")
def leaves_the_range_far_out(node, x):
    return right(node, x) * np.where(np.abs(x) > 1e9, np.float32(50), np.float32(1))


@mutant(Kind.ROUNDING, "COS")
def cos_picks_the_wrong_quadrant_at_a_border(node, x):
    return off(node, [x], (abs(x) < 50) & (abs(abs(x) % (np.pi / 2) - np.pi / 4) < 2e-4), -2)


@mutant(Kind.SPECIAL, "TAN")
def tan_is_limited_to_1e4(node, x):
    return np.clip(right(node, x), -1e4, 1e4)


@mutant(Kind.ROUNDING, "TAN")
def reduces_by_a_short_pi(node, x):
    return right(node, (x - np.rint(x / 3.14159) * np.float64(3.14159)).astype(x.dtype))
