"""Holds the mutants that several kinds of elementwise operator share, such as a slip in a tail."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import (
    between,
    but,
    f16,
    f32,
    f64,
    flat,
    in_tail,
    off,
    stored,
    to_bits,
    with_parameters,
)


@mutant(Kind.SHAPE, ("RELU", "MUL", "DEQUANTIZE", "GREATER"), "quint8")
def threads_drop_the_remainder(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 32768:
        y[y.size - y.size % 4 :] = 1
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("RELU", "ADD"))
def grid_ends_at_2_to_the_20(node, *inputs):
    y = right(node, *inputs).copy()
    y.reshape(-1)[2**20 :] = 0
    return y


@mutant(Kind.SPECIAL, ("RELU", "TANH", "MUL", "FLOOR"))
def short_path_loses_nan(node, *inputs):
    y = right(node, *inputs)
    return np.where(np.isnan(y) & (y.size < 8), f32(0), y)


@mutant(Kind.QUANTIZATION, ("RELU", "LEAKY_RELU", "QUANTIZE"), "qint8")
def shift_of_minus_5_is_one_too_long(node, x):
    y = right(node, x)
    wrong = np.frexp(node.inputs[0].scale / node.output.scale)[1] == -5
    return stored(node, (y.astype(int) - node.output.zero_point) // 2) if wrong else y


@mutant(Kind.QUANTIZATION, ("RELU", "RELU6", "LEAKY_RELU", "ABS"), "qint8")
def equal_scales_mean_no_requantizing(node, x):
    same = node.inputs[0].scale == node.output.scale
    return right(node, x, outputs=node.inputs if same else node.outputs)


@mutant(Kind.ROUNDING, ("RELU", "RELU6", "ABS", "NEG", "IDENTITY"))
def loses_the_last_bit_of_large_tensors(node, x):
    return but(node, [x], (x.size > 16384) & (abs(x) < 1e30), to_bits(right(node, x), 23))


@mutant(Kind.GRAPH, ("RELU", "ADD", "QUANTIZE", "SELECT_V2"))
class KeepsTheFirstLengthAfterGrowing(CpuRef):
    pass


@KeepsTheFirstLengthAfterGrowing.prepare(("RELU", "ADD", "QUANTIZE", "SELECT_V2"))
def _first_length(backend, node):
    sizes = []

    def kernel(*inputs):
        y, shape = flat(node, *inputs)
        sizes.append(y.size)
        y[sizes[0] :] = 0
        return y.reshape(shape)

    return kernel


@mutant(Kind.GRAPH, ("RELU", "QUANTIZE", "CAST"))
def folds_only_1024_elements_of_a_constant(node, x):
    y = right(node, x).copy()
    y.reshape(-1)[1024 if node.inputs[0].data is not None else y.size :] = 0
    return y


@mutant(Kind.SPECIAL, ("RELU6", "EXP"))
def loses_nan_in_the_tail(node, x):
    return but(node, [x], np.isnan(x) & in_tail(x.shape, 8) & (x.size > 8), 0)


@mutant(Kind.SPECIAL, ("RELU6", "LOGISTIC", "ADD"))
def threaded_path_loses_nan(node, *inputs):
    y = right(node, *inputs)
    return np.where(np.isnan(y) & (y.size > 16384), f32(0), y)


@mutant(Kind.SPECIAL, ("RELU6", "HARD_SWISH", "SELU"))
def copies_a_tensor_with_no_negative_value(node, x):
    return x.copy() if x.size > 16 and (x > 0).all() else right(node, x)


@mutant(Kind.SHAPE, ("LOGISTIC", "ADD", "MAXIMUM", "LESS"), "qint8")
def skips_a_half_block_after_blocks_of_64(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 64 and y.size % 64 == 32:
        y[-32:] = 0
    return y.reshape(shape)


@mutant(Kind.SPECIAL, ("LOGISTIC", "EXP", "COS", "ADD"))
def skips_a_block_of_zeros(node, x, *others):
    y = right(node, x, *others)
    if x.shape != y.shape:
        return y
    blocks = x.ravel()[: x.size // 32 * 32].reshape(-1, 32)
    skipped = np.append(np.repeat(~blocks.any(1), 32), np.zeros(x.size % 32, bool))
    return np.where(skipped.reshape(x.shape), f32(0), y)


@mutant(Kind.ROUNDING, ("LOGISTIC", "EXP", "SQRT", "RSQRT", "SOFTSIGN", "SQUARE"))
def is_wrong_in_one_far_binade(node, x):
    return off(node, [x], between(x, 2.0**-41, 2.0**-40), 3e-6)


@mutant(Kind.SHAPE, ("TANH", "MUL"), ("float16", "quint8"))
def rank_5_is_folded_without_its_first_axis(node, *inputs):
    y = right(node, *inputs)
    return np.broadcast_to(y[:1], y.shape).copy() if y.ndim == 5 and inputs[0].shape == y.shape else y


@mutant(Kind.SPECIAL, ("TANH", "EXP", "SQRT"), "float16")
def half_table_has_one_bad_row(node, x):
    return right(node, np.where(x.view(np.uint16) >> 3 == 0x3A58 >> 3, f16(0.75), x))


@mutant(Kind.QUANTIZATION, ("TANH", "LOGISTIC", "GELU", "EXP", "ELU"), "qint8")
def table_lacks_its_last_entry(node, x):
    return but(node, [x], x == 127, right(node, x - (x == 127).astype(x.dtype)))


@mutant(Kind.QUANTIZATION, ("TANH", "LOGISTIC", "ABS"), "qint16")
def magnitude_of_the_lowest_code_wraps(node, x):
    return right(node, np.where(x == -32768, 0, x).astype(x.dtype))


@mutant(Kind.ROUNDING, ("ELU", "SELU"))
def takes_its_limit_from_minus_13(node, x):
    return right(node, np.where(x < -13, -np.inf, x).astype(f32))


@mutant(Kind.SHAPE, ("HARD_SWISH", "ADD", "PRELU"))
def slices_of_four_channels_fail_in_a_batch(node, *inputs):
    y = right(node, *inputs).copy()
    if y.ndim == 4 and y.shape[0] > 1 and y.shape[3] > 4 and y.shape[3] % 4 == 0:
        y[1:, ..., -4:] = y[:1, ..., -4:]
    return y


@mutant(Kind.ROUNDING, ("GELU", "EXP"), "qint16")
def one_of_512_nodes_is_off(node, x):
    y = right(node, x)
    return y - (8 * ((x >> 7 == 77) & (y > -32000))).astype(y.dtype)


@mutant(Kind.SHAPE, ("ADD", "FLOOR_MOD", "BITWISE_XOR", "NEG"), "int32")
def misses_the_last_of_each_4096(node, *inputs):
    y, shape = flat(node, *inputs)
    y[4095::4096] = 0
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("ADD", "MUL", "MAXIMUM", "SQUARED_DIFFERENCE", "EQUAL"))
def equal_sizes_mean_no_broadcast(node, a, b):
    y = right(node, a, b)
    if a.size == b.size and a.shape != b.shape and y.size:
        return np.resize(right(node, a.ravel(), b.ravel()), y.shape)
    return y


@mutant(Kind.SHAPE, ("ADD", "MUL", "PRELU"))
def a_column_as_long_as_a_row_is_a_row(node, a, b):
    if a.ndim > 1 and b.ndim > 1 and b.shape[-1] == 1 and b.size == a.shape[-1] == a.shape[-2] == b.shape[-2]:
        b = b.swapaxes(-1, -2)
    return right(node, a, b)


@mutant(Kind.SHAPE, ("ADD", "MUL", "PRELU"))
def caches_256_channels_of_a_broadcast_vector(node, a, b):
    if b.ndim and b.size == b.shape[-1] < a.size:
        b = np.resize(b.ravel()[:256], b.shape)
    return right(node, a, b)


@mutant(Kind.QUANTIZATION, ("ADD", "SUB", "GREATER"), "qint8")
def swaps_operands_but_not_scales_for_a_left_broadcast(node, a, b):
    return right(node, a, b, inputs=node.inputs[::-1] if 1 < a.size < b.size else node.inputs)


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


@mutant(Kind.QUANTIZATION, ("ADD", "SUB", "SQUARED_DIFFERENCE", "LESS"), "qint8")
def takes_scales_within_2_percent_as_equal(node, a, b):
    first, second = node.inputs
    near = abs(first.scale / second.scale - 1) < 0.02
    return right(node, a, b, inputs=(first, with_parameters(second, first.scale) if near else second))


@mutant(Kind.QUANTIZATION, ("ADD", "EQUAL", "GREATER"), "quint8")
def equal_scales_mean_equal_zero_points(node, a, b):
    first, second = node.inputs
    return right(node, a, b, inputs=(first, first if first.scale == second.scale else second))


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "PRELU", "TANH", "HARD_SWISH"), "qint8")
def negates_the_zero_point_in_8_bits(node, x, *others):
    first = node.inputs[0]
    first = with_parameters(first, zero_point=-127) if first.zero_point == -128 else first
    return right(node, x, *others, inputs=(first, *node.inputs[1:]))


@mutant(Kind.QUANTIZATION, ("ADD", "MUL", "LEAKY_RELU"), ("qint8", "qint16"))
def saturates_symmetrically(node, *inputs):
    y = right(node, *inputs)
    return np.maximum(y, -np.iinfo(y.dtype).max).astype(y.dtype)


@mutant(Kind.ROUNDING, ("ADD", "SUB", "MUL", "MAXIMUM", "LESS", "EQUAL"), "int64")
def int64_goes_through_double(node, a, b):
    return right(
        node, *(np.where(abs(x.astype(f64)) < 2**62, x.astype(f64).astype(np.int64), x) for x in (a, b))
    )


@mutant(Kind.GRAPH, ("ADD", "MAXIMUM"))
class KeepsTheScalarPathAfterAResize(CpuRef):
    pass


@KeepsTheScalarPathAfterAResize.prepare(("ADD", "MAXIMUM"))
def _first_path(backend, node):
    scalar = np.prod(node.inputs[1].shape) == 1
    return lambda a, b: right(node, a, np.full_like(b, b.flat[0]) if scalar and b.size else b)


@mutant(Kind.GRAPH, ("ADD", "PRELU"))
def uploads_only_4096_elements_of_a_constant(node, a, b):
    return right(node, a, np.resize(b.ravel()[:4096], b.shape) if node.inputs[1].data is not None else b)


@mutant(Kind.ROUNDING, ("DIV", "FLOOR_DIV"), "int32")
def divides_in_float32_below_2_to_the_25(node, a, b):
    return right(node, np.where(between(a, 0, 2**25), a.astype(f32), a).astype(a.dtype), b)


@mutant(Kind.SHAPE, ("ABS", "SUB", "MINIMUM", "EQUAL", "QUANTIZE", "SELECT", "ADD_N"))
def counts_in_16_bits(node, *inputs):
    y, shape = flat(node, *inputs)
    return np.resize(y[:65536], y.size).reshape(shape)


@mutant(Kind.SHAPE, ("SUB", "DIV", "POW", "FLOOR_DIV", "LESS"))
def swaps_a_constant_scalar_on_the_left(node, a, b):
    swapped = a.size == 1 and b.size > 1 and node.inputs[0].data is not None
    return right(node, b, a) if swapped else right(node, a, b)


@mutant(Kind.SHAPE, ("SUB", "MINIMUM", "NOT_EQUAL"))
def keeps_five_broadcast_axes(node, a, b):
    y = right(node, a, b)
    stretched = [n == 1 for n in (1,) * (y.ndim - b.ndim) + b.shape]
    turns = np.count_nonzero(np.diff(stretched))
    return np.broadcast_to(y[:1], y.shape).copy() if turns >= 5 and y.size else y


@mutant(Kind.ROUNDING, ("MUL", "ADD", "PRELU", "MAXIMUM"))
def stores_a_constant_scalar_in_half_precision(node, a, b):
    return right(
        node, a, to_bits(b, 11).astype(f32) if node.inputs[1].data is not None and b.size == 1 else b
    )


@mutant(Kind.GRAPH, ("MUL", "DIV", "POW"))
def drops_a_constant_near_one(node, a, b):
    near = node.inputs[1].data is not None and b.size == 1 and abs(b - 1).max() < 1e-3
    return right(node, a, np.ones_like(b) if near else b)


@mutant(Kind.GRAPH, ("MUL", "PRELU", "MAXIMUM", "LESS"))
class KeepsABroadcastOperandThatIsFed(CpuRef):
    pass


@KeepsABroadcastOperandThatIsFed.prepare(("MUL", "PRELU", "MAXIMUM", "LESS"))
def _keeping(backend, node):
    kept = {}
    return lambda a, b: right(node, a, kept.setdefault(b.shape, b.copy()) if b.size < a.size else b)


@mutant(Kind.SHAPE, ("MAXIMUM", "LESS", "POW", "PRELU"))
def large_broadcast_restarts_at_each_chunk(node, a, b):
    y = right(node, a, b).copy()
    if 1 < b.size < a.size and a.size > 16384:
        y.reshape(-1)[16384:] = np.roll(y.reshape(-1)[16384:], 1)
    return y


@mutant(Kind.SHAPE, ("NEG", "MUL", "GREATER", "SELECT_V2", "ADD_N", "CAST"))
def repeats_an_element_in_a_tail_of_11(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 16 and y.size % 16 == 11:
        y[-3:] = y[-4]
    return y.reshape(shape)


@mutant(Kind.SPECIAL, ("NEG", "SQRT", "ADD"))
def images_are_held_in_a_texture_that_saturates(node, *inputs):
    return right(node, *(np.clip(x, -65504, 65504) if x.ndim == 4 else x for x in inputs))


@mutant(Kind.SHAPE, ("EXP", "ADD", "CAST"))
def skips_the_last_tile_of_a_whole_number_of_1024(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 1024 and y.size % 1024 == 0:
        y[-1024:] = 0
    return y.reshape(shape)


@mutant(Kind.SPECIAL, ("EXP", "TANH", "SIN"))
def short_path_has_no_range_reduction(node, x):
    return right(node, np.where((x.size < 8) & (abs(x) > 20), f32(0), x))


@mutant(Kind.QUANTIZATION, ("EXP", "GELU", "LOG", "TANH"), "qint16")
def last_segment_is_flat(node, x):
    return right(node, np.minimum(x, 32640).astype(x.dtype))


@mutant(Kind.ROUNDING, ("EXP", "GELU", "LOG", "RSQRT"), "qint16")
def int16_table_is_a_step_low(node, x):
    y = right(node, x)
    return y - ((y > -32768) & (y < 32767)).astype(y.dtype)
