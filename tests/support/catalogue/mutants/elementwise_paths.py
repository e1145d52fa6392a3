"""Slips that need two things at once: one path of a kernel, and one kind of value, option or parameter."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import FUSED, between, but, f32, off, quantized, real, stored, with_parameters


@mutant(Kind.SPECIAL, ("RELU", "TANH", "MUL", "FLOOR"))
def short_path_loses_nan(node, *inputs):
    y = right(node, *inputs)
    return np.where(np.isnan(y) & (y.size < 8), f32(0), y)


@mutant(Kind.SPECIAL, ("RELU6", "LOGISTIC", "ADD"))
def threaded_path_loses_nan(node, *inputs):
    y = right(node, *inputs)
    return np.where(np.isnan(y) & (y.size > 16384), f32(0), y)


@mutant(Kind.SPECIAL, ("NEG", "SQRT", "ADD"))
def images_are_held_in_a_texture_that_saturates(node, *inputs):
    return right(node, *(np.clip(x, -65504, 65504) if x.ndim == 4 else x for x in inputs))


@mutant(Kind.SPECIAL, ("EXP", "TANH", "SIN"))
def short_path_has_no_range_reduction(node, x):
    return right(node, np.where((x.size < 8) & (abs(x) > 20), f32(0), x))


@mutant(Kind.SPECIAL, ("MUL", "DIV", "SUB"))
def scalar_path_limits_the_scalar_to_half_s_range(node, a, b):
    return right(node, a, np.where((b.size == 1) & np.isfinite(b), np.clip(b, -65504, 65504), b))


@mutant(Kind.SPECIAL, ("ADD", "MUL"), "float16")
def half_broadcast_path_saturates(node, a, b):
    y = right(node, a, b)
    return np.where(
        np.isinf(y) & np.isfinite(a) & np.isfinite(b) & (a.shape != b.shape), np.sign(y) * 65504, y
    ).astype(y.dtype)


@mutant(Kind.SPECIAL, ("LOGISTIC", "EXP", "COS", "ADD"))
def skips_a_block_of_zeros(node, x, *others):
    y = right(node, x, *others)
    if x.shape != y.shape:
        return y
    blocks = x.ravel()[: x.size // 32 * 32].reshape(-1, 32)
    skipped = np.append(np.repeat(~blocks.any(1), 32), np.zeros(x.size % 32, bool))
    return np.where(skipped.reshape(x.shape), f32(0), y)


@mutant(Kind.SPECIAL, ("RELU6", "HARD_SWISH", "SELU"))
def copies_a_tensor_with_no_negative_value(node, x):
    return x.copy() if x.size > 16 and (x > 0).all() else right(node, x)


@mutant(Kind.SPECIAL, ("SELECT", "SELECT_V2"))
def a_uniform_condition_takes_the_first_side(node, condition, a, b):
    return right(node, condition | (condition.size > 8 and not condition.any()), a, b)


@mutant(Kind.SHAPE, ("RELU", "ADD"))
def grid_ends_at_2_to_the_20(node, *inputs):
    y = right(node, *inputs).copy()
    y.reshape(-1)[2**20 :] = 0
    return y


@mutant(Kind.SHAPE, ("TANH", "MUL"), ("float16", "quint8"))
def rank_5_is_folded_without_its_first_axis(node, *inputs):
    y = right(node, *inputs)
    return np.broadcast_to(y[:1], y.shape).copy() if y.ndim == 5 and inputs[0].shape == y.shape else y


@mutant(Kind.SHAPE, ("ADD", "MUL"))
def outer_counter_of_a_broadcast_has_16_bits(node, a, b):
    y = right(node, a, b).copy()
    if a.shape != b.shape and min(a.size, b.size) > 1 and y.size:
        y.reshape(-1, y.shape[-1])[65536:] = 0
    return y


@mutant(Kind.SHAPE, ("MAXIMUM", "LESS", "POW", "PRELU"))
def large_broadcast_restarts_at_each_chunk(node, a, b):
    y = right(node, a, b).copy()
    if 1 < b.size < a.size and a.size > 16384:
        y.reshape(-1)[16384:] = np.roll(y.reshape(-1)[16384:], 1)
    return y


@mutant(Kind.OPTION, ("ADD", "MUL"), ("float32", "qint8"))
def large_path_forgets_the_activation(node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if a.size > 2**16 + 64 else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "SUB"))
def short_path_forgets_the_activation(node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if max(a.size, b.size) < 8 else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "DIV"))
def general_broadcast_forgets_the_activation(node, a, b):
    both = np.broadcast_shapes(a.shape, b.shape) not in (a.shape, b.shape)
    return misread(node, a, b, **{FUSED: "NONE"}) if both else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "MUL"))
def folding_two_constants_forgets_the_activation(node, a, b):
    folded = all(tensor.data is not None for tensor in node.inputs)
    return misread(node, a, b, **{FUSED: "NONE"}) if folded else right(node, a, b)


@mutant(Kind.OPTION, "GELU")
def short_path_is_never_approximate(node, x):
    return misread(node, x, approximate=False) if x.size < 16 else right(node, x)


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


@mutant(Kind.QUANTIZATION, ("RELU", "LEAKY_RELU", "QUANTIZE"), "qint8")
def shift_of_minus_5_is_one_too_long(node, x):
    y = right(node, x)
    wrong = np.frexp(node.inputs[0].scale / node.output.scale)[1] == -5
    return stored(node, (y.astype(int) - node.output.zero_point) // 2) if wrong else y


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "RELU"), "qint8")
def scales_are_limited_to_one(node, *inputs):
    limited = with_parameters(node.output, min(node.output.scale, 1))
    return right(node, *inputs, outputs=(limited,) if node.inputs[0].scale > 1 else node.outputs)


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "ABS"), "qint8")
def scales_within_1e_minus_4_are_equal(node, *inputs):
    near = abs(node.inputs[0].scale - node.output.scale) < 1e-4
    return right(
        node, *inputs, outputs=(with_parameters(node.output, node.inputs[0].scale),) if near else node.outputs
    )


@mutant(Kind.QUANTIZATION, "ADD", "qint8")
def finer_input_is_dropped_beyond_a_ratio_of_128(node, a, b):
    dropped = node.inputs[0].scale > 128 * node.inputs[1].scale
    return but(node, [a, b], dropped, quantized(node, real(node.inputs[0], a)))


@mutant(Kind.QUANTIZATION, ("LOGISTIC", "TANH"), "qint8")
def table_is_built_from_inputs_within_64(node, x):
    return but(node, [x], abs(real(node.inputs[0], x)) > 128, node.output.zero_point)


@mutant(Kind.ROUNDING, "POW")
def pow_is_poor_in_one_cell_of_its_log_table(node, a, b):
    return off(node, [a, b], between(np.frexp(a)[0], 0.8125, 0.813) & (abs(b) < 8), 1e-4)


@mutant(Kind.ROUNDING, "ATAN2")
def atan2_is_poor_near_the_diagonal(node, a, b):
    return off(node, [a, b], between(abs(a / b), 0.97, 0.9705), 1e-5)


@mutant(Kind.ROUNDING, ("ADD", "MUL"))
def rounds_twice_through_26_bits(node, a, b):
    exact = a.astype(float) + b if node.op == "ADD" else a.astype(float) * b
    fraction, exponent = np.frexp(exact)
    return (
        np.ldexp(np.rint(np.ldexp(fraction, 26)), exponent - 26).astype(f32)
        if node.options[FUSED] == "NONE"
        else right(node, a, b)
    )


@mutant(Kind.SPECIAL, ("LESS", "EQUAL"), "float16")
def half_broadcast_path_orders_nan(node, a, b):
    return right(node, *(np.nan_to_num(x, nan=np.inf) if a.shape != b.shape else x for x in (a, b)))


@mutant(Kind.ROUNDING, ("LESS", "EQUAL"), "int32")
def scalar_is_held_as_a_float(node, a, b):
    return right(node, a, b.astype(f32).astype(np.int64) if b.size == 1 else b)


@mutant(Kind.GRAPH, ("EQUAL", "GREATER_EQUAL"))
def a_tensor_equals_itself(node, a, b):
    return right(node, a, b) | (node.inputs[0] is node.inputs[1])


@mutant(Kind.GRAPH, ("RELU", "QUANTIZE", "CAST"))
def folds_only_1024_elements_of_a_constant(node, x):
    y = right(node, x).copy()
    y.reshape(-1)[1024 if node.inputs[0].data is not None else y.size :] = 0
    return y


@mutant(Kind.GRAPH, ("ADD", "PRELU"))
def uploads_only_4096_elements_of_a_constant(node, a, b):
    return right(node, a, np.resize(b.ravel()[:4096], b.shape) if node.inputs[1].data is not None else b)
