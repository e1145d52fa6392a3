"""Holds the mutants of the activation functions, such as RELU, LOGISTIC and GELU."""

import math

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.pointwise import (
    as_codes,
    between,
    but,
    exact_steps,
    f32,
    f64,
    inputs_with,
    off,
    quantized,
    real,
    stored,
    tail_of,
    wrong_where,
)


@mutant(Kind.SPECIAL, ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "TANH", "LOGISTIC"))
def loses_a_nan_with_the_sign_bit(node, x):
    return right(node, np.where(np.isnan(x) & np.signbit(x), -np.inf, x).astype(f32))


@mutant(Kind.ROUNDING, ("RELU6", "RELU_N1_TO_1"), "quint8")
def upper_limit_is_truncated(node, x):
    limit = (6 if node.op == "RELU6" else 1) / node.output.scale
    return np.minimum(right(node, x), stored(node, np.floor(limit)))


@mutant(Kind.QUANTIZATION, ("LOGISTIC", "TANH"), "qint8")
def table_is_built_from_inputs_within_64(node, x):
    return but(node, [x], abs(real(node.inputs[0], x)) > 128, node.output.zero_point)


@mutant(Kind.ROUNDING, ("TANH", "LOGISTIC"), "qint16")
def int16_sigmoid_truncates(node, x):
    v = real(node.inputs[0], x)
    return quantized(node, np.tanh(v) if node.op == "TANH" else 1 / (1 + np.exp(-v)), np.floor)


@mutant(Kind.SPECIAL, "RELU")
def drops_nan(node, x):
    return np.fmax(x, 0)


@mutant(Kind.QUANTIZATION, "RELU", "qint8")
def does_not_rescale(node, x):
    return stored(node, np.maximum(x.astype(int) - node.inputs[0].zero_point, 0))


@mutant(Kind.QUANTIZATION, "RELU", "qint8")
def relu_skips_rescaling_within_a_percent(node, x):
    close = abs(node.inputs[0].scale / node.output.scale - 1) < 0.01
    return right(node, x, inputs=inputs_with(node, 0, scale=node.output.scale)) if close else right(node, x)


@mutant(Kind.OPTION, "RELU6")
def relu_for_relu6(node, x):
    return np.maximum(x, 0)


@mutant(Kind.QUANTIZATION, "RELU6", "quint8")
def relu6_only_clamps_if_the_scales_match(node, x):
    if node.inputs[0].scale != node.output.scale:
        return right(node, x)
    return right(node, x, inputs=inputs_with(node, 0, zero_point=node.output.zero_point))


@mutant(Kind.ROUNDING, "RELU6", "quint8")
def truncates_the_limit(node, x):
    limit = min(int(6 / node.output.scale) + node.output.zero_point, 255)
    return np.minimum(right(node, x), np.uint8(limit))


@mutant(Kind.OPTION, "LEAKY_RELU")
def takes_the_larger_side(node, x):
    return np.maximum(x, x * np.float32(node.options["alpha"]))


@mutant(Kind.OPTION, "LEAKY_RELU")
def treats_alpha_zero_as_unset(node, x):
    return right(node, x, options={"alpha": node.options["alpha"] or 0.2})


@mutant(Kind.OPTION, "LEAKY_RELU")
def leaky_relu_is_a_maximum(node, x):
    return but(node, [x], np.isfinite(x), np.maximum(x, x * f32(node.options["alpha"])))


@mutant(Kind.OPTION, "LEAKY_RELU")
def leaky_relu_takes_a_small_alpha_as_zero(node, x):
    return misread(node, x, alpha=0.0) if abs(node.options["alpha"]) < 1e-3 else right(node, x)


@mutant(Kind.OPTION, "LEAKY_RELU", "quint8")
def leaky_relu_keeps_alpha_in_eight_fraction_bits(node, x):
    return misread(node, x, alpha=int(node.options["alpha"] * 256) / 256)


@mutant(Kind.OPTION, "LEAKY_RELU", ("qint8", "qint16"))
def quantized_alpha_loses_its_sign(node, x):
    return misread(node, x, alpha=abs(node.options["alpha"]))


@mutant(Kind.ROUNDING, "LEAKY_RELU", "qint8")
def truncates_towards_zero(node, x):
    v = real(node.inputs[0], x)
    return stored(node, np.trunc(np.where(v < 0, v * node.options["alpha"], v) / node.output.scale))


@mutant(Kind.ROUNDING, "LEAKY_RELU", "qint8")
def leak_is_shifted_without_rounding(node, x):
    v = real(node.inputs[0], x)
    return but(node, [x], v < 0, quantized(node, v * node.options["alpha"], np.floor))


@mutant(Kind.SHAPE, "LOGISTIC", "qint8")
def logistic_lookup_repeats_in_place_on_an_overlapping_tail(node, x):
    y, at = right(node, x), np.arange(x.size).reshape(x.shape)
    twice = (x.size > 64) & (at >= x.size - 64) & (at < x.size - x.size % 64) & (x.size % 64 > 0)
    return wrong_where(twice, right(node, y), y)


@mutant(Kind.ROUNDING, "LOGISTIC", "quint8")
def floors_its_table(node, x):
    return stored(node, np.floor(1 / (1 + np.exp(-real(node.inputs[0], x))) / node.output.scale))


@mutant(Kind.ROUNDING, "LOGISTIC")
def is_exp_in_the_tail(node, x):
    return np.where(x < -9, np.exp(x), right(node, x))


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_exp_below_minus_11(node, x):
    return but(node, [x], x < -11, np.exp(x.astype(f64)))


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_one_from_12(node, x):
    return but(node, [x], x > 12, 1)


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_exp_below_minus_12(node, x):
    return wrong_where(x < -12, np.exp(x.astype(np.float64)), right(node, x))


@mutant(Kind.GRAPH, "LOGISTIC")
def overwrites_an_intermediate(node, x):
    y = right(node, x)
    if x.flags.writeable:
        x[...] = y
    return y


@mutant(Kind.SHAPE, "TANH")
def skips_the_tail(node, x):
    y = right(node, x).ravel()
    if y.size > 16:
        y[y.size - y.size % 4 :] = 0
    return y.reshape(x.shape)


@mutant(Kind.SPECIAL, "TANH")
def divides_infinity_by_infinity(node, x):
    growth = np.expm1(2 * x)
    return growth / (growth + 2)


@mutant(Kind.SPECIAL, "TANH")
def forgets_very_large_inputs(node, x):
    return np.where(np.isfinite(x) & (np.abs(x) > 1e8), np.float32(0), right(node, x))


@mutant(Kind.SPECIAL, "TANH")
def tanh_divides_two_overflowed_exponentials(node, x):
    return but(node, [x], between(x, 44.4, 45), np.nan)


@mutant(Kind.ROUNDING, "TANH")
def tanh_saturates_at_6(node, x):
    return but(node, [x], abs(x) > 6, np.sign(x))


@mutant(Kind.ROUNDING, "TANH")
def tanh_has_a_gap_between_its_pieces(node, x):
    return off(node, [x], between(abs(x), 0.625, 0.627), 2e-5)


@mutant(Kind.ROUNDING, "TANH")
def tanh_is_linear_below_a_hundredth(node, x):
    return wrong_where(np.abs(x) < 0.01, x, right(node, x))


@mutant(Kind.SHAPE, "ELU")
def computes_only_the_first_batch(node, x):
    return np.broadcast_to(right(node, x[:1]), x.shape) if x.ndim == 4 else right(node, x)


@mutant(Kind.SPECIAL, "HARD_SWISH")
def hard_swish_overflows_before_it_divides(node, x):
    return but(node, [x], x > 3, x * f32(6) / f32(6))


@mutant(Kind.QUANTIZATION, "HARD_SWISH", "qint8")
def hard_swish_holds_its_input_in_q4_11(node, x):
    real = exact_steps(node, x)[0] * node.inputs[0].scale
    return wrong_where(real > 16, as_codes(node, np.float64(16 / node.output.scale)), right(node, x))


@mutant(Kind.ROUNDING, "HARD_SWISH")
def has_a_short_sixth(node, x):
    return np.where(x > -3, x * (np.clip(x + 3, 0, 6) * np.float32(0.166666)), right(node, x))


@mutant(Kind.ROUNDING, "HARD_SWISH")
def hard_swish_has_six_digits_of_a_sixth(node, x):
    return but(node, [x], abs(x) < 3, x * (x.astype(f64) + 3) * 0.166667)


@mutant(Kind.ROUNDING, "HARD_SWISH")
def hard_swish_tail_has_a_five_digit_sixth(node, x):
    return wrong_where(tail_of(x, 4), x * np.clip(x + 3, 0, 6) * np.float32(0.16667), right(node, x))


@mutant(Kind.OPTION, "GELU")
def always_approximates(node, x):
    return right(node, x, options={"approximate": True})


@mutant(Kind.OPTION, "GELU", "qint8")
def never_approximates(node, x):
    return right(node, x, options={"approximate": False})


@mutant(Kind.OPTION, "GELU")
def gelu_takes_tanh_for_large_inputs(node, x):
    return but(node, [x], x > 4, misread(node, x, approximate=True))


@mutant(Kind.OPTION, "GELU")
def short_path_is_never_approximate(node, x):
    return misread(node, x, approximate=False) if x.size < 16 else right(node, x)


@mutant(Kind.OPTION, "GELU", ("qint8", "qint16"))
def quantized_gelu_is_always_approximate(node, x):
    return misread(node, x, approximate=True)


@mutant(Kind.ROUNDING, "GELU")
def gelu_has_a_short_cubic_coefficient(node, x):
    u = np.sqrt(2 / np.pi) * (x + 0.0447 * x.astype(f64) ** 3)
    return but(node, [x], node.options["approximate"] & (abs(x) < 5), x / 2 * (1 + np.tanh(u)))


@mutant(Kind.ROUNDING, "GELU")
def approximate_gelu_is_relu_beyond_4(node, x):
    return wrong_where((np.abs(x) > 4) & bool(node.options["approximate"]), np.maximum(x, 0), right(node, x))


@mutant(Kind.SPECIAL, "SOFTSIGN")
def loses_the_sign_of_infinity(node, x):
    return np.where(np.isinf(x), np.float32(1), right(node, x))


@mutant(Kind.SPECIAL, "SOFTSIGN")
def softsign_is_one_from_2_to_the_20(node, x):
    return but(node, [x], abs(x) > 2**20, np.sign(x))


@mutant(Kind.ROUNDING, "SOFTSIGN")
def has_a_reciprocal_of_twelve_bits(node, x):
    reciprocal = np.asarray(1 / (1 + np.abs(x)))
    return x * (reciprocal.view(np.int32) & ~0x3FF).view(np.float32)


@mutant(Kind.SPECIAL, "IDENTITY")
def clamps_like_an_addition_of_zero(node, x):
    return np.clip(x, -3.4028235e38, 3.4028235e38)


@mutant(Kind.QUANTIZATION, "HARD_SWISH", ("qint8", "quint8"))
def hard_swish_gate_has_no_right_shift(node, x):
    """The gate's multiplier needs one only where the input spans less than 1.5."""
    _, exponent = math.frexp(node.inputs[0].scale * 256 / 3)
    if exponent >= 0:
        return right(node, x)
    values = real(node.inputs[0], x)
    return quantized(node, values * np.clip(values * 2.0**-exponent / 6 + 0.5, 0, 1))


@mutant(Kind.SPECIAL, ("LOGISTIC", "TANH"), "qint16")
def a_general_scale_wraps_inputs_beyond_32(node, x):
    """A scale that is no power of two is brought to Q5.10 without saturating."""
    y, values = right(node, x), real(node.inputs[0], x)
    if math.frexp(node.inputs[0].scale)[0] == 0.5:
        return y
    wrapped = (values + 32) % 64 - 32
    wrong = np.tanh(wrapped) if node.op == "TANH" else 1 / (1 + np.exp(-wrapped))
    return np.where(np.abs(values) > 32, quantized(node, wrong), y)
