"""Slips in quantized elementwise kernels."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import (
    BYTES,
    FUSED,
    but,
    in_tail,
    quantized,
    real,
    stored,
    to_bits,
    with_parameters,
)

_EXACT = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def _exact(node, a, b):
    return _EXACT[node.op](real(node.inputs[0], a), real(node.inputs[1], b))


@mutant(Kind.ROUNDING, ("ADD", "MUL"), ("qint8", "qint16"))
def leans_by_a_third_of_a_step(node, a, b):
    return quantized(node, _exact(node, a, b), lambda steps: np.rint(steps + 1 / 3))


@mutant(Kind.ROUNDING, ("ADD", "MUL"), "qint8")
def broadcast_path_truncates(node, a, b):
    return quantized(node, _exact(node, a, b), np.floor if b.size == 1 else np.rint)


@mutant(Kind.ROUNDING, ("ADD", "MUL"), "quint8")
def tail_truncates(node, a, b):
    exact = _exact(node, a, b)
    return but(node, [a, b], in_tail(exact.shape, 16) & (exact.size > 16), quantized(node, exact, np.floor))


@mutant(Kind.ROUNDING, "ADD", BYTES)
def rounds_each_operand_to_the_output(node, a, b):
    steps = [np.rint(real(t, x) / node.output.scale) for t, x in zip(node.inputs, (a, b), strict=True)]
    return stored(node, steps[0] + steps[1])


@mutant(Kind.ROUNDING, ("MUL", "ADD"), "qint16")
def has_a_multiplier_of_14_bits(node, a, b):
    return stored(node, np.rint(_exact(node, a, b) * to_bits(1 / node.output.scale, 14)))


@mutant(Kind.QUANTIZATION, "MUL", "qint8")
def product_saturates_in_16_bits(node, a, b):
    limit = 32767 * node.inputs[0].scale * node.inputs[1].scale
    return quantized(node, np.clip(_exact(node, a, b), -limit, limit))


@mutant(Kind.QUANTIZATION, "MUL", ("qint8", "qint16"))
def mul_has_no_left_shift(node, a, b):
    ratio = node.inputs[0].scale * node.inputs[1].scale / node.output.scale
    return quantized(node, _exact(node, a, b) / 2.0 ** max(np.frexp(ratio)[1], 0))


@mutant(Kind.QUANTIZATION, ("ADD", "SUB", "SQUARED_DIFFERENCE", "LESS"), "qint8")
def takes_scales_within_2_percent_as_equal(node, a, b):
    first, second = node.inputs
    near = abs(first.scale / second.scale - 1) < 0.02
    return right(node, a, b, inputs=(first, with_parameters(second, first.scale) if near else second))


@mutant(Kind.QUANTIZATION, ("ADD", "EQUAL", "GREATER"), "quint8")
def equal_scales_mean_equal_zero_points(node, a, b):
    first, second = node.inputs
    return right(node, a, b, inputs=(first, first if first.scale == second.scale else second))


@mutant(Kind.QUANTIZATION, ("RELU", "RELU6", "LEAKY_RELU", "ABS"), "qint8")
def equal_scales_mean_no_requantizing(node, x):
    same = node.inputs[0].scale == node.output.scale
    return right(node, x, outputs=node.inputs if same else node.outputs)


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "PRELU", "TANH", "HARD_SWISH"), "qint8")
def negates_the_zero_point_in_8_bits(node, x, *others):
    first = node.inputs[0]
    first = with_parameters(first, zero_point=-127) if first.zero_point == -128 else first
    return right(node, x, *others, inputs=(first, *node.inputs[1:]))


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "LEAKY_RELU"), ("qint8", "qint16"))
def saturates_symmetrically(node, *inputs):
    y = right(node, *inputs)
    return np.maximum(y, -np.iinfo(y.dtype).max).astype(y.dtype)


@mutant(Kind.QUANTIZATION, ("TANH", "LOGISTIC", "GELU", "EXP", "ELU"), "qint8")
def table_lacks_its_last_entry(node, x):
    return but(node, [x], x == 127, right(node, x - (x == 127).astype(x.dtype)))


@mutant(Kind.QUANTIZATION, ("EXP", "GELU", "LOG", "TANH"), "qint16")
def last_segment_is_flat(node, x):
    return right(node, np.minimum(x, 32640).astype(x.dtype))


@mutant(Kind.QUANTIZATION, ("TANH", "LOGISTIC", "ABS"), "qint16")
def magnitude_of_the_lowest_code_wraps(node, x):
    return right(node, np.where(x == -32768, 0, x).astype(x.dtype))


@mutant(Kind.ROUNDING, ("TANH", "LOGISTIC"), "qint16")
def int16_sigmoid_truncates(node, x):
    v = real(node.inputs[0], x)
    return quantized(node, np.tanh(v) if node.op == "TANH" else 1 / (1 + np.exp(-v)), np.floor)


@mutant(Kind.ROUNDING, ("EXP", "GELU", "LOG", "RSQRT"), "qint16")
def int16_table_is_a_step_low(node, x):
    y = right(node, x)
    return y - ((y > -32768) & (y < 32767)).astype(y.dtype)


@mutant(Kind.ROUNDING, ("GELU", "EXP"), "qint16")
def one_of_512_nodes_is_off(node, x):
    y = right(node, x)
    return y - (8 * ((x >> 7 == 77) & (y > -32000))).astype(y.dtype)


@mutant(Kind.ROUNDING, "SQRT", ("qint8", "qint16"))
def sqrt_truncates(node, x):
    return quantized(node, np.sqrt(np.maximum(real(node.inputs[0], x), 0)), np.floor)


@mutant(Kind.ROUNDING, "LEAKY_RELU", "qint8")
def leak_is_shifted_without_rounding(node, x):
    v = real(node.inputs[0], x)
    return but(node, [x], v < 0, quantized(node, v * node.options["alpha"], np.floor))


@mutant(Kind.OPTION, "LEAKY_RELU", ("qint8", "qint16"))
def quantized_alpha_loses_its_sign(node, x):
    return misread(node, x, alpha=abs(node.options["alpha"]))


@mutant(Kind.OPTION, "GELU", ("qint8", "qint16"))
def quantized_gelu_is_always_approximate(node, x):
    return misread(node, x, approximate=True)


@mutant(Kind.QUANTIZATION, ("ADD", "MUL"), "qint8")
def limit_of_relu6_wraps_beyond_the_range(node, a, b):
    y, limit = right(node, a, b), round(6 / node.output.scale) + node.output.zero_point
    wraps = node.options[FUSED] == "RELU6" and limit > 127
    return np.minimum(y, (limit + 128) % 256 - 128).astype(y.dtype) if wraps else y


@mutant(Kind.ROUNDING, ("RELU6", "RELU_N1_TO_1"), "quint8")
def upper_limit_is_truncated(node, x):
    limit = (6 if node.op == "RELU6" else 1) / node.output.scale
    return np.minimum(right(node, x), stored(node, np.floor(limit)))


@mutant(Kind.QUANTIZATION, "PRELU", BYTES)
def prelu_tests_the_code_for_its_sign(node, x, alpha):
    v = real(node.inputs[0], x)
    return but(node, [x, alpha], x >= (0 if node.type == "qint8" else 128), quantized(node, v))


@mutant(Kind.QUANTIZATION, ("SUB", "ADD"), "qint16")
def power_of_two_path_shifts_the_wrong_operand(node, a, b):
    powers = all(np.frexp(t.scale)[0] == 0.5 for t in (*node.inputs, node.output))
    wrong = powers and node.inputs[0].scale < node.inputs[1].scale
    return right(node, a, b, inputs=node.inputs[::-1] if wrong else node.inputs)


@mutant(Kind.QUANTIZATION, "DIV", "qint8")
def div_by_one_step_is_div_by_two(node, a, b):
    return right(node, a, b + ((b.astype(int) - node.inputs[1].zero_point == -1) & (b > -128)) * np.int8(-1))


@mutant(Kind.QUANTIZATION, "SQUARED_DIFFERENCE", "qint8")
def difference_saturates_in_8_bits(node, a, b):
    limit = 255 * max(tensor.scale for tensor in node.inputs)
    return quantized(node, np.minimum(abs(real(node.inputs[0], a) - real(node.inputs[1], b)), limit) ** 2)
