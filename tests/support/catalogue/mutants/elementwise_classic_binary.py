"""Well-known slips in functions of two or more inputs."""

from functools import reduce

import numpy as np

from catalogue.entries import Kind, mutant, right
from catalogue.pointwise import but, f32, quantized, real, through


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE", "qint8")
def truncates_the_square(node, a, b):
    return quantized(node, (real(node.inputs[0], a) - real(node.inputs[1], b)) ** 2, np.floor)


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_truncates(node, a, b):
    return np.trunc(a / b)


@mutant(Kind.ROUNDING, "FLOOR_DIV")
def floor_div_lowers_whole_quotients(node, a, b):
    return but(node, [a, b], (a / b < -1) & (a / b > -99), np.trunc(a / b) - 1)


@mutant(Kind.SPECIAL, "FLOOR_DIV")
def floor_div_casts_to_int32(node, a, b):
    return np.floor(a / b).astype(np.int32).astype(f32)


@mutant(Kind.ROUNDING, "FLOOR_DIV", "int32")
def floor_div_goes_through_float32(node, a, b):
    return through(f32, node, a, b)


@mutant(Kind.SHAPE, "FLOOR_DIV", "int32")
def floor_div_swaps_for_a_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


@mutant(Kind.ROUNDING, "FLOOR_MOD")
def floor_mod_is_fmod(node, a, b):
    return np.fmod(a, b)


@mutant(Kind.SPECIAL, "FLOOR_MOD")
def floor_mod_adds_b_to_0(node, a, b):
    return but(node, [a, b], (np.fmod(a, b) == 0) & (a * b < 0), b)


@mutant(Kind.SPECIAL, "FLOOR_MOD", "int32")
def floor_mod_is_never_negative(node, a, b):
    return a % np.abs(b)


@mutant(Kind.ROUNDING, "MAXIMUM")
def maximum_is_a_mean_and_a_distance(node, a, b):
    return ((a + b + np.abs(a - b)) / 2).astype(f32)


@mutant(Kind.SPECIAL, "MAXIMUM", "quint8")
def maximum_is_signed(node, a, b):
    return right(node, a.view(np.int8), b.view(np.int8)).view(np.uint8)


@mutant(Kind.ROUNDING, "MINIMUM", "qint8")
def minimum_is_off_by_one(node, a, b):
    return np.minimum(a, b) | np.int8(1)


@mutant(Kind.SPECIAL, "MINIMUM")
def minimum_clamps_infinities(node, a, b):
    return np.nan_to_num(np.minimum(a, b), nan=np.nan)


@mutant(Kind.OPTION, "PRELU")
def prelu_is_a_maximum(node, x, alpha):
    return np.maximum(x, alpha * x)


@mutant(Kind.SHAPE, "PRELU")
def prelu_transposes_alpha(node, x, alpha):
    return right(node, x, alpha.T if alpha.ndim == 3 and x.shape[1:] == (x.shape[-1],) * 3 else alpha)


@mutant(Kind.QUANTIZATION, "PRELU", "qint8")
def prelu_does_not_rescale_from_0_up(node, x, alpha):
    return but(node, [x, alpha], x > 0, x)


@mutant(Kind.SPECIAL, "POW")
def pow_drops_the_sign(node, a, b):
    return right(node, np.abs(a), b)


@mutant(Kind.ROUNDING, "POW")
def pow_rounds_a_scalar_exponent(node, a, b):
    return right(node, a, b if b.ndim else np.round(b, 2))


@mutant(Kind.SPECIAL, "POW")
def pow_has_no_0_to_the_0(node, a, b):
    return but(node, [a, b], (a == 0) & (b == 0), 0)


@mutant(Kind.SPECIAL, "ATAN2")
def atan2_has_two_quadrants(node, y, x):
    return np.arctan(y / x)


@mutant(Kind.ROUNDING, "ATAN2", "float64")
def atan2_has_single_precision(node, y, x):
    return through(f32, node, y, x)


@mutant(Kind.SHAPE, "ADD_N")
def add_n_takes_eight_inputs(node, *terms):
    return reduce(np.add, terms[:8])


@mutant(Kind.ROUNDING, "ADD_N", "int32")
def add_n_goes_through_float32(node, *terms):
    return through(f32, node, *terms)
