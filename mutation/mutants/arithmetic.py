"""Holds the mutants of ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE on floats and plain integers."""

import numpy as np

from harness.ops.record import FUSED
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.pointwise import between, but, f16, f32, f64, in_tail, off, unclamped_if, wrong_where


@mutant(Kind.SHAPE, ("ADD", "MUL"))
def outer_counter_of_a_broadcast_has_16_bits(node, a, b):
    y = right(node, a, b).copy()
    if a.shape != b.shape and min(a.size, b.size) > 1 and y.size:
        y.reshape(-1, y.shape[-1])[65536:] = 0
    return y


@mutant(Kind.OPTION, ("ADD", "SUB", "MUL", "DIV"))
def scalar_path_forgets_the_activation(node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if b.size == 1 < a.size else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "MUL"))
def tail_is_not_clamped(node, a, b):
    y = misread(node, a, b, **{FUSED: "NONE"})
    return but(node, [a, b], in_tail(y.shape, 4) & (y.size > 4), y)


@mutant(Kind.OPTION, ("ADD", "SUB", "MUL"), "int64")
def relu_has_the_limit_of_int32(node, a, b):
    return np.minimum(right(node, a, b), 2**31 - 1) if node.options[FUSED] == "RELU" else right(node, a, b)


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


@mutant(Kind.SPECIAL, ("ADD", "MUL"), "float16")
def half_broadcast_path_saturates(node, a, b):
    y = right(node, a, b)
    return np.where(
        np.isinf(y) & np.isfinite(a) & np.isfinite(b) & (a.shape != b.shape), np.sign(y) * 65504, y
    ).astype(y.dtype)


@mutant(Kind.ROUNDING, ("ADD", "SUB"))
def drops_an_operand_20_binades_down(node, a, b):
    return right(node, a, np.where(abs(b) < abs(a) * 2.0**-20, 0, b).astype(f32))


@mutant(Kind.ROUNDING, ("ADD", "MUL"))
def rounds_twice_through_26_bits(node, a, b):
    exact = a.astype(float) + b if node.op == "ADD" else a.astype(float) * b
    fraction, exponent = np.frexp(exact)
    return (
        np.ldexp(np.rint(np.ldexp(fraction, 26)), exponent - 26).astype(f32)
        if node.options[FUSED] == "NONE"
        else right(node, a, b)
    )


@mutant(Kind.GRAPH, ("SUB", "SQUARED_DIFFERENCE", "ADD"))
def folds_two_constants_without_the_second(node, a, b):
    return right(
        node,
        a,
        b * all(tensor.data is None for tensor in node.inputs[:1]) if node.inputs[1].data is not None else b,
    )


@mutant(Kind.SPECIAL, ("MUL", "DIV", "SUB"))
def scalar_path_limits_the_scalar_to_half_s_range(node, a, b):
    return right(node, a, np.where((b.size == 1) & np.isfinite(b), np.clip(b, -65504, 65504), b))


@mutant(Kind.ROUNDING, ("MUL", "ADD"), profile="bf16")
def truncates_to_bfloat16(node, a, b):
    return np.asarray(right(node, a, b).view(np.uint32) & 0xFFFF0000).view(f32)


@mutant(Kind.SPECIAL, ("MUL", "ADD"), profile="bf16")
def bfloat16_goes_through_half_precision(node, a, b):
    return right(node, a.astype(f16).astype(f32), b.astype(f16).astype(f32))


@mutant(Kind.ROUNDING, ("MUL", "ADD"), "float16")
def truncates_to_half_precision(node, a, b):
    y, wide = right(node, a, b), a.astype(f64) * b if node.op == "MUL" else a.astype(f64) + b
    return np.where((abs(y) > abs(wide)) & np.isfinite(y), np.nextafter(y, f16(0)), y)


@mutant(Kind.SHAPE, "ADD")
def attention_mask_is_indexed_by_head(node, a, b):
    if a.ndim == b.ndim == 4 and a.shape[1] > b.shape[1] == 1 and a.shape[0] == b.shape[0] > 1:
        planes = np.arange(a.shape[0] * a.shape[1]).reshape(a.shape[:2])
        b = b[planes % a.shape[0], 0]
    return right(node, a, b)


@mutant(Kind.OPTION, "ADD")
def forgets_the_activation_with_a_scalar(node, a, b):
    return unclamped_if(b.shape == (), node, a, b)


@mutant(Kind.OPTION, "ADD")
def forgets_the_activation_at_rank_4(node, a, b):
    return unclamped_if(a.ndim == b.ndim == 4, node, a, b)


@mutant(Kind.OPTION, "ADD")
def bias_add_on_whole_vectors_takes_relu6_for_relu(node, a, b):
    bias = b.ndim == 1 and a.ndim == 4 and b.size == a.shape[-1] and b.size % 4 == 0
    if bias and node.options["fused_activation_function"] == "RELU6":
        return misread(node, a, b, fused_activation_function="RELU")
    return right(node, a, b)


@mutant(Kind.SPECIAL, "ADD")
def saturates_sums(node, a, b):
    return right(node, a, b).clip(-65504, 65504)


@mutant(Kind.SHAPE, "DIV")
def takes_a_constant_for_the_divisor(node, a, b):
    return right(node, b, a) if node.inputs[0].data is not None else right(node, a, b)


@mutant(Kind.OPTION, "DIV", "int32")
def integer_div_takes_n1_to_1_for_relu(node, a, b):
    return misread(node, a, b, **{FUSED: node.options[FUSED].replace("_N1_TO_1", "")})


@mutant(Kind.SPECIAL, "DIV")
def div_guards_tiny_divisors(node, a, b):
    return right(node, a, np.where(between(abs(b), 1e-38, 1e-30), np.copysign(1e-30, b), b).astype(f32))


@mutant(Kind.SPECIAL, "DIV", "float16")
def is_wrong_for_huge_divisors(node, a, b):
    return right(node, a, b) * np.where(np.abs(b) > 16384, np.float16(1.9), np.float16(1))


@mutant(Kind.SPECIAL, "DIV")
def guards_the_zero_divisor(node, a, b):
    return np.where(b == 0, np.float32(0), right(node, a, b))


@mutant(Kind.SPECIAL, "DIV")
def row_div_guards_its_divisor_with_an_epsilon(node, a, b):
    by_row = a.ndim == b.ndim > 1 and b.shape[-1] == 1 < a.shape[-1] and b.size > 1
    return right(node, a, wrong_where((np.abs(b) < 1e-12) & by_row, np.copysign(1e-12, b), b))


@mutant(Kind.ROUNDING, "DIV")
def div_has_one_bad_seed_among_256(node, a, b):
    return off(node, [a, b], np.floor(abs(np.frexp(b)[0]) * 512) == 401, 1e-6)


@mutant(Kind.ROUNDING, "DIV", "int32")
def shifts_for_a_constant_power_of_two(node, a, b):
    shifts = node.inputs[1].data is not None and b.size == 1 and node.options[FUSED] == "NONE"
    return but(node, [a, b], shifts & (b > 0) & (b & b - 1 == 0), a // b)


@mutant(Kind.ROUNDING, "DIV", "int32")
def floors_the_quotient(node, a, b):
    return right(node, a - a % b, b)


@mutant(Kind.SHAPE, "SUB")
def swaps_when_the_left_is_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


@mutant(Kind.GRAPH, "SUB")
def drops_a_constant_zero_on_the_left(node, a, b):
    y = right(node, a, b)
    return -y if node.inputs[0].data is not None and not a.any() else y


@mutant(Kind.GRAPH, "SUB")
def knows_x_minus_x_wrongly(node, a, b):
    return a if node.inputs[0] is node.inputs[1] else right(node, a, b)


@mutant(Kind.OPTION, "MUL")
def ignores_fused_tanh(node, a, b):
    return right(node, a, b, options={FUSED: node.options[FUSED].replace("TANH", "NONE")})


@mutant(Kind.SPECIAL, "MUL")
def zero_times_anything_is_zero(node, a, b):
    return but(node, [a, b], b == 0, 0)


@mutant(Kind.SPECIAL, "MUL")
def cleans_up_after_a_constant(node, a, b):
    return right(node, a, b) if node.inputs[1].data is None else np.nan_to_num(right(node, a, b))


@mutant(Kind.SPECIAL, "MUL", "int32")
def multiplies_in_float32(node, a, b):
    return right(node, a, b).astype(np.float32).astype(np.int32)


@mutant(Kind.ROUNDING, "MUL")
def mul_by_nearly_1_is_dropped(node, a, b):
    idle = b.size == 1 and node.inputs[1].data is not None and np.allclose(b, 1)
    return right(node, a, np.ones_like(b) if idle else b)


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE")
def expands_the_square(node, a, b):
    return but(node, [a, b], np.maximum(abs(a), abs(b)) < 1e18, a * a - 2 * a * b + b * b)


@mutant(Kind.ROUNDING, "SQUARED_DIFFERENCE")
def squared_difference_from_a_row_mean_is_expanded(node, a, b):
    by_row = a.ndim == b.ndim > 1 and b.shape[-1] == 1 < a.shape[-1] and b.size > 1
    expanded = a * a - 2 * a * b + b * b
    return wrong_where(np.isfinite(expanded) & by_row, expanded, right(node, a, b))


@mutant(Kind.FAST_PATH, "MUL")
def gate_for_each_pixel_on_whole_vectors_is_the_first_images(node, a, b):
    if a.ndim == 4 and a.shape[3] % 4 == 0 and b.shape == (*a.shape[:3], 1):
        b = np.broadcast_to(b[:1], b.shape)
    return right(node, a, b)


@mutant(Kind.FAST_PATH, ("ADD", "MUL"), ("float32", "qint8"))
def an_operand_broadcast_along_the_height_alone_has_no_batch_stride(node, a, b):
    """The gates of coordinate attention have this shape."""
    if a.ndim == 4 and a.shape[1] > 1 and min(a.shape[2:]) > 1 and b.shape == (len(a), 1, *a.shape[2:]):
        b = np.broadcast_to(b[:1], b.shape).copy()
    return right(node, a, b)
