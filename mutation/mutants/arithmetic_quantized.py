"""Holds the mutants of ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE on quantized tensors."""

from dataclasses import replace

import numpy as np

from harness.model import Quantization
from harness.ops.record import FUSED
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.pointwise import (
    BYTES,
    as_codes,
    but,
    exact_steps,
    in_tail,
    inputs_with,
    quantized,
    real,
    stored,
    to_bits,
    unclamped_if,
    with_parameters,
    wrong_where,
)

_EXACT = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}


def _plain(node):
    return node.fused is None and node.options.get("fused_activation_function", "NONE") == "NONE"


def _exact(node, a, b):
    return _EXACT[node.op](real(node.inputs[0], a), real(node.inputs[1], b))


@mutant(Kind.OPTION, ("ADD", "MUL"), "qint8")
def broadcast_path_forgets_the_upper_limit(node, a, b):
    forgets = a.shape != b.shape and node.options[FUSED] == "RELU6"
    return misread(node, a, b, **{FUSED: "RELU"}) if forgets else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "MUL"), ("float32", "qint8"))
def large_path_forgets_the_activation(node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if a.size > 2**16 + 64 else right(node, a, b)


@mutant(Kind.QUANTIZATION, ("ADD", "MUL"), "qint8")
def scalar_path_has_no_multiplier_above_one(node, a, b):
    ratio = node.inputs[0].scale * (node.inputs[1].scale if node.op == "MUL" else 1) / node.output.scale
    capped = with_parameters(node.output, node.output.scale * max(ratio, 1))
    return right(node, a, b, outputs=(capped,) if b.size == 1 else node.outputs)


@mutant(Kind.QUANTIZATION, ("ADD", "SUB"), "quint8")
def broadcast_path_takes_a_for_the_coarser(node, a, b):
    swapped = a.shape != b.shape and node.inputs[0].scale < node.inputs[1].scale
    first, second = (
        with_parameters(t, other.scale) for t, other in zip(node.inputs, node.inputs[::-1], strict=True)
    )
    return right(node, a, b, inputs=(first, second) if swapped else node.inputs)


@mutant(Kind.QUANTIZATION, ("ADD", "MUL"), "qint8")
def limit_of_relu6_wraps_beyond_the_range(node, a, b):
    y, limit = right(node, a, b), round(6 / node.output.scale) + node.output.zero_point
    wraps = node.options[FUSED] == "RELU6" and limit > 127
    return np.minimum(y, (limit + 128) % 256 - 128).astype(y.dtype) if wraps else y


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


@mutant(Kind.QUANTIZATION, ("SUB", "ADD"), "qint16")
def power_of_two_path_shifts_the_wrong_operand(node, a, b):
    powers = all(np.frexp(t.scale)[0] == 0.5 for t in (*node.inputs, node.output))
    wrong = powers and node.inputs[0].scale < node.inputs[1].scale
    return right(node, a, b, inputs=node.inputs[::-1] if wrong else node.inputs)


@mutant(Kind.SHAPE, ("MUL", "ADD"), "qint8")
def squeeze_excite_uses_the_first_sample(node, a, b):
    gate = a.ndim == b.ndim == 4 and b.shape[1:3] == (1, 1) and a.shape[::3] == b.shape[::3]
    return right(node, a, b[:1] if gate and b.size else b)


@mutant(Kind.ROUNDING, ("MUL", "ADD"), "qint16")
def has_a_multiplier_of_14_bits(node, a, b):
    return stored(node, np.rint(_exact(node, a, b) * to_bits(1 / node.output.scale, 14)))


@mutant(Kind.GRAPH, ("MUL", "ADD"), "qint8")
def one_tensor_twice_forgets_the_second_zero_point(node, a, b):
    twice = node.inputs[0] is node.inputs[1]
    return right(node, a, b.astype(np.int64) + node.inputs[1].zero_point * twice)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_when_broadcasting(node, a, b):
    return unclamped_if(a.shape != b.shape, node, a, b)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_with_a_bias(node, a, b):
    return unclamped_if(node.inputs[1].data is not None, node, a, b)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_with_equal_scales(node, a, b):
    return unclamped_if(node.inputs[0].quantization == node.inputs[1].quantization, node, a, b)


@mutant(Kind.QUANTIZATION, "ADD", "quint8")
def uses_one_zero_point_for_both(node, a, b):
    first, second = node.inputs
    second = replace(second, quantization=Quantization.per_tensor(second.scale, first.zero_point))
    return right(node, a, b, inputs=(first, second))


@mutant(Kind.QUANTIZATION, "ADD", "qint8")
def add_shares_a_zero_point_if_all_scales_match(node, a, b):
    if len({t.scale for t in (*node.inputs, node.output)}) > 1:
        return right(node, a, b)
    return right(node, a, b, inputs=inputs_with(node, 1, zero_point=node.inputs[0].zero_point))


@mutant(Kind.QUANTIZATION, "ADD", "qint16")
def add_saturates_each_rescaled_input(node, a, b):
    terms = [
        x * t.scale / node.output.scale for x, t in zip(exact_steps(node, a, b), node.inputs, strict=True)
    ]
    held = [np.clip(term, -32768, 32767) for term in terms]
    lost = ((held[0] != terms[0]) | (held[1] != terms[1])) & _plain(node)
    return wrong_where(lost, as_codes(node, held[0] + held[1]), right(node, a, b))


@mutant(Kind.QUANTIZATION, "ADD", "qint8")
def finer_input_is_dropped_beyond_a_ratio_of_128(node, a, b):
    dropped = node.inputs[0].scale > 128 * node.inputs[1].scale
    return but(node, [a, b], dropped, quantized(node, real(node.inputs[0], a)))


@mutant(Kind.ROUNDING, "ADD", BYTES)
def rounds_each_operand_to_the_output(node, a, b):
    steps = [np.rint(real(t, x) / node.output.scale) for t, x in zip(node.inputs, (a, b), strict=True)]
    return stored(node, steps[0] + steps[1])


@mutant(Kind.QUANTIZATION, "DIV", "qint8")
def div_by_one_step_is_div_by_two(node, a, b):
    return right(node, a, b + ((b.astype(int) - node.inputs[1].zero_point == -1) & (b > -128)) * np.int8(-1))


@mutant(Kind.QUANTIZATION, "SUB", "qint8")
def saturates_at_minus_127(node, a, b):
    return np.maximum(right(node, a, b), np.int8(-127))


@mutant(Kind.QUANTIZATION, "SUB", "quint8")
def reversed_scalar_sub_leaves_the_zero_points_unswapped(node, a, b):
    if a.size == 1 < b.size and node.inputs[0].data is not None:
        first, second = (t.zero_point for t in node.inputs)
        inputs = inputs_with(node, 0, zero_point=second)[0], inputs_with(node, 1, zero_point=first)[1]
        return right(node, a, b, inputs=inputs)
    return right(node, a, b)


@mutant(Kind.SHAPE, "MUL", "qint8")
def equal_sizes_mean_equal_shapes(node, a, b):
    shape = np.broadcast_shapes(a.shape, b.shape)
    if a.size == b.size:
        return np.resize(right(node, a.ravel(), b.ravel()), shape)
    return right(node, a, b)


@mutant(Kind.SHAPE, "MUL", "quint8")
def excitation_on_whole_vectors_reuses_the_first_gate(node, a, b):
    gate = a.ndim == b.ndim == 4 and b.shape == (len(a), 1, 1, a.shape[3]) != a.shape
    return right(node, a, np.broadcast_to(b[:1], b.shape) if gate and a.shape[3] % 8 == 0 else b)


@mutant(Kind.QUANTIZATION, "MUL", "qint8")
def channel_mul_saturates_its_product_to_16_bits(node, a, b):
    y, product = right(node, a, b), np.multiply(*exact_steps(node, a, b))
    gain = node.inputs[0].scale * node.inputs[1].scale / node.output.scale
    by_channel = y.ndim > 1 and y.size > b.size == y.shape[-1] > 1 and _plain(node)
    return wrong_where(
        (np.abs(product) > 32767) & by_channel, as_codes(node, np.sign(product) * 32767 * gain), y
    )


@mutant(Kind.QUANTIZATION, "MUL", "qint8")
def product_saturates_in_16_bits(node, a, b):
    limit = 32767 * node.inputs[0].scale * node.inputs[1].scale
    return quantized(node, np.clip(_exact(node, a, b), -limit, limit))


@mutant(Kind.QUANTIZATION, "MUL", ("qint8", "qint16"))
def mul_has_no_left_shift(node, a, b):
    ratio = node.inputs[0].scale * node.inputs[1].scale / node.output.scale
    return quantized(node, _exact(node, a, b) / 2.0 ** max(np.frexp(ratio)[1], 0))


@mutant(Kind.QUANTIZATION, "SQUARED_DIFFERENCE", "qint8")
def difference_saturates_in_8_bits(node, a, b):
    limit = 255 * max(tensor.scale for tensor in node.inputs)
    return quantized(node, np.minimum(abs(real(node.inputs[0], a) - real(node.inputs[1], b)), limit) ** 2)


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE", "qint8")
def truncates_the_square(node, a, b):
    return quantized(node, (real(node.inputs[0], a) - real(node.inputs[1], b)) ** 2, np.floor)
