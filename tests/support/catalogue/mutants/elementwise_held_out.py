"""Slips in the elementwise operators and conversions that models use most, written without the cases."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.model import Quantization


def _with(node, position, scale=None, zero_point=None):
    """The node's inputs, one of them with other parameters."""
    old = node.inputs[position]
    given = Quantization.per_tensor(scale or old.scale, old.zero_point if zero_point is None else zero_point)
    return (*node.inputs[:position], replace(old, quantization=given), *node.inputs[position + 1 :])


def _steps(node, *inputs):
    return [x.astype(np.float64) - t.zero_point for x, t in zip(inputs, node.inputs, strict=True)]


def _stored(node, steps):
    limits = np.iinfo(node.output.dtype)
    return np.clip(np.rint(steps) + node.output.zero_point, limits.min, limits.max).astype(node.output.dtype)


def _plain(node):
    return node.fused is None and node.options.get("fused_activation_function", "NONE") == "NONE"


def _tail(x, block):
    """What is left after one whole block or more."""
    return (np.arange(x.size).reshape(x.shape) >= x.size - x.size % block) & (x.size > block)


def _where(wrong, slip, y):
    return np.where(wrong, slip, y).astype(y.dtype)


@mutant(Kind.ROUNDING, "LOGISTIC")
def logistic_is_exp_below_minus_12(node, x):
    return _where(x < -12, np.exp(x.astype(np.float64)), right(node, x))


@mutant(Kind.ROUNDING, "TANH")
def tanh_is_linear_below_a_hundredth(node, x):
    return _where(np.abs(x) < 0.01, x, right(node, x))


@mutant(Kind.ROUNDING, "GELU")
def approximate_gelu_is_relu_beyond_4(node, x):
    return _where((np.abs(x) > 4) & bool(node.options["approximate"]), np.maximum(x, 0), right(node, x))


@mutant(Kind.ROUNDING, "HARD_SWISH")
def hard_swish_tail_has_a_five_digit_sixth(node, x):
    return _where(_tail(x, 4), x * np.clip(x + 3, 0, 6) * np.float32(0.16667), right(node, x))


@mutant(Kind.ROUNDING, "LOG")
def log_is_linear_next_to_1(node, x):
    return _where(np.abs(x - 1) < 2.0**-10, x - 1, right(node, x))


@mutant(Kind.ROUNDING, "RSQRT")
def rsqrt_of_a_column_skips_a_newton_step(node, x):
    y = right(node, x)
    return _where(x.ndim > 1 and x.shape[-1] == 1 and x.size > 1, y * (1 - 1.5 * 2.0**-20), y)


@mutant(Kind.SPECIAL, "SQRT")
def sqrt_tail_lacks_the_mask_for_zero(node, x):
    return _where(_tail(x, 8) & (x == 0), np.nan, right(node, x))


@mutant(Kind.OPTION, "LEAKY_RELU", "quint8")
def leaky_relu_keeps_alpha_in_eight_fraction_bits(node, x):
    return misread(node, x, alpha=int(node.options["alpha"] * 256) / 256)


@mutant(Kind.QUANTIZATION, "RELU", "qint8")
def relu_skips_rescaling_within_a_percent(node, x):
    close = abs(node.inputs[0].scale / node.output.scale - 1) < 0.01
    return right(node, x, inputs=_with(node, 0, scale=node.output.scale)) if close else right(node, x)


@mutant(Kind.QUANTIZATION, "RELU6", "quint8")
def relu6_only_clamps_if_the_scales_match(node, x):
    if node.inputs[0].scale != node.output.scale:
        return right(node, x)
    return right(node, x, inputs=_with(node, 0, zero_point=node.output.zero_point))


@mutant(Kind.QUANTIZATION, "HARD_SWISH", "qint8")
def hard_swish_holds_its_input_in_q4_11(node, x):
    real = _steps(node, x)[0] * node.inputs[0].scale
    return _where(real > 16, _stored(node, np.float64(16 / node.output.scale)), right(node, x))


@mutant(Kind.SHAPE, "LOGISTIC", "qint8")
def logistic_lookup_repeats_in_place_on_an_overlapping_tail(node, x):
    y, at = right(node, x), np.arange(x.size).reshape(x.shape)
    twice = (x.size > 64) & (at >= x.size - 64) & (at < x.size - x.size % 64) & (x.size % 64 > 0)
    return _where(twice, right(node, y), y)


@mutant(Kind.QUANTIZATION, "ADD", "qint8")
def add_shares_a_zero_point_if_all_scales_match(node, a, b):
    if len({t.scale for t in (*node.inputs, node.output)}) > 1:
        return right(node, a, b)
    return right(node, a, b, inputs=_with(node, 1, zero_point=node.inputs[0].zero_point))


@mutant(Kind.OPTION, "ADD")
def bias_add_on_whole_vectors_takes_relu6_for_relu(node, a, b):
    bias = b.ndim == 1 and a.ndim == 4 and b.size == a.shape[-1] and b.size % 4 == 0
    if bias and node.options["fused_activation_function"] == "RELU6":
        return misread(node, a, b, fused_activation_function="RELU")
    return right(node, a, b)


@mutant(Kind.SHAPE, "ADD")
def attention_mask_is_indexed_by_head(node, a, b):
    if a.ndim == b.ndim == 4 and a.shape[1] > b.shape[1] == 1 and a.shape[0] == b.shape[0] > 1:
        planes = np.arange(a.shape[0] * a.shape[1]).reshape(a.shape[:2])
        b = b[planes % a.shape[0], 0]
    return right(node, a, b)


@mutant(Kind.QUANTIZATION, "ADD", "qint16")
def add_saturates_each_rescaled_input(node, a, b):
    terms = [x * t.scale / node.output.scale for x, t in zip(_steps(node, a, b), node.inputs, strict=True)]
    held = [np.clip(term, -32768, 32767) for term in terms]
    lost = ((held[0] != terms[0]) | (held[1] != terms[1])) & _plain(node)
    return _where(lost, _stored(node, held[0] + held[1]), right(node, a, b))


@mutant(Kind.QUANTIZATION, "SUB", "quint8")
def reversed_scalar_sub_leaves_the_zero_points_unswapped(node, a, b):
    if a.size == 1 < b.size and node.inputs[0].data is not None:
        first, second = (t.zero_point for t in node.inputs)
        inputs = _with(node, 0, zero_point=second)[0], _with(node, 1, zero_point=first)[1]
        return right(node, a, b, inputs=inputs)
    return right(node, a, b)


@mutant(Kind.QUANTIZATION, "MUL", "qint8")
def channel_mul_saturates_its_product_to_16_bits(node, a, b):
    y, product = right(node, a, b), np.multiply(*_steps(node, a, b))
    gain = node.inputs[0].scale * node.inputs[1].scale / node.output.scale
    by_channel = y.ndim > 1 and y.size > b.size == y.shape[-1] > 1 and _plain(node)
    return _where((np.abs(product) > 32767) & by_channel, _stored(node, np.sign(product) * 32767 * gain), y)


@mutant(Kind.SHAPE, "MUL", "quint8")
def excitation_on_whole_vectors_reuses_the_first_gate(node, a, b):
    gate = a.ndim == b.ndim == 4 and b.shape == (len(a), 1, 1, a.shape[3]) != a.shape
    return right(node, a, np.broadcast_to(b[:1], b.shape) if gate and a.shape[3] % 8 == 0 else b)


@mutant(Kind.ROUNDING, "MUL")
def mul_by_nearly_1_is_dropped(node, a, b):
    idle = b.size == 1 and node.inputs[1].data is not None and np.allclose(b, 1)
    return right(node, a, np.ones_like(b) if idle else b)


@mutant(Kind.SPECIAL, "DIV")
def row_div_guards_its_divisor_with_an_epsilon(node, a, b):
    by_row = a.ndim == b.ndim > 1 and b.shape[-1] == 1 < a.shape[-1] and b.size > 1
    return right(node, a, _where((np.abs(b) < 1e-12) & by_row, np.copysign(1e-12, b), b))


@mutant(Kind.SPECIAL, "MAXIMUM")
def maximum_with_a_constant_zero_is_a_relu_capped_at_65504(node, a, b):
    relu = b.size == 1 and node.inputs[1].data is not None and not b.any()
    return right(node, np.minimum(a, np.float32(65504)) if relu else a, b)


@mutant(Kind.SPECIAL, "MINIMUM", "int32")
def minimum_with_a_scalar_goes_by_a_wrapping_difference(node, a, b):
    return _where(b.size == 1 < a.size, np.where(a - b < 0, a, b), right(node, a, b))


@mutant(Kind.SPECIAL, "PRELU")
def prelu_takes_a_maximum_if_no_constant_slope_is_negative(node, x, alpha):
    simple = node.inputs[1].data is not None and bool((alpha >= 0).all())
    return _where(simple & (alpha > 1), np.maximum(x, x * alpha), right(node, x, alpha))


@mutant(Kind.OPTION, "POW")
def pow_unrolls_a_constant_whole_exponent_without_its_sign(node, a, b):
    unrolled = b.size == 1 and node.inputs[1].data is not None and b.item() in (-2, -3, -4)
    return right(node, a, -b if unrolled else b)


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE")
def squared_difference_from_a_row_mean_is_expanded(node, a, b):
    by_row = a.ndim == b.ndim > 1 and b.shape[-1] == 1 < a.shape[-1] and b.size > 1
    expanded = a * a - 2 * a * b + b * b
    return _where(np.isfinite(expanded) & by_row, expanded, right(node, a, b))


@mutant(Kind.SHAPE, "LESS", "int32")
def less_of_a_row_and_a_column_is_mirrored_to_greater_equal(node, a, b):
    y = right(node, a, b)
    return _where(y.size > max(a.size, b.size), a <= b, y)


@mutant(Kind.SPECIAL, "QUANTIZE")
def quantize_adds_the_zero_point_to_saturated_16_bits_and_wraps(node, x):
    y = right(node, x)
    if y.itemsize > 1 or len(node.output.quantization.scales) > 1:
        return y
    steps = np.clip(np.rint(x / node.output.scale), -32768, 32767) + node.output.zero_point
    limits = np.iinfo(y.dtype)
    return _where(steps > 32767, limits.min, _where(steps < -32768, limits.max, y))


@mutant(Kind.QUANTIZATION, "QUANTIZE", "quint8")
def requantize_flips_the_sign_bit_if_the_zero_points_fit(node, x):
    source, target = node.inputs[0], node.output
    fits = target.type == "qint8" and source.zero_point - 128 == target.zero_point
    if fits and abs(source.scale - target.scale) < 1e-4:
        return np.asarray(x ^ 128).astype(np.int8)
    return right(node, x)


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def dequantize_counts_channels_in_a_byte(node, x):
    given = node.inputs[0].quantization
    scales = tuple(given.scales[i % 256] for i in range(len(given.scales)))
    return right(node, x, inputs=(replace(node.inputs[0], quantization=replace(given, scales=scales)),))


@mutant(Kind.SPECIAL, "DEQUANTIZE", "float16")
def widening_tail_gives_subnormals_a_leading_one(node, x):
    y = right(node, x)
    return _where(_tail(x, 8) & (np.abs(y) < 2.0**-14) & (y != 0), y / 2 + np.copysign(2.0**-15, y), y)


@mutant(Kind.SPECIAL, "CAST", "uint8")
def cast_tail_extends_the_sign_of_a_pixel(node, x):
    y = right(node, x)
    return _where(_tail(x, 16) & (y.dtype == np.float32), x.astype(np.int8), y)


@mutant(Kind.ROUNDING, "CAST")
def cast_to_uint8_rounds_in_blocks_of_32(node, x):
    blocks = np.arange(x.size).reshape(x.shape) < x.size - x.size % 32
    return right(node, _where(blocks & (node.output.type == "uint8"), np.rint(x), x))


@mutant(Kind.SPECIAL, "SELECT_V2")
def select_blends_in_a_scalar_branch(node, condition, a, b):
    y = right(node, condition, a, b)
    return _where(b.size == 1 < a.size, condition * a + ~condition * b, y)
