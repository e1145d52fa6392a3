"""Slips in how elementwise kernels walk their tensors: tails, tiles, broadcasts and earlier runs."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import FUSED, but, flat, in_tail
from harness.backends.cpu_ref import CpuRef


@mutant(Kind.SHAPE, "TANH")
def skips_the_tail(node, x):
    y = right(node, x).ravel()
    if y.size > 16:
        y[y.size - y.size % 4 :] = 0
    return y.reshape(x.shape)


@mutant(Kind.SHAPE, ("LOGISTIC", "ADD", "MAXIMUM", "LESS"), "qint8")
def skips_a_half_block_after_blocks_of_64(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 64 and y.size % 64 == 32:
        y[-32:] = 0
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("NEG", "MUL", "GREATER", "SELECT_V2", "ADD_N", "CAST"))
def repeats_an_element_in_a_tail_of_11(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 16 and y.size % 16 == 11:
        y[-3:] = y[-4]
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("ABS", "SUB", "MINIMUM", "EQUAL", "QUANTIZE", "SELECT", "ADD_N"))
def counts_in_16_bits(node, *inputs):
    y, shape = flat(node, *inputs)
    return np.resize(y[:65536], y.size).reshape(shape)


@mutant(Kind.SHAPE, ("RELU", "MUL", "DEQUANTIZE", "GREATER"), "quint8")
def threads_drop_the_remainder(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 32768:
        y[y.size - y.size % 4 :] = 1
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("ADD", "FLOOR_MOD", "BITWISE_XOR", "NEG"), "int32")
def misses_the_last_of_each_4096(node, *inputs):
    y, shape = flat(node, *inputs)
    y[4095::4096] = 0
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("EXP", "ADD", "CAST"))
def skips_the_last_tile_of_a_whole_number_of_1024(node, *inputs):
    y, shape = flat(node, *inputs)
    if y.size > 1024 and y.size % 1024 == 0:
        y[-1024:] = 0
    return y.reshape(shape)


@mutant(Kind.SHAPE, ("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"), "bool")
def packed_bits_lose_the_last_word(node, *inputs):
    y = right(node, *inputs)
    return y & ~(in_tail(y.shape, 64) & (y.size > 256))


@mutant(Kind.SHAPE, ("HARD_SWISH", "ADD", "PRELU"))
def slices_of_four_channels_fail_in_a_batch(node, *inputs):
    y = right(node, *inputs).copy()
    if y.ndim == 4 and y.shape[0] > 1 and y.shape[3] > 4 and y.shape[3] % 4 == 0:
        y[1:, ..., -4:] = y[:1, ..., -4:]
    return y


@mutant(Kind.SHAPE, ("SUB", "DIV", "POW", "FLOOR_DIV", "LESS"))
def swaps_a_constant_scalar_on_the_left(node, a, b):
    swapped = a.size == 1 and b.size > 1 and node.inputs[0].data is not None
    return right(node, b, a) if swapped else right(node, a, b)


@mutant(Kind.QUANTIZATION, ("ADD", "SUB", "GREATER"), "qint8")
def swaps_operands_but_not_scales_for_a_left_broadcast(node, a, b):
    return right(node, a, b, inputs=node.inputs[::-1] if 1 < a.size < b.size else node.inputs)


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


@mutant(Kind.SHAPE, ("MUL", "ADD"), "qint8")
def squeeze_excite_uses_the_first_sample(node, a, b):
    gate = a.ndim == b.ndim == 4 and b.shape[1:3] == (1, 1) and a.shape[::3] == b.shape[::3]
    return right(node, a, b[:1] if gate and b.size else b)


@mutant(Kind.SHAPE, ("SUB", "MINIMUM", "NOT_EQUAL"))
def keeps_five_broadcast_axes(node, a, b):
    y = right(node, a, b)
    stretched = [n == 1 for n in (1,) * (y.ndim - b.ndim) + b.shape]
    turns = np.count_nonzero(np.diff(stretched))
    return np.broadcast_to(y[:1], y.shape).copy() if turns >= 5 and y.size else y


@mutant(Kind.SHAPE, ("ADD", "MUL", "PRELU"))
def caches_256_channels_of_a_broadcast_vector(node, a, b):
    if b.ndim and b.size == b.shape[-1] < a.size:
        b = np.resize(b.ravel()[:256], b.shape)
    return right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "SUB", "MUL", "DIV"))
def scalar_path_forgets_the_activation(node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if b.size == 1 < a.size else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "MUL"), "qint8")
def broadcast_path_forgets_the_upper_limit(node, a, b):
    forgets = a.shape != b.shape and node.options[FUSED] == "RELU6"
    return misread(node, a, b, **{FUSED: "RELU"}) if forgets else right(node, a, b)


@mutant(Kind.OPTION, ("ADD", "MUL"))
def tail_is_not_clamped(node, a, b):
    y = misread(node, a, b, **{FUSED: "NONE"})
    return but(node, [a, b], in_tail(y.shape, 4) & (y.size > 4), y)


@mutant(Kind.GRAPH, ("SUB", "SQUARED_DIFFERENCE", "ADD"))
def folds_two_constants_without_the_second(node, a, b):
    return right(
        node,
        a,
        b * all(tensor.data is None for tensor in node.inputs[:1]) if node.inputs[1].data is not None else b,
    )


@mutant(Kind.GRAPH, ("MUL", "ADD"), "qint8")
def one_tensor_twice_forgets_the_second_zero_point(node, a, b):
    twice = node.inputs[0] is node.inputs[1]
    return right(node, a, b.astype(np.int64) + node.inputs[1].zero_point * twice)


@mutant(Kind.GRAPH, ("MUL", "DIV", "POW"))
def drops_a_constant_near_one(node, a, b):
    near = node.inputs[1].data is not None and b.size == 1 and abs(b - 1).max() < 1e-3
    return right(node, a, np.ones_like(b) if near else b)


@mutant(Kind.GRAPH, "POW")
def rewrites_a_constant_cube_as_a_square(node, a, b):
    cube = node.inputs[1].data is not None and b.size == 1 and b.item() == 3
    return right(node, a, b - 1 if cube else b)


@mutant(Kind.GRAPH, "SUB")
def drops_a_constant_zero_on_the_left(node, a, b):
    y = right(node, a, b)
    return -y if node.inputs[0].data is not None and not a.any() else y


@mutant(Kind.GRAPH, ("MUL", "PRELU", "MAXIMUM", "LESS"))
class KeepsABroadcastOperandThatIsFed(CpuRef):
    pass


@KeepsABroadcastOperandThatIsFed.prepare(("MUL", "PRELU", "MAXIMUM", "LESS"))
def _keeping(backend, node):
    kept = {}
    return lambda a, b: right(node, a, kept.setdefault(b.shape, b.copy()) if b.size < a.size else b)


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


@mutant(Kind.GRAPH, ("ADD", "MAXIMUM"))
class KeepsTheScalarPathAfterAResize(CpuRef):
    pass


@KeepsTheScalarPathAfterAResize.prepare(("ADD", "MAXIMUM"))
def _first_path(backend, node):
    scalar = np.prod(node.inputs[1].shape) == 1
    return lambda a, b: right(node, a, np.full_like(b, b.flat[0]) if scalar and b.size else b)
